"""The lease that lets one audit or nightly job at a time use a store."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import psutil

from labelsift.errors import LabelsiftError, StoreUnavailableError
from labelsift.store.core import Store
from labelsift.times import iso_time

_RENEW_SECONDS = 20
# How long a holder on another machine may be silent. One on this machine is known dead at once.
_LEASE_SECONDS = 300


@dataclass(frozen=True)
class _Lease:
    job: str
    host: str
    pid: int
    started: float
    renewed: float

    def is_held(self) -> bool:
        if time.time() - self.renewed > _LEASE_SECONDS:
            return False
        if self.host != socket.gethostname():
            return True
        try:
            holder = psutil.Process(self.pid)
            # A process that started well after the lease has only inherited the number.
            return bool(holder.status() != psutil.STATUS_ZOMBIE and holder.create_time() < self.started + 60)
        except psutil.NoSuchProcess:
            return False


@contextmanager
def exclusive(store: Store, job: str) -> Iterator[None]:
    """Hold the store's lease while the block runs, or fail at once if another job does."""
    mine = _Lease(job, socket.gethostname(), os.getpid(), time.time(), time.time())
    finished = threading.Event()

    def taken(held: _Lease | None) -> _Lease:
        if held and held.is_held():
            raise LabelsiftError(
                f"`labelsift {held.job}` is already running on {store.name} (process {held.pid} on {held.host},"
                f" since {iso_time(held.started)}): wait for it to finish"
            )
        return mine

    def renew(connection: Store, when: float) -> None:
        def renewed(held: _Lease | None) -> _Lease:
            return held if held and held.started != mine.started else replace(mine, renewed=when)

        with suppress(StoreUnavailableError):
            connection.documents.modify("store", "lease", _Lease, renewed)

    def keep_alive() -> None:
        while not finished.wait(_RENEW_SECONDS):
            with suppress(StoreUnavailableError), store.reopen() as connection:
                renew(connection, time.time())

    store.documents.modify("store", "lease", _Lease, taken)
    heart = threading.Thread(target=keep_alive, daemon=True)
    heart.start()
    try:
        yield
    finally:
        finished.set()
        heart.join()
        renew(store, 0)
