"""Who gave a label is evidence: each annotator has a noise matrix, shrunk toward the one that they share."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelsift.base.arrays import Array, scrambled, softmax

# How many votes the shared matrix counts as. From 3 to 30 the crowd sets' average precision moves by under 0.005.
_SHRINKAGE = 10
# More steps slowly make the annotators vouch for themselves.
_STEPS = 2
_EVERYONE, _ANY_LABEL = 0, -1


class Votes(NamedTuple):
    """One entry for each vote. `of` names its example: by seq, or by position once it is `on` a corpus."""

    of: Array
    annotators: Array
    labels: Array

    def take(self, chosen: Array) -> "Votes":
        """Some of the votes."""
        return Votes(*(each[chosen] for each in self))

    def within(self, rows: slice) -> "Votes":
        """The votes on this stretch of examples, numbered from its start."""
        inside = self.take((self.of >= rows.start) & (self.of < rows.stop))
        return inside._replace(of=inside.of - rows.start)


def _keys(votes: Votes, classes: Array) -> Array:
    """(4, votes, candidates) For (annotator, true class, label), and its sums over labels and over annotators."""
    true = classes[votes.of].astype(np.int64) << 16
    return np.stack([
        scrambled(who + true + label, 0)
        for who in (votes.annotators[:, None] >> 1, _EVERYONE)
        for label in (votes.labels[:, None], _ANY_LABEL)
    ])  # fmt: skip


@dataclass(frozen=True)
class AnnotatorNoise:
    """Expected counts, only of the cells that occur, so that many annotators and classes cost little."""

    keys: Array
    counts: Array

    def _likelihoods(self, votes: Votes, classes: Array, size: int) -> tuple[Array, Array]:
        """The sum of each example's votes' log-likelihoods: by their annotators' matrices, and by the shared one."""
        keys, slip = _keys(votes, classes), min(0.5, 2 / size)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        own, all_own, shared, all_shared = self.counts[places] * (self.keys[places] == keys)
        usual = (shared + slip) / (all_shared + slip * size)
        sums = np.zeros((2, *classes.shape), np.float32)
        np.add.at(sums[0], votes.of, np.log((own + _SHRINKAGE * usual) / (all_own + _SHRINKAGE)))
        np.add.at(sums[1], votes.of, np.log(usual))
        return sums[0], sums[1]

    def evidence(self, votes: Votes, classes: Array, noise: Array) -> Array:
        """What the votes say beyond the `noise` of the label in column 0.

        One vote adds how its annotator differs from the others. Several stand in place of their majority's label.
        """
        own, shared = self._likelihoods(votes, classes, len(noise))
        several = np.bincount(votes.of, minlength=len(classes))[:, None] > 1
        result: Array = own - np.where(several, noise[classes, classes[:, :1]], shared)
        return result


def fit_annotator_noise(votes: Votes, classes: Array, evidence: Array, size: int) -> AnnotatorNoise:
    """By EM, from the belief that the texts alone give."""
    keys, cells = np.unique(_keys(votes, classes), return_inverse=True)
    logits = evidence
    for _ in range(_STEPS):
        annotator_noise = AnnotatorNoise(
            keys, np.bincount(cells.ravel(), np.tile(softmax(logits)[votes.of].ravel(), 4), len(keys))
        )
        logits = evidence + annotator_noise._likelihoods(votes, classes, size)[0]
    return annotator_noise
