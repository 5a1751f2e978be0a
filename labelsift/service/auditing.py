"""Auditing, the nightly job, and what their scores and models answer."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from labelsift.audit import AuditOptions, engine_for, score_store
from labelsift.labels import LabelView, name_of, settle
from labelsift.nightly import NightOptions, evaluation, predictions, run_night
from labelsift.progress import Progress, no_progress
from labelsift.report import change_row, night_summary, wrong_summary
from labelsift.review import Filter, WrongLabels, completed, explain, suspects, warn_if_stale
from labelsift.store import Run
from labelsift.stream import ReadOptions, Source, read_examples


def audit(view: LabelView, options: AuditOptions, progress: Progress = no_progress) -> tuple[Run, WrongLabels]:
    """Score every labelled example, and publish that as the store's latest run."""
    store = view.store
    with store.exclusive("audit"), engine_for(store, options.jobs, options.scheduler) as engine:
        settle(view)
        current, wrong = completed(view, score_store(view, options, engine, progress))
        store.publish(editions=[current.scores.written()])
    current.keep_ranking()
    return current.scores.run, wrong


def nightly(view: LabelView, options: NightOptions, progress: Progress = no_progress) -> dict[str, Any]:
    """The night's summary. That of a dry run lists the changes that it would make."""
    result = run_night(view, options, progress)
    summary = night_summary(result.night) | {"wrong_labels": wrong_summary(result.wrong)}
    if options.dry_run:
        summary["changes"] = [
            change_row(change) | {"batch": None, "by": each.author.name.lower()}
            for each in result.proposals
            for change in each.changes
        ]
    return summary


def top(view: LabelView, count: int | None, only: Filter) -> Iterator[dict[str, Any]]:
    warn_if_stale(view)
    return (suspect.row() for suspect in islice(suspects(view, only), count or None))


def explanation(view: LabelView, id_: Any) -> dict[str, Any]:
    warn_if_stale(view)
    return explain(view, name_of(id_, "id") or "")


def predict(
    view: LabelView, source: Source, read: ReadOptions, progress: Progress = no_progress
) -> Iterator[dict[str, Any]]:
    settings = view.store.settings.get()
    read = replace(read, unlabelled=True, binary=settings.binary, cut_tags=settings.cut_tags)
    return predictions(view, read_examples(source, read, progress))


def evaluate(view: LabelView, gold: str | Path | None, progress: Progress = no_progress) -> dict[str, Any]:
    return evaluation(view, gold, progress)
