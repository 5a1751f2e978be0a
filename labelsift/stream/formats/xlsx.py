"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

from labelsift.base.errors import LabelsiftError
from labelsift.stream.events import Numbered
from labelsift.stream.formats import tables
from labelsift.stream.options import ReadOptions
from labelsift.stream.shape import Shape

NAME = "xlsx"
MAGIC = b"PK\x03\x04"

_MAX_ROWS = 1_048_576
# openpyxl holds a row, all the shared strings and each other part whole, at many times their size in the file.
_MAX_ROW_BYTES = 4_000_000
_MAX_STRINGS_BYTES = 300_000_000
_MAX_PART_BYTES = 32_000_000
_STREAMED = re.compile(r"worksheets/[^/]*$|sharedStrings", re.I)
_NEVER_READ = re.compile(r"/(media|pivotCache|calcChain|drawings|embeddings|model|comments|externalLinks)", re.I)
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")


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


def _records(file: IO[bytes], shape: Shape, options: ReadOptions) -> Iterator[Numbered]:
    from openpyxl import load_workbook

    name = shape.name
    _check_sizes(file, name)
    with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which do not matter.
        sheets = load_workbook(file, read_only=True, data_only=True, keep_links=False).worksheets
    titles = ", ".join(repr(sheet.title) for sheet in sheets)
    found = []
    for sheet in sheets:
        if options.sheet in (None, sheet.title):
            rows = _rows(sheet, shape)
            top = list(islice(rows, tables.HEADER_ROWS))
            position, (fit, filled) = tables.find_header([cells for _, cells in top], options)
            if filled:
                found.append((fit, sheet.title, position, top, rows))
    if not found:
        raise LabelsiftError(f"{name} has no such sheet with rows in it: give --sheet one of {titles}")
    fit, shape.sheet, position, top, rows = max(found, key=lambda each: each[0])
    if (fit or options.no_header) and sum(each[0] == fit for each in found) > 1:
        raise LabelsiftError(f"several sheets of {name} hold examples: give --sheet one of {titles}")
    shape.other_sheets = [sheet.title for sheet in sheets if sheet.title != shape.sheet]
    yield from tables.take_header(top, position, shape, options)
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
