"""The lease that lets one audit or nightly job at a time use a store."""

import socket
import time
from dataclasses import dataclass, replace

from labelsift.base.errors import LabelsiftError
from labelsift.base.times import iso_time

RENEW_SECONDS = 20
# How long a holder on another machine may be silent. One on this machine is known dead at once.
_LEASE_SECONDS = 300


@dataclass(frozen=True)
class Lease:
    """One job's exclusive right to a store, which it must keep renewing."""

    job: str
    host: str
    pid: int
    started: float
    renewed: float

    def is_held(self) -> bool:
        """Whether its job may still be alive."""
        if time.time() - self.renewed > _LEASE_SECONDS:
            return False
        if self.host != socket.gethostname():
            return True
        import psutil

        try:
            holder = psutil.Process(self.pid)
            # A process that started well after the lease has only inherited the number.
            return bool(holder.status() != psutil.STATUS_ZOMBIE and holder.create_time() < self.started + 60)
        except psutil.NoSuchProcess:
            return False

    def is_same(self, other: "Lease") -> bool:
        """Whether the other is this lease, perhaps renewed."""
        return replace(other, renewed=self.renewed) == self

    def require_free(self, store_name: str) -> None:
        """Raise if it is held, saying by whom."""
        if self.is_held():
            raise LabelsiftError(
                f"`labelsift {self.job}` is already running on {store_name} (process {self.pid} on {self.host},"
                f" since {iso_time(self.started)}): wait for it to finish"
            )
