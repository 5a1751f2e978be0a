"""How often each reviewer slips, by the other reviewers of the same examples and by the models."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from labelsift.belief.beliefs import Beliefs
from labelsift.belief.scores import Scores
from labelsift.labels.resolver import last_words
from labelsift.labels.verdicts import judged
from labelsift.labels.view import LabelView

# What is assumed of a reviewer before any verdict: one slip in twenty.
_PRIOR_SLIPS, _PRIOR_VERDICTS = 0.5, 10
# The chance that the models are wrong however sure they are.
_SURPRISE = 0.05
_STEPS = 30


@dataclass(frozen=True)
class ReviewerRecord:
    verdicts: int
    accuracy: float | None
    # (what they said, what was probably true)
    slips: Counter[tuple[str, str]]


def _truths(
    belief: Mapping[Any, float], said: Mapping[str, str], rates: Mapping[str, float], size: int
) -> dict[str, float]:
    chances = {}
    for true in {*belief, *said.values()}:
        chance = (1 - _SURPRISE) * belief.get(true, 0) + _SURPRISE / size
        chances[true] = chance * math.prod(
            1 - rates[name] if label == true else rates[name] / (size - 1) for name, label in said.items()
        )
    total = sum(chances.values())
    return {true: chance / total for true, chance in chances.items()}


def reviewer_records(view: LabelView, current: Beliefs | None) -> dict[str, ReviewerRecord]:
    """By EM. Each example's belief comes from a learner that has not seen its verdict."""
    seen = {id_: each for id_, each in judged(view).items() if each.seen}
    examples = [view.unjudged(e, seen[e.id].in_question) for e in view.examples.find("id", seen)]
    history, beliefs = view.history(seen), current.beliefs(examples, held_out=True) if current else {}
    cases = []
    for example in (example for example in examples if example.text_hash == seen[example.id].text_hash):
        words = last_words(entry for entry in history[example.id] if entry.batch.kind == "verdict")
        said = {name: label for name, change in words.items() if name and (label := view.name(change.label))}
        if example.seq in beliefs or len(said) > 1:
            cases.append((beliefs.get(example.seq, {}), said))
    counts, size = Counter(name for each in seen.values() for name in each.reviewers if name), len(view.counts().labels)
    tested, rates = Counter(name for _, said in cases for name in said), dict.fromkeys(counts, 0.1)
    for _ in range(_STEPS):
        slips: dict[str, Any] = defaultdict(Counter)
        for belief, said in cases:
            truths = _truths(belief, said, rates, max(2, size))
            for name, label in said.items():
                slips[name].update({(label, true): chance for true, chance in truths.items() if true != label})
        rates = {name: (slips[name].total() + _PRIOR_SLIPS) / (tested[name] + _PRIOR_VERDICTS) for name in counts}
    return {
        name: ReviewerRecord(n, 1 - rates[name] if tested[name] else None, slips[name]) for name, n in counts.items()
    }


def with_reviewers(view: LabelView, scores: Scores) -> Beliefs:
    """A new run, in which each verdict counts as far as its reviewer can be trusted."""
    records = reviewer_records(view, Beliefs(view, scores))
    slips = {name: 1 - record.accuracy for name, record in records.items() if record.accuracy is not None}
    return Beliefs(view, replace(scores, layout=replace(scores.layout, slips=slips)))
