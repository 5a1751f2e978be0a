"""The nightly job's policies: which labels a round changes."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Protocol

import numpy as np

from labelsift.audit.detectors.losses import training_losses
from labelsift.audit.detectors.mixture import noise_odds, noise_reduction
from labelsift.audit.fold_tree import Engine
from labelsift.audit.options import AuditOptions
from labelsift.base.arrays import Array, sigmoid
from labelsift.base.chunks import chunked
from labelsift.belief.beliefs import Beliefs
from labelsift.belief.corpus import Corpus, load_corpus
from labelsift.belief.table import by_rank
from labelsift.labels.changes import change_to, never_undone
from labelsift.labels.held_out import HeldOutSet
from labelsift.labels.rules.applying import ruling, saved_rules
from labelsift.labels.view import LabelView
from labelsift.nightly.gate import gate_for, models_agree
from labelsift.review.retraining import retrained
from labelsift.store.records import Action, Judgement, Role
from labelsift.store.settings import Policy, Settings

log = logging.getLogger(__name__)

# On the seven noisy sets, a fourth removes 0.1% more of the wrong labels.
_RETRAININGS = 3

# (seq, action, label, score)
Wish = tuple[int, Action, str | None, float]
# Each item is one round: the changes, by the seq of their examples.
Rounds = Iterator[dict[int, Judgement]]


class Workbench(Protocol):
    """What a policy has of the night. The view shows the rounds so far, and `current` is of the last audit."""

    view: LabelView
    current: Beliefs
    frozen: HeldOutSet
    settings: Settings
    engine: Engine

    def audit(self) -> None: ...


def _permitted(night: Workbench, wishes: Sequence[Wish], over: Role) -> Iterator[tuple[int, Judgement]]:
    """The wishes that overrule no one above `over`, contradict no saved rule and repeat nothing undone."""
    view, rules = night.view, saved_rules(night.view)
    for chunk in chunked(wishes, 2_048):
        examples = view.examples.by_seq(wish[0] for wish in chunk)
        seqs, changes = {}, []
        for seq, action, label, score in chunk:
            example = examples.get(seq)
            if not example or not night.frozen.may_change(example, over=over) or label == view.label(example):
                continue
            if action == "drop" or not rules or ruling(view, rules, example).allows(label):
                seqs[example.id] = seq
                changes.append(change_to(view, example, action, label, score))
        yield from ((seqs[change.id], change) for change in never_undone(view, changes))


def _suggestions(rows: Array, names: Sequence[str]) -> list[Wish]:
    rows = rows[(rows["suggested"] != rows["label"]) & rows["supported"]]
    columns = zip(rows["seq"].tolist(), rows["suggested"].tolist(), sigmoid(rows["doubt"]).tolist(), strict=True)
    return [(seq, "label", names[suggested], score) for seq, suggested, score in columns]


def _through_the_gate(current: Beliefs) -> list[Wish]:
    scores, gate = current.scores, gate_for(current.verdict_data)
    log.info("changing %s", gate)
    # Outside the shortlist, which verdicts re-rank, only the agreement of the models counts.
    parts = [scores.shortlist] if current.verdict_data else []
    for page in scores.pages():
        page = page[(page["doubt"] > 0) & (page["suggested"] != page["label"])]
        page = page[models_agree(page["signals"], (page["classes"] == page["suggested"][:, None]).argmax(1))]
        parts.append(page[~np.isin(page["seq"], scores.shortlist["seq"])] if current.verdict_data else page)
    passed = [
        part.now[gate.passes(scores.signals(part.rows), part.belief, part.now["label"])]
        for part in current.open_among(np.concatenate(parts))
    ]
    rows = np.concatenate([current.rank(scores.shortlist[:0]), *passed])
    return _suggestions(rows[by_rank(rows)], current.names)


def agreement(night: Workbench) -> Rounds:
    """The default. Its own changes are no evidence, so it retrains only where there are verdicts to learn from."""
    settings, counts, waiting = night.settings, night.view.counts(), []
    for turn in count():
        if turn < (_RETRAININGS if night.current.verdict_data else 1):
            night.current = retrained(night.current, night.engine)
            waiting = list(_permitted(night, _through_the_gate(night.current), Role.SOURCE))
        chosen: dict[int, Judgement] = {}
        taken: Counter[str | None] = Counter()
        for seq, change in waiting:
            room = max(1, int(settings.class_cap * counts.labels.get(night.view.name(change.previous) or "", 0)))
            if len(chosen) < max(1, int(settings.round_cap * counts.labelled)) and taken[change.previous] < room:
                chosen[seq] = change
                taken[change.previous] += 1
        yield chosen
        waiting = [(seq, change) for seq, change in waiting if seq not in chosen]


def flip(night: Workbench) -> Rounds:
    """The original loop: take the model's word for the worst prediction errors, retrain, and repeat."""
    while True:
        wishes = _suggestions(night.current.scores.shortlist, night.current.names)
        yield dict(islice(_permitted(night, wishes, Role.MODEL), night.settings.flips))
        night.audit()


def _likeliest(night: Workbench, corpus: Corpus, merit: Array, labels: Array | None) -> dict[int, Judgement]:
    """Give these labels to the examples of the most merit above one half, or with None drop them."""
    order = np.argsort(-merit, kind="stable")
    wishes: list[Wish] = [
        (int(corpus.seqs[i]), "drop", None, float(merit[i]))
        if labels is None
        else (int(corpus.seqs[i]), "label", corpus.classes[labels[i]], float(merit[i]))
        for i in order[merit[order] > 0.5]
    ]
    return dict(islice(_permitted(night, wishes, Role.MODEL), max(1, int(night.settings.round_cap * len(corpus)))))


def loss_mixture(night: Workbench) -> Rounds:
    """Correct the labels with the largest noise reduction, train again, and drop what still looks wrong."""
    seed, known = night.settings.seed, night.current.scores.columns("seq", "supported")
    while True:
        corpus = load_corpus(night.view)
        supported = np.isin(corpus.seqs, known["seq"][known["supported"]])
        losses = training_losses(corpus.labelled(corpus.current), seed)
        corrected = _likeliest(night, corpus, noise_reduction(losses) * supported, losses.best)
        labels = np.where(np.isin(corpus.seqs, list(corrected)), losses.best, corpus.current)
        noise = sigmoid(noise_odds(training_losses(corpus.labelled(labels), seed)))
        yield corrected | _likeliest(night, corpus, noise * supported, None)


@dataclass(frozen=True)
class Strategy:
    rounds: Callable[[Workbench], Rounds]
    audit: AuditOptions
    learns_from_itself: bool = True


POLICIES: dict[Policy, Strategy] = {
    "agreement": Strategy(agreement, AuditOptions(), learns_from_itself=False),
    "flip": Strategy(flip, AuditOptions(detector="prediction-error", models=("vw",))),
    "mixture": Strategy(loss_mixture, AuditOptions()),
}
