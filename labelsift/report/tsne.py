"""Exact t-SNE for a thousand points or so. scikit-learn's takes as long to import and run as a whole audit."""

import numpy as np

from labelsift.base.arrays import Array, softmax
from labelsift.features.jit import compiled

_PERPLEXITY = 30
# (steps, exaggeration of the attraction, momentum)
_PHASES = ((100, 12, 0.5), (150, 1, 0.8))


def _affinities(vectors: Array) -> Array:
    """Symmetric, and summing to 1. Each point's own distribution has the perplexity, over its nearest others."""
    squares, perplexity = (vectors * vectors).sum(1), min(_PERPLEXITY, len(vectors) / 4)
    distances = squares[:, None] + squares - 2 * vectors @ vectors.T + np.diag(np.full(len(vectors), np.inf))
    nearest = np.argpartition(distances, int(3 * perplexity))[:, : int(3 * perplexity)]
    near, log_sharpness = np.take_along_axis(distances, nearest, 1), np.zeros((len(vectors), 1))
    for step in 8 / 2.0 ** np.arange(16):
        own = softmax(-np.exp(log_sharpness) * near)
        entropy = -(own * np.log(own + 1e-30)).sum(1, keepdims=True)
        log_sharpness += np.where(entropy > np.log(perplexity), step, -step)
    table = np.zeros(distances.shape, np.float32)
    np.put_along_axis(table, nearest, own, 1)
    symmetric: Array = (table + table.T) / np.float32(2 * len(vectors))
    return symmetric


@compiled
def _repel(x: Array, y: Array, push_x: Array, push_y: Array, closeness: Array) -> None:
    one = np.float32(1)
    for i in range(len(x)):
        other_x, other_y = x[i], y[i]
        for j in range(len(x)):
            dx, dy = x[j] - other_x, y[j] - other_y
            q = one / (one + dx * dx + dy * dy)
            closeness[j] += q
            push_x[j] += q * q * dx
            push_y[j] += q * q * dy


def tsne(vectors: Array) -> Array:
    """(points, 2) The same vectors give the same places."""
    affinities, count = _affinities(vectors), len(vectors)
    rows, others = np.nonzero(affinities)
    ties, starts = affinities[rows, others], np.searchsorted(rows, np.arange(count))
    places = np.random.default_rng(0).normal(0, 1e-4, (2, count)).astype(np.float32)
    velocity, gains = np.zeros_like(places), np.ones_like(places)
    for steps, exaggeration, momentum in _PHASES:
        for _ in range(steps):
            pushes, apart = np.zeros((3, count), np.float32), places.take(rows, 1) - places.take(others, 1)
            _repel(places[0], places[1], pushes[0], pushes[1], pushes[2])
            pulls = np.add.reduceat(apart * (ties / (1 + apart[0] ** 2 + apart[1] ** 2)), starts, 1)
            gradient = exaggeration * pulls - pushes[:2] / (pushes[2].sum() - count)
            gains = np.maximum(np.where(gradient * velocity < 0, gains + 0.2, gains * 0.8), 0.01)
            velocity = momentum * velocity - count / 6 * gains * gradient
            places += velocity
    return places.T
