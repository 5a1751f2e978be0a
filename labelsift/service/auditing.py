"""Auditing, the nightly job, and what their scores and models answer."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from labelsift.audit.auditor import score_store
from labelsift.audit.engines import engine_for
from labelsift.audit.options import AuditOptions
from labelsift.base.progress import Progress, no_progress
from labelsift.belief.beliefs import warn_if_stale
from labelsift.labels.names import name_of
from labelsift.labels.recording import settle
from labelsift.labels.view import LabelView
from labelsift.nightly.evaluation import evaluation
from labelsift.nightly.job import NightOptions, run_night
from labelsift.nightly.published_model import predictions
from labelsift.report.summaries import change_row, night_summary, wrong_summary
from labelsift.review.explanation import explain
from labelsift.review.ranking import Filter, suspects
from labelsift.review.wrong_labels import WrongLabels, completed
from labelsift.store.job_records import Run
from labelsift.stream.ingest.sources import read_examples
from labelsift.stream.options import ReadOptions
from labelsift.stream.reading import Source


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
