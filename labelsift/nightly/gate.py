"""Which suggestions the default policy takes, and how language models' answers and verdicts move that."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from labelsift.base.arrays import Array, picked
from labelsift.base.metrics import wilson
from labelsift.belief.cases import NO_ANSWER, Cases
from labelsift.belief.posterior import Posterior, posterior
from labelsift.belief.verdict_data import VerdictTrainingData

# With no verdicts, a label changes only if every model gives the same other class more than one half, and
# their blend gives it more than this. It fixes over 50 labels for each that it breaks on the noisy
# benchmark sets together, and changes under 1% of the two clean ones.
_SURE = 0.95
# Or if a language model names that class, and the whole belief gives it more than this.
_SURE_WITH_A_JUDGE = 0.8
# Verdicts can open the gate to every suggestion that leads the label by this much, step by step.
_WIDER = (0.8, 0.55, 0.3, 0.1)
_FEWEST_TO_WIDEN, _FEWEST_TO_CLOSE = 10, 5
# Of the changes that verdicts show would have fixed or broken a label, the share that must be fixes.
_PRECISION_NEEDED = 0.65
# A pair of labels starts at the precision of all pairs, with the weight of so many verdicts.
_PAIR_PRIOR = 2
# A label is taken for a default once the verdicts have borne out its change into so many different classes.
_CLASSES_OF_A_DEFAULT = 5

# (label, suggested class)
Pair = tuple[int, int]


def models_agree(signals: Array, columns: Array) -> Array:
    """Whether every model gives the class in this column of each example more than one half."""
    agreed: Array = (np.take_along_axis(signals, columns[:, None, None], 2) > np.log(0.5)).all(axis=(1, 2))
    return agreed


def _by_agreement(cases: Cases, belief: Posterior, learnt: Array | float) -> Array:
    by_models = posterior(cases.classes, cases.evidence, cases.noise, cases.labels, learnt)
    sure = (by_models.confidence > _SURE) & (by_models.logits.argmax(1) == belief.logits.argmax(1))
    is_disputed = ((cases.answers != NO_ANSWER) & (cases.answers != by_models.best[:, None])).any(1)
    result: Array = (
        sure & models_agree(cases.signals, belief.logits.argmax(1)) & (~is_disputed | (belief.confidence > _SURE))
    )
    return result


def _by_a_judge(cases: Cases, belief: Posterior) -> Array:
    best = picked(cases.classes, belief.logits.argmax(1))
    result: Array = (cases.answers == best[:, None]).any(1) & (belief.confidence > _SURE_WITH_A_JUDGE)
    return result


@dataclass(frozen=True)
class Gate:
    """A suggestion passes if any of three things speaks for it."""

    # Whether it is enough that the models agree and are sure, and that a language model names it and the belief is
    # sure.
    agreement: bool = True
    judges: bool = True
    # For each pair of labels, the lead above which verdicts have shown a suggestion to be good enough.
    proven: Mapping[Pair, float] = field(default_factory=dict)

    def is_sure(self, cases: Cases, belief: Posterior, learnt: Array | float = 0) -> Array:
        """Which suggestions pass without the word of any verdict. `learnt` is what verdicts have added to `belief`."""
        result: Array = (self.agreement & _by_agreement(cases, belief, learnt)) | (
            self.judges & _by_a_judge(cases, belief)
        )
        return result

    def is_proven(self, belief: Posterior, labels: Array) -> Array:
        """Which suggestions pass because verdicts support their pair of labels."""
        pairs = zip(labels.tolist(), belief.best.tolist(), strict=True)
        result: Array = belief.lead(labels) > np.array([self.proven.get(pair, np.inf) for pair in pairs])
        return result

    def __str__(self) -> str:
        if self.proven:
            return f"as far as verdicts allow, which is for {len(self.proven):,} pairs of labels"
        return (
            "where the evidence agrees"
            if self.agreement
            else "little, as verdicts show the models to be wrong too often"
        )


def _outcomes(data: VerdictTrainingData, suggested: Array, passed: Array) -> tuple[Array, Array]:
    """Which reviewed labels these changes would have fixed, and which broken."""
    changed = passed & (suggested != data.cases.labels)
    return changed & (data.truth == suggested), changed & (data.truth == data.cases.labels)


def _stays_open(data: VerdictTrainingData, belief: Posterior, passed: Array) -> bool:
    fixed, broken = (int(each.sum()) for each in _outcomes(data, belief.best, passed))
    return fixed + broken < _FEWEST_TO_CLOSE or fixed >= _PRECISION_NEEDED * (fixed + broken)


def _widest(data: VerdictTrainingData, belief: Posterior) -> float:
    """The lowest lead that the verdicts on all pairs together support."""
    lead, widest = belief.lead(data.cases.labels), np.inf
    for before, threshold in pairwise((1, *_WIDER)):
        # Reviewers see the surest examples more often than their share, so no step may lose by itself, beyond chance.
        fixed, broken = (
            int(each.sum()) for each in _outcomes(data, belief.best, (lead > threshold) & (lead <= before))
        )
        if broken - fixed > np.sqrt(fixed + broken):
            break
        fixed, broken = (int(each.sum()) for each in _outcomes(data, belief.best, lead > threshold))
        if fixed + broken >= _FEWEST_TO_WIDEN and wilson(fixed, fixed + broken, z=1.28)[0] >= _PRECISION_NEEDED:
            widest = threshold
    return widest


def _proven_pairs(data: VerdictTrainingData, belief: Posterior) -> dict[Pair, float]:
    """A pair needs verdicts that speak for it, and must not do worse than is needed in its own.

    Those are verdicts that made its very change. But a label that verdicts have often changed, into many different
    classes, is a default that hides all of them, and so they speak for each of its pairs.
    """
    labels, lead, widest = data.cases.labels, belief.lead(data.cases.labels), _widest(data, belief)
    made = {(label, true) for label, true in zip(labels.tolist(), data.truth.tolist(), strict=True) if label != true}
    proven: dict[Pair, float] = {}
    for threshold in (threshold for threshold in _WIDER if threshold >= widest):
        fixed, broken = _outcomes(data, belief.best, lead > threshold)
        overall = fixed.sum() / max(1, fixed.sum() + broken.sum())
        expected = dict.fromkeys(made, overall)
        for label in np.unique(labels[fixed]).tolist():
            hits, misses = (fixed & (labels == label)), (broken & (labels == label))
            if len(np.unique(data.truth[hits])) >= _CLASSES_OF_A_DEFAULT:
                precision = wilson(hits.sum(), hits.sum() + misses.sum(), z=1.28)[0]
                expected = {(label, other): precision for other in range(data.cases.size) if other != label} | expected
        for (label, true), precision in expected.items():
            own = (labels == label) & (belief.best == true)
            hits, trials = (fixed & own).sum() + _PAIR_PRIOR * precision, ((fixed | broken) & own).sum() + _PAIR_PRIOR
            if hits >= _PRECISION_NEEDED * trials:
                proven[label, true] = threshold
    return proven


def gate_for(data: VerdictTrainingData | None) -> Gate:
    """Try the gates on the reviewed examples, each judged by a learner that has not seen its verdict."""
    if not data:
        return Gate()
    cases, before = data.cases, data.cases.believed()
    gate = Gate(
        _stays_open(data, before, _by_agreement(cases, before, 0)),
        _stays_open(data, before, _by_a_judge(cases, before)),
    )
    if len(data.truth) < _FEWEST_TO_WIDEN:
        return gate
    return replace(gate, proven=_proven_pairs(data, cases.believed(data.learnt_blind(data.seqs, cases))))
