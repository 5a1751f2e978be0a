"""The one belief about each example's true class, which audits, watchers and reviews all score by."""

from dataclasses import dataclass

import numpy as np

from labelsift.base.arrays import Array, picked, softmax


@dataclass(frozen=True)
class Posterior:
    """Arrays are (examples, candidate classes)."""

    classes: Array
    logits: Array

    @property
    def best(self) -> Array:
        """The most probable class."""
        return picked(self.classes, self.logits.argmax(1))

    @property
    def confidence(self) -> Array:
        """The probability of the best class."""
        result: Array = softmax(self.logits).max(1)
        return result

    def chance_of(self, labels: Array) -> Array:
        """The probability of each example's label."""
        result: Array = np.where(self.classes == labels[:, None], softmax(self.logits), 0).sum(1)
        return result

    def lead(self, labels: Array) -> Array:
        """By how much the best class is more probable than the label: what taking it gains, in right labels."""
        result: Array = self.confidence - self.chance_of(labels)
        return result

    def alternative(self, labels: Array) -> Array:
        """The most probable class but the label."""
        return picked(self.classes, np.where(self.classes == labels[:, None], -np.inf, self.logits).argmax(1))

    def doubt(self, labels: Array) -> Array:
        """The log-odds that the true class is not the label. Odds keep apart scores that would round to 1."""
        belief, is_label = softmax(self.logits.astype(np.float64)), self.classes == labels[:, None]
        against, in_favour = np.where(is_label, 0, belief).sum(1), np.where(is_label, belief, 0).sum(1)
        result: Array = np.log(against + 1e-12) - np.log(in_favour + 1e-12)
        return result


def posterior(classes: Array, evidence: Array, noise: Array, claimed: Array, learnt: Array | float = 0) -> Posterior:
    """log P(true class j) = evidence[j] + noise[j, claimed label] + what verdicts have taught + a constant

    The evidence comes from the text alone, so the belief can be had again for any other label.
    """
    return Posterior(classes, evidence + noise[classes, claimed[:, None]] + learnt)
