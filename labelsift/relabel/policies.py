"""The nightly job's policies: which labels a round changes."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from labelsift.arrays import Array, picked, sigmoid, softmax
from labelsift.audit import mixture
from labelsift.audit.corpus import Corpus, load_corpus
from labelsift.audit.metrics import wilson
from labelsift.audit.models.losses import training_losses
from labelsift.audit.options import AuditOptions
from labelsift.audit.runs import Scores
from labelsift.audit.table import by_rank
from labelsift.chunks import chunked
from labelsift.relabel.beliefs import Beliefs
from labelsift.relabel.changes import change_to, never_undone
from labelsift.relabel.learner import fit_learner
from labelsift.relabel.rules import ruling, saved_rules
from labelsift.store import Action, Author, Change, Store
from labelsift.store.settings import Policy

log = logging.getLogger(__name__)

# With no verdicts, a label changes only if every model gives the same other class more than one half, and
# their blend gives it more than this. It fixes over 50 labels for each that it breaks on the noisy
# benchmark sets together, and changes under 1% of the two clean ones.
_SURE = 0.95
# Verdicts can open the gate to every suggestion that is at least this probable, step by step.
_WIDER = (0.9, 0.8, 0.7, 0.6)
_FEWEST_TO_WIDEN, _FEWEST_TO_CLOSE = 10, 5
# Of the changes that verdicts show would have fixed or broken a label, the share that must be fixes.
_PRECISION_NEEDED = 0.65
_CHECK_FOLDS = 5

# (seq, action, label, score)
Wish = tuple[int, Action, str | None, float]
# Each item is one round: the changes, by the seq of their examples.
Rounds = Iterator[dict[int, Change]]


def _permitted(store: Store, wishes: Sequence[Wish], up_to: Author) -> Iterator[tuple[int, Change]]:
    """The wishes that overrule no one above `up_to`, contradict no saved rule and repeat nothing undone."""
    rules = saved_rules(store)
    for chunk in chunked(wishes, 2_048):
        examples = store.examples.by_seq(wish[0] for wish in chunk)
        seqs, changes = {}, []
        for seq, action, label, score in chunk:
            example = examples.get(seq)
            if not example or example.dropped or example.decided_by > up_to or label == store.label_of(example):
                continue
            if action == "drop" or not rules or ruling(store, rules, example).allows(label):
                seqs[example.id] = seq
                changes.append(change_to(store, example, action, label, score))
        yield from ((seqs[change.id], change) for change in never_undone(store, changes))


def _models_agree(signals: Array, columns: Array) -> Array:
    agreed: Array = (np.take_along_axis(signals, columns[:, None, None], 2) > np.log(0.5)).all(axis=(1, 2))
    return agreed


@dataclass(frozen=True)
class Gate:
    # Whether a change passes when the models agree and are sure.
    agreement: bool = True
    # The probability above which verdicts have shown any suggestion to be good enough.
    proven: float = np.inf

    def passes(self, signals: Array, logits: Array) -> Array:
        best = logits.argmax(1)
        confidence = picked(softmax(logits), best)
        passed: Array = (confidence > self.proven) | (
            self.agreement & (confidence > _SURE) & _models_agree(signals, best)
        )
        return passed

    def __str__(self) -> str:
        if self.proven < 1:
            return f"suggestions above {self.proven:.0%}, as verdicts allow"
        return (
            "where all models agree" if self.agreement else "nothing, as verdicts show the models to be wrong too often"
        )


def gate_for(beliefs: Beliefs) -> Gate:
    """Try the gates on the reviewed examples, each judged by a learner that has not seen its verdict."""
    if not beliefs.taught:
        return Gate()
    cases, truth = beliefs.taught

    def outcome(logits: Array, passed: Array) -> tuple[int, int]:
        suggested = picked(cases.classes, logits.argmax(1))
        changed = passed & (suggested != cases.labels)
        return int((changed & (truth == suggested)).sum()), int((changed & (truth == cases.labels)).sum())

    fixed, broken = outcome(cases.logits, Gate().passes(cases.signals, cases.logits))
    gate = Gate(agreement=fixed + broken < _FEWEST_TO_CLOSE or fixed >= _PRECISION_NEEDED * (fixed + broken))
    if len(truth) < _FEWEST_TO_WIDEN:
        return gate
    logits, folds = np.zeros_like(cases.logits), np.arange(len(truth)) % _CHECK_FOLDS
    for fold in range(_CHECK_FOLDS):
        others, own = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        logits[own] = fit_learner(cases.take(others), truth[others]).logits(cases.take(own))
    confidence = softmax(logits).max(1)
    for threshold in _WIDER:
        # Reviewers see the surest examples more often than their share, so each step must also pay by itself.
        step_fixed, step_broken = outcome(logits, (confidence > threshold) & (confidence <= threshold + 0.1))
        if step_broken > step_fixed:
            break
        fixed, broken = outcome(logits, confidence > threshold)
        if fixed + broken >= _FEWEST_TO_WIDEN and wilson(fixed, fixed + broken, z=1.28)[0] >= _PRECISION_NEEDED:
            gate = replace(gate, proven=threshold)
    return gate


def _through_the_gate(scores: Scores) -> list[Wish]:
    beliefs = Beliefs(scores)
    gate = gate_for(beliefs)
    log.info("changing %s", gate)
    # Outside the shortlist, which verdicts re-rank, only the agreement of the models counts.
    parts = [scores.shortlist] if beliefs.taught else []
    for page in scores.pages():
        page = page[(page["doubt"] > 0) & (page["suggested"] != page["label"])]
        page = page[_models_agree(page["signals"], (page["classes"] == page["suggested"][:, None]).argmax(1))]
        parts.append(page[~np.isin(page["seq"], scores.shortlist["seq"])] if beliefs.taught else page)
    rows, states = beliefs.open_ones(np.concatenate(parts))
    belief = beliefs.of(rows, states)
    rows["doubt"] = belief.doubt
    passed = gate.passes(rows["signals"], belief.logits) & rows["supported"] & (belief.suggested != belief.label)
    scored = sigmoid(belief.doubt)
    return [
        (int(rows["seq"][i]), "label", beliefs.names[belief.suggested[i]], float(scored[i]))
        for i in by_rank(rows)
        if passed[i]
    ]


def agreement(store: Store, scores: Scores, audit: Callable[[], Scores]) -> Rounds:
    """The default. Its own changes are no evidence, so another audit would say the same and none is run."""
    settings, counts = store.settings(), store.counts()
    waiting = list(_permitted(store, _through_the_gate(scores), Author.SOURCE))
    while waiting:
        chosen: dict[int, Change] = {}
        taken: Counter[str | None] = Counter()
        for seq, change in waiting:
            room = max(1, int(settings.class_cap * counts.labels.get(change.previous or "", 0)))
            if len(chosen) < max(1, int(settings.round_cap * counts.labelled)) and taken[change.previous] < room:
                chosen[seq] = change
                taken[change.previous] += 1
        yield chosen
        waiting = [(seq, change) for seq, change in waiting if seq not in chosen]


def flip(store: Store, scores: Scores, audit: Callable[[], Scores]) -> Rounds:
    """The original loop: take the model's word for the worst prediction errors, retrain, and repeat."""
    while True:
        rows, names = scores.shortlist, scores.layout.classes
        rows = rows[(rows["suggested"] != rows["label"]) & rows["supported"]]
        columns = zip(rows["seq"].tolist(), rows["suggested"].tolist(), sigmoid(rows["doubt"]).tolist(), strict=True)
        wishes: list[Wish] = [(seq, "label", names[suggested], score) for seq, suggested, score in columns]
        yield dict(islice(_permitted(store, wishes, Author.MODEL), store.settings().flips))
        scores = audit()


