"""Vowpal Wabbit: training and predicting through files, in a process of its own."""

import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from labelsift.arrays import Array
from labelsift.audit.probabilities import KEPT, Probabilities
from labelsift.errors import LabelsiftError
from labelsift.features.ngrams import Features, training_lines

# `--normalized` is left out: it would undo the namespaces' lengths.
_UPDATE = ["--adaptive", "--invariant", "--learning_rate", "0.5"]
# Input is handed over in files of about this size, which bounds the disk used.
_FILE_BYTES = 192 << 20
_TREE_BRANCHES = 16
_TREE_FLOOR = 1e-4
_CELLS_AT_ONCE = 1 << 20


class VwProcess:
    def __init__(self, folder: Path, child: "subprocess.Popen[str]") -> None:
        self.data, self.model, self.predictions = folder / "data", folder / "model", folder / "predictions"
        self._child = child

    def run(self, arguments: list[str]) -> None:
        assert self._child.stdin and self._child.stdout
        self._child.stdin.write(json.dumps(["--quiet", "--data", str(self.data), *arguments]) + "\n")
        self._child.stdin.flush()
        answer = self._child.stdout.readline()
        if failure := json.loads(answer) if answer else "its process died":
            raise LabelsiftError(f"Vowpal Wabbit failed ({failure}): check free memory, and disk space under TMPDIR")


@contextmanager
def vw_process() -> Iterator[VwProcess]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("vw_worker.py"))]
    pipe = subprocess.PIPE
    # In a session of its own it misses Ctrl-C, which is ours to handle.
    with (
        tempfile.TemporaryDirectory(prefix="labelsift-") as folder,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, start_new_session=True) as child,
    ):
        try:
            yield VwProcess(Path(folder), child)
        finally:
            child.kill()


@dataclass(frozen=True)
class VwModel:
    """Logistic regression: plain for two classes, one against all for more, or a probabilistic label tree."""

    size: int
    tree: bool = False
    weights: bytes = b""

    @property
    def _outputs(self) -> int:
        """A tree is filled up with spare labels: Vowpal Wabbit predicts from missing leaves, and never trains them."""
        return self.size + self.tree * (-(self.size - 1) % (_TREE_BRANCHES - 1))

    def arguments(self) -> list[str]:
        # Vowpal Wabbit saves neither the loss nor the request for probabilities with a model.
        always = ["--loss_function", "logistic", *([] if self.size == 2 else ["--probabilities"])]
        if self.size == 2:
            return [*always, "-b", "20", *_UPDATE]
        # All classes share the weights, at 16 bytes each in training.
        bits = ["-b", str(min(24, max(22, 15 + math.ceil(math.log2(self.size)))))]
        if self.tree:
            return [*always, *bits, *_UPDATE, "--plt", str(self._outputs), "--kary_tree", str(_TREE_BRANCHES)]
        return [*always, *bits, *_UPDATE, "--oaa", str(self.size), "--indexing", "1"]

    def heads(self, class_weights: Array | None = None) -> list[str]:
        if self.size > 2 and self.tree:
            return [str(label) for label in range(self.size)]  # A tree's labels take no weight.
        names = ["-1", "1"] if self.size == 2 else [str(label + 1) for label in range(self.size)]
        return names if class_weights is None else [f"{n} {w:.4f}" for n, w in zip(names, class_weights, strict=True)]

    def learn(
        self,
        process: VwProcess,
        pieces: Iterable[tuple[Features, Array]],
        class_weights: Array | None = None,
        losses: list[Probabilities] | None = None,
    ) -> "VwModel":
        """One pass over (features, labels). `losses` collects what it predicts just before each update."""
        loaded = self._load(process)
        for labels in _files(process, pieces, self.heads(class_weights)):
            record = [] if losses is None else ["--predictions", str(process.predictions)]
            process.run([*self.arguments(), *loaded, *record, "--final_regressor", str(process.model)])
            loaded = ["--initial_regressor", str(process.model)]
            if losses is not None:
                losses += self._read(process, labels)
        return replace(self, weights=process.model.read_bytes()) if loaded else self

    def predict(self, process: VwProcess, pieces: Iterable[tuple[Features, Array]]) -> Probabilities:
        """The labels only choose column 0 of the result. Vowpal Wabbit never sees them."""
        arguments = [*self.arguments(), *self._load(process), "--testonly", "--predictions", str(process.predictions)]
        arguments += ["--top_k", str(min(KEPT, self.size))] if self.tree and self.size > 2 else []
        parts: list[Probabilities] = []
        for labels in _files(process, pieces, [""] * self.size):
            process.run(arguments)
            parts += self._read(process, labels)
        return Probabilities.joined(parts)

    def _load(self, process: VwProcess) -> list[str]:
        if not self.weights:
            return []
        process.model.write_bytes(self.weights)
        return ["--initial_regressor", str(process.model)]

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
                    table = np.full((len(some), self._outputs), _TREE_FLOOR, np.float32)
                    np.put_along_axis(table, numbers[:, ::2].astype(np.intp) - (not self.tree), numbers[:, 1::2], 1)
                    yield Probabilities.from_table(table[:, : self.size], some)


def _files(process: VwProcess, pieces: Iterable[tuple[Features, Array]], heads: list[str]) -> Iterator[Array]:
    """Fill the process's data file again and again, and yield the labels of what is in it."""
    remaining = iter(pieces)
    while True:
        written = []
        # ext4 sends an overwritten file to the disk at once, while a new one can live and die in the cache.
        process.data.unlink(missing_ok=True)
        with process.data.open("wb") as file:
            for features, labels in remaining:
                file.write(training_lines(features, heads, labels))
                written.append(labels)
                if file.tell() > _FILE_BYTES:
                    break
        if not written:
            return
        yield np.concatenate(written)
