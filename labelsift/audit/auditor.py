"""A full audit: from a store's examples to a run."""

import time
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from labelsift import __version__
from labelsift.arrays import Array
from labelsift.audit import summary
from labelsift.audit.blend import Blend, fit_blend, pooled
from labelsift.audit.corpus import Corpus, load_corpus
from labelsift.audit.detectors import DEFAULT, DETECTORS
from labelsift.audit.engines import engine_for
from labelsift.audit.folds import Folds, require_usable, split
from labelsift.audit.models import Model
from labelsift.audit.models.fold_tree import Engine, NgramFolds
from labelsift.audit.models.losses import training_losses
from labelsift.audit.models.supplied import SuppliedProbabilities, aligned, embedded
from labelsift.audit.options import AuditOptions, repeats_for
from labelsift.audit.probabilities import Probabilities, mean_logs
from labelsift.audit.runs import Layout, Run, Scores, latest_number, paged
from labelsift.audit.table import build_table
from labelsift.errors import LabelsiftError
from labelsift.progress import Progress, no_progress
from labelsift.store import Store
from labelsift.store.lock import exclusive
from labelsift.store.settings import Settings


def require_auditable(corpus: Corpus, folds: int) -> None:
    if not len(corpus):
        raise LabelsiftError("there is no labelled example to audit: ingest some, naming their label with --label")
    if len(corpus.classes) < 2:
        raise LabelsiftError(f"there is only one label, {corpus.classes[0]!r}, and an audit needs two: check --label")
    if len(corpus) < folds:
        raise LabelsiftError(f"{len(corpus)} examples are too few for {folds} folds: add examples, or lower --folds")


class Panel:
    """The models that an audit was asked for, ready to score a corpus under any labels and folds."""

    def __init__(
        self,
        store: Store,
        corpus: Corpus,
        options: AuditOptions,
        settings: Settings,
        engine: Engine,
        progress: Progress,
    ) -> None:
        self._names, self._settings, self._progress = options.models, settings, progress
        self.ngrams = NgramFolds(engine, exact=options.exact)
        self._models: list[Model] = [self.ngrams] if {"vw", "generative"} & set(self._names) else []
        self.vectors = None
        if {"linear", "neighbours", "classifier"} & set(self._names):
            from labelsift.audit.models import vectors  # scikit-learn takes most of a second to import.

            if options.vectors:
                self.vectors = aligned(store, corpus, options.vectors)
            elif settings.embed:
                self.vectors = embedded(store, corpus, settings.embed, progress)
            if self.vectors is not None:
                makers = {"linear": vectors.linear, "neighbours": vectors.neighbours}
                self._models += [make(self.vectors) for name, make in makers.items() if name in self._names]
            if "classifier" in self._names:
                self._models.append(vectors.own_classifier(options.classifier, self.vectors))
        if options.probabilities and "supplied" in self._names:
            self._models.append(SuppliedProbabilities.checked(store, corpus, options.probabilities))

    def signals(self, corpus: Corpus, folds: Folds) -> dict[str, Probabilities]:
        found = {name: p for model in self._models for name, p in model.out_of_fold(corpus, folds).items()}
        return {name: found[name] for name in self._names}

    def averaged(self, corpus: Corpus, seed: int) -> "Signals":
        """Signals averaged over the fold splits."""
        settings = self._settings
        repeats = repeats_for(settings, len(corpus), len(corpus.classes))
        mean: dict[str, Probabilities] = {}
        supported = np.ones(len(corpus), bool)
        for repeat in range(repeats):
            folds = split(corpus, settings.folds, seed * 1_000 + repeat, ignore_groups=settings.ignore_groups)
            require_usable(corpus, folds, ignore_groups=settings.ignore_groups)
            supported &= folds.supported(corpus.labels, len(corpus.classes))
            self.ngrams.done = lambda share, before=repeat: self._progress("auditing", (before + share) / repeats)  # type: ignore[misc]
            for name, latest in self.signals(corpus, folds).items():
                mean[name] = mean_logs([mean[name], latest], [repeat, 1]) if repeat else latest
        return Signals(mean, repeats, folds.barred, supported)


@dataclass(frozen=True)
class Signals:
    by_model: dict[str, Probabilities]
    repeats: int
    barred: Array
    supported: Array


def _blend_arrays(number: int, blend: Blend, size: int) -> dict[str, Array]:
    arrays = {f"{number}/noise": blend.noise(size)}
    for name, model in blend.noise_models.items():
        arrays[f"{number}/calibration {name}"] = np.append(model.shifts, np.float32(model.scale))
    return arrays


def score_store(
    store: Store, options: AuditOptions, engine: Engine, progress: Progress, *, keep_models: bool = False
) -> Scores:
    """Audit every labelled example, and save nothing.

    The default ranking learns no label that a model chose: it would take its own changes for evidence.
    """
    options, settings = options.resolved(store.settings())
    last_seq, stamp = store.examples.last_seq(), store.ledger.stamp
    progress("reading", 0)
    corpus = load_corpus(store)
    require_auditable(corpus, settings.folds)
    if options.detector != DEFAULT:
        corpus = corpus.labelled(corpus.current)
    classes = corpus.classes
    panel = Panel(store, corpus, options, settings, engine, progress)
    panel.ngrams.keep_models = keep_models and repeats_for(settings, len(corpus), len(classes)) == 1
    signals = panel.averaged(corpus, settings.seed)
    blend = fit_blend(signals.by_model)
    # A few examples that share a misspelling would vouch for each other.
    misspelt = summary.misspellings(classes, np.bincount(corpus.labels, minlength=len(classes)))
    supported = signals.supported & ~np.isin(corpus.labels, list(misspelt))
    table = build_table(corpus, signals.by_model, blend, signals.barred, supported)
    if options.detector != DEFAULT:
        detector = DETECTORS[options.detector]
        p = training_losses(corpus, settings.seed, progress) if detector.in_training else pooled(signals.by_model)
        table["doubt"], table["suggested"] = detector.doubt(p), p.best
    repeats = signals.repeats
    del corpus, signals  # Most of a large audit's memory.

    figures, joint = summary.summarise(table, options.models, classes)
    summary.warn(table, classes, figures, misspelt)
    number = latest_number(store) + 1
    run = Run(
        number, time.time(), models=list(options.models), detector=options.detector, folds=settings.folds,
        repeats=repeats, seed=settings.seed, ignore_groups=settings.ignore_groups,
        versions={"labelsift": __version__, "vowpalwabbit": version("vowpalwabbit")}, **figures,
    )  # fmt: skip
    pages, arrays = paged(number, table)
    del table
    arrays |= _blend_arrays(number, blend, len(classes))
    arrays |= {f"{number}/fold {fold}": np.frombuffer(data, np.uint8) for fold, data in panel.ngrams.models.items()}
    layout = Layout(list(classes), pages, last_seq, stamp, joint, has_models=bool(panel.ngrams.models))
    return Scores(store, run, layout, arrays).with_shortlist()


def audit(store: Store, options: AuditOptions, progress: Progress = no_progress) -> Run:
    """Score every labelled example, and save that as the store's latest run."""
    with exclusive(store, "audit"), engine_for(store, options.jobs, options.scheduler) as engine:
        run = score_store(store, options, engine, progress).save().run
    # Builds the index of copies now, so that the first verdict does not wait for it.
    store.examples.find("text_hash", [])
    return run