def _likeliest(store: Store, corpus: Corpus, merit: Array, labels: Array | None) -> dict[int, Change]:
    """Give these labels to the examples of the most merit above one half, or with None drop them."""
    order = np.argsort(-merit, kind="stable")
    wishes: list[Wish] = [
        (int(corpus.seqs[i]), "drop", None, float(merit[i]))
        if labels is None
        else (int(corpus.seqs[i]), "label", corpus.classes[labels[i]], float(merit[i]))
        for i in order[merit[order] > 0.5]
    ]
    return dict(islice(_permitted(store, wishes, Author.MODEL), max(1, int(store.settings().round_cap * len(corpus)))))


def loss_mixture(store: Store, scores: Scores, audit: Callable[[], Scores]) -> Rounds:
    """Correct the labels with the largest noise reduction, train again, and drop what still looks wrong."""
    seed, known = store.settings().seed, scores.columns("seq", "supported")
    while True:
        corpus = load_corpus(store)
        supported = np.isin(corpus.seqs, known["seq"][known["supported"]])
        losses = training_losses(corpus.labelled(corpus.current), seed)
        corrected = _likeliest(store, corpus, mixture.noise_reduction(losses) * supported, losses.best)
        labels = np.where(np.isin(corpus.seqs, list(corrected)), losses.best, corpus.current)
        noise = sigmoid(mixture.noise_odds(training_losses(corpus.labelled(labels), seed)))
        yield corrected | _likeliest(store, corpus, noise * supported, None)


@dataclass(frozen=True)
class Strategy:
    rounds: Callable[[Store, Scores, Callable[[], Scores]], Rounds]
    audit: AuditOptions


POLICIES: dict[Policy, Strategy] = {
    "agreement": Strategy(agreement, AuditOptions()),
    "flip": Strategy(flip, AuditOptions(detector="prediction-error", models=("vw",))),
    "mixture": Strategy(loss_mixture, AuditOptions()),
}
