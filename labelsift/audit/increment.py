"""Scoring what has arrived since the last audit with that audit's fold models.

An example's fold follows from its own group or text, so the model of its fold has never seen its group.
If that model has seen its text, under another group, the example waits for the next full audit.
"""

import time
from dataclasses import replace
from importlib.metadata import version

import numpy as np

from labelsift.arrays import Array
from labelsift.audit import summary
from labelsift.audit.blend import WEIGHTS, Blend
from labelsift.audit.corpus import Corpus, load_corpus
from labelsift.audit.detectors import DEFAULT
from labelsift.audit.folds import split
from labelsift.audit.models.fold_tree import FoldResult, gathered
from labelsift.audit.models.ngram import NgramModel
from labelsift.audit.models.vw import vw_process
from labelsift.audit.noise import NoiseModel
from labelsift.audit.runs import Run, Scores, paged
from labelsift.audit.table import build_table, copy_keys
from labelsift.store.examples import BLOCK

# Past either bound a full audit is due: the fold models have not learnt from what came since.
_MOST_GROWTH = 0.2
_MOST_NIGHTS = 14
# An ingester numbers a batch before it writes it, so a batch can land behind an audit that has begun.
_OVERLAP = 2 * BLOCK


def _is_current(scores: Scores) -> bool:
    store, run, settings = scores.store, scores.run, scores.store.settings()
    base = store.documents.read("run", str(scores.base), Run)
    assert base
    return (
        scores.layout.has_models
        and (run.models, run.detector, settings.embed) == (["vw", "generative"], DEFAULT, None)
        and (run.folds, run.seed, run.ignore_groups) == (settings.folds, settings.seed, settings.ignore_groups)
        and settings.repeats <= 1
        and run.versions["vowpalwabbit"] == version("vowpalwabbit")
        and run.number - base.number < _MOST_NIGHTS
        and abs(store.counts().labelled - base.examples) <= _MOST_GROWTH * base.examples
        and not any(batch.renames and batch.time > base.time for batch in store.ledger.batches.values())
        and all(store.renamed(name) == name for name in scores.layout.classes)
    )


def _blend(scores: Scores) -> Blend:
    calibration = scores.array(f"{scores.base}/calibration generative")
    matrix = np.exp(scores.noise / WEIGHTS["generative"])
    noise_models = {"generative": NoiseModel(float(calibration[-1]), calibration[:-1], matrix)}
    return Blend({name: WEIGHTS[name] for name in scores.run.models}, noise_models)


def _scored(scores: Scores, corpus: Corpus, known: Array) -> Array | None:
    """Rows for the examples that a fold model may score."""
    run, size = scores.run, len(corpus.classes)
    folds = split(corpus, run.folds, run.seed * 1_000, ignore_groups=run.ignore_groups)
    shared = known[np.isin(known["text_hash"], corpus.text_hashes[corpus.text_hashes != 0])]
    unseen, supported = np.ones(len(corpus), bool), np.ones(len(corpus), bool)
    for fold in range(run.folds):
        rows, bit = folds.tested(fold), 1 << fold
        unseen[rows] = ~np.isin(corpus.text_hashes[rows], shared["text_hash"][shared["barred"] & bit == 0])
        taught = np.bincount(known["classes"][(known["barred"] & bit == 0) & known["supported"], 0], minlength=size)
        supported[rows] = taught[corpus.labels[rows]] > 0
    if not unseen.any():
        return None
    corpus, folds = corpus.take(unseen), replace(folds, of=folds.of[unseen])
    results = []
    with vw_process() as process:
        for fold in np.unique(folds.of).tolist():
            model = NgramModel.from_bytes(scores.array(f"{scores.base}/fold {fold}").tobytes())
            rows = folds.tested(fold)
            results.append(FoldResult(fold, model.predict(process, corpus.texts.take(rows), corpus.labels[rows]), None))
    # No fold model has trained on these.
    table = build_table(corpus, gathered(results, folds), _blend(scores), np.full(len(corpus), -1), supported[unseen])
    earlier = np.sort(copy_keys(shared["text_hash"], shared["label"], shared["id_hash"]))
    keys = copy_keys(table["text_hash"], table["label"], table["id_hash"])
    table["copies"] += np.searchsorted(earlier, keys, "right") - np.searchsorted(earlier, keys)
    return table


def extend(scores: Scores) -> Scores | None:
    """A new, unsaved run that adds the newer examples to this one, or None if a full audit is due."""
    if not _is_current(scores):
        return None
    store, layout, number = scores.store, scores.layout, scores.run.number + 1
    last_seq = store.examples.last_seq()
    corpus = load_corpus(store, start=max(0, layout.last_seq - _OVERLAP))
    if not set(corpus.classes) <= set(layout.classes):
        return None
    known = scores.columns("seq", "id_hash", "text_hash", "barred", "supported", "label", "classes", "signals")
    corpus = corpus.with_classes(layout.classes)
    corpus = corpus.take(~np.isin(corpus.seqs, known["seq"][known["seq"] >= layout.last_seq - _OVERLAP]))
    table = _scored(scores, corpus, known) if len(corpus) else None
    pages, arrays = ([], {}) if table is None else paged(number, table)
    if table is not None:
        known = np.concatenate([known, table[list(known.dtype.names or ())].astype(known.dtype)])
    figures, joint = summary.summarise(known, scores.run.models, layout.classes)
    run = replace(scores.run, number=number, time=time.time(), extends=scores.base, **figures)
    layout = replace(layout, pages=layout.pages + pages, last_seq=last_seq, joint=joint)
    return Scores(store, run, layout, arrays).with_shortlist()
