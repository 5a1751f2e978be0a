"""Splitting the lines of delimited text into rows, so that a stray quote spoils its own line at most."""

import csv
import logging
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from labelsift.base.errors import BadRecordError
from labelsift.stream.events import MAX_COLUMNS, MAX_RECORD_CHARS, MAX_TEXT_CHARS
from labelsift.stream.formats.tables import Respelt, Rows
from labelsift.stream.formats.text import TOO_LONG, Overlong
from labelsift.stream.shape import Shape

log = logging.getLogger(__name__)

TOO_WIDE = f"more than {MAX_COLUMNS:,} columns"
_MOST_KNOWN_LABELS = 1_000
# How many lines a row may take when it is read again with other quoting.
_LINES_RETRIED = 200


class _TooLargeError(Exception):
    """The lines of one row are past a limit."""


@dataclass(frozen=True)
class Layout:
    """What is known of a table's columns. Positions count from 0."""

    separator: str
    # 0 while it is unknown.
    width: int = 0
    label: int | None = None
    # The number of named columns, if the last is a text that may run on into unnamed ones.
    spill: int = 0


def quoted(cell: str) -> str:
    """A cell between double quotes."""
    return '"' + cell.replace('"', '""') + '"'


def first_row(lines: Iterable[str], separator: str, quote: str) -> list[str] | None:
    r"""The first row of lines in which a quote inside a quoted cell is doubled or follows a backslash; None if broken.

    >>> first_row([r"'it\'s, well',x"], ",", "'")
    ["it's, well", 'x']
    """
    # The csv module's `escapechar` would also remove the backslash of C:\dir, which Spark and R leave alone.
    escape = re.compile(rf"\\([\\{quote}])")
    doubled = (escape.sub(lambda match: "\\" if match[1] == "\\" else 2 * quote, line) for line in lines)
    with suppress(csv.Error):
        rows = csv.reader(
            doubled, delimiter=separator, quotechar=quote, strict=True, skipinitialspace=separator != "\t"
        )
        return next(rows, None)
    return None


def as_written(cells: list[str], lines: list[str], separator: str) -> list[str]:
    """The cells, remembering the spaces that reading skips. Between tabs a quote may be text, so quotes stay too."""
    line = lines[0] if len(lines) == 1 else "".join(lines)
    if separator == "\t":
        if '"' not in line:
            return cells
        raw = line.rstrip("\r\n").split("\t")
        return Respelt(cells, raw if len(raw) == len(cells) else list(map(quoted, cells)))
    gap = separator + " "
    if line[0] == " " or (gap in line and line.count(gap) != "\0".join(cells).count(gap)):
        with suppress(csv.Error):
            raw = next(csv.reader(lines, delimiter=separator))
            if [cell.lstrip(" ") for cell in raw] == [cell.lstrip(" ") for cell in cells]:
                return Respelt(cells, raw)
    return cells


