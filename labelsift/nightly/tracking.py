"""The figures that each round records."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelsift.audit.fold_tree import Engine
from labelsift.audit.folds import split_folds, training_order
from labelsift.audit.out_of_fold import FoldModels
from labelsift.base.arrays import Array, positions_in, scrambled
from labelsift.base.errors import LabelsiftError
from labelsift.base.metrics import macro_scores
from labelsift.base.strings import stable_hash
from labelsift.belief.corpus import Corpus, load_corpus
from labelsift.belief.sampling import kept_for_measuring
from labelsift.belief.scores import Scores
from labelsift.belief.table import consensus
from labelsift.features.texts import Texts
from labelsift.labels.held_out import HeldOutSet
from labelsift.labels.verdicts import judged
from labelsift.labels.view import LabelView
from labelsift.models.contract import Setup
from labelsift.models.panel import pooled
from labelsift.models.probabilities import Probabilities
from labelsift.models.registry import online_models
from labelsift.models.trained import Trained
from labelsift.store.records import Example

# The figures come from models trained on at most this many examples, so their cost does not grow.
_SAMPLE = 20_000


@dataclass(frozen=True)
class Answers:
    """For some trusted examples, in what share of the shuffles each was predicted right."""

    # A hash of each example and its trusted label.
    keys: list[int]
    right: list[float]


@dataclass(frozen=True)
class Measurement:
    # Each figure's value in each shuffle.
    figures: dict[str, list[float]]
    # By the name of an accuracy.
    answers: dict[str, Answers]


def answer_key(example: Example, label: str | None) -> int:
    return stable_hash(f"{label}|{example.clean}")


def _fixed_sample(keys: Array) -> Array:
    chosen = np.argpartition(scrambled(keys["id_hash"], 0), _SAMPLE)[:_SAMPLE] if len(keys) > _SAMPLE else slice(None)
    seqs: Array = keys["seq"][chosen]
    return seqs


class Tracker:
    """Measures a fixed sample of the store, as one view or another labels it."""

    def __init__(
        self, scores: Scores, frozen: HeldOutSet, gold: Sequence[Example], engine: Engine, *, retrain: bool
    ) -> None:
        """`retrain` is for a policy whose models learn from its changes, and so agree differently after each round."""
        self._scores, self._retrain = scores, retrain
        view, keys = frozen.view, scores.columns("seq", "id_hash")
        self._engine, self._frozen, self._settings = engine, frozen, view.store.settings.get()
        said, in_split = judged(view), np.isin(keys["seq"], frozen.split_seqs)
        drawn = view.examples.find(
            "id", [id_ for id_ in kept_for_measuring(view) if id_ in said and said[id_].action == "label"]
        )
        self._verdicts = {example.seq: example for example in drawn if example.reviewed}
        self._seqs = np.union1d(_fixed_sample(keys[~in_split]), np.array(list(self._verdicts), np.int64))
        # The gold file, or else the test split, whose labels are no better than the others until they are reviewed.
        self.test_name = "gold" if gold else "test_split"
        self.test_rows = list(gold) or sorted(view.examples.find("seq", _fixed_sample(keys[in_split]).tolist()))
        self.has_trusted = bool(self._verdicts or self.test_rows)
        self._measured: dict[bytes, Measurement] = {}

    def sample(self, view: LabelView, also: Sequence[int] = ()) -> Corpus:
        sample = load_corpus(view, seqs=np.union1d(self._seqs, np.array(also, np.int64)))
        sample = sample.take(~self._frozen.keeps_out(sample.seqs, sample.text_hashes))
        if len(sample) < self._settings.folds:
            raise LabelsiftError("the test set holds nearly all of the store's texts: check --gold and --split")
        tested = filter(None, map(self._frozen.view.label, [*self.test_rows, *self._verdicts.values()]))
        sample = sample.with_classes(sorted({*sample.classes, *self._known, *tested}))
        return sample.labelled(sample.current)

    @cached_property
    def _known(self) -> list[str]:
        return list(self._frozen.view.counts().labels)

    def out_of_fold(self, sample: Corpus, shuffle: int = 0) -> dict[str, Probabilities]:
        settings = self._settings
        folds = split_folds(sample, settings.folds, settings.seed + 500 + shuffle, ignore_groups=settings.ignore_groups)
        return FoldModels(self._engine, online_models(), Setup(len(sample.classes))).signals(sample, folds)

    def measure(self, view: LabelView) -> Measurement:
        sample = self.sample(view)
        key = sample.seqs.tobytes() + sample.labels.tobytes()
        if key not in self._measured:
            self._measured[key] = self._measure(sample)
        return self._measured[key]

    @cached_property
    def _audited(self) -> tuple[Array, Array]:
        """The sample's seqs, and the names of the classes that the audit's models gave them."""
        scores = self._scores
        rows, names = scores.rows(self._seqs), self._frozen.view.names(scores.layout.classes)
        return rows["seq"], np.array(names, object)[consensus(rows, scores.run.models, len(names)).best]

    def _agreement(self, sample: Corpus) -> list[float]:
        """A value for each shuffle, or without retraining for as many parts of the sample."""
        shuffles = range(self._settings.shuffles)
        if self._retrain:
            return [float((pooled(self.out_of_fold(sample, turn)).best == sample.labels).mean()) for turn in shuffles]
        places = positions_in(self._audited[0], sample.seqs)
        agreed = (self._audited[1][places] == np.array(sample.classes, object)[sample.labels])[places >= 0]
        return [float(part.sum() / max(1, len(part))) for part in np.array_split(agreed, len(shuffles))]

    def _trusted(self, sample: Corpus) -> tuple[dict[str, list[tuple[Example, str]]], Corpus]:
        """The examples to test on with their labels, by the figure's prefix, and what is left to train on."""
        view = self._frozen.view
        drawn = np.flatnonzero(np.isin(sample.seqs, list(self._verdicts)))[: len(sample) // 4]
        examples = {
            "verdict": [self._verdicts[seq] for seq in sample.seqs[drawn].tolist()],
            self.test_name: self.test_rows,
        }
        tested = {
            name: [(example, label) for example in each if (label := view.label(example)) and not example.dropped]
            for name, each in examples.items()
        }
        training = sample.take(~np.isin(sample.text_hashes, sample.text_hashes[drawn]))
        return {name: pairs for name, pairs in tested.items() if pairs}, training

    def _measure(self, sample: Corpus) -> Measurement:
        (tested, training), figures, answers = self._trusted(sample), {"agreement": self._agreement(sample)}, {}

        def predictions(shuffle: int) -> dict[str, Array]:
            rows = training.rows().take(training_order(training, self._settings.seed + 500 + shuffle))
            model = Trained.empty(online_models(), sample.classes, closed=True).learn(rows)
            return {
                name: model.classify(Texts.of([e.clean for e, _ in pairs]), {})[0] for name, pairs in tested.items()
            }

        with ThreadPoolExecutor(self._engine.slots) as pool:
            shuffles = list(pool.map(predictions, range(self._settings.shuffles if tested else 0)))
        number = {name: place for place, name in enumerate(sample.classes)}
        for name, pairs in tested.items():
            truth = np.array([number[label] for _, label in pairs])
            right = np.array([predicted[name] == truth for predicted in shuffles])
            figures[f"{name}_accuracy"] = right.mean(1).tolist()
            answers[f"{name}_accuracy"] = Answers([answer_key(*pair) for pair in pairs], right.mean(0).tolist())
            for predicted in shuffles if name == self.test_name else ():
                for figure, value in macro_scores(truth, predicted[name]).items():
                    figures.setdefault(f"{name}_{figure}", []).append(value)
        return Measurement(figures, answers)


def welch(before: list[float], after: list[float]) -> float:
    """The two-sided p-value of Welch's t-test."""
    from scipy.special import stdtr

    errors = [np.var(each, ddof=1) / len(each) for each in (before, after)]
    gap = abs(np.mean(after) - np.mean(before))
    if sum(errors) < 1e-24:
        return float(gap < 1e-12)
    freedom = sum(errors) ** 2 / (errors[0] ** 2 / (len(before) - 1) + errors[1] ** 2 / (len(after) - 1))
    return float(2 * stdtr(freedom, -gap / np.sqrt(sum(errors))))
