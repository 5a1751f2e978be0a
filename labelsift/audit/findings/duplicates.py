"""Near-duplicates, and the test rows that have one in training."""

from typing import NamedTuple

import numpy as np

from labelsift.audit.findings.similarity import likeliest, signatures, similarity
from labelsift.base.arrays import Array, positions_in
from labelsift.belief.corpus import Corpus

DEFAULT_SIMILARITY = 0.7


class Pair(NamedTuple):
    """Of positions in a corpus."""

    row: int
    other: int
    score: float
    why: str


def _first_with(keys: Array, among: Array) -> Array:
    """For each row, the first of the rows in `among` that has its key, or -1. The key 0 is nobody's."""
    places = positions_in(keys[among], keys)
    return np.where((places >= 0) & (keys != 0), np.append(among, -1)[places], -1)


class Duplicates:
    def __init__(self, corpus: Corpus, tested: Array, threshold: float) -> None:
        """`tested` marks the rows of the test set."""
        self._corpus, self._tested, self._threshold = corpus, tested, threshold
        # Of a group, the one to keep comes first: a test row, or else the oldest.
        self._order = np.lexsort((corpus.seqs, ~tested))
        self._signs = signatures(corpus.texts)

    def _nearest(self, asking: Array, offered: Array) -> tuple[Array, Array]:
        """For each row its partner, or -1, and their similarity. A copy is found by its hash, and comes first."""
        corpus, places = self._corpus, np.arange(len(self._corpus))
        first = _first_with(corpus.text_hashes, self._order[offered[self._order]])
        partners = np.where(asking & (first != places), first, -1)
        scores, readable = (partners >= 0).astype(float), corpus.texts.sizes >= 6
        rows, others = likeliest(self._signs, asking & readable & (partners < 0), readable & (first == places))
        scores[rows] = similarity(corpus.texts, rows, others)
        partners[rows] = np.where(scores[rows] >= self._threshold, others, -1)
        return partners, scores

    def near(self) -> list[tuple[Pair, int]]:
        """Every row of a group but the one to keep, with its group's number. Groups whose labels conflict lead."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        corpus, everyone = self._corpus, np.ones(len(self._corpus), bool)
        partners, scores = self._nearest(everyone, everyone)
        if not len(rows := np.flatnonzero(partners >= 0)):
            return []
        unaware = rows[partners[partners[rows]] < 0]  # The search can find a pair from one side only.
        scores[partners[unaware]], partners[partners[unaware]] = scores[unaware], unaware
        rows = np.flatnonzero(partners >= 0)
        links = coo_array((scores[rows], (rows, partners[rows])), (len(corpus), len(corpus)))
        groups = connected_components(links, directed=False)[1]
        keepers = _first_with(groups + 1, self._order)
        rows = rows[keepers[rows] != rows]
        differs, likest = corpus.current[rows] != corpus.current[partners[rows]], np.zeros(len(corpus))
        np.maximum.at(likest, groups[rows], scores[rows])
        conflict = np.isin(groups[rows], groups[corpus.current != corpus.current[keepers]])
        ranked = np.lexsort((-scores[rows], ~differs, groups[rows], -likest[groups[rows]], ~conflict))
        rows, numbers = rows[ranked], np.cumsum(np.diff(groups[rows[ranked]], prepend=-1) != 0)
        whys = np.where(conflict[ranked], "labels conflict", "same label").tolist()
        pairs = map(Pair, rows.tolist(), partners[rows].tolist(), scores[rows].tolist(), whys)
        return list(zip(pairs, numbers.tolist(), strict=True))

    def leaks(self) -> list[Pair]:
        corpus, tested = self._corpus, self._tested
        if not tested.any():
            return []
        partners, scores = self._nearest(tested, ~tested)
        alike, mates = np.flatnonzero(partners >= 0), _first_with(corpus.group_hashes, np.flatnonzero(~tested))
        grouped = np.flatnonzero(tested & (partners < 0) & (mates >= 0))
        partners[grouped], scores[grouped] = mates[grouped], similarity(corpus.texts, grouped, mates[grouped])
        whys = {
            row: "copy" if corpus.text_hashes[row] == corpus.text_hashes[partners[row]] else "near-duplicate"
            for row in alike.tolist()
        }
        whys |= dict.fromkeys(grouped.tolist(), "shared group")
        found = [Pair(row, int(partners[row]), float(scores[row]), why) for row, why in whys.items()]
        return sorted(found, key=lambda pair: (pair.why == "shared group", -pair.score))
