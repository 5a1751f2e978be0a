"""Training data for re-ranking: each reviewed example's evidence before its verdict, and the label that was chosen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelsift.base.arrays import Array, positions_in
from labelsift.belief.cases import Cases
from labelsift.belief.verdict_learner import VerdictLearner, fit_learner

_CHECK_FOLDS = 5


@dataclass(frozen=True)
class VerdictTrainingData:
    """The arrays have an entry for each reviewed example."""

    seqs: Array
    cases: Cases
    truth: Array
    # The chance that its reviewer has slipped.
    slips: Array

    @cached_property
    def learner(self) -> VerdictLearner:
        """Fitted on all the verdicts."""
        return fit_learner(self.cases, self.truth, self.slips)

    @cached_property
    def _fold_learners(self) -> list[VerdictLearner]:
        others = [np.flatnonzero(np.arange(len(self.truth)) % _CHECK_FOLDS != fold) for fold in range(_CHECK_FOLDS)]
        return [fit_learner(self.cases.take(rows), self.truth[rows], self.slips[rows]) for rows in others]

    def learnt_blind(self, seqs: Array, cases: Cases) -> Array:
        """Like `learner.learnt`, with each example scored by a learner that has not seen its verdict."""
        learnt, places = self.learner.learnt(cases), positions_in(self.seqs, seqs)
        for fold in range(_CHECK_FOLDS):
            if len(own := np.flatnonzero((places >= 0) & (places % _CHECK_FOLDS == fold))):
                learnt[own] = self._fold_learners[fold].learnt(cases.take(own)) if len(self.truth) > 1 else 0
        return learnt
