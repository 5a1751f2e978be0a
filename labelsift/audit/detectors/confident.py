"""Confident learning (Northcutt, Jiang and Chuang, 2021), as the paper has it.

Each function takes out-of-fold `Probabilities`. A joint is (given label, true class).
"""

import numpy as np

from labelsift.base.arrays import Array, picked
from labelsift.models.probabilities import Probabilities

# Probabilities are single precision, and one that equals its threshold must count.
_TOLERANCE = 1e-6


def thresholds(p: Probabilities) -> Array:
    """(classes,) The mean probability of each class among the examples labelled so; 2 if there are none."""
    counts = np.bincount(p.labels, minlength=p.size)
    return np.where(counts > 0, np.bincount(p.labels, p.values[:, 0], p.size) / np.maximum(counts, 1), 2.0)


def confident_classes(p: Probabilities) -> Array:
    """(examples,) The most probable of the classes that reach their threshold, or -1 if none does."""
    # A class that no model ever predicts has a threshold near 0, which every example would reach.
    limits = np.maximum(thresholds(p) - _TOLERANCE, 2 * _TOLERANCE).astype(np.float32)
    values = p.values
    reached = values >= limits[p.classes]
    return np.where(reached.any(1), picked(p.classes, np.where(reached, values, -1).argmax(1)), -1)


def confident_joint(p: Probabilities) -> Array:
    """(classes, classes) Counts of examples by label and confident class."""
    confident = confident_classes(p)
    cells = (p.labels.astype(np.int64) * p.size + confident)[confident >= 0]
    return np.bincount(cells, minlength=p.size**2).reshape(p.size, p.size)


def calibrated_joint(p: Probabilities) -> Array:
    """(classes, classes) The confident joint with each row scaled to its label's share; sums to 1."""
    joint = confident_joint(p).astype(np.float64)
    # A label with no confident example gives no reason to think any of it wrong.
    silent = np.flatnonzero(joint.sum(1) == 0)
    joint[silent, silent] = 1
    joint *= (np.bincount(p.labels, minlength=p.size) / joint.sum(1) / len(p))[:, None]
    return joint


def by_confusion(p: Probabilities) -> Array:
    """Flag the examples whose label is not among their most probable classes."""
    flags: Array = p.best != p.labels
    return flags


def by_joint(p: Probabilities) -> Array:
    """Flag the examples in the off-diagonal cells of the confident joint."""
    confident = confident_classes(p)
    flags: Array = (confident >= 0) & (confident != p.labels)
    return flags


def _members(p: Probabilities) -> list[Array]:
    return np.split(np.argsort(p.labels, kind="stable"), np.cumsum(np.bincount(p.labels, minlength=p.size))[:-1])


def by_class(p: Probabilities) -> Array:
    """Flag in each class as many examples as the joint says are wrong: those least like the class."""
    joint = len(p) * calibrated_joint(p)
    flags = np.zeros(len(p), bool)
    for rows, wrong in zip(_members(p), joint.sum(1) - joint.diagonal(), strict=True):
        flags[rows[np.argsort(p.logs[rows, 0], kind="stable")[: round(wrong)]]] = True
    return flags


def by_noise_rate(p: Probabilities) -> Array:
    """Flag for each pair as many examples as the joint says: those with the widest margin for the other."""
    counts = np.rint(len(p) * calibrated_joint(p)).astype(np.int64)
    np.fill_diagonal(counts, 0)
    flags = np.zeros(len(p), bool)
    for label, rows in enumerate(_members(p)):
        if len(others := np.flatnonzero(counts[label])):
            own = p.take(rows)
            margins = np.exp(own.at(np.tile(others, (len(rows), 1)))) - own.values[:, :1]
            for margin, other in zip(margins.T, others, strict=True):
                flags[rows[np.argsort(-margin, kind="stable")[: counts[label, other]]]] = True
    return flags


def by_both(p: Probabilities) -> Array:
    flags: Array = by_class(p) & by_noise_rate(p)
    return flags
