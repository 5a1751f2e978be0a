"""The learners: a file and one line of the registry each."""

from labelsift.models.contract import Need, Rows, Setup
from labelsift.models.panel import Panel, Tick, pooled, warm_up
from labelsift.models.probabilities import Probabilities, candidates, mean_logs, with_class
from labelsift.models.registry import MODELS, models_given, online_models
from labelsift.models.tags import membership
from labelsift.models.trained import Trained
from labelsift.models.vw import VwModel
from labelsift.models.vw_processes import processes_kept

__all__ = [
    "MODELS",
    "Need",
    "Panel",
    "Probabilities",
    "Rows",
    "Setup",
    "Tick",
    "Trained",
    "VwModel",
    "candidates",
    "mean_logs",
    "membership",
    "models_given",
    "online_models",
    "pooled",
    "processes_kept",
    "warm_up",
    "with_class",
]
