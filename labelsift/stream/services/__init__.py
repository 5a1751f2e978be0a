"""One module for each service whose payloads are recognised without flags."""

from collections.abc import Sequence
from typing import Protocol

from labelsift.stream.events import Event, Record
from labelsift.stream.services import bluesky, mastodon, twitter, x


class Service(Protocol):
    """A module that reads one service's payloads."""

    NAME: str

    def recognises(self, record: Record) -> bool:
        """Whether this is the service's payload beyond doubt. A table's row must never be taken for one."""

    def decode(self, record: Record, server: str) -> Sequence[Event]:
        """At least one event. `server` is the host that sent the record, or empty for a file."""


SERVICES: tuple[Service, ...] = (twitter, x, bluesky, mastodon)
