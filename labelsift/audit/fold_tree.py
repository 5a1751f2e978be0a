"""Out-of-fold online models that share their training.

The folds are halved again and again. The model for a range of folds trains on what all of them may
see, and each half carries on from it, so k folds cost about log2(k) passes and not k - 1.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from labelsift.arrays import Array
from labelsift.audit.corpus import Corpus
from labelsift.audit.folds import Folds
from labelsift.features import Texts
from labelsift.models import Panel, Probabilities, Rows, Setup, Tick, processes_kept


@dataclass(frozen=True)
class Job:
    """The folds in `wanted`, which is a node of the tree. The result is the same however they are grouped."""

    wanted: range
    folds: Folds = field(repr=False)
    labels: Array = field(repr=False)
    models: tuple[str, ...]
    setup: Setup
    keep_models: bool


class FoldResult(NamedTuple):
    fold: int
    signals: dict[str, Probabilities]
    panel: Panel | None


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
    rows, results = Rows(texts, job.labels, job.setup.size), []
    ancestors = [(range(job.folds.count), Panel.new(job.models, job.setup))]
    with processes_kept():
        for node, added in _steps(job, range(job.folds.count)):
            while node.start not in ancestors[-1][0]:
                ancestors.pop()
            panel = ancestors[-1][1].learn(rows.take(added), tick)
            if len(node) > 1:
                ancestors.append((node, panel))
            else:
                signals = panel.score(rows.take(job.folds.tested(node.start)), tick)
                results.append(FoldResult(node.start, signals, panel if job.keep_models else None))
    return results


def nodes_for(slots: int, folds: int) -> list[range]:
    """Nodes that cover the folds, and are enough to fill the slots."""
    nodes = [range(folds)]
    while len(nodes) < min(slots, folds):
        nodes = [half for node in nodes for half in _halves(node) or [node]]
    return nodes