class RowSplitter:
    """Reads standard CSV. A row that does not come out whole is tried with Spark's `\\"`, and with `'` as the quote."""

    def __init__(self, lines: Iterator[str], layout: Layout, shape: Shape) -> None:
        self._lines, self._layout, self._shape = lines, layout, shape
        self._separator, self._tabs = layout.separator, layout.separator == "\t"
        # The lines of the row being read, and lines that were given back to be read again.
        self._taken: list[str] = []
        self._again: deque[str] = deque()
        # Tab-separated files are often written with no quoting. These help to tell whether a quote is text.
        self._known_labels: set[str] = set()
        self._quotes_are_text = False

    def rows(self, number: int) -> Rows:
        """Each row after the number of its first line. `number` lines came before."""
        taken, width, shape, tabs = self._taken, self._layout.width, self._shape, self._tabs
        while True:
            try:
                for cells in csv.reader(
                    self._feed(), delimiter=self._separator, strict=True, skipinitialspace=not tabs
                ):
                    unusual = len(cells) != width or shape.backslash_escapes or shape.quote != '"'
                    yield number + 1, (unusual and self._with_other_quoting()) or self._checked(cells, number)
                    number += len(taken)
                    taken.clear()
                return
            except csv.Error:
                yield number + 1, self._with_other_quoting() or self._after_stray_quote()
            except _TooLargeError:
                if len(taken) > 2 and 2 * sum(map(self._is_row, taken)) > len(taken):
                    yield number + 1, self._after_stray_quote()
                else:
                    skipped, fault = self._skip_large_row()
                    last = number + skipped + len(taken)
                    yield number + 1, BadRecordError(fault + f", and runs to line {last}" * (last > number + 1))
                    number += skipped
            number += len(taken)
            taken.clear()

    def _feed(self) -> Iterator[str]:
        taken, again, lines, size = self._taken, self._again, self._lines, 0
        while line := again.popleft() if again else next(lines, ""):
            # A line costs memory however short it is.
            size = size + len(line) + 50 if taken else len(line)
            taken.append(line)
            if type(line) is Overlong or (
                size > MAX_TEXT_CHARS and (size > MAX_RECORD_CHARS or line.count(self._separator) > MAX_TEXT_CHARS)
            ):
                raise _TooLargeError
            yield line

    def _keep_taken(self, count: int) -> None:
        """Make the row `count` lines long, giving lines back or taking them again."""
        self._again.extendleft(reversed(self._taken[count:]))
        del self._taken[count:]
        while len(self._taken) < count:
            self._taken.append(self._again.popleft())

    def _bare(self, line: str) -> list[str]:
        return line.rstrip("\r\n").split(self._separator)

    def _is_row(self, line: str) -> bool:
        width = self._layout.width or self._taken[0].count(self._separator) + 1
        return line.count(self._separator) + 1 == width > 1

    def _checked(self, cells: list[str], number: int) -> list[str]:
        """A row as the csv module read it. Raises `csv.Error` if its quotes were text."""
        taken, layout = self._taken, self._layout
        if self._tabs:
            if (len(taken) > 1 or len(cells) < layout.width) and self._are_unquoted_rows(cells):
                raise csv.Error
            if layout.label is not None and len(self._known_labels) < _MOST_KNOWN_LABELS:
                self._known_labels.update(cells[layout.label : layout.label + 1])
        elif len(taken) > 2 and layout.width and all(self._is_row(line) and all(self._bare(line)) for line in taken):
            log.warning(
                "lines %d to %d are one quoted text, yet each looks like a row: check for a stray quote",
                number + 1, number + len(taken),
            )  # fmt: skip
        spills = layout.spill and any(cells[layout.spill :])
        rejoined = _rejoined(taken, self._separator, layout.spill) if spills else None
        cells = as_written(cells, taken, self._separator)
        return Respelt(rejoined, getattr(cells, "raw", cells)) if rejoined else cells

    def _are_unquoted_rows(self, cells: list[str]) -> bool:
        """Whether lines that read as one quoted row are rather rows of their own, between two stray quotes.

        A text may hold a line break and a tab. Then its lines split like rows, but only one of them has a label.
        """
        lines, column = [line for line in self._taken if line.strip()], self._layout.label
        if not lines or not all(map(self._is_row, lines)):
            return False
        if column is None or self._quotes_are_text or len(cells) != self._layout.width or len(lines) > 2:
            return True
        labels = Counter(self._bare(line)[column] for line in lines)
        return all(label in self._known_labels or label == cells[column] for label in labels)

    def _with_other_quoting(self) -> list[str] | None:
        """The row that begins at the first line taken, if it is whole with backslashes or with `'` as the quote."""
        taken, shape, width = self._taken, self._shape, self._layout.width
        text, count = "".join(taken), len(taken)
        # A quote that the first rows did not show is trusted within one line only.
        tries = []
        if not (self._tabs and shape.quote == '"') and re.search(rf"(^|{re.escape(self._separator)}) *'", taken[0]):
            tries.append(("'", _LINES_RETRIED if shape.quote == "'" else 1))
        if '\\"' in text or (shape.backslash_escapes and "\\\\" in text and '"' in text):
            tries.append(('"', _LINES_RETRIED))
        for quote, most_lines in tries if width else ():
            self._keep_taken(0)
            try:
                cells = first_row(islice(self._feed(), most_lines), self._separator, quote)
            except _TooLargeError:
                cells = None
            if cells and len(cells) == width:
                shape.backslash_escapes |= quote == '"'
                return as_written(cells, taken, "\t") if self._tabs else cells
            self._keep_taken(count)
        return None

    def _after_stray_quote(self) -> list[str] | BadRecordError:
        """The first line alone, with its quotes as text if that makes a row."""
        self._keep_taken(1)
        line = self._taken[0]
        is_balanced = line.count('"') % 2 == 0
        if self._is_row(line) and (self._tabs or is_balanced):
            self._quotes_are_text = True
            cells = [_unquoted(cell) for cell in self._bare(line)]
            return Respelt(cells, self._bare(line)) if self._tabs else cells
        if is_balanced:
            cells = next(csv.reader([line.rstrip("\r\n")], delimiter=self._separator, skipinitialspace=not self._tabs))
            if len(cells) == self._layout.width:
                return cells
        return BadRecordError('a quote is left open: write "" for a quote inside a quoted text')

    def _skip_large_row(self) -> tuple[int, str]:
        """Pass over the rest of its cell, up to the closing quote. Gives the number of lines passed, and the fault."""
        skipped, quotes = 0, sum(line.count('"') for line in self._taken)
        while quotes % 2 and (line := self._again.popleft() if self._again else next(self._lines, "")):
            skipped, quotes = skipped + 1, quotes + line.count('"')
        is_wide = self._taken[-1].count(self._separator) > MAX_TEXT_CHARS
        return skipped, f"it has {TOO_WIDE}" if is_wide else TOO_LONG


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
