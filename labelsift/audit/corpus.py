"""The labelled examples of a store as arrays, in an order that owes nothing to their arrival."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import repeat

import numpy as np

from labelsift.arrays import Array
from labelsift.errors import LabelsiftError
from labelsift.features import Texts
from labelsift.labels import LabelView, is_tag_set, tag_set, tags_of
from labelsift.models import Rows
from labelsift.strings import stable_hash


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

    def rows(self, inputs: Mapping[str, Array] = {}) -> Rows:
        return Rows(self.texts, self.labels, len(self.classes), inputs)

    def labelled(self, labels: Array) -> "Corpus":
        return replace(self, labels=labels, current=labels)

    def with_classes(self, classes: Sequence[str]) -> "Corpus":
        """Renumbered for other classes. A label that is not among them becomes -1."""
        known = {name: position for position, name in enumerate(classes)}
        moved = np.array([*(known.get(name, -1) for name in self.classes), -1], np.int16)
        arrays = {name: moved[getattr(self, name)] for name in ("labels", "current", "given")}
        return replace(self, classes=tuple(classes), **arrays)


def load_corpus(view: LabelView, *, start: int = 0, seqs: Array | None = None, as_given: bool = False) -> Corpus:
    """Every labelled example that is not dropped: from `seq` = `start` on, or with one of these `seqs`."""
    numbers: dict[str, int] = {}
    parts: list[list[Array]] = [[np.zeros(0, kind)] for kind in (*repeat(np.int64, 4), *repeat(np.int16, 3))]

    def texts() -> Iterator[Sequence[str]]:
        for chunk in view.arrays(
            ["id", "clean", "text_hash", "group"],
            start=start,
            seqs=None if seqs is None else seqs.tolist(),
            as_given=as_given,
        ):
            for name in chunk.names:
                numbers.setdefault(name, len(numbers))
            (ids, clean, text_hashes, groups), (given, current, taught) = chunk.columns, chunk.numbered(numbers)
            hashes = (list(map(stable_hash, ids)), text_hashes, [stable_hash(name) if name else 0 for name in groups])
            for part, array in zip(
                parts, [chunk.seqs, *(np.array(each, np.int64) for each in hashes), taught, current, given], strict=True
            ):
                part.append(array)
            yield clean

    spilled = Texts.spilled(texts())
    corpus = Corpus(tuple(numbers), spilled, *[np.concatenate(parts.pop(0)) for _ in range(len(parts))])
    in_use = np.flatnonzero(np.bincount(np.concatenate([corpus.labels, corpus.current])))
    classes = {corpus.classes[i] for i in in_use}
    if any(map(is_tag_set, classes)):  # Any one tag, or none, can be suggested.
        classes |= {tag_set([]), *(tag_set([tag]) for name in classes for tag in tags_of(name))}
    return corpus.with_classes(sorted(classes)).take(np.argsort(corpus.id_hashes))


def require_auditable(corpus: Corpus, folds: int) -> None:
    if not len(corpus):
        raise LabelsiftError("there is no labelled example to audit: ingest some, naming their label with --label")
    if len(corpus.classes) < 2:
        raise LabelsiftError(f"there is only one label, {corpus.classes[0]!r}, and an audit needs two: check --label")
    if len(corpus) < folds:
        raise LabelsiftError(f"{len(corpus)} examples are too few for {folds} folds: add examples, or lower --folds")
