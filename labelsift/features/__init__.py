"""Cleaned texts to hashed n-grams and embeddings."""

from labelsift.features.embeddings import Embedder, loading
from labelsift.features.jit import compiled
from labelsift.features.ngrams import SIZE, WIDTH, Features, featurize
from labelsift.features.reference import LENGTHS, NAMESPACES, readable_features
from labelsift.features.texts import MODEL_CHARS, Texts

__all__ = [
    "LENGTHS",
    "MODEL_CHARS",
    "NAMESPACES",
    "SIZE",
    "WIDTH",
    "Embedder",
    "Features",
    "Texts",
    "compiled",
    "featurize",
    "loading",
    "readable_features",
]
