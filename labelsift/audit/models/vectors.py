"""Models over vectors, and any scikit-learn classifier, one fit for each fold."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer, normalize
from sklearn.utils import get_tags

from labelsift.arrays import Array
from labelsift.audit.corpus import Corpus
from labelsift.audit.folds import Folds
from labelsift.audit.probabilities import Probabilities
from labelsift.errors import LabelsiftError
from labelsift.features.ngrams import SIZE, WIDTH, featurize

_NEIGHBOURS = 10
# These models hold their training set in memory, so a larger one is cut to a random part.
_MOST_TRAINING = 100_000
_TESTED_AT_ONCE = 4_096


@dataclass(frozen=True)
class ClassifierFolds:
    name: str
    # Makes an unfitted classifier for a training set of the given size.
    make: Callable[[int], Any]
    # A row for each example of the corpus, or None to use the texts.
    vectors: Array | None

    def _inputs(self, corpus: Corpus, rows: Array) -> Any:
        if self.vectors is not None:
            return self.vectors[rows]
        texts, first = corpus.texts.take(rows).to_list(), self.make(1)
        if isinstance(first, Pipeline) and get_tags(first[0]).input_tags.string:
            return texts
        features = featurize(texts)
        table = (np.ones(len(features.hashes), np.float32), features.hashes, features.bounds[::WIDTH].astype(np.int32))
        return normalize(sparse.csr_matrix(table, shape=(len(texts), SIZE)))

    def out_of_fold(self, corpus: Corpus, folds: Folds) -> dict[str, Probabilities]:
        parts, tested = [], []
        for fold in np.unique(folds.of).tolist():
            training = folds.training(fold)[:_MOST_TRAINING]
            seen = np.unique(corpus.labels[training])
            classifier = self._fitted(corpus, training) if len(seen) > 1 else None
            for rows in np.array_split(folds.tested(fold), 1 + len(folds.tested(fold)) // _TESTED_AT_ONCE):
                table = np.zeros((len(rows), len(corpus.classes)))
                table[:, seen] = classifier.predict_proba(self._inputs(corpus, rows)) if classifier is not None else 1
                if not np.isfinite(table).all():
                    raise LabelsiftError("the classifier gave NaN for a probability: check its settings and inputs")
                parts.append(Probabilities.from_table(table, corpus.labels[rows]))
                tested.append(rows)
        return {self.name: Probabilities.joined(parts).placed(np.concatenate(tested))}

    def _fitted(self, corpus: Corpus, rows: Array) -> Any:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return self.make(len(rows)).fit(self._inputs(corpus, rows), corpus.labels[rows])


def neighbours(vectors: Array) -> ClassifierFolds:
    """The votes of the ten nearest examples."""
    return ClassifierFolds("neighbours", lambda rows: KNeighborsClassifier(min(_NEIGHBOURS, rows)), vectors)


def linear(vectors: Array) -> ClassifierFolds:
    """Balanced weights keep a class that gathers others' examples from being favoured for it."""

    def make(rows: int) -> Any:
        return make_pipeline(Normalizer(), LogisticRegression(class_weight="balanced", max_iter=200))

    return ClassifierFolds("linear", make, vectors)


def own_classifier(classifier: Any, vectors: Array | None) -> ClassifierFolds:
    if not hasattr(classifier, "predict_proba"):
        raise LabelsiftError(
            f"{type(classifier).__name__} has no predict_proba: wrap it in scikit-learn's CalibratedClassifierCV"
        )
    return ClassifierFolds("classifier", lambda rows: clone(classifier), vectors)
