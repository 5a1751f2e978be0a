"""Scoring examples: folds, the posterior, detectors, and the runs that hold the scores."""

from labelsift.audit.auditor import score_store
from labelsift.audit.corpus import Corpus, load_corpus, require_auditable
from labelsift.audit.detectors.losses import training_losses
from labelsift.audit.detectors.mixture import fit_mixture, noise_odds, noise_reduction
from labelsift.audit.detectors.registry import DEFAULT_DETECTOR, DETECTOR_NAMES
from labelsift.audit.engines import engine_for
from labelsift.audit.findings.duplicates import DEFAULT_SIMILARITY
from labelsift.audit.findings.listing import FINDING_FIELDS, KINDS, Findings
from labelsift.audit.fold_tree import Engine
from labelsift.audit.folds import split_folds, training_order
from labelsift.audit.increment import extend
from labelsift.audit.inputs import inputs_for
from labelsift.audit.metrics import macro_scores, wilson
from labelsift.audit.options import AUDIT_SETTINGS, AuditOptions, is_small
from labelsift.audit.out_of_fold import FoldModels
from labelsift.audit.posterior import Posterior, posterior
from labelsift.audit.scores import Scores, latest_scores, require_scores
from labelsift.audit.simulation.planting import NOISES
from labelsift.audit.simulation.trials import Plan, run_trials
from labelsift.audit.suspects import SUSPECT_FIELDS, Suspect
from labelsift.audit.table import by_rank, consensus
from labelsift.audit.watch.watcher import Watcher

__all__ = [
    "AUDIT_SETTINGS",
    "DEFAULT_DETECTOR",
    "DEFAULT_SIMILARITY",
    "DETECTOR_NAMES",
    "FINDING_FIELDS",
    "KINDS",
    "NOISES",
    "SUSPECT_FIELDS",
    "AuditOptions",
    "Corpus",
    "Engine",
    "Findings",
    "FoldModels",
    "Plan",
    "Posterior",
    "Scores",
    "Suspect",
    "Watcher",
    "by_rank",
    "consensus",
    "engine_for",
    "extend",
    "fit_mixture",
    "inputs_for",
    "is_small",
    "latest_scores",
    "load_corpus",
    "macro_scores",
    "noise_odds",
    "noise_reduction",
    "posterior",
    "require_auditable",
    "require_scores",
    "run_trials",
    "score_store",
    "split_folds",
    "training_losses",
    "training_order",
    "wilson",
]
