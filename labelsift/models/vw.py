"""Vowpal Wabbit: training and predicting through files, in a process of its own."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from labelsift.base.arrays import Array
from labelsift.features.texts import Texts
from labelsift.models import vw_cache
from labelsift.models.contract import Model, Rows
from labelsift.models.probabilities import KEPT, Probabilities
from labelsift.models.vw_processes import VwProcess, vw_process
from labelsift.models.vw_scorer import TREE_BRANCHES, TREE_FLOOR, VwScorer, tree_leaves, tree_nodes

# `--normalized` is left out: it would undo the namespaces' lengths.
_UPDATE = ["--adaptive", "--invariant", "--learning_rate", "0.5"]
_CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class VwModel:
    """Logistic regression: plain for two classes, one against all for more, or a probabilistic label tree."""

    size: int
    tree: bool = False
    weights: bytes = b""

    @property
    def _outputs(self) -> int:
        return tree_leaves(self.size) if self.tree else self.size

    @property
    def _bits(self) -> int:
        """All classes share the weights, at 16 bytes each in training."""
        return 20 if self.size == 2 else min(vw_cache.MOST_BITS, max(22, 15 + math.ceil(math.log2(self.size))))

    def arguments(self) -> list[str]:
        """The flags that Vowpal Wabbit is given for every run of this model."""
        # Vowpal Wabbit saves neither the loss nor the request for probabilities with a model.
        always = ["--loss_function", "logistic", *([] if self.size == 2 else ["--probabilities"])]
        bits = ["-b", str(self._bits)]
        if self.size == 2:
            return [*always, *bits, *_UPDATE]
        if self.tree:
            return [*always, *bits, *_UPDATE, "--plt", str(self._outputs), "--kary_tree", str(TREE_BRANCHES)]
        return [*always, *bits, *_UPDATE, "--oaa", str(self.size), "--indexing", "1"]

    def _label(self, number: int | None, weight: float = 1) -> bytes:
        if self.size == 2:
            return vw_cache.binary_label(None if number is None else 2 * number - 1, weight)
        if self.tree:
            return vw_cache.leaf_label(number)  # A tree's labels take no weight.
        return vw_cache.class_label(None if number is None else number + 1, weight)

    def learn(
        self, rows: Rows, class_weights: Array | None = None, losses: list[Probabilities] | None = None
    ) -> "VwModel":
        """One pass. `losses` collects what it predicts just before each update."""
        weights = np.ones(self.size) if class_weights is None else class_weights
        labels = [self._label(number, weight) for number, weight in enumerate(weights)]
        with vw_process() as process:
            record = [] if losses is None else ["--predictions", str(process.predictions)]
            self._run(process, rows, labels, [*record, "--final_regressor", str(process.model)])
            if losses is not None:
                losses += self._read(process, rows.labels)
            return replace(self, weights=process.model.read_bytes())

    def score(self, rows: Rows) -> Probabilities:
        labels = [self._label(None)] * self.size
        with vw_process() as process:
            top = ["--top_k", str(min(KEPT, self.size))] if self.tree and self.size > 2 else []
            self._run(process, rows, labels, ["--testonly", "--predictions", str(process.predictions), *top])
            return Probabilities.joined(list(self._read(process, rows.labels)))

    def saved(self) -> dict[str, Any]:
        return {"size": self.size, "tree": self.tree, "weights": np.frombuffer(self.weights, np.uint8)}

    def portable(self) -> dict[str, Any]:
        """The bare weights that are not zero, for `VwScorer`. Each has the step to its place from the one before."""
        with vw_process() as process:
            no_rows = Rows(Texts.of([]), np.zeros(0, np.int16), self.size)
            output = ["--predict_only_model", "--final_regressor", str(process.predictions)]
            self._run(process, no_rows, [], ["--testonly", *output])
            cells = _weights_in(process.predictions.read_bytes(), tree_nodes(self.size) if self.tree else 0)
        steps = np.diff(cells["place"], prepend=np.uint32(0))
        return {"size": self.size, "tree": self.tree, "bits": self._bits, "steps": steps, "weights": cells["weight"]}

    def _run(self, process: VwProcess, rows: Rows, labels: list[bytes], arguments: list[str]) -> None:
        with process.data.open("wb") as file:
            file.write(vw_cache.header())
            for features, label_of in rows.features():
                file.write(vw_cache.examples(features, labels, label_of))
        if self.weights:
            process.model.write_bytes(self.weights)
        process.run([*self.arguments(), *["--initial_regressor", str(process.model)] * bool(self.weights), *arguments])

    def _read(self, process: VwProcess, labels: Array) -> Iterator[Probabilities]:
        step = max(1, _CELLS_AT_ONCE // self.size)
        with process.predictions.open() as file:
            for start in range(0, len(labels), step):
                some = labels[start : start + step]
                text = "".join(islice(file, len(some))).replace(":", " ").replace(",", " ")
                numbers = np.fromstring(text, np.float32, sep=" ").reshape(len(some), -1)
                if self.size == 2:
                    yield Probabilities.from_logs(-np.logaddexp(0, np.hstack([numbers, -numbers])), some)
                else:
                    table = np.full((len(some), self._outputs), TREE_FLOOR, np.float32)
                    np.put_along_axis(table, numbers[:, ::2].astype(np.intp) - (not self.tree), numbers[:, 1::2], 1)
                    yield Probabilities.from_table(table[:, : self.size], some)


def _weights_in(model: bytes, nodes: int) -> Array:
    """Each weight and its place, from a file that Vowpal Wabbit wrote with --predict_only_model.

    Like its cache, this format is not promised between its releases: setup.cfg bounds them, and a test checks it.
    """

    def number_at(offset: int) -> int:
        return int.from_bytes(model[offset : offset + 4], "little")

    def after_string(offset: int) -> int:
        return offset + 4 + number_at(offset)

    # The release and the model's id; a letter and six numbers; the options and a checksum.
    offset = after_string(after_string(0)) + 1 + 6 * 4
    offset = after_string(after_string(offset))
    if nodes and number_at(offset) == nodes:
        offset += 4 + 4 * nodes  # How often each node of the tree was trained.
    # One byte says that no training state follows.
    cells = np.frombuffer(model, [("place", "<u4"), ("weight", "<f4")], offset=offset + 1)
    assert (cells["place"][1:] > cells["place"][:-1]).all(), "Vowpal Wabbit's model format has changed"
    return cells


MODEL = Model(
    lambda setup: VwModel(setup.size, setup.many_classes),
    lambda saved: VwModel(int(saved["size"]), bool(saved["tree"]), saved["weights"].tobytes()),
    weight=0.6,
    online=True,
    portable=VwModel.portable,
    load_portable=VwScorer.load,
)
