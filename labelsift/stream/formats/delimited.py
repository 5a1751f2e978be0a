"""CSV and its kin, with any of the usual separators."""

import csv
import logging
import re
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from labelsift.base.errors import BadRecordError, LabelsiftError
from labelsift.base.strings import unguarded
from labelsift.stream.columns.roles import role_of
from labelsift.stream.events import MAX_COLUMNS, MAX_RECORD_CHARS, MAX_TEXT_CHARS, Numbered
from labelsift.stream.formats import tables
from labelsift.stream.formats.text import TOO_LONG, Overlong, whole_lines
from labelsift.stream.options import ReadOptions
from labelsift.stream.shape import Shape

log = logging.getLogger(__name__)

NAME = "csv"
SUFFIXES: tuple[str, ...] = ()

# In order of preference: a text holds a tab least often.
_SEPARATORS = "\t,;|"
# Columns that only a file laid out by labelsift has together.
_OWN_LAYOUTS = ({"id", "text", "suggested", "score"}, {"id", "text", "given_label", "dropped", "batch"})
_LABEL_WORD = re.compile(r"(-?\d+|[A-Z]{2,}|\S+[:_]\S+) +\S")
_MAX_HEADER_CHARS = 4_000_000
_TOO_WIDE = f"more than {MAX_COLUMNS:,} columns"


def _split(line: str, separator: str) -> list[str]:
    """The cells of a line that may be a header; none if it is too large for one."""
    if line.count(separator) >= MAX_COLUMNS or len(line) > _MAX_HEADER_CHARS:
        return []
    csv.field_size_limit(MAX_RECORD_CHARS)
    return next(csv.reader([line.rstrip("\r\n")], delimiter=separator, skipinitialspace=separator != "\t"), [])


def recognises(line: str, first: bool, options: ReadOptions) -> bool:
    return any(tables.fit(_split(line, separator), options)[0] > 1 for separator in _SEPARATORS if separator in line)


