"""Blending the models' signals into the evidence and the noise that the posterior is made of."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from labelsift.arrays import Array
from labelsift.audit.noise import fit_noise
from labelsift.audit.tag_noise import tag_noise
from labelsift.models import MODELS, Probabilities, pooled

# The noise matrix is fitted on a sample, so that its cost does not grow with the store.
_NOISE_SAMPLE = 30_000
_NOISE_SAMPLE_PER_CLASS = 100


@dataclass(frozen=True)
class Blend:
    weights: dict[str, float]
    # For the models that have a noise matrix: the shift of each class's logit, and last their scale.
    calibrations: dict[str, Array]
    # (true class, label) The weighted sum of the noise matrices' logs.
    noise: Array

    def evidence(self, classes: Array, signals: Mapping[str, Array]) -> Array:
        """`signals` holds each model's log-probabilities of `classes`."""
        total = np.zeros(classes.shape, np.float32)
        for name, weight in self.weights.items():
            fit = self.calibrations.get(name)
            total += weight * (signals[name] if fit is None else fit[-1] * signals[name] + fit[classes])
        return total

    def saved(self, tag: str) -> dict[str, Array]:
        calibrations = {f"{tag}/calibration {name}": each for name, each in self.calibrations.items()}
        return {f"{tag}/noise": self.noise, f"{tag}/weights": np.array(list(self.weights.values())), **calibrations}

    @staticmethod
    def load(array: Callable[[str], Array], tag: str, models: Sequence[str]) -> "Blend":
        calibrations = {name: array(f"{tag}/calibration {name}") for name in models if MODELS[name].noise_matrix}
        weights = dict(zip(models, array(f"{tag}/weights").tolist(), strict=True))
        return Blend(weights, calibrations, array(f"{tag}/noise"))


def shares_of(models: Collection[str]) -> dict[str, float]:
    total = sum(MODELS[name].weight for name in models)
    return {name: MODELS[name].weight / total for name in models}


def fit_blend(signals: Mapping[str, Probabilities], tags: Array | None = None) -> Blend:
    """The examples must be in random order, as a corpus is: noise is estimated from the first ones."""
    weights, size = shares_of(signals), next(iter(signals.values())).size
    if tags is not None:
        sample = {name: p.take(slice(_NOISE_SAMPLE)) for name, p in signals.items()}
        scale, slips = tag_noise(pooled(sample), tags)
        return Blend({name: scale * weight for name, weight in weights.items()}, {}, slips)
    calibrations, noise = {}, np.zeros((size, size), np.float32)
    for name in (name for name in signals if MODELS[name].noise_matrix):
        fit = fit_noise(signals[name].take(slice(max(_NOISE_SAMPLE, _NOISE_SAMPLE_PER_CLASS * size))))
        calibrations[name] = np.append(fit.shifts, np.float32(fit.scale))
        noise += weights[name] * np.log(fit.matrix)
    return Blend(weights, calibrations, noise)
