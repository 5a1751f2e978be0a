"""Measuring reviewers on the examples that several of them judged blind, or whose right label is known.

The model is Dawid and Skene's, with two more ways to go wrong. For each verdict, a reviewer either looks and is right,
slips, keeps the label unseen, or accepts the suggestion unseen. So two who agree with what both were shown do not
vouch for each other as two would who agree on anything else. Gibbs sampling gives the interval: where two reviewers
often differ and nothing tells which of them errs, both get a wide one.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from labelsift.base.arrays import Array, picked

_BURN_IN, _SAMPLES = 50, 250
# The prior counts of a reviewer's four ways: right, a slip, an unseen keep and an unseen accept.
_PRIOR_WAYS = np.array([3, 0.5, 0.3, 0.3])
# Stands for every class that nobody named.
_UNNAMED = ""


class BlindVerdict(NamedTuple):
    """A label that a reviewer chose, and the suggestion that they had."""

    label: str
    suggested: str | None


class SharedQuestion(NamedTuple):
    """One example, with the label that was shown, the verdicts by reviewer, and its right label if that is known."""

    shown: str | None
    verdicts: Mapping[str, BlindVerdict]
    known: str | None


class MeasuredAccuracy(NamedTuple):
    """Of one reviewer, on the `checked` verdicts that had anything to be held against."""

    checked: int
    accuracy: float
    low: float
    high: float
    mistakes: dict[tuple[str, str], float]


def _candidates(question: SharedQuestion, classes: int) -> list[str]:
    if question.known:
        return [question.known]
    named = list(dict.fromkeys(filter(None, chain([question.shown], *question.verdicts.values()))))
    return [*named, _UNNAMED] if len(named) < classes else named


def _draw(rng: np.random.Generator, logs: Array) -> Array:
    """A column for each row, with chances in proportion to the exponentials."""
    result: Array = (logs + rng.gumbel(size=logs.shape)).argmax(1)
    return result


def _shares(rng: np.random.Generator, counts: Array) -> Array:
    """A draw from each row's Dirichlet distribution."""
    draws = rng.gamma(counts) + 1e-12
    result: Array = draws / draws.sum(1, keepdims=True)
    return result


def measure_reviewers(
    questions: Sequence[SharedQuestion], witnesses: Collection[str], classes: int
) -> dict[str, MeasuredAccuracy]:
    """By name. Only the verdicts of the `witnesses` count as evidence of the truth."""
    classes, rng = max(classes, 2), np.random.default_rng(0)
    candidates = [_candidates(question, classes) for question in questions]
    # Whether a candidate is the label that was shown (0), a suggestion (1) or another (2), and how many of the
    # classes it stands for among those of that kind.
    kinds = np.zeros((len(questions), max(map(len, candidates))), np.intp)
    sizes = np.full(kinds.shape, 1e-300)
    for row, (question, names) in enumerate(zip(questions, candidates, strict=True)):
        suggested = {verdict.suggested for verdict in question.verdicts.values()}
        for column, name in enumerate(names):
            kinds[row, column] = 0 if name == question.shown else 1 if name in suggested else 2
            stands_for = classes - len(names) + 1 if name == _UNNAMED else 1
            sizes[row, column] = stands_for / max(classes - 2, 1) if kinds[row, column] == 2 else 1
    was_doubted = (kinds == 1).any(1).astype(np.intp)

    said = [
        (row, name, verdict) for row, question in enumerate(questions) for name, verdict in question.verdicts.items()
    ]
    number = {name: place for place, name in enumerate(dict.fromkeys(name for _, name, _ in said))}
    rows, reviewers = np.array([row for row, _, _ in said]), np.array([number[name] for _, name, _ in said])
    is_witness = np.array([name in witnesses for _, name, _ in said])
    is_checked = np.array([bool(q.known) for q in questions])[rows] | (np.bincount(rows, is_witness)[rows] > is_witness)
    # (verdicts, candidates, ways) The chance of each verdict by each way, were that candidate true.
    by_way = np.zeros((len(said), kinds.shape[1], 4))
    for place, (row, _, verdict) in enumerate(said):
        by_way[place, : len(candidates[row]), 0] = [name == verdict.label for name in candidates[row]]
        by_way[place, :, 2:] = verdict.label == questions[row].shown, verdict.label == verdict.suggested
    by_way[..., 1] = (1 - by_way[..., 0]) / (classes - 1)

    ways, of_kinds = np.tile(_PRIOR_WAYS / _PRIOR_WAYS.sum(), (len(number), 1)), np.full((2, 3), 1 / 3)
    checked, truths, rates = np.bincount(reviewers, is_checked), np.zeros(kinds.shape), []
    for step in range(_BURN_IN + _SAMPLES):
        joint, logs = by_way * ways[reviewers, None, :], np.log(of_kinds[was_doubted[:, None], kinds] * sizes + 1e-300)
        np.add.at(logs, rows[is_witness], np.log(joint[is_witness].sum(2)))
        truth = _draw(rng, logs)
        taken = _draw(rng, np.log(joint[np.arange(len(said)), truth[rows]] + 1e-300))
        ways = _shares(rng, _PRIOR_WAYS + np.bincount(reviewers * 4 + taken, minlength=ways.size).reshape(-1, 4))
        of_kinds = _shares(rng, 1 + np.bincount(was_doubted * 3 + picked(kinds, truth), minlength=6).reshape(2, 3))
        if step >= _BURN_IN:
            truths[np.arange(len(truth)), truth] += 1 / _SAMPLES
            right = np.bincount(reviewers, is_checked * by_way[np.arange(len(said)), truth[rows], 0])
            rates.append(rng.beta(right + 0.5, checked - right + 0.5, (8, len(number))))

    tallies: dict[str, dict[tuple[str, str], float]] = {name: defaultdict(float) for name in number}
    for row, name, verdict in compress(said, is_checked):
        for true, chance in zip(candidates[row], truths[row].tolist(), strict=False):
            tallies[name][verdict.label, true] += chance * (true != verdict.label)
    lows, highs = np.quantile(np.concatenate(rates), [0.025, 0.975], axis=0).tolist()
    measured = {}
    for name, place in number.items():
        accuracy = 1 - sum(tallies[name].values()) / max(int(checked[place]), 1)
        mistakes = {pair: count for pair, count in tallies[name].items() if pair[1] != _UNNAMED}
        measured[name] = MeasuredAccuracy(
            int(checked[place]), accuracy, min(lows[place], accuracy), max(highs[place], accuracy), mistakes
        )
    return measured
