"""How a true set of tags turns into the given one: a tag is left out, added, or swapped for another."""

from operator import itemgetter

import numpy as np

from labelsift.base.arrays import Array, softmax
from labelsift.models.probabilities import Probabilities

# The chance of each of the three slips. Labels alone cannot tell it from the models' own doubt.
_SLIP = 0.03
_STEPS, _SCALES = 10, (1, 1.5, 2, 3, 4)


def _slips(members: Array) -> Array:
    """(true set, label) log P(label | true set)"""
    sizes, shared = members.sum(1), members @ members.T
    lost, gained = sizes[:, None] - shared, sizes - shared
    which_lost, which_gained = (np.log(np.maximum(each, 1))[:, None] for each in (sizes, members.shape[1] - sizes))
    result: Array = np.maximum(lost, gained) * np.float32(np.log(_SLIP)) - lost * which_lost - gained * which_gained
    return result


def _fitted(p: Probabilities, slipped: Array, size_of: Array, scale: float) -> tuple[float, float, Array]:
    """(log-likelihood, scale, shifts) by EM. The sets that were not kept stand together, as if each were the fourth."""
    shifts, values = np.zeros(size_of.max() + 1), p.values.astype(np.float64)
    fourth = np.sort(values)[:, -min(4, values.shape[1]), None]
    rest = np.maximum(1 - values.sum(1, keepdims=True), 0) * fourth ** (scale - 1)

    def by_size(chances: Array) -> Array:
        return np.bincount(size_of.ravel(), chances.ravel(), len(shifts)) + 0.1

    for _ in range(_STEPS):
        logits = scale * p.logs + shifts[size_of]
        prior = np.exp(logits) / (np.exp(logits).sum(1, keepdims=True) + rest)
        shifts += np.log(by_size(softmax(logits + slipped)) / by_size(prior))
    return float(np.log((prior * np.exp(slipped)).sum(1) + 1e-300).sum()), scale, shifts


def tag_noise(p: Probabilities, members: Array) -> tuple[float, Array]:
    """The scale of the model's logs, and the slips plus a shift for each number of tags.

    The model takes each tag alone, and so does not know how many a text usually has.
    """
    slips, sizes = _slips(members), members.sum(1).astype(np.intp)
    fits = [_fitted(p, slips[p.classes, p.classes[:, :1]], sizes[p.classes], scale) for scale in _SCALES]
    _, scale, shifts = max(fits, key=itemgetter(0))
    return scale, (slips + shifts[np.minimum(sizes, len(shifts) - 1)][:, None]).astype(np.float32)
