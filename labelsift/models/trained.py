"""A panel that knows its classes by name, as `predict` and a watcher use it, and saving one in a store."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np

from labelsift.base.arrays import Array, picked, softmax
from labelsift.features.texts import Texts
from labelsift.models.contract import Rows, Setup
from labelsift.models.panel import Panel, pooled
from labelsift.models.probabilities import Probabilities
from labelsift.models.tags import membership
from labelsift.store.head import Basis, Edition
from labelsift.store.job_records import ModelRecord
from labelsift.store.series import Series


@dataclass(frozen=True)
class Trained:
    """Models that predict, with the names of their classes."""

    panel: Panel
    classes: list[str]
    # There may be more slots than classes, for labels that are yet to come.
    slots: int
    examples: int = 0

    @staticmethod
    def empty(models: Sequence[str], classes: Sequence[str], *, closed: bool, encoder: str | None = None) -> "Trained":
        """`closed` promises that no other label will come. Vowpal Wabbit cannot add a class later."""
        tags = membership(classes)
        slots = max(2, len(classes) if closed or tags is not None else len(classes) + max(2, len(classes) // 4))
        return Trained(Panel.new(models, Setup(slots, tags=tags, encoder=encoder)), list(classes), slots)

    def learn(self, rows: Rows) -> "Trained":
        """Trained further on these rows."""
        return replace(self, panel=self.panel.learn(replace(rows, size=self.slots)), examples=self.examples + len(rows))

    def signals(self, rows: Rows) -> dict[str, Probabilities]:
        """Each model's probabilities for the rows."""
        signals = self.panel.score(replace(rows, size=self.slots))
        for p in signals.values():
            p.logs[p.classes >= len(self.classes)] = -30
        return signals

    def classify(self, texts: Texts, inputs: Mapping[str, Array]) -> tuple[Array, Array]:
        """Each text's most probable class, and its probability."""
        p = pooled(self.signals(Rows(texts, np.zeros(len(texts), np.int16), self.slots, inputs)))
        return p.best, picked(softmax(p.logs), p.logs.argmax(1))

    def written(
        self,
        series: Series[ModelRecord],
        basis: Basis,
        last_seq: int,
        embed: str | None = None,
        parts: Mapping[str, Array] = {},
        figures: Mapping[str, float] = {},
    ) -> Edition:
        """The next edition of the series, yet to be published."""
        edition = series.next_edition(basis)
        card = ModelRecord(
            edition.number,
            time.time(),
            self.classes,
            self.examples,
            last_seq,
            version("vowpalwabbit"),
            embed,
            self.slots,
            dict(figures),
        )
        named = {f"{edition.tag}/{name}": part for name, part in {"models": self.panel.saved(), **parts}.items()}
        return series.write(edition, card, named)

    @staticmethod
    def read(series: Series[ModelRecord], edition: Edition) -> "Trained":
        """From the store."""
        card = series.record(edition)
        return Trained(Panel.load(series.array(f"{edition.tag}/models")), card.classes, card.slots, card.examples)
