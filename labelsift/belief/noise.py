"""Estimating how true classes turn into given labels, from one model's out-of-fold probabilities.

The model is P(label | text) = sum over true classes j of Q(j | text) * T[j, label], where Q is the
model's log-probabilities, rescaled and shifted by class. Where the model is sure of j, the labels
that the examples carry reveal row j of T. That is how a systematic error stops looking like truth.
"""

from dataclasses import dataclass

import numpy as np

from labelsift.base.arrays import Array, softmax
from labelsift.models.probabilities import Probabilities

_STEPS = 30
_FIRST_GUESS_RIGHT = 0.8
# Examples that each true class is assumed to have lost to other labels, before any is seen.
_PRIOR_SLIPS = 3.6
_FEWEST_COUNTED = 30
# Beyond these, most pairs of classes are seen once or never, so a class's slips are shared out as if each pair had been
# seen once more. On 1,000 classes that took the average precision from 0.97 to 0.99.
_MANY_CLASSES = 256


@dataclass(frozen=True)
class NoiseModel:
    """How true classes turn into labels, as one model's probabilities reveal it."""

    scale: float
    shifts: Array  # (classes,)
    matrix: Array  # (true class, label); each row sums to 1
    # From 0 if the model knows only how common each class is, to 1 if it is always sure; a mean over the classes.
    separability: float


def fit_noise(probabilities: Probabilities) -> NoiseModel:
    """Maximum likelihood by EM. Costs 30 passes, so give it a sample."""
    size = probabilities.size
    # Classes by examples: sums over a short last axis are slow.
    classes, logs = probabilities.classes.T.astype(np.intp, order="C"), probabilities.logs.T.copy()
    cells = classes * size + classes[0]
    scale, shifts = 1.0, np.zeros(size, np.float32)
    slip = min(0.1, _PRIOR_SLIPS / size)
    used, cell_of = np.unique(cells, return_inverse=True)
    own, row_of = used // size == used % size, used // size
    likelihood = _FIRST_GUESS_RIGHT * own + (1 - _FIRST_GUESS_RIGHT) / size

    def by_class(values: Array) -> Array:
        return np.bincount(classes.ravel(), values.ravel(), size)

    for _ in range(_STEPS):
        prior = softmax(scale * logs + shifts[classes], 0)
        posterior = prior * likelihood.astype(np.float32)[cell_of] + np.float32(1e-30)
        posterior /= posterior.sum(0)
        counts, totals = np.bincount(cell_of.ravel(), posterior.ravel(), len(used)), by_class(posterior)
        likelihood = (counts + slip + own) / (totals + slip * size + 1)[row_of]
        shifts += np.log((totals + 1) / (by_class(prior) + 1))
        # One Newton step for the scale.
        prior = softmax(scale * logs + shifts[classes], 0)
        spread = (prior * (logs - (prior * logs).sum(0)) ** 2).sum(dtype=np.float64)
        slope = (logs * (posterior - prior)).sum(dtype=np.float64)
        scale = max(0.0, scale + float(np.clip(slope / (spread + 1), -0.3, 0.3)))

    matrix = np.eye(size, dtype=np.float32) + np.float32(slip)
    matrix.ravel()[used] += counts
    if size > _MANY_CLASSES:
        slips = matrix - np.diag(matrix.diagonal())
        evened = slips + 1 - np.eye(size, dtype=np.float32)
        matrix += evened * (slips.sum(1) / evened.sum(1))[:, None] - slips
    masses, sureness = by_class(prior), by_class(prior * prior)
    counted = masses >= min(_FEWEST_COUNTED, masses.max())
    shares = np.minimum(masses[counted] / len(probabilities), 1 - 1e-6)
    separability = float(((sureness[counted] / masses[counted] - shares) / (1 - shares)).mean())
    return NoiseModel(scale, shifts, matrix / matrix.sum(1, keepdims=True), separability)
