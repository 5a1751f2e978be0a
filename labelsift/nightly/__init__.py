"""The nightly job: its policies, the guard, the tracked figures and the final model."""

from labelsift.nightly.evaluation import evaluation, labelled_test_rows
from labelsift.nightly.final_model import PREDICTION_FIELDS, predictions
from labelsift.nightly.gold import frozen_set
from labelsift.nightly.job import NightOptions, last_good_night, run_night

__all__ = [
    "PREDICTION_FIELDS",
    "NightOptions",
    "evaluation",
    "frozen_set",
    "labelled_test_rows",
    "last_good_night",
    "predictions",
    "run_night",
]
