"""The nightly job: its policies, the guard, the tracked figures and the final model."""

from labelsift.nightly.evaluation import evaluation
from labelsift.nightly.final_model import PREDICTION_FIELDS, predictions
from labelsift.nightly.gold import frozen_set
from labelsift.nightly.job import NightOptions, last_good_night, run_night

__all__ = [
    "PREDICTION_FIELDS",
    "NightOptions",
    "evaluation",
    "frozen_set",
    "last_good_night",
    "predictions",
    "run_night",
]
