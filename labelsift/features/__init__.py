"""Cleaned texts to hashed n-grams, Vowpal Wabbit lines and embeddings."""

from labelsift.features.embeddings import Embedder
from labelsift.features.jit import compiled
from labelsift.features.ngrams import SIZE, WIDTH, Features, featurize, training_lines
from labelsift.features.reference import readable_features
from labelsift.features.texts import MODEL_CHARS, Texts

__all__ = [
    "MODEL_CHARS",
    "SIZE",
    "WIDTH",
    "Embedder",
    "Features",
    "Texts",
    "compiled",
    "featurize",
    "readable_features",
    "training_lines",
]
