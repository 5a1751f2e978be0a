"""Listening, and serving until told to stop."""

import ipaddress
import logging
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from labelsift.base.errors import LabelsiftError
from labelsift.labels.view import LabelView
from labelsift.service import inviting
from labelsift.service.desk import Desk

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8477
DEFAULT_URL = f"http://{DEFAULT_HOST}:{DEFAULT_PORT}"
MAX_REQUEST_BYTES = 1 << 20
_THREADS = 16
# A verdict gives up the interpreter's lock at each of its queries. While re-ranking goes on, each would cost it
# Python's default of 5 ms.
_SWITCH_SECONDS = 0.0002


@dataclass(frozen=True)
class Site:
    listener: socket.socket
    # The origin that a proxy serves it under.
    public_url: str | None

    @property
    def on_loopback(self) -> bool:
        return ipaddress.ip_address(self.listener.getsockname()[0]).is_loopback

    @property
    def needs_links(self) -> bool:
        return bool(self.public_url) or not self.on_loopback

    @property
    def url(self) -> str:
        host, port = self.listener.getsockname()[:2]
        host = socket.gethostname() if ipaddress.ip_address(host).is_unspecified else host
        return self.public_url or (f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")

    def serve(self, view: LabelView, stop: threading.Event) -> None:
        from waitress import wasyncore
        from waitress.server import create_server

        from labelsift.web.app import application

        sockets: dict[int, Any] = {}
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        with Desk(view) as desk:
            server: Any = create_server(
                application(desk, self), sockets, sockets=[self.listener], threads=_THREADS, ident="labelsift",
                max_request_body_size=MAX_REQUEST_BYTES, max_request_header_size=32 << 10, connection_limit=400,
                clear_untrusted_proxy_headers=False,  # The guard looks for them.
            )  # fmt: skip
            usual = sys.getswitchinterval()
            sys.setswitchinterval(_SWITCH_SECONDS)
            try:
                while not stop.is_set():
                    wasyncore.loop(timeout=0.1, map=sockets, use_poll=True, count=1)
            finally:
                sys.setswitchinterval(usual)
                server.task_dispatcher.shutdown()
                wasyncore.close_all(sockets)


@contextmanager
def listening(host: str, port: int, public_url: str | None) -> Iterator[Site]:
    """Apart from serving, so that a port that is taken is known before a long audit."""
    origin = inviting.origin_of(public_url) if public_url else None
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise LabelsiftError(f"cannot listen on {host} port {port}: {cause}; give another --host or --port") from None
    with listener:
        yield Site(listener, origin)
