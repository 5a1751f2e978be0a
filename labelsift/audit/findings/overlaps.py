"""Pairs of classes that the texts do not tell apart."""

import numpy as np

from labelsift.base.arrays import Array, picked
from labelsift.models.probabilities import Probabilities

_FEWEST, _PAIRS_TRIED = 20, 300
# A pair is listed if the models order more than a quarter of its couples wrongly. Chance orders half wrongly.
_LEAST_SCORE = 0.5


def overlapping(p: Probabilities) -> list[tuple[int, int, float]]:
    """(smaller class, larger class, score), the worst first. The score is 0 for perfect telling, and 1 for chance.

    It rests on the order of the examples alone, so a small class that is never predicted does not count for that.
    """
    counts = np.bincount(p.labels, minlength=p.size)
    rivals = picked(p.classes, 1 + p.logs[:, 1:].argmax(1))
    cells, met = np.unique(p.labels.astype(np.int64) * p.size + rivals, return_counts=True)
    tried = (divmod(cell, p.size) for cell in cells[np.argsort(-met / counts[cells // p.size])].tolist())
    pairs = dict.fromkeys(tuple(sorted(pair, key=lambda i: (counts[i], i))) for pair in tried)
    members, found = np.split(np.argsort(p.labels, kind="stable"), np.cumsum(counts)[:-1]), []
    for small, large in [pair for pair in pairs if counts[pair[0]] >= _FEWEST][:_PAIRS_TRIED]:
        ours, theirs = (_leaning(p.take(members[each][:2_000]), small, large) for each in (small, large))
        below = sum(np.searchsorted(np.sort(theirs), ours, side).mean() for side in ("left", "right"))
        found.append((small, large, min(1.0, 2 - float(below) / len(theirs))))
    return sorted((each for each in found if each[2] > _LEAST_SCORE), key=lambda each: -each[2])


def _leaning(p: Probabilities, toward: int, against: int) -> Array:
    logs = p.at(np.tile([toward, against], (len(p), 1)))
    result: Array = logs[:, 0] - logs[:, 1]
    return result
