"""Which suggestions the default policy takes, and how verdicts move that."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from labelsift.base.arrays import Array
from labelsift.base.metrics import wilson
from labelsift.belief.beliefs import VerdictTrainingData
from labelsift.belief.posterior import Posterior

# With no verdicts, a label changes only if every model gives the same other class more than one half, and
# their blend gives it more than this. It fixes over 50 labels for each that it breaks on the noisy
# benchmark sets together, and changes under 1% of the two clean ones.
_SURE = 0.95

# Verdicts can open the gate to every suggestion that leads the label by this much, step by step.
_WIDER = (0.8, 0.55, 0.3, 0.1)
_FEWEST_TO_WIDEN, _FEWEST_TO_CLOSE = 10, 5
# Of the changes that verdicts show would have fixed or broken a label, the share that must be fixes.
_PRECISION_NEEDED = 0.65


def models_agree(signals: Array, columns: Array) -> Array:
    agreed: Array = (np.take_along_axis(signals, columns[:, None, None], 2) > np.log(0.5)).all(axis=(1, 2))
    return agreed


@dataclass(frozen=True)
class Gate:
    # Whether a change passes when the models agree and are sure.
    agreement: bool = True
    # The lead above which verdicts have shown any suggestion to be good enough.
    proven: float = np.inf

    def passes(self, signals: Array, belief: Posterior, labels: Array) -> Array:
        agreed = self.agreement & (belief.confidence > _SURE) & models_agree(signals, belief.logits.argmax(1))
        passed: Array = (belief.lead(labels) > self.proven) | agreed
        return passed

    def __str__(self) -> str:
        if self.proven < 1:
            return f"where the suggestion leads the label by {100 * self.proven:.0f} points, as verdicts allow"
        return (
            "where all models agree" if self.agreement else "nothing, as verdicts show the models to be wrong too often"
        )


def gate_for(verdict_data: VerdictTrainingData | None) -> Gate:
    """Try the gates on the reviewed examples, each judged by a learner that has not seen its verdict."""
    if not verdict_data:
        return Gate()
    cases, truth = verdict_data.cases, verdict_data.truth

    def outcome(belief: Posterior, passed: Array) -> tuple[int, int]:
        suggested = belief.best
        changed = passed & (suggested != cases.labels)
        return int((changed & (truth == suggested)).sum()), int((changed & (truth == cases.labels)).sum())

    fixed, broken = outcome(cases.believed(), Gate().passes(cases.signals, cases.believed(), cases.labels))
    gate = Gate(agreement=fixed + broken < _FEWEST_TO_CLOSE or fixed >= _PRECISION_NEEDED * (fixed + broken))
    if len(truth) < _FEWEST_TO_WIDEN:
        return gate
    belief = cases.believed(verdict_data.held_out(verdict_data.seqs, cases))
    lead = belief.lead(cases.labels)
    for before, threshold in pairwise((1, *_WIDER)):
        # Reviewers see the surest examples more often than their share, so no step may lose by itself, beyond chance.
        step_fixed, step_broken = outcome(belief, (lead > threshold) & (lead <= before))
        if step_broken - step_fixed > np.sqrt(step_fixed + step_broken):
            break
        fixed, broken = outcome(belief, lead > threshold)
        if fixed + broken >= _FEWEST_TO_WIDEN and wilson(fixed, fixed + broken, z=1.28)[0] >= _PRECISION_NEEDED:
            gate = replace(gate, proven=threshold)
    return gate
