"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import IO, Any

from labelsift.base.errors import LabelsiftError, listing
from labelsift.stream.columns.cures import cure, one_of
from labelsift.stream.columns.roles import names_a_split, role_of
from labelsift.stream.events import Numbered
from labelsift.stream.formats import tables
from labelsift.stream.formats.sheet_marks import SheetMarks, marks_in
from labelsift.stream.options import FILE_NAME, ReadOptions
from labelsift.stream.shape import Shape

NAME = "xlsx"

_MAX_ROWS = 1_048_576
# openpyxl holds a row, all the shared strings and each other part whole, at many times their size in the file.
_MAX_ROW_BYTES = 4_000_000
_MAX_STRINGS_BYTES = 300_000_000
_MAX_PART_BYTES = 32_000_000
_STREAMED = re.compile(r"worksheets/[^/]*$|sharedStrings", re.I)
_NEVER_READ = re.compile(r"/(media|pivotCache|calcChain|drawings|embeddings|model|comments|externalLinks)", re.I)
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")


def recognises(head: bytes, name: str) -> bool:
    return head.startswith(b"PK\x03\x04")


def _longest_row(part: IO[bytes]) -> int:
    """In bytes, to within a block. It stops at the first row or shared string that is past the limit."""
    run = 0
    while run <= _MAX_ROW_BYTES and (block := part.read(1 << 16)):
        run = 0 if b"row>" in block or b"<row " in block or b"si>" in block else run + len(block)
    return run


def _check_sizes(file: IO[bytes], name: str) -> None:
    with zipfile.ZipFile(file) as archive:
        if "[Content_Types].xml" not in archive.namelist():
            raise LabelsiftError(f"{name} is a zip archive, not an Excel workbook: unzip it, or save it as .xlsx")
        for part in archive.infolist():
            if _STREAMED.search(part.filename):
                if part.file_size > _MAX_ROW_BYTES and _longest_row(archive.open(part)) > _MAX_ROW_BYTES:
                    raise LabelsiftError(
                        f"{name} has a cell or row of more than {_MAX_ROW_BYTES:,} bytes: remove it, or save as CSV"
                    )
                too_large = "worksheets/" not in part.filename and part.file_size > _MAX_STRINGS_BYTES
            else:
                too_large = part.file_size > _MAX_PART_BYTES and not _NEVER_READ.search(part.filename)
            if too_large:
                raise LabelsiftError(f"{name} unpacks to {part.file_size:,} bytes in {part.filename}: save it as CSV")


def _cell(value: Any) -> Any:
    """A character that XML cannot hold is written as _x000D_."""
    return _ESCAPE.sub(lambda m: chr(int(m[1], 16)), value) if type(value) is str and "_x" in value else value


def _rows(sheet: Any, shape: Shape) -> Iterator[tuple[int, list[Any]]]:
    name, count = shape.name, sheet.max_row or _MAX_ROWS
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        if row:
            shape.share = number / count
            yield number, list(map(_cell, row))
        elif number > _MAX_ROWS:  # openpyxl makes up an empty row for each number that is skipped.
            raise LabelsiftError(
                f"{name} has a row numbered past {_MAX_ROWS:,}, Excel's last: save it again, or as CSV"
            )


def _unmerged(rows: Iterable[tuple[int, list[Any]]], marks: SheetMarks) -> Iterator[tuple[int, list[Any]]]:
    """A merged cell is saved in its first row alone, and holds for all its rows."""
    # By column: the value, and the last row that it holds for.
    carried: dict[int, tuple[Any, int]] = {}
    for number, cells in rows:
        if carried and not all(map(tables.is_blank, cells)):
            carried = {column: (value, last) for column, (value, last) in carried.items() if last >= number}
            cells = [*cells, *[None] * (max(carried, default=0) + 1 - len(cells))]
            for column, (value, _) in carried.items():
                cells[column] = value
        for column, last in marks.merges.get(number, {}).items():
            if column < len(cells):
                carried[column] = cells[column], last
        yield number, cells


def _with_merged_header(top: list[tuple[int, list[Any]]], position: int, marks: SheetMarks) -> int:
    """The position of the header's last row, whose blank cells get the names above them."""
    header_row = top[position][0]
    ends = [last for first, columns in marks.merges.items() if first <= header_row for last in columns.values()]
    while position + 1 < len(top) and top[position + 1][0] <= max(ends, default=0):
        above, (number, cells) = top[position][1], top[position + 1]
        position += 1
        top[position] = number, [name if tables.is_blank(cell) else cell for name, cell in zip_longest(above, cells)]
    return position


def _check_formulas(marks: SheetMarks, shape: Shape, options: ReadOptions) -> None:
    columns = [name for place, name in enumerate(shape.columns) if place in marks.uncomputed]
    if needed := [name for name in columns if role_of(name, options)]:
        raise LabelsiftError(
            f"the formulas under {listing(needed)} in {shape.name} have no saved values: open the workbook in Excel or"
            " LibreOffice and save it, which computes them"
        )


def _records(file: IO[bytes], shape: Shape, options: ReadOptions) -> Iterator[Numbered]:
    from openpyxl import load_workbook

    name = shape.name
    _check_sizes(file, name)
    with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which do not matter.
        book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
    sheets = book.worksheets
    found = []
    for sheet in sheets:
        if options.sheet in (None, sheet.title):
            rows = _rows(sheet, shape)
            top = list(islice(rows, tables.HEADER_ROWS))
            position, (fit, filled) = tables.find_header([cells for _, cells in top], options)
            if filled:
                found.append((fit, sheet.title, position, top, rows))
    if not found:
        raise LabelsiftError(f"{name} has no such sheet with rows in it: give {one_of('--sheet', book.sheetnames)}")
    fit, shape.sheet, position, top, rows = max(found, key=lambda each: each[0])
    if (fit or options.no_header) and sum(each[0] == fit for each in found) > 1:
        titles = [each[1] for each in found if each[0] == fit]
        split = ["--split", FILE_NAME] if all(map(names_a_split, titles)) else []
        cures = " or ".join(cure("--sheet", title, *split) for title in titles[:8])
        raise LabelsiftError(f"several sheets of {name} hold examples: give {cures}")
    shape.other_sheets = [sheet.title for sheet in sheets if sheet.title != shape.sheet]
    with book[shape.sheet]._get_source() as xml:
        marks = marks_in(xml, recalculates=bool(book.calculation and book.calculation.fullCalcOnLoad))
    rows = _unmerged(chain(top, rows), marks)
    top = list(islice(rows, len(top)))
    if not options.no_header:
        position = _with_merged_header(top, position, marks)
    yield from tables.take_header(top, position, shape, options)
    _check_formulas(marks, shape, options)
    # An empty cell is not written, so a short row is whole.
    padding = [None] * len(shape.columns)
    body = chain(top[position + (not options.no_header) :], rows)
    padded = ((number, [*cells, *padding[len(cells) :]]) for number, cells in body)
    yield from tables.records(padded, shape, options)


def read(file: IO[bytes], shape: Shape, options: ReadOptions) -> Iterator[Numbered]:
    """The sheet that `options` names, or else the one that has the columns."""
    try:
        yield from _records(file, shape, options)
    except LabelsiftError:
        raise
    except Exception as error:  # A damaged zip or XML can raise nearly anything.
        cause = " ".join(str(error.__cause__ or error).split())[:200] or type(error).__name__
        raise LabelsiftError(
            f"{shape.name} is damaged, or not an Excel workbook ({cause}): get a whole copy, or save it as .xlsx"
        ) from error
