"""Naive Bayes on the hashed n-grams, with equal priors.

It asks which class would write such a text, not which label such a text usually gets. So a class that
has swallowed another's examples, as `en` does with Indonesian, does not come to own them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from labelsift.arrays import Array, log_softmax
from labelsift.audit.probabilities import Probabilities
from labelsift.features.jit import compiled
from labelsift.features.ngrams import SIZE, WIDTH, Features

# A word counts three times, since its own overlapping character n-grams would otherwise drown it.
NAMESPACE_WEIGHTS = (1, 1, 1, 3, 1)
# With a label tree, a feature votes for this many classes at most, so its cost stops growing with them.
# On 1,000 classes its average precision was 0.34 with 48, 0.70 with these, and 0.78 with all at 2.5 times the cost.
_MOST_VOTES = 256
_PAIRS_BEFORE_MERGING = 3_000_000


@compiled
def _count(hashes: Array, bounds: Array, order: Array, labels: Array, sums: Array) -> tuple[Array, Array, Array]:
    """(count, class, feature) of each pair that occurs. `order` sorts by label; `sums` is and stays zero."""
    features, classes = np.empty(len(hashes) + 1, np.int32), np.empty(len(hashes), np.int32)
    counts = np.empty(len(hashes), np.float32)
    used = first = 0
    for i, text in enumerate(order):
        for namespace in range(WIDTH):
            for feature in hashes[bounds[text * WIDTH + namespace] : bounds[text * WIDTH + namespace + 1]]:
                features[used] = feature
                used += sums[np.uint32(feature)] == 0
                sums[np.uint32(feature)] += NAMESPACE_WEIGHTS[namespace]
        if i + 1 == len(order) or labels[order[i + 1]] != labels[text]:
            for j in range(first, used):
                counts[j], classes[j], sums[features[j]] = sums[features[j]], labels[text], 0
            first = used
    return counts[:used].copy(), classes[:used].copy(), features[:used].copy()


@compiled
def _weigh(values: Array, classes: Array, starts: Array, totals: Array, most: int) -> None:
    """Turn each feature's counts into votes, in place.

    A class's distribution is half its own counts and half everyone's. Divided by everyone's, that
    leaves log(1 + own share / common share), which is 0 for a class that never had the feature.
    """
    everything = totals.sum()
    for feature in range(SIZE):
        low, high = starts[feature], starts[feature + 1]
        if low == high:
            continue
        votes = values[low:high]
        rarity = everything / votes.sum()
        for i in range(high - low):
            votes[i] = np.log1p(votes[i] / totals[classes[low + i]] * rarity)
        if high - low > most:
            cut = np.sort(votes)[high - low - most - 1]
            for i in range(high - low):
                votes[i] = max(votes[i] - cut, 0)


@compiled
def _vote(hashes: Array, bounds: Array, votes: Array, classes: Array, starts: Array, out: Array) -> None:
    for text in range(len(out)):
        row, length = out[text], np.float32(0)
        for namespace in range(WIDTH):
            weight = np.float32(NAMESPACE_WEIGHTS[namespace])
            for feature in hashes[bounds[text * WIDTH + namespace] : bounds[text * WIDTH + namespace + 1]]:
                length += weight
                for i in range(starts[feature], starts[feature + 1]):
                    row[classes[i]] += weight * votes[i]
        # Overlapping n-grams are far from independent; the square root keeps the confidence sane.
        for column in range(len(row)):
            row[column] /= np.sqrt(max(length, np.float32(1)))


@dataclass(frozen=True)
class GenerativeModel:
    counts: Any  # sparse (classes, features), by feature
    pruned: bool = False

    @staticmethod
    def empty(size: int, pruned: bool = False) -> "GenerativeModel":
        return GenerativeModel(sparse.csc_array((size, SIZE), dtype=np.float32), pruned)

    @cached_property
    def _votes(self) -> Any:
        votes = self.counts.copy()
        totals = np.bincount(votes.indices, votes.data, votes.shape[0])
        _weigh(votes.data, votes.indices, votes.indptr, totals, _MOST_VOTES if self.pruned else len(totals))
        votes.eliminate_zeros()
        return votes

    def predict(self, features: Features, labels: Array) -> Probabilities:
        scores = np.zeros((len(features), self.counts.shape[0]), np.float32)
        _vote(features.hashes, features.bounds, self._votes.data, self._votes.indices, self._votes.indptr, scores)
        return Probabilities.from_logs(log_softmax(scores), labels)


class Counting:
    """Adds texts to a model's counts. Merging costs as much as the whole table, so it is put off."""

    def __init__(self, model: GenerativeModel) -> None:
        self._model = model
        self._waiting: list[tuple[Array, Array, Array]] = []
        # Two bytes are enough for the texts of one piece, and keep the table in the processor's cache.
        self._sums = np.zeros(SIZE, np.uint16)

    def add(self, features: Features, labels: Array) -> None:
        assert len(features) * sum(NAMESPACE_WEIGHTS) < 2**16
        order = np.argsort(labels, kind="stable")
        self._waiting.append(_count(features.hashes, features.bounds, order, labels.astype(np.int32), self._sums))
        if sum(len(counts) for counts, _, _ in self._waiting) > _PAIRS_BEFORE_MERGING:
            self.model()

    def model(self) -> GenerativeModel:
        if self._waiting:
            counts, classes, features = map(np.concatenate, zip(*self._waiting, strict=True))
            added = sparse.csc_array((counts, (classes, features)), shape=self._model.counts.shape)
            self._model, self._waiting = GenerativeModel(self._model.counts + added, self._model.pruned), []
        return self._model
