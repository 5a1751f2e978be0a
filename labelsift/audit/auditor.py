"""A full audit: from a store's examples to a run."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.metadata import version

import numpy as np

from labelsift import __version__
from labelsift.audit.detectors.losses import training_losses
from labelsift.audit.detectors.registry import DETECTORS
from labelsift.audit.fold_tree import Engine
from labelsift.audit.inputs import inputs_for
from labelsift.audit.options import AuditOptions, repeats_for
from labelsift.audit.out_of_fold import FoldModels
from labelsift.audit.summary import summarise, tiny_classes, warn_of
from labelsift.base.arrays import Array
from labelsift.base.progress import Progress
from labelsift.belief.blend import fit_blend
from labelsift.belief.corpus import Corpus, load_corpus, require_auditable
from labelsift.belief.scores import DEFAULT_DETECTOR, Scores, paged
from labelsift.belief.table import table_pages
from labelsift.labels.view import LabelView
from labelsift.models.contract import Setup
from labelsift.models.panel import pooled
from labelsift.models.tags import membership
from labelsift.store.job_records import Layout, Run
from labelsift.store.records import Role
from labelsift.store.settings import Settings


def _ranked_by(pages: Iterable[Array], doubt: Array, suggested: Array) -> Iterator[Array]:
    start = 0
    for page in pages:
        rows, start = slice(start, start + len(page)), start + len(page)
        page["doubt"], page["suggested"] = doubt[rows], suggested[rows]
        yield page


def score_store(
    view: LabelView,
    options: AuditOptions,
    engine: Engine,
    progress: Progress,
    *,
    keep_models: bool = False,
    corpus: Corpus | None = None,
) -> Scores:
    """Audit every labelled example, and store nothing but new embeddings. The scores have no shortlist yet.

    The default ranking learns no label that a model chose: it would take its own changes for evidence.
    `corpus` spares reading a store that nothing else writes to.
    """
    store, by_blend = view.store, options.detector == DEFAULT_DETECTOR
    options, settings = options.resolved(store.settings.get())
    view.refresh()
    edition = store.runs.next_edition(replace(view.basis, least=Role.RULE if by_blend else Role.MODEL))
    tag, last_seq, regroupings = edition.tag, store.examples.seqs.get(), store.examples.regroupings.get()
    progress("reading", 0)
    corpus = corpus or load_corpus(view)
    require_auditable(corpus, settings.folds)
    corpus, classes = corpus if by_blend else corpus.labelled(corpus.current), corpus.classes
    models = fold_models(view, corpus, options, settings, engine, progress)
    if keep_models and repeats_for(settings, len(corpus), len(classes)) == 1:
        models.kept = {}
    signals = models.averaged(corpus, settings, progress)
    blend = fit_blend(signals.by_model, models.setup.tags).with_annotator_noise(signals.by_model, corpus.placed_votes())
    counts = np.bincount(corpus.labels, minlength=len(classes))
    tiny = tiny_classes(classes, counts)
    table = table_pages(corpus, signals.by_model, blend, signals.barred, signals.supported, tiny)
    if not by_blend:
        detector = DETECTORS[options.detector]
        p = training_losses(corpus, settings.seed, progress) if detector.in_training else pooled(signals.by_model)
        order = np.argsort(corpus.seqs)
        table = _ranked_by(table, detector.doubt(p)[order], p.best[order])
    (pages, arrays), repeats, unsupported = paged(tag, table), signals.repeats, corpus.labels[~signals.supported]
    del corpus, signals  # Most of a large audit's memory.
    figures = summarise(arrays.values(), options.models, classes)
    warn_of(unsupported, classes, figures, counts)
    run = Run(
        edition.number, time.time(), models=list(options.models), detector=options.detector, folds=settings.folds,
        repeats=repeats, seed=settings.seed, ignore_groups=settings.ignore_groups, estimated_wrong=0, confused=[],
        versions={"labelsift": __version__, "vowpalwabbit": version("vowpalwabbit")}, **figures,
    )  # fmt: skip
    arrays |= blend.saved(tag)
    arrays |= ((f"{tag}/fold {fold}", panel.saved()) for fold, panel in (models.kept or {}).items())
    layout = Layout(
        list(classes),
        pages,
        last_seq,
        regroupings,
        tag,
        settings.embed,
        has_models=bool(models.kept),
        encoder=settings.finetune,
    )
    return Scores(store, edition, run, layout, arrays)


def fold_models(
    view: LabelView, corpus: Corpus, options: AuditOptions, settings: Settings, engine: Engine, progress: Progress
) -> FoldModels:
    setup = Setup(len(corpus.classes), options.exact, options.classifier, membership(corpus.classes), settings.finetune)
    return FoldModels(engine, options.models, setup, inputs_for(view, corpus, options, settings.embed, progress))
