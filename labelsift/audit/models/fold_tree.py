"""Out-of-fold n-gram models that share their training.

The folds are halved again and again. The model for a range of folds trains on what all of them may
see, and each half carries on from it, so k folds cost about log2(k) passes and not k - 1.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from labelsift.arrays import Array
from labelsift.audit.corpus import Corpus
from labelsift.audit.folds import Folds
from labelsift.audit.models.ngram import NgramModel, Tick
from labelsift.audit.models.vw import VwProcess, vw_process
from labelsift.audit.probabilities import Probabilities
from labelsift.audit.texts import Texts


@dataclass(frozen=True)
class Job:
    """The folds in `wanted`, which is a node of the tree. The result is the same however they are grouped."""

    wanted: range
    folds: Folds = field(repr=False)
    labels: Array = field(repr=False)
    size: int
    exact: bool
    keep_models: bool


class FoldResult(NamedTuple):
    fold: int
    signals: dict[str, Probabilities]
    model: bytes | None


class Engine(Protocol):
    """Where jobs run: on this machine, or on a cluster."""

    @property
    def slots(self) -> int: ...

    def run(self, jobs: Sequence[Job], corpus: Corpus, done: Callable[[float], None]) -> list[FoldResult]:
        """`done` hears the share of the work that is finished."""


def _halves(node: range) -> list[range]:
    return [node[: len(node) // 2], node[len(node) // 2 :]] if len(node) > 1 else []


def _bits(node: range) -> int:
    return (1 << node.stop) - (1 << node.start)


def _steps(job: Job, node: range, parent: range | None = None) -> Iterator[tuple[range, Array]]:
    """The nodes on the way to the wanted folds, parents first, each with the examples that it adds."""
    if node.start < job.wanted.stop and job.wanted.start < node.stop:
        adds = job.folds.barred & _bits(node) == 0
        if parent is not None:
            adds &= job.folds.barred & _bits(parent) != 0
        yield node, job.folds.order[adds[job.folds.order]]
        for half in _halves(node):
            yield from _steps(job, half, node)


def work_of(job: Job) -> int:
    """How many texts the job will handle."""
    tested = int(((job.folds.of >= job.wanted.start) & (job.folds.of < job.wanted.stop)).sum())
    return tested + sum(len(rows) for _, rows in _steps(job, range(job.folds.count)))


def run_job(job: Job, texts: Texts, tick: Tick | None = None) -> list[FoldResult]:
    with vw_process() as process:
        return list(_results(job, texts, process, tick))


def _results(job: Job, texts: Texts, process: VwProcess, tick: Tick | None) -> Iterator[FoldResult]:
    ancestors = [(range(job.folds.count), NgramModel.empty(job.size, exact=job.exact))]
    for node, rows in _steps(job, range(job.folds.count)):
        while node.start not in ancestors[-1][0]:
            ancestors.pop()
        model = ancestors[-1][1].learn(process, texts.take(rows), job.labels[rows], tick)
        if len(node) > 1:
            ancestors.append((node, model))
            continue
        rows = job.folds.tested(node.start)
        signals = model.predict(process, texts.take(rows), job.labels[rows], tick) if len(rows) else {}
        yield FoldResult(node.start, signals, model.to_bytes() if job.keep_models else None)


@dataclass
class NgramFolds:
    """The `Model` that gives the signals `vw` and `generative`."""

    engine: Engine
    done: Callable[[float], None] = lambda share: None
    exact: bool = False
    keep_models: bool = False
    # The last split's fold models, if they are to be kept.
    models: dict[int, bytes] = field(default_factory=dict)

    def out_of_fold(self, corpus: Corpus, folds: Folds) -> dict[str, Probabilities]:
        nodes = [range(folds.count)]
        while len(nodes) < min(self.engine.slots, folds.count):
            nodes = [half for node in nodes for half in _halves(node) or [node]]
        jobs = [Job(node, folds, corpus.labels, len(corpus.classes), self.exact, self.keep_models) for node in nodes]
        results = self.engine.run(jobs, corpus, self.done)
        self.models = {result.fold: result.model for result in results if result.model}
        return gathered(results, folds)


def gathered(results: Sequence[FoldResult], folds: Folds) -> dict[str, Probabilities]:
    """The folds' signals, with the examples back in their order."""
    results = [result for result in results if result.signals]
    rows = np.concatenate([folds.tested(result.fold) for result in results])
    return {
        name: Probabilities.joined([result.signals[name] for result in results]).placed(rows)
        for name in results[0].signals
    }
