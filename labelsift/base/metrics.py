"""Figures of rankings, classifiers and samples."""

import math
from collections.abc import Callable

import numpy as np

from labelsift.base.arrays import Array


def average_precision(hits: Array, scores: Array) -> float:
    """Examples with equal scores are found together, as in scikit-learn."""
    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    found = np.cumsum(hits[order])[ends]
    return float((np.diff(found, prepend=0) * found / (ends + 1)).sum() / max(1, hits.sum()))


def kappa(labels: Array, predicted: Array, size: int) -> float:
    """Cohen's kappa: 0 for the agreement of chance, 1 for perfect agreement."""
    shares = [np.bincount(each, minlength=size) / len(labels) for each in (labels, predicted)]
    chance = float((shares[0] * shares[1]).sum())
    return (float((labels == predicted).mean()) - chance) / max(1 - chance, 1e-9)


def macro_scores(truth: Array, predicted: Array) -> dict[str, float]:
    """Precision, recall and F1, each averaged over the classes in `truth`."""
    size = int(max(truth.max(), predicted.max())) + 1
    actual, claimed = np.bincount(truth, minlength=size), np.bincount(predicted, minlength=size)
    right = np.bincount(truth[truth == predicted], minlength=size)
    ratios = {"precision": (right, claimed), "recall": (right, actual), "macro_f1": (2 * right, actual + claimed)}
    return {name: float((top / np.maximum(bottom, 1))[actual > 0].mean()) for name, (top, bottom) in ratios.items()}


def wilson(hits: float, trials: float, z: float = 1.96) -> tuple[float, float]:
    """Wilson's interval for a share; 95% by default.

    >>> [round(bound, 3) for bound in wilson(8, 40)]
    [0.105, 0.348]
    """
    centre = (hits + z * z / 2) / (trials + z * z)
    half = z * math.sqrt(hits * (trials - hits) / max(trials, 1e-9) + z * z / 4) / (trials + z * z)
    return max(0.0, centre - half), min(1.0, centre + half)


def weighted_macro_f1(truth: Array, predicted: Array, weights: Array) -> float:
    """Each row counts by its weight. `predicted` has a row for each training, and their counts are pooled."""
    size = int(max(truth.max(), predicted.max())) + 1
    actual, right = (np.bincount(truth, weights * each, size) for each in (1, (predicted == truth).mean(0)))
    claimed = np.mean([np.bincount(each, weights, size) for each in predicted], 0)
    return float((2 * right / np.maximum(actual + claimed, 1e-9))[actual > 0].mean())


def resampled(figure: Callable[[Array], float], rows: int, times: int) -> Array:
    """A figure of the rows' weights, for each of some seeded bootstrap samples of the rows."""
    rng = np.random.default_rng(0)
    return np.array([figure(np.bincount(rng.integers(rows, size=rows), minlength=rows)) for _ in range(times)])