def _evenness(head: list[str], separator: str) -> float:
    """The share of the rows that a separator splits into the usual number of cells, if that is several."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        lines = (line for line in head if line.strip() and line.count(separator) < MAX_COLUMNS)
        tabs = separator == "\t"
        for cells in csv.reader(lines, delimiter=separator, quotechar=None if tabs else '"', skipinitialspace=not tabs):
            widths[len(cells)] += 1
    return max((count for width, count in widths.items() if width > 1), default=0) / max(widths.total(), 1)


def _separator(head: list[str], shape: Shape, options: ReadOptions) -> str:
    if options.input_format == "tsv" or (".tsv" in Path(shape.name.lower()).suffixes and "\t" in "".join(head)):
        return "\t"

    def merit(separator: str) -> tuple[int, bool, float]:
        roles, filled = tables.find_header([_split(line, separator) for line in head], options)[1]
        return roles, filled > 1, _evenness(head, separator)

    best = max(_SEPARATORS, key=merit)
    # In a table of one column, a comma is at fault as it would be in any CSV.
    return best if merit(best)[1] else ","


def _refuse_plain_text(head: list[str], name: str, options: ReadOptions) -> LabelsiftError:
    lines = [line.strip() for line in head if line.strip()]
    paste = "`paste LABELS TEXTS | labelsift ingest - --input-format tsv --no-header --label 1 --text 2`"
    if len(lines) > 1 and all(map(_LABEL_WORD.match, lines)):
        return LabelsiftError(
            f"{name} looks like a label and then a text on each line: give --input-format label-first"
        )
    if len(lines) > 1 and all(len(line.split()) == 1 for line in lines):
        return LabelsiftError(f"{name} has one word a line, like labels whose texts are in another file: run {paste}")
    return LabelsiftError(
        f"{name} looks like plain text, not a table: for a text a line give --input-format lines"
        f"{'' if options.unlabelled else ' --unlabelled'}, or with the labels in another file run {paste}; for a text"
        " a file, name the folder that holds a folder for each class; if its first line names a column, give --text"
    )


def _no_header_is_so_large(line: str, name: str) -> LabelsiftError:
    wide = any(line.count(separator) >= MAX_COLUMNS for separator in _SEPARATORS)
    fault = _TOO_WIDE if wide else f"more than {_MAX_HEADER_CHARS:,} characters"
    return LabelsiftError(f"the first line of {name} has {fault}: check its line breaks and --input-format")


def read(pieces: Iterator[str], shape: Shape, options: ReadOptions) -> Iterator[Numbered]:
    """The header is the first row that names a text and a label, by any separator."""
    if len(first := next(pieces)) >= MAX_RECORD_CHARS:
        raise _no_header_is_so_large(first, shape.name)
    lines, head, size = whole_lines(chain([first], pieces), shape, options), [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) >= tables.HEADER_ROWS or size > MAX_TEXT_CHARS or recognises(line, False, options):
            break
    shape.separator = separator = _separator(head, shape, options)
    top = [_split(line, separator) for line in head]
    position, (roles, filled) = tables.find_header(top, options)
    first = next((line for line in head if line.strip() or isinstance(line, Overlong)), "")
    if not roles and (isinstance(first, Overlong) or (first and not _split(first, separator))):
        raise _no_header_is_so_large(first, shape.name)
    if not filled:
        return
    if not roles and not options.no_header and (filled == 1 or _evenness(head[position:], separator) < 0.5):
        raise _refuse_plain_text(head, shape.name, options)
    if options.no_header:
        # A quoted text may run over several lines, so a row's cells are not a line's.
        sample = [(n, cells) for n, cells in _rows(iter(head), 0, separator, 0) if isinstance(cells, list)]
        yield from tables.take_header(
            sample if any(any(c) for _, c in sample) else list(enumerate(top)), 0, shape, options
        )
    else:
        yield from tables.take_header(list(enumerate(top, 1)), position, shape, options)
    cells = top[position]
    if shape.header:
        shape.top[-1] = getattr(_as_written(cells, [head[position]], separator), "raw", cells)
    shape.quotes_all = separator != "\t" and head[position].rstrip("\r\n") == separator.join(map(quoted, cells))
    named = tables.named_width(shape)
    spills = named < len(shape.columns) and role_of(shape.columns[named - 1], options) == "text"
    body = chain(head[shape.header_line :], lines)
    rows = _rows(body, shape.header_line, separator, len(shape.columns), named if spills else 0)
    shape.guarded = any(layout <= set(shape.columns) for layout in _OWN_LAYOUTS)
    if shape.guarded:
        shape.columns = list(map(unguarded, shape.columns))
        rows = ((n, _unguarded(cells) if isinstance(cells, list) else cells) for n, cells in rows)
    yield from tables.records(rows, shape, options)


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _unguarded(cells: list[str]) -> list[str]:
    plain = list(map(unguarded, cells))
    return cells if plain == cells else tables.Respelt(plain, getattr(cells, "raw", cells))


def _as_written(cells: list[str], lines: list[str], separator: str) -> list[str]:
    """With the spaces that reading skips. Between tabs a quote may be text, so there the quotes stay too."""
    line = lines[0] if len(lines) == 1 else "".join(lines)
    if separator == "\t":
        if '"' not in line:
            return cells
        raw = line.rstrip("\r\n").split("\t")
        return tables.Respelt(cells, raw if len(raw) == len(cells) else list(map(quoted, cells)))
    gap = separator + " "
    if line[0] == " " or (gap in line and line.count(gap) != "\0".join(cells).count(gap)):
        with suppress(csv.Error):
            raw = next(csv.reader(lines, delimiter=separator))
            if [cell.lstrip(" ") for cell in raw] == [cell.lstrip(" ") for cell in cells]:
                return tables.Respelt(cells, raw)
    return cells


class _TooLargeError(Exception):
    """The lines of one row are past a limit."""


def _rows(lines: Iterator[str], number: int, separator: str, width: int, spill: int = 0) -> tables.Rows:
    """Split lines into rows, so that a stray quote spoils its own line at most.

    `width` is 0 while it is unknown. A text in column `spill` may run on into the unnamed columns after it.
    """
    taken: list[str] = []
    again: deque[str] = deque()
    tabs = separator == "\t"

    def feed() -> Iterator[str]:
        size = 0
        while line := again.popleft() if again else next(lines, ""):
            # A line costs memory however short it is.
            size = size + len(line) + 50 if taken else len(line)
            taken.append(line)
            if type(line) is Overlong or (
                size > MAX_TEXT_CHARS and (size > MAX_RECORD_CHARS or line.count(separator) > MAX_TEXT_CHARS)
            ):
                raise _TooLargeError
            yield line

    def bare(line: str) -> list[str]:
        return line.rstrip("\r\n").split(separator)

    def is_row(line: str) -> bool:
        return line.count(separator) + 1 == (width or taken[0].count(separator) + 1) > 1

    def after_stray_quote() -> list[str] | BadRecordError:
        line = taken[0]
        again.extendleft(reversed(taken[1:]))
        del taken[1:]
        if is_row(line) and (tabs or line.count('"') % 2 == 0):
            cells = [_unquoted(cell) for cell in bare(line)]
            return tables.Respelt(cells, bare(line)) if tabs else cells
        if line.count('"') % 2 == 0 and len(cells := _split(line, separator)) == width:
            return cells
        return BadRecordError('a quote is left open: write "" for a quote inside a quoted text')

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=not tabs):
                # Tab-separated files are often written with no quoting, and then a quote is text.
                if (
                    tabs
                    and (len(taken) > 1 or len(cells) < width)
                    and all(is_row(line) for line in taken if line.strip())
                ):
                    raise csv.Error
                if len(taken) > 2 and width and all(is_row(line) and all(bare(line)) for line in taken):
                    log.warning(
                        "lines %d to %d are one quoted text, yet each looks like a row: check for a stray quote",
                        number + 1, number + len(taken),
                    )  # fmt: skip
                rejoined = _rejoined(taken, separator, spill) if spill and any(cells[spill:]) else None
                cells = _as_written(cells, taken, separator)
                yield number + 1, tables.Respelt(rejoined, getattr(cells, "raw", cells)) if rejoined else cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            yield number + 1, after_stray_quote()
        except _TooLargeError:
            if len(taken) > 2 and 2 * sum(map(is_row, taken)) > len(taken):
                yield number + 1, after_stray_quote()
            else:
                # Up to its closing quote, the rest of the cell is no row either.
                first, quotes = number + 1, sum(line.count('"') for line in taken)
                while quotes % 2 and (line := again.popleft() if again else next(lines, "")):
                    number, quotes = number + 1, quotes + line.count('"')
                last = number + len(taken)
                wide = taken[-1].count(separator) > MAX_TEXT_CHARS
                fault = f"it has {_TOO_WIDE}" if wide else TOO_LONG
                yield first, BadRecordError(fault + f", and runs to line {last}" * (last > first))
        number += len(taken)
        taken.clear()


def _rejoined(lines: list[str], separator: str, column: int) -> list[str] | None:
    """The row with its text put together again, if the next cell starts with a space, as prose goes on."""
    cells = next(csv.reader(lines, delimiter=separator))
    if not "".join(cells[column : column + 1]).startswith(" "):
        return None
    while not cells[-1]:
        cells.pop()
    return [*cells[: column - 1], separator.join(cells[column - 1 :])]


def _unquoted(cell: str) -> str:
    inner = cell.strip()
    return inner[1:-1] if inner.count('"') == 2 and inner[0] == inner[-1] == '"' else cell
