"""Exporting the data set, its changes, or the review queue."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

from labelsift.base.errors import LabelsiftError
from labelsift.labels.filters import Where
from labelsift.labels.view import LabelView
from labelsift.report import rows
from labelsift.report.formats import Table
from labelsift.review.queue import QUESTION_FIELDS, Question
from labelsift.review.verdict_files import SHEET_FIELDS, VERDICT_WORDS
from labelsift.store.repositories import Store

_SUFFIXES = {".csv": "csv", ".xlsx": "xlsx", ".parquet": "parquet", ".vw": "vw", ".txt": "fasttext"}


def format_for(path: str | Path | None) -> str:
    suffix = Path(path or "").suffix.lower()
    if suffix in (".tsv", ".xls", ".ods", ".gz", ".bz2", ".zst", ".zip"):
        raise LabelsiftError(f"labelsift writes no {suffix} files: name one of .jsonl, {', '.join(_SUFFIXES)}")
    return _SUFFIXES.get(suffix, "jsonl")


@contextmanager
def replacing(path: str | Path, store: Store) -> Iterator[IO[bytes]]:
    """A file that appears whole or not at all, so a failed export never costs the last good one."""
    target = Path(path).resolve()
    if target == Path(store.name).resolve():
        raise LabelsiftError(f"{path} is the store itself: name another file to write")
    in_place = Path(path).exists() and not Path(path).is_file()  # A device or a pipe.
    draft = Path(path) if in_place else target.with_name(f".{target.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            yield file
        if not in_place:
            draft.replace(target)
    except OSError as error:
        cause = error.strerror or " ".join(str(error).split())
        raise LabelsiftError(
            f"cannot write {target}: {cause}; check the folder, and free space there and in TMPDIR"
        ) from None
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)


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
