"""Jobs on a source that leave no store behind."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from labelsift.audit.auditor import score_store
from labelsift.audit.engines import engine_for
from labelsift.audit.options import AuditOptions
from labelsift.audit.runs import Scores
from labelsift.audit.simulation import Plan, simulate
from labelsift.errors import BadRecordError
from labelsift.progress import Progress, no_progress
from labelsift.store import Store, scratch_store
from labelsift.stream.columns import names_a_language
from labelsift.stream.ingester import Ingester, Tally
from labelsift.stream.label_cells import labels_of
from labelsift.stream.options import ReadOptions
from labelsift.stream.sources import Source, ingest


@contextmanager
def loaded(source: Source, read: ReadOptions) -> Iterator[tuple[Store, Tally]]:
    with scratch_store() as store:
        yield store, ingest(Ingester(store, read), [source])


def scores_of(store: Store, options: AuditOptions, progress: Progress = no_progress) -> Scores:
    with engine_for(store, options.jobs, None) as engine:
        return score_store(store, options, engine, progress)


def _answer_key(store: Store, column: str, read: ReadOptions) -> dict[int, str]:
    tags = names_a_language(column) if read.language_tags is None else read.language_tags
    key = {}
    for example in (example for chunk in store.examples.scan() for example in chunk):
        try:
            labels = labels_of(json.loads(example.fields or "{}").get(column), tags, store.settings().binary)
        except BadRecordError:
            continue
        if len(labels) == 1:
            key[example.seq] = labels[0]
    return key


def simulate_source(
    source: Source,
    read: ReadOptions,
    options: AuditOptions,
    plan: Plan,
    gold: str | None,
    progress: Progress = no_progress,
) -> list[dict[str, Any]]:
    """`gold` names the column of right labels. It only scores the detectors, and no model sees it."""
    with loaded(source, replace(read, keep=(gold,)) if gold else read) as (store, _):
        return simulate(store, options, plan, _answer_key(store, gold, read) if gold else None, progress)
