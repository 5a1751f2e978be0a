"""The one count of wrong labels: measured on random verdicts if there are enough, and else the sum of the scores."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from labelsift.base.arrays import Array, sigmoid
from labelsift.base.metrics import wilson
from labelsift.belief.beliefs import Beliefs
from labelsift.belief.reliability import with_reviewers
from labelsift.belief.sampling import fair_sample
from labelsift.belief.scores import Scores
from labelsift.labels.verdicts import checked_examples
from labelsift.labels.view import LabelView
from labelsift.store.examples import BLOCK

FEWEST_VERDICTS = 10
_PAIRS_KEPT = 10


@dataclass(frozen=True)
class Measured:
    """How many wrong labels remain, with a 95% interval."""

    remaining: int
    low: int
    high: int
    sample: int
    wrong_in_sample: int
    # Examples that came after the latest draws. Their part of `remaining` is the sum of their scores.
    unsampled: int


@dataclass(frozen=True)
class WrongLabels:
    count: int
    measured: Measured | None = None
    # Labelled examples that no audit has scored, and so are not in a count by the model.
    unscored: int = 0
    # Whether it rests on scores that learnt from a batch which was undone.
    stale: bool = False
    # Whether no verdict has checked the scores yet.
    unguided: bool = False

    @property
    def source(self) -> str:
        return "random verdicts" if self.measured else "model"

    @property
    def basis(self) -> str:
        """What the count rests on, in words."""
        if left := self.measured:
            newer = f"; {left.unsampled:,} newer examples count by their scores alone" * bool(left.unsampled)
            sample = f"{left.sample:,} random verdicts, not allowing for slips in them"
            return f"95% interval {left.low:,} to {left.high:,}, from {sample}{newer}"
        stale = ", which is stale since an undo" * self.stale
        return f"by the model's estimate{stale}" + f"; {self.unscored:,} examples have no score yet" * bool(
            self.unscored
        )


def _expected_errors(current: Beliefs, rows: Array) -> Counter[tuple[str, str]]:
    scores, names, size = current.scores, current.names, len(current.names)
    cells, which = np.unique(rows["label"].astype(np.int64) * size + rows["alternative"], return_inverse=True)
    sums = zip(cells.tolist(), np.bincount(which, sigmoid(rows["doubt"])).tolist(), strict=True)
    beyond = scores.beyond_shortlist() if scores.layout.beyond is None else scores.layout.beyond
    errors: dict[tuple[str, str], float] = defaultdict(float)
    for label, other, total in [*((*divmod(cell, size), total) for cell, total in sums), *beyond]:
        errors[names[label], names[other]] += total * (names[label] != names[other])
    return Counter(errors)


def expected_errors(current: Beliefs) -> Counter[tuple[str, str]]:
    """The sum of the open examples' scores, by their label and the likeliest other class."""
    return _expected_errors(current, current.still_open())


def _weighted_share(hits: Array, weights: Array) -> tuple[float, float, float]:
    """The share, and Wilson's interval at the size of an even sample that would say as much (Kish)."""
    share, size = float(np.average(hits, weights=weights)), weights.sum() ** 2 / (weights**2).sum()
    return share, *wilson(share * size, size)


def _measured(view: LabelView, open_rows: Array | None) -> Measured | None:
    """The sample tells how many labels would be wrong had no person changed any. Those that they have are known."""
    deals = [deal for deal in fair_sample(view) if deal.last_seq]
    reaches = sorted(deal.last_seq for deal in deals for _ in deal.draws)
    if len(reaches) < FEWEST_VERDICTS:
        return None
    # The sample speaks for the examples that enough of its draws could have fallen on.
    reach = reaches[-FEWEST_VERDICTS]
    checked = {c.example.seq: c for c in checked_examples(view) if c.example.seq <= reach and not c.example.dropped}
    wrong = {
        seq
        for seq, c in checked.items()
        if c.truth and not c.unchecked.dropped and view.label(c.unchecked) not in (None, c.truth)
    }
    if (
        len(sample := sorted({seq for deal in deals for _, seq, _ in deal.draws if seq in checked}))
        < FEWEST_VERDICTS / 2
    ):
        return None
    chances = sum((np.array(sample) <= deal.last_seq) * len(deal.draws) / deal.population for deal in deals)
    weights, sizes = 1 / np.asarray(chances), view.labelled_by_block()
    newer = sum(size for block, size in sizes.items() if block > reach // BLOCK)
    newer += sum(int((a.seqs // BLOCK == reach // BLOCK).sum()) for a in islice(view.arrays(start=reach + 1), 1))
    covered, hits = sum(sizes.values()) - newer, np.array([seq in wrong for seq in sample])
    remaining, low, high = (
        np.clip(share * covered - len(wrong), 0, covered - len(checked)) for share in _weighted_share(hits, weights)
    )
    # The newer examples may be clean, or as bad as the older ones were given with all that the model doubts on top.
    doubted = 0.0 if open_rows is None else float(sigmoid(open_rows["doubt"][open_rows["seq"] > reach]).sum())
    as_given = np.array([checked[seq].truth not in (None, view.given(checked[seq].example)) for seq in sample])
    most = min(newer, doubted + newer * _weighted_share(as_given, weights)[2])
    return Measured(
        round(remaining + doubted), math.floor(low), math.ceil(high + most), len(sample), int(hits.sum()), newer
    )


def _counted(view: LabelView, current: Beliefs | None) -> tuple[WrongLabels | None, Counter[tuple[str, str]]]:
    rows = current.still_open() if current else None
    errors = _expected_errors(current, rows) if current and rows is not None else Counter()
    if measured := _measured(view, rows):
        return WrongLabels(measured.remaining, measured), errors
    if not current:
        return None, errors
    scores = current.scores
    newer = view.arrays(start=max(scores.layout.last_seq + 1, view.examples.seqs.get() - BLOCK))
    unscored = max(view.counts().labelled - scores.run.examples, sum(int((~arrays.reviewed).sum()) for arrays in newer))
    return WrongLabels(round(errors.total()), None, unscored, bool(scores.undone)), errors


def wrong_labels(view: LabelView, current: Beliefs | None) -> WrongLabels | None:
    """None with neither scores nor random verdicts."""
    return _counted(view, current)[0]


def completed(view: LabelView, scores: Scores) -> tuple[Beliefs, WrongLabels]:
    """A new run with its shortlist, and with the count and the confused pairs in its record."""
    current = with_reviewers(view, scores.with_shortlist(view))
    wrong, errors = _counted(view, current)
    assert wrong
    confused = [(*pair, round(total)) for pair, total in errors.most_common(_PAIRS_KEPT) if round(total)]
    run = replace(scores.run, estimated_wrong=wrong.count, estimated_by=wrong.source, confused=confused)
    current.scores = replace(current.scores, run=run)
    return current, replace(wrong, unguided=not current.verdict_data)
