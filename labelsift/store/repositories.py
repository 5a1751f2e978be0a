"""A store, as the typed repositories that the other parts use."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Self

from labelsift.errors import StoreUnavailableError
from labelsift.store.backend import Backend
from labelsift.store.documents import Shelf, Slot
from labelsift.store.examples import Examples
from labelsift.store.head import Edition, Head, OvertakenError
from labelsift.store.job_records import Card, Claim, Deal, Hold, Invitation, Night, Position, Run, WatchState
from labelsift.store.lease import RENEW_SECONDS
from labelsift.store.ledger import Ledger
from labelsift.store.provisional import Provisional
from labelsift.store.records import Batch
from labelsift.store.series import Series
from labelsift.store.settings import Settings
from labelsift.store.vectors import Vectors

_Columns = tuple[tuple[str, ...], str | tuple[str, ...] | None]


@dataclass(frozen=True)
class Address:
    """Where a store is. It may hold a password, so it is left out of every `repr`."""

    location: str = field(repr=False)

    @property
    def is_server(self) -> bool:
        return self.location.startswith(("mongodb://", "mongodb+srv://"))


class Store:
    """One connection to a store. Use it from one thread; `reopen` gives another thread its own."""

    def __init__(self, backend: Backend, address: Address, reopen: Callable[[], "Store"]) -> None:
        self._backend = backend
        self.address = address
        self.reopen = reopen
        self.name = backend.name
        self.head = head = Head(backend)
        self.examples = Examples(backend)
        self.ledger = Ledger(backend, head)
        self.runs = Series(backend, head, "run", Run, logged=True)
        self.nights = Series(backend, head, "night", Night, logged=True)
        self.final_models = Series(backend, head, "final model", Card)
        self.watch_models = Series(backend, head, "watch model", Card)
        # Each one's record is the tag of the run that it ranks.
        self.rankings = Series(backend, head, "ranking", str)
        self.provisional = Provisional(backend, self.examples)
        self.vectors = Vectors(backend)
        # By example id.
        self.claims = Shelf(backend, "claim", list[Claim])
        # One document, so that two reviewers who ask at once cannot both have a question.
        self.holds: Slot[list[Hold]] = Slot(backend, "holds", list[Hold], [])
        # By the hash of the link's secret.
        self.invitations = Shelf(backend, "invitation", Invitation)
        self.deals = Shelf(backend, "deal", Deal)
        # By service and host.
        self.positions = Shelf(backend, "cursor", Position)
        # By a source's name, the shapes in which it was read, as stream/ spells them.
        self.shapes = Shelf(backend, "shape", list[str])
        self.settings = Slot(backend, "settings", Settings, Settings())
        self.rules: Slot[list[dict[str, Any]]] = Slot(backend, "rules", list[dict[str, Any]], [])
        # The --text and --label of the last ingest that gave either.
        self.columns: Slot[_Columns] = Slot(backend, "columns", _Columns, ((), None))
        # Of the texts of the gold file that a night last used.
        self.gold_hashes: Slot[list[int]] = Slot(backend, "gold hashes", list[int], [])
        self.last_event: Slot[float | None] = Slot(backend, "last event", float, None)
        self.watch: Slot[WatchState | None] = Slot(backend, "watch", WatchState, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._backend.close()

    def together(self) -> AbstractContextManager[object]:
        """Group writes to save time. Callers may not count on the group being atomic."""
        return self._backend.together()

    def gains_by_waiting(self, rows: int) -> bool:
        """Whether a group that has written this many examples had better stay open, and they not yet durable."""
        return self._backend.gains_by_waiting(rows)

    def configure(self, values: Mapping[str, Any]) -> Settings:
        return self.settings.modify(lambda old: old.changed(values))

    def publish(self, *, batches: Sequence[Batch] = (), editions: Sequence[Edition] = ()) -> None:
        """Make what has been written visible, all at once."""
        self.head.publish(batches, editions)
        # The next job tidies up too, and a failure here must not pass for a failure to publish.
        with suppress(StoreUnavailableError, OvertakenError):
            for series in (self.runs, self.nights, self.final_models, self.watch_models, self.rankings):
                if series.latest() in editions:
                    series.tidy()

    @contextmanager
    def exclusive(self, job: str) -> Iterator[None]:
        """Hold the lease while the block runs, or fail at once if another job does."""
        lease, finished = self.head.take_lease(job), threading.Event()

        def keep_alive() -> None:
            while not finished.wait(RENEW_SECONDS):
                with suppress(StoreUnavailableError), self.reopen() as connection:
                    connection.head.renew_lease(lease)

        heart = threading.Thread(target=keep_alive, daemon=True)
        heart.start()
        try:
            yield
        finally:
            finished.set()
            heart.join()
            with suppress(StoreUnavailableError):
                self.head.renew_lease(lease, end=True)
