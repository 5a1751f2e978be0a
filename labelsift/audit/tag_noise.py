"""How a true set of tags turns into the given one: a tag is left out, added, or swapped for another."""

import numpy as np

from labelsift.arrays import Array, log_softmax
from labelsift.models import Probabilities

# The chance of each of the three slips. Labels alone cannot tell it from the models' own doubt.
_SLIP = 0.03
_PULL = 0.1


def _slips(members: Array) -> Array:
    """(true set, label) log P(label | true set)"""
    sizes, shared = members.sum(1), members @ members.T
    lost, gained = sizes[:, None] - shared, sizes - shared
    which_lost, which_gained = (np.log(np.maximum(each, 1))[:, None] for each in (sizes, members.shape[1] - sizes))
    result: Array = np.maximum(lost, gained) * np.float32(np.log(_SLIP)) - lost * which_lost - gained * which_gained
    return result


def tag_noise(p: Probabilities, members: Array) -> tuple[float, Array]:
    """The scale for the models' logs, and the slips plus a shift for each number of tags, by maximum likelihood.

    The models take each tag alone, and so do not know how many tags a text usually has.
    """
    from scipy.optimize import minimize

    slips, sizes = _slips(members), members.sum(1).astype(np.intp)
    size_of, slipped = sizes[p.classes], slips[p.classes, p.classes[:, :1]]

    def objective(fit: Array) -> tuple[float, Array]:
        prior = log_softmax(fit[0] * p.logs + fit[1:][size_of])
        joint = np.exp(prior + slipped) + 1e-300
        error = np.exp(prior) - joint / joint.sum(1, keepdims=True)
        slope = np.append((error * p.logs).sum(), np.bincount(size_of.ravel(), error.ravel(), len(start) - 1))
        return float(_PULL * ((fit - start) ** 2).sum() / 2 - np.log(joint.sum(1)).sum()), slope + _PULL * (fit - start)

    start = np.append(1.0, np.zeros(sizes.max() + 1))
    fit = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 40}).x
    return max(float(fit[0]), 0.1), (slips + fit[1:][sizes][:, None]).astype(np.float32)
