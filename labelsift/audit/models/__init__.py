"""The models. Each gives probabilities for examples that it has not trained on."""

from typing import Protocol

from labelsift.audit.corpus import Corpus
from labelsift.audit.folds import Folds
from labelsift.audit.probabilities import Probabilities


class Model(Protocol):
    def out_of_fold(self, corpus: Corpus, folds: Folds) -> dict[str, Probabilities]:
        """One signal or more, by name, with a row for each example of the corpus.

        An example's row comes from a model trained on `folds.training(folds.of[example])` at most.
        """
