"""How long a reviewer waits for the next question, over HTTP, while re-ranking goes on.

It asks as the page does: questions are fetched ahead on one connection, and verdicts go out on another. The page waits
only when its hand is empty, and never for a verdict to be saved, so the two times are given apart. Drawing the
question in the browser is not in either.
"""

import statistics
import subprocess
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

import httpx

import mongod
from benchmarks.common import LABELSIFT, Data, header, labelsift, line, recombined

_VERDICTS, _HAND, _REFILL_AT = 60, 12, 8
_COLUMNS = ("Longest wait, ms", "Saving, ms", "95%", "First hand, s", "Refill, s", "Browse, s", "Overview, s")
# A very quick reviewer.
_READING_SECONDS = 0.5


def _timed(client: httpx.Client, route: str, **body: object) -> tuple[dict, float]:
    started = time.perf_counter()
    return client.post(f"/api/{route}", json=body).raise_for_status().json(), time.perf_counter() - started


def _review(url: str, gold: dict[str, str]) -> list[object]:
    waits, saves, deals = [], [], []
    url, _, key = url.partition("/#key=")
    with (
        httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=600, trust_env=False) as client,
        ThreadPoolExecutor(1) as behind,
    ):
        deal, first = _timed(client, "questions", count=_HAND)
        cards: list[dict] = deal["cards"]
        refill: Future | None = None
        for _ in range(_VERDICTS):
            time.sleep(max(0, _READING_SECONDS - sum(saves[-1:])))
            card = cards.pop(0)
            verdict = {"seq": card["seq"], "shown": card["label"], "action": "label", "label": gold[card["id"]]}
            saves.append(_timed(client, "verdict", **verdict)[1])
            started = time.perf_counter()
            if not refill and len(cards) <= _REFILL_AT:
                refill = behind.submit(_timed, client, "questions", count=_HAND, in_hand=[c["id"] for c in cards])
            if refill and (refill.done() or not cards):
                (deal, seconds), refill = refill.result(), None
                cards += deal["cards"]
                deals.append(seconds)
            waits.append(time.perf_counter() - started)
        pages = [_timed(client, route)[1] for route in ("browse", "overview")]
    waited = max(waits), statistics.median(saves), statistics.quantiles(saves, n=20)[-1]
    return [
        *(round(1_000 * seconds) for seconds in waited),
        *(f"{seconds:.2f}" for seconds in (first, statistics.median(deals), *pages)),
    ]


def run(data: Data, parts: list[str]) -> None:
    header("Tweets", *_COLUMNS)
    for size in map(int, parts or ["1000000"]):
        gold = {row["id"]: row["gold"] for row in recombined(data.rows("tweets_en"), size, wrong=0.05)}
        path = data.write("large", recombined(data.rows("tweets_en"), size, wrong=0.05))
        for name in ("SQLite", "MongoDB"):
            with ExitStack() as stack:
                place = stack.enter_context(mongod.running()).url if name == "MongoDB" else data.work
                labelsift(store := f"{place}/served-{size}", "ingest", path)
                labelsift(store, "audit")
                command, pipe = [*LABELSIFT, "--store", store, "serve", "--port", "0"], subprocess.PIPE
                server = stack.enter_context(subprocess.Popen(command, stdout=pipe, text=True))
                stack.callback(server.terminate)
                line(f"{size:,}, {name}", *_review(server.stdout.readline().strip(), gold))
