"""The labelled examples of a store as arrays, in an order that owes nothing to their arrival."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import repeat

import numpy as np

from labelsift.arrays import Array
from labelsift.audit.texts import Texts
from labelsift.chunks import chunked
from labelsift.store import Author, Row, Store
from labelsift.store.examples import BLOCK
from labelsift.strings import stable_hash

_COLUMNS = ("seq", "id", "clean", "text_hash", "group", "given", "correction", "decided_by", "dropped")


@dataclass(frozen=True)
class Corpus:
    classes: tuple[str, ...]
    texts: Texts
    seqs: Array
    id_hashes: Array
    text_hashes: Array
    group_hashes: Array  # 0 for none
    # Positions in `classes`. The models learn `labels`: the current ones, less the model's own changes.
    labels: Array
    current: Array
    given: Array  # -1 for none, or for a label that no example has any more

    def __len__(self) -> int:
        return len(self.seqs)

    def take(self, rows: Array | slice) -> "Corpus":
        arrays = {field.name: getattr(self, field.name)[rows] for field in fields(self)[2:]}
        return Corpus(self.classes, self.texts.take(rows), **arrays)

    def labelled(self, labels: Array) -> "Corpus":
        return replace(self, labels=labels, current=labels)

    def with_classes(self, classes: Sequence[str]) -> "Corpus":
        """Renumbered for other classes. A label that is not among them becomes -1."""
        known = {name: position for position, name in enumerate(classes)}
        moved = np.array([*(known.get(name, -1) for name in self.classes), -1], np.int16)
        arrays = {name: moved[getattr(self, name)] for name in ("labels", "current", "given")}
        return replace(self, classes=tuple(classes), **arrays)


def load_corpus(store: Store, *, start: int = 0) -> Corpus:
    """Every labelled example from `seq` = `start` on that is not dropped."""
    return _corpus(store, store.examples.scan_columns(_COLUMNS, start))


def load_some(store: Store, seqs: Array) -> Corpus:
    return _corpus(store, (store.backend.find("seq", chunk, _COLUMNS) for chunk in chunked(seqs.tolist(), BLOCK)))


def _corpus(store: Store, chunks: Iterable[list[Row]]) -> Corpus:
    numbers: dict[str | None, int] = {None: -1}
    parts: list[list[Array]] = [[np.zeros(0, kind)] for kind in (*repeat(np.int64, 4), *repeat(np.int16, 3))]

    def numbered(labels: Sequence[str | None]) -> Array:
        for label in set(labels).difference(numbers):
            numbers[label] = len(numbers) - 1
        return np.fromiter(map(numbers.__getitem__, labels), np.int16, len(labels))

    def texts() -> Iterator[Sequence[str]]:
        for chunk in chunks:
            if rows := [row for row in chunk if (row[5] or row[6]) and not row[8]]:
                seq, id_, clean, text_hash, group, given, correction, decided_by, _ = zip(*rows, strict=True)
                first, corrected = numbered(given), numbered(correction)
                current = np.where(corrected >= 0, corrected, first)
                labels = np.where((np.array(decided_by) == Author.MODEL) & (first >= 0), first, current)
                groups = [stable_hash(name) if name else 0 for name in group]
                hashes = [np.array(each, np.int64) for each in (seq, list(map(stable_hash, id_)), text_hash, groups)]
                for part, array in zip(parts, [*hashes, labels, current, first], strict=True):
                    part.append(array)
                yield clean

    spilled = Texts.spilled(texts())
    arrays = [np.concatenate(parts.pop(0)) for _ in range(len(parts))]
    corpus = Corpus(tuple(str(store.renamed(name)) for name in list(numbers)[1:]), spilled, *arrays)
    in_use = np.flatnonzero(np.bincount(np.concatenate([corpus.labels, corpus.current])))
    return corpus.with_classes(sorted({corpus.classes[i] for i in in_use})).take(np.argsort(corpus.id_hashes))
