"""A real server on a loopback port, in this process."""

import queue
import threading
from contextlib import contextmanager
from urllib.parse import quote

import httpx

from labelsift import Dataset


@contextmanager
def serving(shell, data=None, **options):
    """Gives the owner's address."""
    stop, ready = threading.Event(), queue.Queue()

    def serve():
        with Dataset(shell.store) as dataset:
            dataset.serve(data, stop=stop, ready=ready.put, **{"port": 0} | options)

    (thread := threading.Thread(target=serve)).start()
    try:
        yield ready.get(timeout=60)
    finally:
        stop.set()
        thread.join()


class Caller:
    def __init__(self, url, name="", link=None):
        """It sends the key of `link`, or else that of `url`."""
        key = (url if link is None else link).partition("key=")[2]
        headers = {"X-Reviewer": quote(name)} | ({"Authorization": f"Bearer {key}"} if key else {})
        self.client = httpx.Client(
            base_url=url.partition("/#")[0], headers=headers, timeout=60, trust_env=False, verify=False
        )

    def status(self, route, headers=None, **body):
        return self.client.post(f"/api/{route}", json=body, headers=headers).status_code

    def __call__(self, route, **body):
        response = self.client.post(f"/api/{route}", json=body)
        assert response.status_code == 200, response.text
        return response.json()

    def answer(self, card, label):
        return self("verdict", seq=card["seq"], shown=card["label"], action="label", label=label)["batch"]
