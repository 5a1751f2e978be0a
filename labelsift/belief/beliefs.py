"""A run's scores as they are now: under the current labels, and after the verdicts."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from labelsift.base.arrays import Array, positions_in, softmax
from labelsift.base.errors import StoreUnavailableError
from labelsift.belief.corpus import Corpus
from labelsift.belief.posterior import Posterior
from labelsift.belief.sampling import kept_for_measuring
from labelsift.belief.scores import DEFAULT_DETECTOR, Scores, latest_scores, require_scores
from labelsift.belief.table import by_rank
from labelsift.belief.verdict_learner import Cases, VerdictLearner, fit_learner
from labelsift.labels.arrays import LabelArrays
from labelsift.labels.verdicts import judged
from labelsift.labels.view import LabelView
from labelsift.store.head import Edition, OvertakenError
from labelsift.store.records import Example, Role

log = logging.getLogger(__name__)

# Fitting takes longer with every verdict and must stay interactive, so only the latest ones count.
_MOST_VERDICTS = 3_000
_CHECK_FOLDS = 5
# Few enough to stay in the processor's cache.
_ROWS_AT_ONCE = 4_096
_RANKED = np.dtype([
    ("seq", "<i8"), ("id_hash", "<i8"), ("copies", "<i4"), ("supported", "?"), ("doubt", "<f4"), ("label", "<i2"),
    ("suggested", "<i2"), ("alternative", "<i2"),
])  # fmt: skip


@dataclass(frozen=True)
class Rescored:
    # The run's rows, and a `_RANKED` row for each. A label that the run does not know is -1.
    rows: Array
    now: Array
    belief: Posterior


@dataclass(frozen=True)
class VerdictTrainingData:
    """The examples that reviewers labelled, as they were before, and the reviewers' classes."""

    seqs: Array
    cases: Cases
    truth: Array
    slips: Array

    @cached_property
    def learner(self) -> VerdictLearner:
        return fit_learner(self.cases, self.truth, self.slips)

    @cached_property
    def _fold_learners(self) -> list[VerdictLearner]:
        others = [np.flatnonzero(np.arange(len(self.truth)) % _CHECK_FOLDS != fold) for fold in range(_CHECK_FOLDS)]
        return [fit_learner(self.cases.take(rows), self.truth[rows], self.slips[rows]) for rows in others]

    def held_out(self, seqs: Array, cases: Cases) -> Array:
        """Like `learner.learnt`, with each example judged by a learner that has not seen its verdict."""
        learnt, places = self.learner.learnt(cases), positions_in(self.seqs, seqs)
        for fold in range(_CHECK_FOLDS):
            if len(own := np.flatnonzero((places >= 0) & (places % _CHECK_FOLDS == fold))):
                learnt[own] = self._fold_learners[fold].learnt(cases.take(own)) if len(self.truth) > 1 else 0
        return learnt


