"""The detectors that can stand in for the default ranking: each turns probabilities into doubt."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labelsift.audit.detectors import confident, mixture
from labelsift.base.arrays import Array, logit
from labelsift.belief.scores import DEFAULT_DETECTOR
from labelsift.models.probabilities import Probabilities


@dataclass(frozen=True)
class Detector:
    """One way to turn probabilities into doubt."""

    # The log-odds of each example's score. A detector flags the examples above 0.
    doubt: Callable[[Probabilities], Array]
    # Whether it reads the losses of training, in place of out-of-fold probabilities.
    in_training: bool = False


def self_confidence(p: Probabilities) -> Array:
    return logit(1 - p.values[:, 0].astype(np.float64))


def margin(p: Probabilities) -> Array:
    """The best other class's probability less the label's, moved from [-1, 1] to [0, 1]."""
    values = p.values.astype(np.float64)
    return logit((1 + values[:, 1:].max(1) - values[:, 0]) / 2)


def prediction_error(p: Probabilities) -> Array:
    """The squared distance from the label to the prediction, counted only where the prediction is wrong."""
    error = (1 - p.values[:, 0].astype(np.float64)) ** 2
    return logit(np.where(confident.by_confusion(p), (1 + error) / 2, 0))


def _flagged_first(flag: Callable[[Probabilities], Array]) -> Detector:
    """Flagged examples score above 0.5 and the rest below, each side ordered by self-confidence."""
    return Detector(lambda p: logit((flag(p) + np.clip(1 - p.values[:, 0].astype(np.float64), 1e-6, 1 - 1e-6)) / 2))


DETECTORS = {
    "prediction-error": Detector(prediction_error),
    "self-confidence": Detector(self_confidence),
    "margin": Detector(margin),
    "confusion": _flagged_first(confident.by_confusion),
    "joint": _flagged_first(confident.by_joint),
    "by-class": _flagged_first(confident.by_class),
    "by-noise-rate": _flagged_first(confident.by_noise_rate),
    "both": _flagged_first(confident.by_both),
    "loss-mixture": Detector(mixture.noise_odds, in_training=True),
    "noise-reduction": Detector(lambda p: logit(mixture.noise_reduction(p)), in_training=True),
}
DETECTOR_NAMES = (DEFAULT_DETECTOR, *DETECTORS)
