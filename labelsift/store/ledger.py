"""The append-only record of changes, in numbered batches that appear whole or not at all.

A batch's changes are written first and count for nothing until its one document exists. Its effect is
then copied to the examples' rows. Whoever finds a batch that is not yet settled finishes that copy
before reading on, so a crash at any point leaves either all of the batch or none.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from labelsift.chunks import chunked
from labelsift.store.backend import Backend
from labelsift.store.decisions import decide
from labelsift.store.documents import Documents
from labelsift.store.examples import BLOCK, Examples
from labelsift.store.records import Author, Batch, BatchKind, Change
from labelsift.strings import stable_hash


class Ledger:
    def __init__(self, backend: Backend, documents: Documents, examples: Examples) -> None:
        self._backend = backend
        self._documents = documents
        self._examples = examples
        # As of the last `refresh`: every batch, those not undone, and old label names to present ones.
        self.batches: dict[int, Batch] = {}
        self.standing: dict[int, Batch] = {}
        self.renames: dict[str, str] = {}

    @property
    def stamp(self) -> int:
        """Differs whenever the standing batches do."""
        return stable_hash(str(list(self.standing)))

    def refresh(self) -> None:
        """Read the batches, and settle those that their writers have not."""
        self._read()
        while unsettled := [batch for batch in self.batches.values() if not batch.settled]:
            self.settle(change.id for change in self.of_batches([batch.number for batch in unsettled]))
            for batch in unsettled:
                self._mark_settled(batch)
            self._read()

    def _read(self) -> None:
        batches = sorted(self._documents.read_all("batch", Batch).values(), key=lambda batch: batch.number)
        self.batches = {batch.number: batch for batch in batches}
        self.standing = {batch.number: batch for batch in batches if not batch.undone}
        self.renames = {}
        for batch in self.standing.values():
            if batch.renames:
                earlier = {old: batch.renames.get(new, new) for old, new in self.renames.items()}
                self.renames = batch.renames | earlier

    def _mark_settled(self, batch: Batch) -> None:
        def marked(stored: Batch | None) -> Batch:
            # If it was undone meanwhile, it is unsettled again.
            return stored if stored and stored != batch else replace(batch, settled=True)

        self._documents.modify("batch", str(batch.number), Batch, marked)

    def settle(self, ids: Iterable[str]) -> None:
        """Bring these examples' rows in line with their changes."""
        for chunk in chunked(sorted(set(ids)), BLOCK):
            while True:
                standing = list(self.standing)
                history = self.of_examples(chunk)
                pairs = [
                    (example, decide(example, history[example.id], self.standing, self.renames))
                    for example in self._examples.find("id", chunk)
                ]
                written = self._examples.replace(pairs)
                # A batch that came or went meanwhile may have been settled first, and then overwritten here.
                self._read()
                if written and standing == list(self.standing):
                    break

    def record(
        self,
        kind: BatchKind,
        author: Author,
        changes: Sequence[Change],
        *,
        reason: str = "",
        reviewer: str | None = None,
        renames: Mapping[str, str] | None = None,
        undone: bool = False,
    ) -> Batch:
        """Append a batch, with at most one change for each example. The changes' numbers are set here."""
        number = self._documents.reserve("batch")
        batch = Batch(number, kind, author, time.time(), len(changes), reason, reviewer, dict(renames or {}), undone)
        for chunk in chunked(changes, BLOCK):
            self._backend.add_changes([change._replace(batch=number) for change in chunk])
        self._documents.write("batch", str(number), batch)
        self.refresh()
        return self.batches[number]

    def undo(self, batch: Batch) -> None:
        self._documents.write("batch", str(batch.number), replace(batch, undone=True, settled=False))
        self.refresh()

    def of_batches(self, numbers: Sequence[int]) -> list[Change]:
        return sorted(self._backend.find_changes("batch", numbers), key=lambda c: (c.batch, c.id))

    def of_examples(self, ids: Sequence[str], *, undone: bool = False) -> dict[str, list[Change]]:
        """Each example's changes, oldest first, with those of undone batches if asked."""
        batches = self.batches if undone else self.standing
        history = defaultdict(list)
        for change in sorted(self._backend.find_changes("id", ids), key=lambda change: change.batch):
            if change.batch in batches:
                history[change.id].append(change)
        return history
