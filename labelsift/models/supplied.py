"""The user's own probabilities. That they are out of sample is the user's to ensure."""

from typing import Any

from labelsift.models.contract import Model, Rows
from labelsift.models.probabilities import Probabilities


class Supplied:
    """Passes on the user's own probabilities."""

    def learn(self, rows: Rows) -> "Supplied":
        return self

    def score(self, rows: Rows) -> Probabilities:
        return Probabilities.from_table(rows.numbers("probabilities"), rows.labels)

    def saved(self) -> dict[str, Any]:
        return {}


MODEL = Model(lambda setup: Supplied(), None, weight=0.6, needs="probabilities")
