"""An audit on this machine, against one on a Dask cluster of one worker and of two, all reading one MongoDB."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from statistics import median

from distributed import Client, get_task_stream

import mongod
from benchmarks.common import Data, header, labelsift, line, recombined

_TASKS = ("read", "learn", "score")


@contextmanager
def _cluster(workers: int) -> Iterator[Client]:
    address = f"tcp://127.0.0.1:{mongod.free_port()}"
    commands = [["scheduler", "--port", address.rpartition(":")[2]]]
    commands += [["worker", address, "--nthreads", "1", "--no-nanny"]] * workers
    with ExitStack() as stack:
        for words in commands:
            local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen([sys.executable, "-m", "dask", *words, *local], stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
        client = stack.enter_context(Client(address, timeout=90))
        client.wait_for_workers(workers, timeout=90)
        yield client


def _task_seconds(tasks: list[dict], kind: str) -> float:
    steps = (step for task in tasks if kind in str(task["key"]) for step in task["startstops"])
    return sum(step["stop"] - step["start"] for step in steps if step["action"] == "compute")


def run(data: Data, parts: list[str]) -> None:
    """`parts` may give the sizes."""
    sizes, source = list(map(int, parts)) or [200_000, 800_000], data.rows("tweets_en")
    header("Tweets", "Where", "Audit, s", "Client's MB", *(f"Tasks that {kind}, s" for kind in _TASKS))
    with mongod.running() as server:
        for size in sizes:
            store, turns = f"{server.url}/tweets{size}", range(3 if size == sizes[0] else 1)
            labelsift(store, "ingest", data.write("large", recombined(source, size, wrong=0.05)))
            runs = [labelsift(store, "audit") for _ in turns]
            line(f"{size:,}", "local", f"{median(run.seconds for run in runs):.1f}", round(runs[0].memory), "", "", "")
            for workers in (1, 2):
                with _cluster(workers) as client, get_task_stream(client) as tasks:
                    runs = [labelsift(store, "audit", "--scheduler", client.scheduler.address) for _ in turns]
                line(
                    f"{size:,}", f"{workers} worker{'s' * (workers > 1)}", f"{median(run.seconds for run in runs):.1f}",
                    round(runs[0].memory), *(f"{_task_seconds(tasks.data, kind) / len(runs):.1f}" for kind in _TASKS),
                )  # fmt: skip
