"""The append-only record of changes, in numbered batches.

A batch stands in the head from the moment that it is published until the examples' rows show its effect,
and in a document of its own from then on.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from labelsift.base.chunks import chunked
from labelsift.store.backend import Backend
from labelsift.store.documents import Documents, Sequencer
from labelsift.store.examples import BLOCK
from labelsift.store.head import Basis, Head
from labelsift.store.records import Batch, Judgement

_BATCHES_AT_ONCE = 2_000


class Ledger:
    def __init__(self, backend: Backend, head: Head) -> None:
        self._backend = backend
        self._head = head
        self._settled = Documents(backend, "batch", Batch)
        self._numbers = Sequencer(backend, "batch")

    def basis(self) -> Basis:
        return Basis(self._head.state.revision, self._numbers.get())

    def write(self, batch: Batch, changes: Sequence[Judgement]) -> Batch:
        """Number a batch that is yet to be published, and store its changes: at most one for each example."""
        number = self._numbers.reserve()
        for chunk in chunked(changes, BLOCK):
            self._backend.put_changes([change._replace(batch=number) for change in chunk])
        return replace(batch, number=number)

    def batches(self, numbers: Collection[int] | None = None) -> dict[int, Batch]:
        """The published ones of these numbers, or all, oldest first."""
        found = {batch.number: batch for batch in self._settled.read(numbers).values()}
        found |= {b.number: b for b in self._head.state.unsettled if numbers is None or b.number in numbers}
        return dict(sorted(found.items()))

    def newest_first(self, after: int = 0) -> Iterator[list[Batch]]:
        """Chunks of the batches, for callers whose cost must not grow with the history."""
        for high in range(self._numbers.get(), after, -_BATCHES_AT_ONCE):
            yield list(self.batches(range(max(after, high - _BATCHES_AT_ONCE) + 1, high + 1)).values())[::-1]

    def changes_in(self, numbers: Iterable[int]) -> list[Judgement]:
        return sorted(self._backend.find_changes("batch", list(numbers)), key=lambda c: (c.batch, c.id))

    def changes_to(self, ids: Iterable[str]) -> list[Judgement]:
        """Oldest first, with those of batches that were never published."""
        return sorted(self._backend.find_changes("id", list(dict.fromkeys(ids))), key=lambda change: change.batch)

    def mark_settled(self, batches: Sequence[Batch]) -> None:
        def file(batch: Batch) -> None:
            # A slower writer must not bring back what has been undone since.
            self._settled.modify(batch.number, lambda old: old if old and old.undone else batch)

        with self._backend.together():
            for batch in batches:
                file(batch)
            self._head.settled(batches)
