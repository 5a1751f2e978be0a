"""Telling what a store holds, and writing it out."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any

from labelsift.errors import LabelsiftError, UsageError, chosen
from labelsift.labels import LabelView, Where
from labelsift.progress import Progress, no_progress
from labelsift.report import (
    WRITERS,
    AsInput,
    Table,
    causes_of,
    export_table,
    labelling_config,
    overdue,
    queue_table,
    replacing,
    status_of,
    write_report,
)
from labelsift.review import Question, current_scores, require_current, warn_if_stale

Output = str | Path | IO[bytes]


def status(view: LabelView) -> dict[str, Any]:
    return status_of(view, current_scores(view))


def require_recent(state: Mapping[str, Any], max_event_age: str | None, max_night_age: str | None) -> None:
    if alarm := overdue(state, max_event_age, max_night_age):
        raise LabelsiftError(alarm)


def label_counts(view: LabelView) -> list[dict[str, Any]]:
    counts = view.counts()
    return [
        {
            "examples": count,
            "share": count / counts.labelled,
            "label": label,
            "also_for": ", ".join(view.earlier_names(label)),
        }
        for label, count in counts.by_tag.items()
    ]


def causes(view: LabelView, fields: Sequence[str]) -> dict[str, Any]:
    warn_if_stale(view)
    return causes_of(require_current(view), fields)


def report(view: LabelView, path: str | Path) -> None:
    write_report(require_current(view), path)


def exported(view: LabelView, *, changes: bool, where: Iterable[str]) -> Table:
    return export_table(view, Where.parse(where), changes=changes)


def write_table(view: LabelView, table: Table, format_: str, output: Output, progress: Progress = no_progress) -> None:
    write = chosen(WRITERS, format_, "format")
    with _file(view, output) as file:
        write(table.showing(progress), file)


def _file(view: LabelView, output: Output) -> AbstractContextManager[IO[bytes]]:
    return replacing(output, view.store) if isinstance(output, str | Path) else nullcontext(output)


def as_input(
    view: LabelView, path: str | Path | None, *, format_: str | None, changes: bool, where: Iterable[str]
) -> AsInput:
    if format_ or changes:
        raise UsageError("--as-input keeps the file's own format and all its rows: leave out --format and --changes")
    return AsInput(view, Where.parse(where), path)


def write_as_input(view: LabelView, own: AsInput, output: Output, progress: Progress = no_progress) -> None:
    with _file(view, output) as file:
        own.write(file, progress)


def write_questions(
    view: LabelView, asked: Sequence[Question], format_: str, output: Output, reviewer: str | None = None
) -> Path | None:
    """Returns where Label Studio's labelling config went, if one was written."""
    write_table(view, queue_table(asked, format_, view.known_labels(), reviewer), format_, output)
    if format_ != "label-studio" or not isinstance(output, str | Path):
        return None
    with replacing(config := Path(output).with_suffix(".config.xml"), view.store) as file:
        file.write(label_studio_config(view).encode())
    return config


def label_studio_config(view: LabelView) -> str:
    return labelling_config(view.known_labels(), tags=view.store.settings.get().tags)
