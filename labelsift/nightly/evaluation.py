"""Whether the changes have helped: the same model, trained on the given and on the current labels."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from labelsift.audit.folds import training_order
from labelsift.audit.inputs import inputs_for
from labelsift.audit.options import AuditOptions
from labelsift.base.arrays import Array
from labelsift.base.errors import LabelsiftError
from labelsift.base.progress import Progress, no_progress
from labelsift.belief.corpus import Corpus, load_corpus, require_auditable
from labelsift.features.embeddings import Embedder
from labelsift.features.texts import Texts
from labelsift.labels.held_out import HeldOutSet
from labelsift.labels.tags import shown
from labelsift.labels.view import LabelView
from labelsift.models.trained import Trained
from labelsift.models.vw_processes import processes_kept
from labelsift.nightly.gold import held_out_set, read_gold
from labelsift.store.records import Example

_RESAMPLES = 1_000


def labelled_test_rows(frozen: HeldOutSet, gold: Sequence[Example] = ()) -> list[Example]:
    rows = gold or sorted(frozen.view.examples.find("seq", frozen.split_seqs.tolist()))
    return [example for example in rows if frozen.view.label(example) and not example.dropped]


def _macro_f1(truth: Array, predicted: Array, weights: Array) -> float:
    """`predicted` has a row for each shuffle, and their counts are pooled."""
    size = int(max(truth.max(), predicted.max())) + 1
    actual, right = (np.bincount(truth, weights * each, size) for each in (1, (predicted == truth).mean(0)))
    claimed = np.mean([np.bincount(each, weights, size) for each in predicted], 0)
    return float((2 * right / np.maximum(actual + claimed, 1e-9))[actual > 0].mean())


def _gain(figure: Callable[[Array, Array], float], before: Array, after: Array) -> dict[str, float]:
    """With a 95% interval from resampling the test rows, the same ones for both models."""
    rng, count = np.random.default_rng(0), before.shape[1]
    resamples = (np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(_RESAMPLES))
    low, high = np.quantile([figure(after, each) - figure(before, each) for each in resamples], [0.025, 0.975])
    was, now = figure(before, np.ones(count)), figure(after, np.ones(count))
    return {"before": was, "after": now, "gain": now - was, "low": float(low), "high": float(high)}


def _conclusion(accuracy: Mapping[str, float], changed: bool) -> str:
    if not changed:
        return "no training label has changed, so there is nothing to compare yet"
    if accuracy["low"] <= 0 <= accuracy["high"]:
        return "the gain is within noise"
    return "the changes have helped" if accuracy["low"] > 0 else "the changes have done harm"


def evaluation(view: LabelView, gold_path: str | Path | None, progress: Progress = no_progress) -> dict[str, Any]:
    """Both models are those of the stored settings, and neither learns the test set or its copies."""
    options, settings = AuditOptions().resolved(
        view.store.settings.get().changed({"gold": gold_path} if gold_path else {})
    )
    gold = read_gold(view, settings.gold) if settings.gold else []
    frozen = held_out_set(view, gold)
    if not (tested := labelled_test_rows(frozen, gold)):
        cure = "label the test split's rows" if len(frozen.split_seqs) else "ingest a split column that marks test rows"
        raise LabelsiftError(f"there is no test set: give --gold FILE, or {cure}")
    given, current = (load_corpus(view, as_given=as_given) for as_given in (True, False))
    given, current = (each.take(~frozen.keeps_out(each.seqs, each.text_hashes)) for each in (given, current))
    for corpus in (given, current):
        require_auditable(corpus, 2)
    labels = [str(view.label(example)) for example in tested]
    classes = sorted({*given.classes, *current.classes, *labels})
    given, current = given.with_classes(classes), current.with_classes(classes)
    changed = not (np.array_equal(given.seqs, current.seqs) and np.array_equal(given.current, current.current))
    texts, turns = Texts.of([example.clean for example in tested]), count()
    vectors = {"vectors": Embedder(settings.embed)(texts.to_list())} if settings.embed else {}

    def predicted(corpus: Corpus) -> Iterator[Array]:
        rows = corpus.labelled(corpus.current).rows(inputs_for(view, corpus, options, settings.embed, keep=False))
        for shuffle in range(settings.shuffles):
            progress("training", next(turns) / settings.shuffles / (1 + changed))
            model = Trained.empty(options.models, classes, closed=True, encoder=settings.finetune)
            yield model.learn(rows.take(training_order(corpus, settings.seed + shuffle))).classify(texts, vectors)[0]

    with processes_kept():
        before = np.array(list(predicted(given)))
        after = np.array(list(predicted(current))) if changed else before
    number = {name: place for place, name in enumerate(classes)}
    truth = np.array([number[label] for label in labels])
    accuracy = _gain(lambda each, weights: float(np.average((each == truth).mean(0), weights=weights)), before, after)
    unreviewed = 0 if gold else sum(not example.reviewed for example in tested)
    caveat = f"{unreviewed:,} of the {len(tested):,} test labels are unreviewed, and may share the training's errors"
    return accuracy | {
        "macro_f1": _gain(partial(_macro_f1, truth), before, after),
        "conclusion": _conclusion(accuracy, changed),
        "test": "gold file" if gold else "test split",
        "test_rows": len(tested),
        "unreviewed": unreviewed,
        "caveat": caveat if unreviewed else None,
        "classes": [
            {"label": shown(classes[label]), "examples": examples}
            | {
                name: float((each[:, truth == label] == label).mean())
                for name, each in (("before", before), ("after", after))
            }
            for label, examples in Counter(truth.tolist()).most_common()
        ],
    }
