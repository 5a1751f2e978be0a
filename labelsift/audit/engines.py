"""Running fold jobs on this machine, or on a Dask cluster whose workers read from MongoDB."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from labelsift.arrays import Array
from labelsift.audit.corpus import Corpus
from labelsift.audit.fold_tree import Engine, FoldResult, Job, run_job, work_of
from labelsift.chunks import chunked
from labelsift.errors import LabelsiftError
from labelsift.features import Texts
from labelsift.models import processes_kept
from labelsift.store import BLOCK, Address, Store, open_store

_CONNECT_SECONDS = 5
_WAIT_FOR_WORKER_SECONDS = 60


@dataclass(frozen=True)
class LocalEngine:
    """A thread for each job, which hashes without the GIL and feeds a Vowpal Wabbit process of its own."""

    slots: int

    def run(self, jobs: Sequence[Job], corpus: Corpus, done: Callable[[float], None]) -> list[FoldResult]:
        total, handled, abandoned = sum(map(work_of, jobs)), [], threading.Event()

        def tick(count: int) -> None:
            if abandoned.is_set():
                raise InterruptedError
            handled.append(count)
            done(sum(handled) / total)

        with ThreadPoolExecutor(self.slots) as pool:
            try:
                return [each for part in pool.map(lambda job: run_job(job, corpus.texts, tick), jobs) for each in part]
            finally:
                abandoned.set()


def _run_from_store(job: Job, address: Address, seqs: Array) -> list[FoldResult]:
    """On a worker. A post that was deleted or edited since the client read it counts as an empty text."""

    def chunks(store: Store) -> Iterator[list[str]]:
        for chunk in chunked(seqs.tolist(), BLOCK):
            found: dict[int, str] = dict(store.examples.columns_of("seq", chunk, ["seq", "clean"]))
            yield [found.get(seq, "") for seq in chunk]

    with open_store(address.location) as store:
        texts = Texts.spilled(chunks(store))
    return run_job(job, texts)


@dataclass(frozen=True)
class DaskEngine:
    """Jobs are pure functions of their arguments and the store, so Dask may rerun one whose worker died."""

    client: Any
    address: Address

    @property
    def slots(self) -> int:
        return max(2, sum(self.client.nthreads().values()))

    def run(self, jobs: Sequence[Job], corpus: Corpus, done: Callable[[float], None]) -> list[FoldResult]:
        from distributed import KilledWorker, as_completed

        futures = [self.client.submit(_run_from_store, job, self.address, corpus.seqs, pure=False) for job in jobs]
        try:
            for finished, _ in enumerate(as_completed(futures, loop=self.client.loop), 1):
                done(finished / len(futures))
            return [each for part in self.client.gather(futures) for each in part]
        except KilledWorker:
            raise LabelsiftError("a fold job killed every worker that ran it: give the workers more memory") from None


@contextmanager
def engine_for(store: Store, jobs: int | None, scheduler: str | None) -> Iterator[Engine]:
    if not scheduler:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        with processes_kept():
            yield LocalEngine(jobs or cores or 1)
        return
    if not store.address.is_server:
        raise LabelsiftError("workers cannot read a SQLite file: use --scheduler with --store mongodb://HOST/DATABASE")
    try:
        from distributed import Client
        from distributed.comm import CommClosedError
    except ImportError:
        raise LabelsiftError(
            "--scheduler needs the `cluster` extra: pip install '.[cluster]' in the checkout"
        ) from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise LabelsiftError(f"no Dask scheduler answers at {scheduler}: start one with `dask scheduler`") from None
    with client, processes_kept():
        try:
            client.wait_for_workers(1, timeout=_WAIT_FOR_WORKER_SECONDS)
        except TimeoutError:
            raise LabelsiftError(f"{scheduler} has no workers: start one with `dask worker {scheduler}`") from None
        try:
            yield DaskEngine(client, store.address)
        except (CancelledError, CommClosedError):
            raise LabelsiftError(f"lost the Dask scheduler at {scheduler}: start it, and run this again") from None
