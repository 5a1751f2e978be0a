"""Texts that fit no class, as distinct from those that belong to another."""

from typing import Any

import numpy as np

from labelsift.arrays import Array
from labelsift.audit.corpus import Corpus
from labelsift.features import NAMESPACES, SIZE, WIDTH, Texts, featurize

_SAMPLE = 30_000
_WORDS = NAMESPACES.index("words")
_CELLS_AT_ONCE = 1 << 22


def _words(texts: Texts) -> Any:
    """A sparse row of ones for each text's words."""
    from scipy import sparse

    parts = []
    for _, piece in texts.pieces():
        features = featurize(piece)
        table = sparse.csr_array(
            (np.ones(len(features.hashes), np.float32), features.hashes, features.bounds), (len(piece) * WIDTH, SIZE)
        )
        parts.append(table[_WORDS::WIDTH])
    return sparse.vstack(parts, "csr")


def _unit(table: Any) -> Any:
    return table * (1 / np.sqrt(np.maximum((table * table).sum(1), 1e-12)))[:, None]


def _fits(table: Any, labels: Array, trusted: Array, size: int) -> Array:
    """Each row's cosine to the nearest centre of a class. No row is part of the centre that it is compared with."""
    from scipy import sparse

    rows = np.flatnonzero(trusted)
    sums = sparse.csr_array((np.ones(len(rows), np.float32), (labels[rows], rows)), (size, len(labels))) @ table
    squares, fits = (sums * sums).sum(1), np.zeros(len(labels))
    for some in np.array_split(np.arange(len(labels)), 1 + len(labels) * size // _CELLS_AT_ONCE):
        products = table[some] @ sums.T
        products = products.toarray() if sparse.issparse(products) else products
        own = (labels[some, None] == np.arange(size)) & trusted[some, None]
        fits[some] = ((products - own) / np.sqrt(np.maximum(squares - own * (2 * products - 1), 0.25))).max(1)
    return fits


def outlier_scores(corpus: Corpus, doubt: Array, vectors: Array | None) -> Array:
    return np.zeros(len(corpus))
