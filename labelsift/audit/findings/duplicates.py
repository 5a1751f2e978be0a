"""Alike texts: near-duplicates, conflicts, and leaks from the training rows into the test set.

Each function takes `ranks`, which say which of two alike rows is listed: the one with the higher rank.
"""

from typing import NamedTuple

import numpy as np

from labelsift.audit.findings.similarity import TextIndex, first_with_key
from labelsift.base.arrays import Array

# High, so that dropping every near-duplicate is safe. The `whole` benchmark tries several values.
DEFAULT_SIMILARITY = 0.9
# Even a loose twin in training flatters a test row. At 0.9, half of the leaks planted among short questions are missed.
LEAK_SIMILARITY = 0.7
SHARED_GROUP = "shared group"


class Pair(NamedTuple):
    """Two positions in a corpus: the row that is listed, and the row that it is like."""

    row: int
    other: int
    score: float
    why: str


def _pairs(partners: Array, scores: Array, why: str) -> list[Pair]:
    """The most alike first."""
    rows = np.flatnonzero(partners >= 0)
    rows = rows[np.lexsort((partners[rows], -scores[rows]))]
    found = zip(rows.tolist(), partners[rows].tolist(), scores[rows].tolist(), strict=True)
    return [Pair(row, other, score, why) for row, other, score in found]


def near_duplicates(index: TextIndex, threshold: float, ranks: Array, labels: Array) -> list[Pair]:
    """The rows that can be dropped, each with the row to keep in its place. Rows with one keeper come together.

    A row has its keeper's label, and is alike to the keeper itself. If B is like A, and C is like B but not like A,
    then B is listed and C is not.
    """
    rows = np.arange(len(labels))
    partners, scores = index.partners(threshold, ranks, rows, within=labels)
    # A row's keeper depends on its partner's, so each round decides the rows whose partner is decided.
    keepers, waiting = np.where(partners < 0, rows, -1), np.flatnonzero(partners >= 0)
    while len(waiting):
        is_ready = keepers[partners[waiting]] >= 0
        ready, waiting = waiting[is_ready], waiting[~is_ready]
        candidates = keepers[partners[ready]]
        indirect = candidates != partners[ready]
        scores[ready[indirect]] = index.similarity(ready[indirect], candidates[indirect])
        keepers[ready] = np.where(scores[ready] >= threshold, candidates, ready)
    pairs = _pairs(np.where(keepers == rows, -1, keepers), scores, "same label")
    places = {keeper: place for place, keeper in enumerate(dict.fromkeys(pair.other for pair in pairs))}
    return sorted(pairs, key=lambda pair: places[pair.other])


def conflicts(index: TextIndex, threshold: float, ranks: Array, labels: Array) -> list[Pair]:
    """The rows that are alike to a row with another label."""
    return _pairs(*index.partners(threshold, ranks, labels), "labels conflict")


def leaks(index: TextIndex, threshold: float, ranks: Array, tested: Array, groups: Array) -> list[Pair]:
    """The rows that are alike to a row across the split, and then those that only share a group with one.

    `tested` marks the test set. `groups` has a hash of each row's group, or 0.
    """
    partners, scores = index.partners(threshold, ranks, tested)
    alike = [
        pair._replace(why="copy") if index.hashes[pair.row] == index.hashes[pair.other] else pair
        for pair in _pairs(partners, scores, "near-duplicate")
    ]
    order = np.argsort(ranks, kind="stable")
    in_test, in_training = (first_with_key(groups, order[side[order]]) for side in (tested, ~tested))
    mates = np.where(tested, in_training, in_test)
    mates[(partners >= 0) | (ranks[mates] >= ranks)] = -1
    grouped = np.flatnonzero(mates >= 0)
    scores[grouped] = index.similarity(grouped, mates[grouped])
    return alike + _pairs(mates, scores, SHARED_GROUP)
