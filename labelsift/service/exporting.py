"""Writing the data set, its changes, questions and the report to files."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO

from labelsift.base.errors import UsageError, chosen
from labelsift.base.output_files import output_file
from labelsift.base.progress import Progress, no_progress
from labelsift.belief.beliefs import require_beliefs
from labelsift.labels.filters import Where
from labelsift.labels.view import LabelView
from labelsift.report.as_input import AsInput
from labelsift.report.export import export_table, queue_table
from labelsift.report.formats import WRITERS, Table
from labelsift.report.label_studio import labelling_config
from labelsift.report.page import write_report
from labelsift.review.queue import Question

Output = str | Path | IO[bytes]


def report(view: LabelView, path: str | Path) -> None:
    write_report(require_beliefs(view), path)


def exported(view: LabelView, *, changes: bool, where: Iterable[str]) -> Table:
    return export_table(view, Where.parse(where), changes=changes)


def write_table(view: LabelView, table: Table, format_: str, output: Output, progress: Progress = no_progress) -> None:
    write = chosen(WRITERS, format_, "format")
    with _file(view, output) as file:
        write(table.showing(progress), file)


def _file(view: LabelView, output: Output) -> AbstractContextManager[IO[bytes]]:
    return output_file(output, store=view.store.name) if isinstance(output, str | Path) else nullcontext(output)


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
    with output_file(config := Path(output).with_suffix(".config.xml"), store=view.store.name) as file:
        file.write(label_studio_config(view).encode())
    return config


def label_studio_config(view: LabelView) -> str:
    return labelling_config(view.known_labels(), tags=view.store.settings.get().tags)
