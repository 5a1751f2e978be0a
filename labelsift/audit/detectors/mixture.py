"""A mixture of three Gaussians over training loss: clean, hard and wrong examples."""

from dataclasses import dataclass

import numpy as np

from labelsift.base.arrays import Array, sigmoid, softmax
from labelsift.models.probabilities import Probabilities

_STEPS = 200
_POINTS = 4_000
# Without a floor one component collapses onto the many losses near 0.
_SMALLEST_VARIANCE = 1e-3


@dataclass(frozen=True)
class Mixture:
    """Each array has three entries, by rising mean."""

    weights: Array
    means: Array
    variances: Array

    def log_densities(self, losses: Array) -> Array:
        """(3, examples) Each component's density, times its weight."""
        gaps = (losses - self.means[:, None]) ** 2 / self.variances[:, None]
        result: Array = (np.log(self.weights) - 0.5 * np.log(2 * np.pi * self.variances))[:, None] - 0.5 * gaps
        return result

    def noise_odds(self, losses: Array) -> Array:
        """Log-odds of the highest component.

        A wide component also wins far below its mean, and a narrow one loses far above it. Neither says
        anything about the label, so the odds are made to rise with the loss.
        """
        grid = np.linspace(0, max(float(losses.max()), float(self.means[2])) + 1e-6, _POINTS)
        densities = self.log_densities(grid)
        odds = densities[2] - np.logaddexp(densities[0], densities[1])
        lowest = int(odds[: int(np.searchsorted(grid, self.means[2])) + 1].argmin())
        odds[:lowest] = odds[lowest]
        return np.asarray(np.interp(losses, grid, np.maximum.accumulate(odds) + 1e-3 * grid))


def fit_mixture(losses: Array) -> Mixture:
    """EM on the losses' quantiles, from a fixed start: no seed, and the same cost for any number."""
    points = np.quantile(losses.astype(np.float64), (np.arange(_POINTS) + 0.5) / _POINTS)
    spread = np.full(3, points.var() + _SMALLEST_VARIANCE)
    mixture = Mixture(np.full(3, 1 / 3), np.quantile(points, [0.25, 0.75, 0.99]), spread)
    for _ in range(_STEPS):
        shares = softmax(mixture.log_densities(points), 0) + 1e-12
        totals = shares.sum(1)
        means = (shares * points).sum(1) / totals
        variances = (shares * (points - means[:, None]) ** 2).sum(1) / totals + _SMALLEST_VARIANCE
        order = np.argsort(means)
        mixture = Mixture(totals[order] / totals.sum(), means[order], variances[order])
    return mixture


def noise_odds(training: Probabilities) -> Array:
    """(examples,) Log-odds of the noise probability. `training` holds mean log-probabilities over passes."""
    return fit_mixture(-training.logs[:, 0]).noise_odds(-training.logs[:, 0])


def noise_reduction(training: Probabilities) -> Array:
    """(examples,) The noise probability under the label, less that under the most probable class."""
    losses = -np.concatenate([training.logs[:, 0], training.logs.max(1)])
    given, suggested = np.split(sigmoid(fit_mixture(-training.logs[:, 0]).noise_odds(losses)), 2)
    result: Array = given - suggested
    return result
