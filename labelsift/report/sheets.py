"""Review sheets: questions in a spreadsheet, for a colleague to fill in."""

from collections.abc import Mapping
from typing import IO, Any

from labelsift.report.formats import Questions, Table, spreadsheet_cell, write_csv
from labelsift.report.workbooks import write_sheet
from labelsift.review.verdict_files import VERDICT_WORDS

HOW_TO_ANSWER = "under `verdict` write a label, or keep, accept, ambiguous or drop; then run `labelsift verdict FILE`"


def _columns(questions: Questions, *, with_reviewer: bool) -> list[str]:
    """There is an empty `verdict` column and no `label` one, so that an untouched row says nothing."""
    texts = ["text", "text_pair"] if questions.have_pairs else ["text"]
    reviewer = ["reviewer"] if with_reviewer else []
    return ["id", *texts, "current", "suggested", "score", "verdict", *reviewer, "why", "note"]


def _sheet_row(row: Mapping[str, Any], reviewer: str | None) -> dict[str, Any]:
    # The note is this reviewer's to write. An earlier one would sway them, and then be recorded as theirs.
    return {
        **row,
        "current": row["label"],
        "verdict": None,
        "reviewer": reviewer,
        "why": row.get("reason"),
        "note": None,
    }


def write_csv_sheet(questions: Questions, file: IO[bytes]) -> None:
    """Write the questions as a CSV file to fill in."""
    columns = _columns(questions, with_reviewer=bool(questions.reviewer))
    write_csv(Table.of((_sheet_row(row, questions.reviewer) for row in questions.rows), columns), file)


def write_xlsx_sheet(questions: Questions, file: IO[bytes]) -> None:
    """Write the questions as a workbook to fill in."""
    columns = _columns(questions, with_reviewer=True)
    rows = (_sheet_row(row, questions.reviewer) for row in questions.rows)
    cells = [[spreadsheet_cell(row.get(name)) for name in columns] for row in rows]
    # A word that is also a label means the label, unless it is in brackets.
    words = [f"[{word}]" if word in questions.labels else word for word in VERDICT_WORDS]
    guide = [("The task", questions.task)] if questions.task else []
    guide += questions.meanings.items()
    write_sheet(cells, file, columns, [*words, *sorted(questions.labels)], guide)
