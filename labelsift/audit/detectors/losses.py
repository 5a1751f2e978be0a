"""The losses of training, for the loss mixture. They are in sample by design."""

import numpy as np

from labelsift.audit.folds import training_order
from labelsift.base.progress import Progress, no_progress
from labelsift.belief.corpus import Corpus
from labelsift.models.probabilities import Probabilities, mean_logs
from labelsift.models.vw import VwModel
from labelsift.models.vw_processes import processes_kept

_TRAININGS = 3
# Later passes learn the wrong labels by heart, and then their losses look like any other's.
_PASSES = 3


def training_losses(corpus: Corpus, seed: int, progress: Progress = no_progress) -> Probabilities:
    """Each example's log-probabilities just before its update, averaged over all passes of three trainings."""
    size = len(corpus.classes)
    counts = np.maximum(np.bincount(corpus.labels, minlength=size), 1)
    # The square root of balanced weights: a class of three examples must not outweigh one of thousands.
    weights = np.sqrt(len(corpus) / size / counts)
    mean = None
    with processes_kept():
        for step in range(_TRAININGS * _PASSES):
            if step % _PASSES == 0:
                model = VwModel(size)
            order = training_order(corpus, seed + step)
            recorded: list[Probabilities] = []
            for portion in corpus.rows().take(order).portions():
                model = model.learn(portion, weights, recorded)
            latest = Probabilities.joined(recorded).placed(order)
            mean = latest if mean is None else mean_logs([mean, latest], [step, 1])
            progress("recording losses", (step + 1) / (_TRAININGS * _PASSES))
    assert mean is not None
    return mean
