"""Exporting the data set, its changes, or the review queue."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from labelsift.base.errors import LabelsiftError
from labelsift.labels.filters import Where
from labelsift.labels.view import LabelView
from labelsift.report import rows
from labelsift.report.formats import Table
from labelsift.review.queue import QUESTION_FIELDS, Question
from labelsift.review.verdict_files import SHEET_FIELDS, VERDICT_WORDS

_SUFFIXES = {".csv": "csv", ".xlsx": "xlsx", ".parquet": "parquet", ".vw": "vw", ".txt": "fasttext"}


def format_for(path: str | Path | None) -> str:
    suffix = Path(path or "").suffix.lower()
    if suffix in (".tsv", ".xls", ".ods", ".gz", ".bz2", ".zst", ".zip"):
        raise LabelsiftError(f"labelsift writes no {suffix} files: name one of .jsonl, {', '.join(_SUFFIXES)}")
    return _SUFFIXES.get(suffix, "jsonl")


def export_table(view: LabelView, where: Where, *, changes: bool = False) -> Table:
    where.require_some(view)
    counts = view.counts()
    labels = list(counts.by_tag)
    if changes:
        return Table(lambda: rows.changed(view, where), rows.CHANGED_FIELDS, labels)
    size = counts.labelled + counts.unlabelled
    return Table(lambda: rows.data_set(view, where), rows.EXPORT_FIELDS, labels, ragged=True, size=size)


def queue_table(questions: Sequence[Question], format_: str, labels: Sequence[str], reviewer: str | None) -> Table:
    """A spreadsheet has an empty `verdict` column and no `label` one, so an untouched row says nothing."""
    asked = [question.row() for question in questions]
    if format_ not in ("csv", "xlsx"):
        return Table.of(asked, QUESTION_FIELDS)
    fields = (*SHEET_FIELDS, "reviewer") if reviewer or format_ == "xlsx" else SHEET_FIELDS
    table = Table.of(({**row, "current": row["label"], "reviewer": reviewer} for row in asked), fields)
    # A word that is also a label means the label, unless it is in brackets.
    words = [f"[{word}]" if word in labels else word for word in VERDICT_WORDS]
    return replace(table, answers=[*words, *sorted(labels)])
