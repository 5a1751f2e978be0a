"""Planting known label errors, of the kinds that real data has."""

import numpy as np

from labelsift.base.arrays import Array
from labelsift.models.probabilities import Probabilities

NOISES = ("uniform", "pairs", "lookalike", "uncertain")
# Look-alike errors are drawn from this many times as many of the closest examples.
_LOOKALIKE_POOL = 2


def partners(p: Probabilities) -> Array:
    """(classes,) The other class that each class's examples are most often taken for."""
    mass = np.zeros((p.size, p.size))
    np.add.at(mass, (p.classes[:, :1], p.classes[:, 1:]), p.values[:, 1:])
    np.fill_diagonal(mass, -1)
    result: Array = mass.argmax(1)
    return result


def plant(p: Probabilities, noise: str, rate: float, partner: Array, rng: np.random.Generator) -> Array:
    """The labels of `p`, with `rate` of each class made wrong. A class whose partner is itself is spared.

    uniform: any example, to any other class. pairs: any example, to its class's partner. lookalike: among
    the examples most like the partner, to it. uncertain: among the half of the examples that the model
    is least sure of, to the most probable other class.
    """
    labels = p.labels.copy()
    for label in range(p.size):
        rows = np.flatnonzero(p.labels == label)
        count = round(rate * len(rows))
        if not count or (noise in ("pairs", "lookalike") and partner[label] == label):
            continue
        if noise == "lookalike":
            likeness = p.take(rows).at(np.full((len(rows), 1), partner[label]))[:, 0]
            rows = rows[np.argsort(-likeness, kind="stable")[: _LOOKALIKE_POOL * count]]
        elif noise == "uncertain":
            rows = rows[np.argsort(p.logs[rows].max(1), kind="stable")[: max(count, len(rows) // 2)]]
        chosen = rng.choice(rows, count, replace=False)
        if noise == "uniform":
            labels[chosen] = (label + rng.integers(1, p.size, count)) % p.size
        elif noise == "uncertain":
            labels[chosen] = p.classes[chosen, 1 + p.logs[chosen, 1:].argmax(1)]
        else:
            labels[chosen] = partner[label]
    return labels
