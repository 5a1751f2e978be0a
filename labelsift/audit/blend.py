"""The default ranking: one belief about each example's true class, from all the models' signals.

    log P(true class j) = evidence[j] + noise[j, label] + a constant

The evidence comes from the text alone, so the belief can be had again for any other label.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from labelsift.arrays import Array, log_softmax, softmax
from labelsift.audit.noise import NoiseModel, fit_noise
from labelsift.audit.probabilities import Probabilities, mean_logs

# Against 0.6, the generative model's 0.4 is the most that costs no noisy benchmark set more than 0.015 of
# average precision to Vowpal Wabbit alone. Leaving any one set out chooses 0.4 too (docs/benchmarks.md).
WEIGHTS = {"vw": 0.6, "generative": 0.4, "linear": 0.6, "neighbours": 0.2, "classifier": 0.6, "supplied": 0.6}
# Models that learn systematic errors too faithfully for a noise matrix to undo them are taken as they are.
WITH_NOISE_MODEL = ("generative", "linear")
# The noise matrix is fitted on a sample, so that its cost does not grow with the store.
_NOISE_SAMPLE = 30_000
_NOISE_SAMPLE_PER_CLASS = 100


@dataclass(frozen=True)
class Blend:
    weights: dict[str, float]
    noise_models: dict[str, NoiseModel]

    def evidence(self, classes: Array, signals: Mapping[str, Array]) -> Array:
        """`signals` holds each model's log-probabilities of `classes`."""
        total = np.zeros(classes.shape, np.float32)
        for name, weight in self.weights.items():
            model = self.noise_models.get(name)
            total += weight * (model.true_logits(classes, signals[name]) if model else signals[name])
        return total

    def noise(self, size: int) -> Array:
        """(true class, label)"""
        total = np.zeros((size, size), np.float32)
        for name, model in self.noise_models.items():
            total += self.weights[name] * np.log(model.matrix)
        return total


def fit_blend(signals: Mapping[str, Probabilities]) -> Blend:
    """The examples must be in random order, as a corpus is: noise is estimated from the first ones."""
    total = sum(WEIGHTS[name] for name in signals)
    noise_models = {
        name: fit_noise(each.take(slice(max(_NOISE_SAMPLE, _NOISE_SAMPLE_PER_CLASS * each.size))))
        for name, each in signals.items()
        if name in WITH_NOISE_MODEL
    }
    return Blend({name: WEIGHTS[name] / total for name in signals}, noise_models)


def pooled(signals: Mapping[str, Probabilities]) -> Probabilities:
    """The models' plain consensus on the label that such a text gets, with no model of noise."""
    mean = mean_logs(list(signals.values()), [WEIGHTS[name] for name in signals])
    return mean if len(signals) == 1 else Probabilities(mean.classes, log_softmax(mean.logs), mean.size)


def doubt(logits: Array, is_label: Array) -> Array:
    """The log-odds that the true class is not the label. Odds keep apart scores that would round to 1."""
    belief = softmax(logits.astype(np.float64))
    against, in_favour = np.where(is_label, 0, belief).sum(1), np.where(is_label, belief, 0).sum(1)
    result: Array = np.log(against + 1e-12) - np.log(in_favour + 1e-12)
    return result
