"""Scoring each batch of a stream before learning from it."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from labelsift.base.arrays import Array
from labelsift.base.metrics import kappa
from labelsift.belief.blend import Blend, fit_blend
from labelsift.belief.posterior import posterior
from labelsift.belief.scores import LEAST_KAPPA
from labelsift.features.texts import Texts
from labelsift.models.contract import Rows
from labelsift.models.panel import pooled
from labelsift.models.probabilities import Probabilities, candidates
from labelsift.models.registry import online_models
from labelsift.models.trained import Trained

# Until a model has learnt from this many examples, its doubts are mostly its own ignorance.
WARM_UP = 1_000
# The same for one label.
_FEWEST_OF_A_LABEL = 5
# Recent examples: they teach a model that had to be rebuilt, and their scores show the noise.
_MEMORY = 20_000
_RECENT_SCORES, _REFIT_AFTER = 10_000, 50_000


@dataclass(frozen=True)
class BatchScores:
    """What the online models said of a batch of examples, before they learnt it."""

    doubt: Array
    suggested: list[str]
    agreed: Array
    # Whether the model has seen enough, of the stream and of each example's label, to be believed.
    trusted: Array


class OnlineScorer:
    """Models that score each batch of a stream, and then learn from it."""

    def __init__(self, closed_classes: Sequence[str] = ()) -> None:
        self._memory: deque[tuple[str, str]] = deque(maxlen=_MEMORY)
        self.adopt(Trained.empty(online_models(), closed_classes, closed=bool(closed_classes)))

    def adopt(self, trained: Trained) -> None:
        """Carry on from this model."""
        self.trained = replace(trained, panel=trained.panel.only(online_models()))
        self._seen = np.zeros(trained.slots, np.int64)
        self._seen[: len(trained.classes)] = _FEWEST_OF_A_LABEL if trained.examples else 0
        self._recent: dict[str, Probabilities] = {}
        self._blend: Blend | None = None
        self._since_fit = 0

    def remember(self, texts: Sequence[str], labels: Sequence[str]) -> None:
        self._memory.extend(zip((text[:1_000] for text in texts), labels, strict=True))

    def _numbered(self, labels: Sequence[str]) -> Array:
        """A new label takes a spare slot. When none is left, a larger model learns the recent examples."""
        classes = list(dict.fromkeys([*self.trained.classes, *labels]))
        if len(classes) > self.trained.slots:
            self.adopt(Trained.empty(online_models(), classes, closed=False))
            if recalled := [(text, label) for text, label in self._memory if label in classes]:
                texts, earlier = zip(*recalled, strict=True)
                self._learn(Texts.of(texts), self._numbered(earlier))
        self.trained = replace(self.trained, classes=classes)
        number = {name: position for position, name in enumerate(classes)}
        return np.array([number[label] for label in labels], np.int16)

    def _learn(self, texts: Texts, labels: Array) -> None:
        self.trained = self.trained.learn(Rows(texts, labels, self.trained.slots))
        self._seen += np.bincount(labels, minlength=len(self._seen))

    def _refit(self, signals: dict[str, Probabilities]) -> Blend:
        for name, p in signals.items():
            both = Probabilities.joined([self._recent[name], p]) if name in self._recent else p
            self._recent[name] = both.take(slice(-_RECENT_SCORES, None))
        self._since_fit += len(next(iter(signals.values())))
        if self._blend is None or self._since_fit >= min(self.trained.examples / 3, _REFIT_AFTER):
            self._blend, self._since_fit = fit_blend(self._recent), 0
            consensus = pooled(self._recent)
            self._beats_chance = kappa(consensus.labels, consensus.best, consensus.size) >= LEAST_KAPPA
        return self._blend

    def step(self, cleaned: Sequence[str], labels: Sequence[str]) -> BatchScores | None:
        """Judge these examples, unless the model is still warming up, and then learn from them."""
        numbers, texts, judgement = self._numbered(labels), Texts.of(cleaned).hashed_if_few(), None
        if self.trained.examples >= WARM_UP:
            signals = self.trained.signals(Rows(texts, numbers, self.trained.slots))
            blend = self._refit(signals)
            classes = candidates(list(signals.values()))
            evidence = blend.evidence(classes, {name: p.at(classes) for name, p in signals.items()})
            evidence[classes >= len(self.trained.classes)] = -np.inf
            belief = posterior(classes, evidence, blend.noise, numbers)
            judgement = BatchScores(
                belief.doubt(numbers),
                [self.trained.classes[i] for i in belief.best.tolist()],
                pooled(signals).best == numbers,
                (self._seen[numbers] >= _FEWEST_OF_A_LABEL) & self._beats_chance,
            )
        self._learn(texts, numbers)
        self.remember(cleaned, labels)
        return judgement
