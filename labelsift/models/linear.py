"""Logistic regression on vectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from labelsift.base.arrays import Array, softmax
from labelsift.models.classifier import by_pieces, fitted
from labelsift.models.contract import Model, Rows
from labelsift.models.probabilities import Probabilities


def _unit(rows: Rows) -> Array:
    from sklearn.preprocessing import normalize

    return np.asarray(normalize(rows.numbers("vectors")))


@dataclass(frozen=True)
class Linear:
    """Logistic regression on vectors."""

    seen: Array
    # A row for each seen class, with the intercept last.
    weights: Array

    def learn(self, rows: Rows) -> "Linear":
        from sklearn.linear_model import LogisticRegression

        if len(seen := np.unique(rows.labels)) < 2:
            return Linear(seen, self.weights)
        # Balanced weights keep a class that gathers others' examples from being favoured for it.
        fit = fitted(LogisticRegression(class_weight="balanced", max_iter=200), _unit(rows), rows.labels)
        weights = np.column_stack([fit.coef_, fit.intercept_])
        return Linear(seen, np.vstack([0 * weights, weights]) if len(seen) == 2 else weights)

    def score(self, rows: Rows) -> Probabilities:
        return by_pieces(
            rows, self.seen, lambda piece: softmax(_unit(piece) @ self.weights[:, :-1].T + self.weights[:, -1])
        )

    def saved(self) -> dict[str, Any]:
        return vars(self)


MODEL = Model(
    lambda setup: Linear(np.zeros(0, int), np.zeros(0)),
    lambda saved: Linear(**saved),
    weight=0.6,
    needs="vectors",
    noise_matrix=True,
)
