"""Noticing a file whose ids mean other examples than they do in the store."""

from collections.abc import Sequence

from labelsift.base.errors import LabelsiftError
from labelsift.labels.versions import supersedes
from labelsift.store.records import Example
from labelsift.store.repositories import Store

# One rewritten text is an edit, however few ids are shared.
_FEWEST = 2


class ClashGuard:
    """Counts over one source. A new label on the same text is no clash: it is plainly the same example."""

    def __init__(self, store: Store, source: str) -> None:
        self._store = store
        self._source = source
        self._shared = self._rewritten = 0
        self._first = ""
        # What this source has itself stored, it may edit.
        self._last_seq = store.examples.seqs.get()

    def count(self, examples: Sequence[Example]) -> None:
        stored = self._store.examples.by_id(example.id for example in examples)
        for new in examples:
            if (old := stored.get(new.id)) and old.seq <= self._last_seq:
                self._shared += 1
                if new.text != old.text and supersedes(new, old):
                    self._rewritten += 1
                    self._first = self._first or new.id

    def verify(self) -> None:
        if self._rewritten >= _FEWEST and 2 * self._rewritten > self._shared:
            raise LabelsiftError(
                f"{self._source} would rewrite the text of {self._rewritten:,} of the {self._shared:,} ids it shares"
                f" with the store (first {self._first!r}): give --id-prefix PREFIX if these are other examples,"
                " or --update if they are new versions"
            )
