"""Writing Excel workbooks within Excel's limits, and the sheet that a colleague fills in."""

import io
import json
import logging
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, time
from string import ascii_uppercase
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from labelsift.base.errors import LabelsiftError
from labelsift.base.strings import well_formed

log = logging.getLogger(__name__)

MAX_ROWS = 1_048_576
_MAX_CELL_CHARS = 32_767
# Excel keeps 15 digits of a number.
_LARGEST_WHOLE = 10**15
# What XML cannot hold is written as _x000D_, and so is the first sign of a text that looks like that.
_ESCAPED = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_USUAL_WIDTH = 20
_INSTRUCTIONS = (
    "Under verdict, choose keep (current is right), accept (suggested is right), the right label, ambiguous or drop."
    " Leave a row blank to skip it. Put your name under reviewer, once, any remark under note, and change nothing else."
)

_WIDTHS = {"text": 90, "text_pair": 60, "why": 40, "note": 40, _INSTRUCTIONS: 90}
_GUIDE_WIDTH = 110
# The earliest date that a zip can hold. With no clock time in it, the same rows always make the same bytes.
_NO_DATE = datetime(1980, 1, 1)


class _UndatedZip(ZipFile):
    def open(self, name: str | ZipInfo, *more: Any, **options: Any) -> IO[bytes]:
        """Every way of adding a member comes through here."""
        if isinstance(name, ZipInfo):
            name.date_time = _NO_DATE.timetuple()[:6]
        return super().open(name, *more, **options)


class _Book:
    def __init__(self, title: str, *, long_numbers: bool = False) -> None:
        """Without `long_numbers`, those that Excel would round are written as text."""
        from openpyxl import Workbook
        from openpyxl.cell import WriteOnlyCell

        self.book, self._new_cell = Workbook(write_only=True), WriteOnlyCell
        self.sheet = self.book.create_sheet(title)
        self._long_numbers, self._cut = long_numbers, 0

    def cell(self, value: Any, **style: Any) -> Any:
        """A cell that holds `value` exactly, with `style` as its attributes."""
        kind = "s"  # Never a formula.
        if type(value) is int and (self._long_numbers or abs(value) < _LARGEST_WHOLE):
            value, kind = str(value), "n"
        elif type(value) is float and math.isfinite(value):
            value, kind = repr(value), "n"  # openpyxl would drop the last digit.
        elif isinstance(value, dict | list):
            value = json.dumps(value, ensure_ascii=False, default=str)
        elif type(value) in (int, float, bytes) or (isinstance(value, datetime | time) and value.tzinfo):
            value = str(value)
        made = self._new_cell(self.sheet, None if isinstance(value, str) else value)
        if isinstance(value, str):
            self._cut += len(value) > _MAX_CELL_CHARS
            made.value = _ESCAPED.sub(lambda m: f"_x{ord(m[0]):04X}_", well_formed(value))
            made.data_type = kind
        for name, setting in style.items():
            setattr(made, name, setting)
        return made

    def save(self, rows: Iterable[Sequence[Any]], file: IO[bytes]) -> None:
        """Fill the first sheet with rows of cells, and write the workbook."""
        from openpyxl.writer.excel import ExcelWriter

        try:
            for number, cells in enumerate(rows, 1):
                if number > MAX_ROWS:
                    raise LabelsiftError(
                        f"a workbook holds {MAX_ROWS:,} rows, and these are more: write CSV or Parquet"
                    )
                self.sheet.append(cells)
            self.book.properties.created = self.book.properties.modified = _NO_DATE
            with _UndatedZip(buffer := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
                ExcelWriter(self.book, archive).write_data()
        except BaseException:
            # Left open, a sheet reports the same fault again, as a traceback, when it is collected.
            for sheet in self.book.worksheets:
                for stream in (sheet._rows, sheet._writer):
                    with suppress(Exception):
                        stream.close()
            raise
        file.write(buffer.getvalue())
        if self._cut:
            log.warning("%s cells were cut at Excel's %s characters; CSV cuts none", self._cut, f"{_MAX_CELL_CHARS:,}")

    def lay_out(self, columns: Sequence[str]) -> None:
        """Keep the header in sight, and make the columns for texts wide."""
        self.sheet.freeze_panes = "A2"
        for letter, name in zip(ascii_uppercase, columns, strict=False):
            self.sheet.column_dimensions[letter].width = _WIDTHS.get(name, _USUAL_WIDTH)


def write_workbook(rows: Iterable[Sequence[Any]], file: IO[bytes], columns: Sequence[str]) -> None:
    """`rows` start with the header."""
    book = _Book("labelsift")
    book.lay_out(columns)
    book.save(([book.cell(value) for value in row] for row in rows), file)


def write_users_workbook(rows: Iterable[Sequence[Any]], file: IO[bytes], title: str | None) -> None:
    """Write these rows as they are, as the one sheet of a workbook."""
    book = _Book(title or "Sheet1", long_numbers=title is not None)
    book.save(([book.cell(value) for value in row] for row in rows), file)


def write_sheet(
    rows: Sequence[Sequence[Any]],
    file: IO[bytes],
    columns: Sequence[str],
    answers: Sequence[str],
    guide: Sequence[tuple[str, str]],
) -> None:
    """A review sheet, with `answers` as a dropdown under `verdict`, and `guide`'s headings and texts on a second sheet.

    The header stays the first row, for programs. The instructions stand beside it, and so never scroll away.
    """
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book, header = _Book("labelsift"), [*columns, _INSTRUCTIONS]
    book.lay_out(header)
    # A list in the rule itself could hold no comma, and only 255 characters.
    choices = book.book.create_sheet("answers")
    choices.sheet_state = "hidden"
    for answer in answers:
        choices.append([book.cell(answer)])
    letter = get_column_letter(columns.index("verdict") + 1)
    book.sheet.data_validations.append(
        DataValidation(
            type="list",
            formula1=f"answers!$A$1:$A${len(answers)}",
            sqref=f"{letter}2:{letter}{max(len(rows), 1) + 1}",
            allow_blank=True,
            showInputMessage=True,
            prompt=_INSTRUCTIONS,
        )
    )
    wrapped, fill = Alignment(wrap_text=True, vertical="top"), PatternFill("solid", fgColor="FFF9DB")
    if guide:
        guide_sheet = book.book.create_sheet("guide", 1)
        guide_sheet.column_dimensions["A"].width = 2 * _USUAL_WIDTH
        guide_sheet.column_dimensions["B"].width = _GUIDE_WIDTH
        for heading, text in guide:
            bold_heading = book.cell(heading, alignment=wrapped, font=Font(bold=True))
            guide_sheet.append([bold_heading, book.cell(text, alignment=wrapped)])
    styles = [{"alignment": wrapped} | ({"fill": fill} if name in ("verdict", "note") else {}) for name in columns]
    top = [book.cell(name, alignment=wrapped, font=Font(bold=name in columns)) for name in header]
    body = ([book.cell(value, **style) for value, style in zip(row, styles, strict=True)] for row in rows)
    book.save([top, *body], file)
