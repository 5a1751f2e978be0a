"""What a run believes of its examples now: under their current labels, and after the verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from labelsift.arrays import Array, picked, positions_in, softmax
from labelsift.audit.blend import doubt
from labelsift.audit.detectors import DEFAULT
from labelsift.audit.runs import Scores
from labelsift.relabel.learner import Cases, Learner, fit_learner
from labelsift.relabel.verdicts import judged
from labelsift.store import Author, Example, Row

# The columns of an example that a belief depends on.
STATE = ("seq", "clean", "given", "correction", "decided_by", "reviewed", "dropped")
# Fitting takes longer with every verdict and must stay interactive, so only the latest ones count.
_MOST_VERDICTS = 3_000


def state_of(example: Example) -> Row:
    return tuple(getattr(example, column) for column in STATE)


@dataclass(frozen=True)
class Belief:
    """Arrays by example. Classes are positions in the run's; a label that it does not know is -1."""

    label: Array
    doubt: Array
    suggested: Array
    # The probability of the suggested class.
    confidence: Array
    logits: Array


class Beliefs:
    def __init__(self, scores: Scores) -> None:
        self.scores = scores
        self.store = store = scores.store
        self.names = [str(store.renamed(name)) for name in scores.layout.classes]
        self._number = {name: position for position, name in reversed(list(enumerate(self.names)))}
        # Classes that were merged after the run all go by the first of them.
        self.merged = np.array([self._number[name] for name in self.names], np.int16)

    def numbers(self, labels: Sequence[Any]) -> Array:
        own = {name: position for position, name in enumerate(self.scores.layout.classes)}
        known = {label: own.get(label, self._number.get(self.store.renamed(label) or "", -1)) for label in set(labels)}
        return np.fromiter(map(known.__getitem__, labels), np.int16, len(labels))

    def cases(self, rows: Array, labels: Array, texts: Sequence[str]) -> Cases:
        classes = rows["classes"]
        logits = rows["evidence"] + self.scores.noise[classes, labels[:, None]]
        return Cases(len(self.names), classes, logits, rows["signals"], labels, texts)

    def rows(self, seqs: Array) -> Array:
        """Like `Scores.rows`, reading no page for an example that is on the shortlist."""
        shortlist = self.scores.shortlist
        places = positions_in(shortlist["seq"], seqs)
        found = np.concatenate([shortlist[places[places >= 0]], self.scores.rows(seqs[places < 0])])
        order = positions_in(found["seq"], seqs)
        result: Array = found[order[order >= 0]]
        return result

    @cached_property
    def taught(self) -> tuple[Cases, Array] | None:
        """The examples that reviewers labelled, as they were before, and the reviewers' classes."""
        said = [each for each in judged(self.store).values() if each.shown and each.action == "label"][-_MOST_VERDICTS:]
        examples = self.store.examples.by_id(each.id for each in said)
        by_seq = {
            example.seq: (example.clean, example.given or each.first.previous, each.label)
            for each in said
            if (example := examples.get(each.id)) and example.text_hash == each.first.text_hash
        }
        rows = self.rows(np.array(list(by_seq), np.int64))
        if not len(rows):
            return None
        texts, before, after = zip(*(by_seq[seq] for seq in rows["seq"].tolist()), strict=True)
        labels = self.numbers(before)
        truth = np.where(
            [self.store.renamed(b) == a for b, a in zip(before, after, strict=True)], labels, self.numbers(after)
        )
        usable = np.flatnonzero((rows["classes"] == labels[:, None]).any(1))
        return (self.cases(rows, labels, texts).take(usable), truth[usable]) if len(usable) else None

    @cached_property
    def learner(self) -> Learner | None:
        return fit_learner(*self.taught) if self.taught else None

    def of(self, rows: Array, states: Sequence[Row]) -> Belief:
        """`states` has the `STATE` of each row's example."""
        _, texts, given, correction, decided_by, _, _ = zip(*states, strict=True) if states else [()] * len(STATE)
        current = self.numbers([new or old for old, new in zip(given, correction, strict=True)])
        first = self.numbers(given)
        # The model's own change is no evidence, so such an example is still judged by what it was given.
        claimed = np.where((np.array(decided_by) == Author.MODEL) & (first >= 0), first, current)
        cases = self.cases(rows, claimed, texts)
        by_blend = self.scores.run.detector == DEFAULT
        logits = self.learner.logits(cases) if by_blend and self.learner else cases.logits
        label = np.where(current >= 0, self.merged[current], -1)
        doubts = doubt(logits, self.merged[cases.classes] == label[:, None]).astype(np.float32)
        best = logits.argmax(1)
        suggested = picked(cases.classes, best)
        if not by_blend:
            unchanged = label == self.merged[rows["label"]]
            doubts, suggested = (
                np.where(unchanged, rows["doubt"], doubts),
                np.where(unchanged, rows["suggested"], suggested),
            )
        return Belief(label, doubts, self.merged[suggested], picked(softmax(logits), best), logits)

    def open_ones(self, rows: Array) -> tuple[Array, list[Row]]:
        """Those rows whose example is still there and has not been reviewed or dropped, with its state."""
        found = self.store.backend.find("seq", np.sort(rows["seq"]).tolist(), STATE)
        states = [state for state in found if (state[2] or state[3]) and not state[5] and not state[6]]
        return rows[positions_in(rows["seq"], np.array([state[0] for state in states], np.int64))], states
