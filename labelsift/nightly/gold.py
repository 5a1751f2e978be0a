"""The gold file, and the test set that it and a split column make."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from labelsift.base.errors import LabelsiftError, listing
from labelsift.labels.held_out import HeldOutSet
from labelsift.labels.tags import tags_of
from labelsift.labels.view import LabelView
from labelsift.store.records import Example
from labelsift.stream.ingest.ingester import named_columns, with_settings
from labelsift.stream.ingest.sources import read_examples
from labelsift.stream.options import ReadOptions

log = logging.getLogger(__name__)


def _gold_examples(view: LabelView, path: str) -> list[Example]:
    """By the columns that ingest was told, or else by the usual names."""
    with suppress(LabelsiftError):
        if examples := [e for e in read_examples(path, with_settings(view, named_columns(view.store))) if e.given]:
            return examples
    try:
        return [e for e in read_examples(path, with_settings(view, ReadOptions())) if e.given]
    except LabelsiftError as error:
        raise LabelsiftError(
            f"the gold file must be UTF-8, with the ingested file's columns or `text` and `label` ({error})"
        ) from None


def _covers_the_store(view: LabelView, gold: Sequence[Example]) -> bool:
    """Texts that cleaning leaves empty have the hash 0, and teach nothing."""
    shared = view.examples.find("text_hash", {0, *(example.text_hash for example in gold)})
    return 0 < view.counts().labelled <= sum(bool(view.label(each)) and not each.dropped for each in shared)


def read_gold(view: LabelView, path: str) -> list[Example]:
    """The file is only ever read."""
    examples = _gold_examples(view, path)
    labels = {tag for example in examples for tag in tags_of(view.given(example))}
    unknown = sorted(labels.difference(view.known_labels()))
    if len(unknown) == len(labels):
        raise LabelsiftError(f"no row of {path} has a label of this store: give --gold a file labelled the same way")
    if _covers_the_store(view, examples):
        raise LabelsiftError(
            f"{path} holds every labelled text of the store, which leaves none to train on: give --gold other texts"
        )
    if unknown:
        log.warning("the gold file has the labels %s, which the store lacks: they count as errors", listing(unknown))
    return examples


def held_out_set(view: LabelView, gold: Sequence[Example] = ()) -> HeldOutSet:
    """The test splits, the stored gold file, and these gold rows or else those that a night last used."""
    path = view.store.settings.get().gold
    hashes = {example.text_hash for example in [*gold, *(_gold_examples(view, path) if path else ())]}
    return HeldOutSet(view, frozenset(hashes.union(() if gold else view.store.gold_hashes.get()) - {0}))