class Beliefs:
    def __init__(self, view: LabelView, scores: Scores) -> None:
        self.view = view
        self.scores = scores
        classes = scores.layout.classes
        self.names = view.names(classes)
        # Classes that were merged after the run all go by one of them: the one that kept its name, if any did.
        self.number = {name: place for place, name in enumerate(self.names)}
        self.number |= {name: place for place, name in enumerate(classes) if self.names[place] == name}
        self._merged = np.array([*map(self.number.__getitem__, self.names), -1], np.int16)

    def _cases(self, rows: Array, labels: Array, texts: Sequence[str]) -> Cases:
        # An example of a merged class keeps the noise of the class that it was audited under.
        audited = rows["classes"][:, 0]
        claimed = np.where(self._merged[audited] == labels, audited, labels)
        return Cases(self.scores.noise, rows["classes"], rows["evidence"], self.scores.signals(rows), claimed, texts)

    def rows(self, seqs: Array) -> Array:
        """Like `Scores.rows`, reading no page for an example that is on the shortlist."""
        shortlist = self.scores.shortlist
        places = positions_in(shortlist["seq"], seqs)
        found = np.concatenate([shortlist[places[places >= 0]], self.scores.rows(seqs[places < 0])])
        order = positions_in(found["seq"], seqs)
        result: Array = found[order[order >= 0]]
        return result

    @cached_property
    def verdict_data(self) -> VerdictTrainingData | None:
        """Some verdicts teach nothing, so that they can measure what the others have taught."""
        view = self.view
        said = [each for each in judged(view, _MOST_VERDICTS).values() if each.seen and each.action == "label"]
        drawn = kept_for_measuring(view) if said else set()
        said = [each for each in said if each.id not in drawn][-_MOST_VERDICTS:]
        examples = view.examples.by_id(each.id for each in said) if said else {}
        rates = self.scores.layout.slips
        by_seq = {
            example.seq: (
                example.clean,
                min(rates.get(name or "", 0) for name in each.reviewers),
                view.given(example) or each.in_question,
                each.label,
            )
            for each in said
            if (example := examples.get(each.id)) and example.text_hash == each.text_hash
        }
        if not len(rows := self.rows(np.array(list(by_seq), np.int64))):
            return None
        texts, slips, *named = zip(*(by_seq[seq] for seq in rows["seq"].tolist()), strict=True)
        before, after = (np.array([self.number.get(label, -1) for label in each], np.int16) for each in named)
        cases = self._cases(rows, before, texts)
        usable, truth = np.flatnonzero(cases.is_label.any(1)), np.where(before == after, cases.labels, after)
        verdict_data = VerdictTrainingData(
            rows["seq"][usable], cases.take(usable), truth[usable], np.array(slips)[usable]
        )
        return verdict_data if len(usable) else None

    def _rescored(self, rows: Array, arrays: LabelArrays, wanted: Array, held_out: bool = False) -> Rescored:
        """For the `wanted` of the arrays' examples that have one of the rows."""
        places = positions_in(rows["seq"], arrays.seqs)
        chosen = np.flatnonzero(wanted & (places >= 0))
        rows, (_, current, taught) = rows[places[chosen]], arrays.numbered(self.number)
        by_blend = self.scores.run.detector == DEFAULT_DETECTOR
        verdict_data = self.verdict_data if by_blend and len(rows) else None
        cases = self._cases(
            rows, taught[chosen], [arrays.columns[0][i] for i in chosen.tolist()] if verdict_data else ()
        )
        learnt = (
            0
            if not verdict_data
            else verdict_data.held_out(rows["seq"], cases)
            if held_out
            else verdict_data.learner.learnt(cases)
        )
        belief, label = replace(cases.believed(learnt), classes=self._merged[cases.classes]), current[chosen]
        now = np.zeros(len(rows), _RANKED)
        for name in ("seq", "id_hash", "copies", "supported"):
            now[name] = rows[name]
        now["label"], now["doubt"] = label, belief.doubt(label)
        now["suggested"], now["alternative"] = belief.best, belief.alternative(label)
        if not by_blend:
            unchanged = label == self._merged[rows["label"]]
            now["doubt"][unchanged], now["suggested"][unchanged] = (
                rows["doubt"][unchanged],
                self._merged[rows["suggested"][unchanged]],
            )
        return Rescored(rows, now, belief)

    def of_examples(self, examples: Sequence[Example], *, held_out: bool = False) -> Rescored:
        """Those that the run scored, and that are not dropped."""
        arrays = self.view.arrays_of(examples, ["clean"])
        return self._rescored(self.rows(arrays.seqs), arrays, np.ones(len(arrays.seqs), bool), held_out)

    def open_among(self, rows: Array) -> Iterator[Rescored]:
        """Chunks of those rows whose example is still there, and has not been reviewed or dropped."""
        for part in np.array_split(np.argsort(rows["seq"]), 1 + len(rows) // _ROWS_AT_ONCE):
            for arrays in self.view.arrays(["clean"] if self.verdict_data else [], seqs=rows["seq"][part].tolist()):
                yield self._rescored(rows.take(part), arrays, ~arrays.reviewed)

    def rank(self, rows: Array) -> Array:
        ranked = np.concatenate(
            [np.zeros(0, _RANKED), *(part.now[part.now["label"] >= 0] for part in self.open_among(rows))]
        )
        result: Array = ranked.take(by_rank(ranked))
        return result

    def _kept_ranking(self) -> Edition | None:
        rankings = self.view.store.rankings
        edition = None if self.view.staged else rankings.latest()
        fits = edition and edition.basis.revision == self.view.basis.revision
        return edition if edition and fits and rankings.record(edition) == self.scores.edition.tag else None

    @cached_property
    def _kept(self) -> Array | None:
        with suppress(OvertakenError):
            if edition := self._kept_ranking():
                return self.view.store.rankings.array(f"{edition.tag}/rows")
        return None

    @cached_property
    def ranked(self) -> Array:
        """The shortlist in its order of today. A ranking that was kept may hold examples that have gone since."""
        return self.rank(self.scores.shortlist) if self._kept is None else self._kept

    def still_open(self) -> Array:
        """`ranked`, without the examples that have gone since it was kept."""
        if self._kept is None:
            return self.ranked
        there = [arrays.seqs for arrays in self.view.arrays(seqs=np.sort(self._kept["seq"]).tolist())]
        result: Array = self._kept[np.isin(self._kept["seq"], np.concatenate([np.zeros(0, np.int64), *there]))]
        return result

    def keep_ranking(self) -> None:
        """For writers, so that the readers after them find the work done. It is no loss if this fails."""
        store = self.view.store
        with suppress(OvertakenError, StoreUnavailableError):
            if not self._kept_ranking():
                edition = store.rankings.next_edition(self.view.basis)
                parts = {f"{edition.tag}/rows": self.ranked}
                store.publish(editions=[store.rankings.write(edition, self.scores.edition.tag, parts)])

    @cached_property
    def _overruled(self) -> list[int]:
        """The seqs of the examples on which the model's word was taken, and then undone."""
        view = self.view
        batches = [each for each in view.store.ledger.batches().values() if each.undone and each.author == Role.MODEL]
        return [seq for (seq,) in view.examples.columns_of("id", [c.id for c in view.changes_in(batches)], ["seq"])]

    def likeliest(self, corpus: Corpus) -> Corpus:
        """With the suggested class in place of each label that is as it was given, unless an undo made it so."""
        if self.scores.run.detector != DEFAULT_DETECTOR:
            return corpus
        number = {name: place for place, name in enumerate(corpus.classes)}
        ranked = self.ranked[self.ranked["supported"]]
        suggested = np.append(np.array([number.get(name, -1) for name in self.names])[ranked["suggested"]], -1)
        suggested = suggested[positions_in(ranked["seq"], corpus.seqs)]
        is_open = (suggested >= 0) & (corpus.labels == corpus.given) & ~np.isin(corpus.seqs, self._overruled)
        return corpus.labelled(np.where(is_open, suggested, corpus.labels).astype(np.int16))

    def beliefs(self, examples: Sequence[Example], *, held_out: bool = False) -> dict[int, dict[str | None, float]]:
        """By seq, the chance of each class that is worth naming."""
        found, beliefs = self.of_examples(examples, held_out=held_out), defaultdict[int, Any](Counter)
        chances = softmax(found.belief.logits)
        for row, column in np.argwhere(chances > 1e-3).tolist():
            beliefs[int(found.now["seq"][row])][self.names[found.belief.classes[row, column]]] += float(
                chances[row, column]
            )
        return beliefs

    def preferences(self, examples: Sequence[Example]) -> dict[int, list[str]]:
        found = self.of_examples(examples)
        ordered = np.take_along_axis(found.belief.classes, np.argsort(-found.belief.logits), 1).tolist()
        return {seq: [self.names[i] for i in row] for seq, row in zip(found.now["seq"].tolist(), ordered, strict=True)}


def current_beliefs(view: LabelView) -> Beliefs | None:
    """Of the latest run, if there is one."""
    scores = latest_scores(view.store)
    return Beliefs(view, scores) if scores else None


def require_beliefs(view: LabelView) -> Beliefs:
    return Beliefs(view, require_scores(view.store))


def warn_if_stale(view: LabelView) -> None:
    if (run := view.store.runs.latest()) and (undone := view.store.head.state.undone_under(run)):
        log.warning(
            "the scores are stale: they learnt from batch %d, which was undone; run `labelsift audit`", undone[0]
        )
