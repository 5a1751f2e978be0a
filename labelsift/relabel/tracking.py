"""The three figures that each round records, and the tests between rounds."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr

from labelsift.arrays import Array, positions_in, scrambled
from labelsift.audit.blend import pooled
from labelsift.audit.corpus import Corpus, load_some
from labelsift.audit.final import Trained
from labelsift.audit.folds import split
from labelsift.audit.metrics import macro_scores
from labelsift.audit.models.fold_tree import Engine, NgramFolds
from labelsift.audit.models.vw import vw_process
from labelsift.audit.runs import Scores
from labelsift.audit.texts import Texts
from labelsift.errors import LabelsiftError, listing
from labelsift.relabel.changes import known_labels
from labelsift.relabel.sampling import draws
from labelsift.relabel.verdicts import judged
from labelsift.store import Change, Example, Store
from labelsift.stream.ingester import named_columns, with_settings
from labelsift.stream.options import ReadOptions
from labelsift.stream.sources import read_examples

log = logging.getLogger(__name__)

# The figures come from models trained on at most this many examples, so their cost does not grow.
SAMPLE = 20_000
_SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Gold:
    """A test file. It is only ever read, and examples that share a text with it are left out of training."""

    texts: Texts
    labels: list[str]
    text_hashes: Array
    # How many of its rows have a text that is in the store too.
    overlap: int


def _gold_examples(store: Store, path: str) -> list[Example]:
    """By the columns that ingest was told, or else by the usual names."""
    with suppress(LabelsiftError):
        if examples := [e for e in read_examples(path, with_settings(store, named_columns(store))) if e.given]:
            return examples
    try:
        return [e for e in read_examples(path, with_settings(store, ReadOptions())) if e.given]
    except LabelsiftError as error:
        raise LabelsiftError(
            f"the gold file must be UTF-8, with the ingested file's columns or `text` and `label` ({error})"
        ) from None


def read_gold(store: Store, path: str) -> Gold:
    examples = _gold_examples(store, path)
    labels = [str(store.renamed(example.given)) for example in examples]
    unknown = sorted(set(labels).difference(known_labels(store)))
    if len(unknown) == len(set(labels)):
        raise LabelsiftError(f"no row of {path} has a label of this store: give --gold a file labelled the same way")
    if unknown:
        log.warning("the gold file has the labels %s, which the store lacks: they count as errors", listing(unknown))
    hashes = [example.text_hash for example in examples if example.text_hash]
    stored = {text_hash for (text_hash,) in store.backend.find("text_hash", list(set(hashes)), ["text_hash"])}
    overlap = sum(text_hash in stored for text_hash in hashes)
    log.info(
        "gold: %s rows, of which %s share a text with the store and are kept out of training",
        f"{len(labels):,}",
        f"{overlap:,}",
    )
    return Gold(Texts.of([example.clean for example in examples]), labels, np.array(hashes, np.int64), overlap)


@dataclass(frozen=True)
class Measurement:
    # Each figure's value in each shuffle.
    figures: dict[str, list[float]]
    # For each trusted figure: in what share of the shuffles each trusted example was predicted right.
    right: dict[str, Array]


@dataclass(frozen=True)
class Tracker:
    """A fixed sample of the store under labels that may not be recorded yet."""

    store: Store
    engine: Engine
    sample: Corpus
    trusted_seqs: Array
    gold: Gold | None

    @staticmethod
    def of(scores: Scores, engine: Engine, gold: Gold | None) -> "Tracker":
        store, said = scores.store, judged(scores.store)
        labelled = [id_ for id_ in draws(store) if id_ in said and said[id_].action == "label"]
        trusted = np.array(
            [example.seq for example in store.examples.find("id", labelled) if example.reviewed], np.int64
        )
        keys = scores.columns("seq", "id_hash")
        chosen = np.argpartition(scrambled(keys["id_hash"], 0), SAMPLE)[:SAMPLE] if len(keys) > SAMPLE else slice(None)
        sample = load_some(store, np.union1d(keys["seq"][chosen], trusted))
        sample = sample.with_classes(sorted({*sample.classes, *known_labels(store), *(gold.labels if gold else ())}))
        if gold:
            sample = sample.take(~np.isin(sample.text_hashes, gold.text_hashes))
            if len(sample) < store.settings().folds:
                raise LabelsiftError(
                    "the gold file holds nearly all of the store's texts: give --gold a separate test set"
                )
        return Tracker(store, engine, sample.labelled(sample.current), trusted, gold)

    def after(self, changes: Mapping[int, Change]) -> "Tracker":
        """Itself, if none of the changes touches the sample."""
        places = positions_in(self.sample.seqs, np.array(list(changes), np.int64))
        if (places < 0).all():
            return self
        labels, number = self.sample.labels.copy(), {name: i for i, name in enumerate(self.sample.classes)}
        for place, change in zip(places.tolist(), changes.values(), strict=True):
            if place >= 0:
                labels[place] = number.get(self.store.renamed(change.label) or "", -1)
        return replace(self, sample=self.sample.labelled(labels).take(labels >= 0))

    def measure(self) -> Measurement:
        settings, sample = self.store.settings(), self.sample
        figures, right = defaultdict(list), defaultdict(list)
        trusted = np.isin(sample.seqs, self.trusted_seqs)
        for seed in range(settings.seed + 500, settings.seed + 500 + settings.shuffles):
            folds = split(sample, settings.folds, seed, ignore_groups=settings.ignore_groups)
            agreed = pooled(NgramFolds(self.engine).out_of_fold(sample, folds)).best == sample.labels
            figures["agreement"].append(float(agreed.mean()))
            if trusted.any():
                right["verdict_accuracy"].append(agreed[trusted])
            if self.gold:
                truth = np.array([sample.classes.index(label) for label in self.gold.labels])
                with vw_process() as process:
                    model = Trained.empty(sample.classes, closed=True).learn_corpus(process, sample, seed)
                    predicted, _ = model.classify(process, self.gold.texts)
                right["gold_accuracy"].append(predicted == truth)
                for name, value in macro_scores(truth, predicted).items():
                    figures[f"gold_{name}"].append(value)
        accuracies = {name: [float(each.mean()) for each in shuffles] for name, shuffles in right.items()}
        return Measurement({**figures, **accuracies}, {name: np.mean(shuffles, 0) for name, shuffles in right.items()})


def welch(before: list[float], after: list[float]) -> float:
    """The two-sided p-value of Welch's t-test."""
    errors = [np.var(each, ddof=1) / len(each) for each in (before, after)]
    gap = abs(np.mean(after) - np.mean(before))
    if sum(errors) < 1e-24:
        return float(gap < 1e-12)
    freedom = sum(errors) ** 2 / (errors[0] ** 2 / (len(before) - 1) + errors[1] ** 2 / (len(after) - 1))
    return float(2 * stdtr(freedom, -gap / np.sqrt(sum(errors))))


def harm(before: Measurement, after: Measurement) -> str | None:
    """Which trusted figure fell, by a one-sided paired t-test over the trusted examples, if any did."""
    for name, was in before.right.items():
        gains = after.right[name] - was
        if len(gains) > 1 and gains.mean() < 0:
            p = float(stdtr(len(gains) - 1, gains.mean() / max(gains.std(ddof=1) / np.sqrt(len(gains)), 1e-12)))
            if p < _SIGNIFICANT:
                now = after.right[name].mean()
                return f"{name.replace('_', ' ')} fell from {was.mean():.3f} to {now:.3f} (paired p = {p:.2g})"
    return None
