"""Examples with all the evidence on them, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from labelsift.base.arrays import Array
from labelsift.belief.posterior import Posterior, posterior

# Among a judge's answers: it was not asked, or it abstained.
NO_ANSWER = -1


@dataclass(frozen=True)
class Cases:
    """Arrays are (examples, candidate classes) unless noted."""

    noise: Array  # (true class, label)
    classes: Array
    # From the models and the annotators' votes.
    evidence: Array
    signals: Array  # (examples, models, candidate classes)
    labels: Array  # (examples,) The label in question.
    texts: Sequence[str]
    answers: Array  # (examples, judges) The class that each language model named.
    # What those answers add to the logits.
    from_judges: Array

    def take(self, rows: Array) -> "Cases":
        """Some of the cases."""
        texts = [self.texts[row] for row in rows.tolist()] if self.texts else ()
        arrays = (each[rows] for each in (self.classes, self.evidence, self.signals, self.labels))
        classes, evidence, signals, labels = arrays
        return Cases(self.noise, classes, evidence, signals, labels, texts, self.answers[rows], self.from_judges[rows])

    def by_models(self) -> Posterior:
        """The belief of the audit alone."""
        return posterior(self.classes, self.evidence, self.noise, self.labels)

    def believed(self, learnt: Array | float = 0) -> Posterior:
        """The belief with the judges' answers, and with what verdicts have taught."""
        return posterior(self.classes, self.evidence, self.noise, self.labels, self.from_judges + learnt)

    @property
    def size(self) -> int:
        """The number of classes."""
        return len(self.noise)

    @cached_property
    def logits(self) -> Array:
        """Before any verdict."""
        return self.believed().logits

    @property
    def is_label(self) -> Array:
        """Which candidate is the label in question."""
        result: Array = self.classes == self.labels[:, None]
        return result
