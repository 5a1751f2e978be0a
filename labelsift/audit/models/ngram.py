"""Vowpal Wabbit and the generative model as one pair, fed from the same hashes."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from labelsift.arrays import Array
from labelsift.audit.models.generative import Counting, GenerativeModel
from labelsift.audit.models.vw import VwModel, VwProcess
from labelsift.audit.probabilities import Probabilities
from labelsift.audit.texts import Texts
from labelsift.features.ngrams import SIZE, Features, featurize

# Above this many classes a label tree takes over from one against all, whose cost grows with each class.
MOST_EXACT_CLASSES = 80
_CELLS_AT_ONCE = 1 << 22

# Called with a number of texts that have been handled.
Tick = Callable[[int], None]


def feature_pieces(
    texts: Texts, labels: Array, size: int, tick: Tick | None = None
) -> Iterator[tuple[Features, Array]]:
    for rows, piece in texts.pieces(max(256, _CELLS_AT_ONCE // size)):
        yield featurize(piece), labels[rows]
        if tick:
            tick(len(piece))


@dataclass(frozen=True)
class NgramModel:
    """Learning gives a new model and leaves this one as it was, so fold models can branch from it."""

    vw: VwModel
    generative: GenerativeModel

    @staticmethod
    def empty(size: int, *, exact: bool = False) -> "NgramModel":
        tree = size > MOST_EXACT_CLASSES and not exact
        return NgramModel(VwModel(size, tree), GenerativeModel.empty(size, pruned=tree))

    def learn(self, process: VwProcess, texts: Texts, labels: Array, tick: Tick | None = None) -> "NgramModel":
        counting = Counting(self.generative)

        def counted() -> Iterator[tuple[Features, Array]]:
            for piece in feature_pieces(texts, labels, 1, tick):
                counting.add(*piece)
                yield piece

        return NgramModel(self.vw.learn(process, counted()), counting.model())

    def predict(
        self, process: VwProcess, texts: Texts, labels: Array, tick: Tick | None = None
    ) -> dict[str, Probabilities]:
        parts = []

        def scored() -> Iterator[tuple[Features, Array]]:
            for piece in feature_pieces(texts, labels, self.vw.size, tick):
                parts.append(self.generative.predict(*piece))
                yield piece

        return {"vw": self.vw.predict(process, scored()), "generative": Probabilities.joined(parts)}

    def to_bytes(self) -> bytes:
        file, counts = io.BytesIO(), self.generative.counts
        weights = np.frombuffer(self.vw.weights, np.uint8)
        np.savez(
            file,
            vw=weights,
            size=self.vw.size,
            tree=self.vw.tree,
            counts=counts.data,
            classes=counts.indices,
            starts=counts.indptr,
        )
        return file.getvalue()

    @staticmethod
    def from_bytes(data: bytes) -> "NgramModel":
        saved = np.load(io.BytesIO(data))
        size, tree = int(saved["size"]), bool(saved["tree"])
        counts = sparse.csc_array((saved["counts"], saved["classes"], saved["starts"]), shape=(size, SIZE))
        return NgramModel(VwModel(size, tree, saved["vw"].tobytes()), GenerativeModel(counts, tree))
