"""The model that `predict` uses and a watcher takes over. It learns the likeliest classes, and no test row."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from labelsift.audit.folds import training_order
from labelsift.audit.inputs import inputs_for
from labelsift.audit.options import AuditOptions, is_small
from labelsift.base.chunks import chunked
from labelsift.belief.beliefs import Beliefs, current_beliefs
from labelsift.belief.corpus import Corpus, load_corpus, require_auditable
from labelsift.features.embeddings import Embedder
from labelsift.features.texts import Texts
from labelsift.labels.held_out import HeldOutSet
from labelsift.labels.tags import shown
from labelsift.labels.view import LabelView
from labelsift.models.panel import Panel
from labelsift.models.registry import online_models
from labelsift.models.trained import Trained
from labelsift.models.vw_processes import processes_kept
from labelsift.nightly.gold import held_out_set
from labelsift.store.examples import BLOCK
from labelsift.store.head import Edition
from labelsift.store.records import Example

log = logging.getLogger(__name__)

PREDICTION_FIELDS = ("id", "text", "label", "probability")
# Up to this many examples, `predict` trains a model in seconds, and prefers that to a stale one.
_QUICK_TO_TRAIN = 200_000


def _learn(trained: Trained, frozen: HeldOutSet, current: Beliefs | None, corpus: Corpus, *, keep: bool) -> Trained:
    view, settings = frozen.view, frozen.view.store.settings.get()
    corpus = corpus.take(~frozen.keeps_out(corpus.seqs, corpus.text_hashes)).with_classes(trained.classes)
    corpus = current.likeliest(corpus.labelled(corpus.current)) if current else corpus.labelled(corpus.current)
    inputs = inputs_for(view, corpus, AuditOptions(models=tuple(trained.panel.learners)), settings.embed, keep=keep)
    rows = corpus.rows(inputs).take(training_order(corpus, settings.seed))
    if not trained.examples and is_small(len(corpus), len(corpus.classes)):
        # A second pass gains up to a point of accuracy on the small benchmark sets, and nothing on the others.
        first = trained.panel.only(online_models()).learn(replace(rows, size=trained.slots))
        trained = replace(trained, panel=Panel(trained.panel.learners | first.learners))
    return trained.learn(rows)


def _trained_anew(frozen: HeldOutSet, current: Beliefs | None, *, keep: bool) -> Trained:
    options, settings = AuditOptions().resolved(frozen.view.store.settings.get())
    corpus = load_corpus(frozen.view)
    require_auditable(corpus.take(~frozen.keeps_out(corpus.seqs, corpus.text_hashes)), 2)
    empty = Trained.empty(options.models, corpus.classes, closed=bool(settings.binary), encoder=settings.finetune)
    return _learn(empty, frozen, current, corpus, keep=keep)


def _flaw(view: LabelView, edition: Edition, frozen: HeldOutSet) -> str | None:
    """What the model has learnt that it must not have."""
    if undone := view.store.head.state.undone_under(edition):
        return f"batch {undone[0]}, which was undone"
    models = view.store.final_models
    newly_held = np.setdiff1d(frozen.text_hashes, models.array(f"{edition.tag}/held out"))
    last_seq = models.record(edition).last_seq
    if any(seq <= last_seq for (seq,) in view.examples.columns_of("text_hash", newly_held.tolist(), ["seq"])):
        return "rows that are now in the test set"
    return None


def _trained_on(frozen: HeldOutSet, current: Beliefs) -> Trained | None:
    """The saved model, trained on what has arrived or changed since, if it can go on."""
    view, models = frozen.view, frozen.view.store.final_models
    if not (edition := models.latest()) or _flaw(view, edition, frozen):
        return None
    card, trained = models.record(edition), Trained.read(models, edition)
    since = [batch for chunk in view.store.ledger.newest_first(edition.basis.last_batch) for batch in chunk]
    ids = [change.id for change in chain(view.changes_in(since), *(proposal.changes for proposal in view.staged))]
    changed = np.array(
        [seq for (seq,) in view.examples.columns_of("id", ids, ["seq"]) if seq <= card.last_seq], np.int64
    )
    arrived, changed_part = load_corpus(view, start=card.last_seq + 1), load_corpus(view, seqs=changed)
    models_now = AuditOptions().resolved(view.store.settings.get())[0].models
    same_models = tuple(trained.panel.learners) == models_now and set(models_now) <= set(online_models())
    if not (same_models and {*arrived.classes, *changed_part.classes} <= set(trained.classes)):
        return None
    trained = _learn(trained, frozen, current, arrived, keep=True)
    return replace(_learn(trained, frozen, current, changed_part, keep=True), examples=trained.examples)


def write_final_model(current: Beliefs, frozen: HeldOutSet, *, anew: bool) -> Edition:
    """Stored, and yet to be published."""
    view, store = frozen.view, frozen.view.store
    view.refresh()
    basis, last_seq = view.basis, store.examples.seqs.get()
    trained = (None if anew else _trained_on(frozen, current)) or _trained_anew(frozen, current, keep=True)
    return trained.written(
        store.final_models, basis, last_seq, store.settings.get().embed, {"held out": frozen.text_hashes}
    )


def _model_to_use(view: LabelView, frozen: HeldOutSet) -> tuple[Trained, str | None]:
    """With the name of its embedding model."""
    models = view.store.final_models
    flaws = {edition: _flaw(view, edition, frozen) for edition in models.kept()}
    edition, flaw = next((each for each, flaw in flaws.items() if not flaw), None), next(iter(flaws.values()), None)
    if flaw and edition:
        log.warning("the newest model learnt from %s, so the one before it is used", flaw)
    elif flaw and view.counts().labelled > _QUICK_TO_TRAIN:
        log.warning("the model is stale: it learnt from %s; run `labelsift nightly`", flaw)
        edition = models.latest()
    elif flaw:
        log.warning("the saved model is stale: it learnt from %s; one is trained now, and not saved", flaw)
    if edition:
        return Trained.read(models, edition), models.record(edition).embed
    current = current_beliefs(view)
    return _trained_anew(
        frozen, None if current and current.scores.undone else current, keep=False
    ), view.store.settings.get().embed


def predictions(view: LabelView, examples: Iterable[Example]) -> Iterator[dict[str, Any]]:
    """Label texts with the newest sound model. A store that has none gets one trained now."""
    with processes_kept():
        trained, embed = _model_to_use(view, held_out_set(view))
        embedder, names = Embedder(embed) if embed else None, view.names(trained.classes)
        for chunk in chunked(examples, BLOCK):
            texts = Texts.of([example.clean for example in chunk])
            best, confidence = trained.classify(texts, {"vectors": embedder(texts.to_list())} if embedder else {})
            for example, label, probability in zip(chunk, best.tolist(), confidence.tolist(), strict=True):
                yield {
                    "id": example.id,
                    "text": example.text,
                    "label": shown(names[label]),
                    "probability": round(probability, 6),
                }
