"""Provisional scores, which a watcher gives to examples as they arrive and an audit later replaces."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labelsift.arrays import Array
from labelsift.store import Store

# Part of the store's format. `suggested` is a position in `suggested_names`.
ROW = np.dtype([("seq", "<i8"), ("doubt", "<f4"), ("suggested", "<i2")])
_SEQS_PER_DOCUMENT = 8_192
# The scores of about the last million arrivals are kept, so that a store that is never audited stays quick.
_MOST_DOCUMENTS = 128


@dataclass(frozen=True)
class WatchState:
    time: float
    examples: int
    # Over the last 1,000 examples, with their given labels.
    agreement: float | None
    last_shift: str | None


def suggested_names(store: Store) -> list[str]:
    return store.documents.read("store", "provisional labels", list[str]) or []


def add_provisional(store: Store, seqs: Array, doubts: Array, suggested: Sequence[str]) -> None:
    names = suggested_names(store)
    if new := sorted(set(suggested).difference(names)):
        names = store.documents.modify(
            "store", "provisional labels", list[str], lambda old: list(dict.fromkeys([*(old or []), *new]))
        )
    number = {name: position for position, name in enumerate(names)}
    rows = np.zeros(len(seqs), ROW)
    rows["seq"], rows["doubt"], rows["suggested"] = seqs, doubts, [number[name] for name in suggested]
    for block in np.unique(seqs // _SEQS_PER_DOCUMENT).tolist():
        key, added = str(block), rows[seqs // _SEQS_PER_DOCUMENT == block].tobytes()
        while True:
            old = store.backend.get("provisional", [key]).get(key)
            if store.backend.swap("provisional", key, old, (old or b"") + added):
                break
        if old is None:
            oldest = block - _MOST_DOCUMENTS
            store.backend.discard("provisional", [str(gone) for gone in range(max(0, oldest - 1_000), oldest)])


def provisional_rows(store: Store, after_seq: int) -> Array:
    """The scores of the examples that came after `after_seq`."""
    last = store.examples.last_seq() // _SEQS_PER_DOCUMENT
    blocks = range(max(after_seq // _SEQS_PER_DOCUMENT, last - 10 * _MOST_DOCUMENTS), last + 1)
    rows = np.frombuffer(b"".join(store.backend.get("provisional", list(map(str, blocks))).values()), ROW)
    return rows[rows["seq"] > after_seq]
