"""The losses of training, for the loss mixture. They are in sample by design."""

import numpy as np

from labelsift.audit.corpus import Corpus
from labelsift.audit.folds import training_order
from labelsift.audit.models.ngram import NgramModel, feature_pieces
from labelsift.audit.models.vw import vw_process
from labelsift.audit.probabilities import Probabilities, mean_logs
from labelsift.progress import Progress, no_progress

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
    with vw_process() as process:
        for step in range(_TRAININGS * _PASSES):
            if step % _PASSES == 0:
                model = NgramModel.empty(size, exact=True).vw
            order = training_order(corpus, seed + step)
            recorded: list[Probabilities] = []
            pieces = feature_pieces(corpus.texts.take(order), corpus.labels[order], 1)
            model = model.learn(process, pieces, weights, recorded)
            latest = Probabilities.joined(recorded).placed(order)
            mean = latest if mean is None else mean_logs([mean, latest], [step, 1])
            progress("recording losses", (step + 1) / (_TRAININGS * _PASSES))
    assert mean is not None
    return mean
