"""CSV and its kin, with any of the usual separators."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from labelsift.base.errors import LabelsiftError
from labelsift.base.strings import unguarded
from labelsift.stream.columns.roles import role_of
from labelsift.stream.columns.spans import are_token_tags, spans_error
from labelsift.stream.events import MAX_COLUMNS, MAX_RECORD_CHARS, MAX_TEXT_CHARS, Numbered
from labelsift.stream.formats import tables
from labelsift.stream.formats.csv_rows import TOO_WIDE, Layout, RowSplitter, as_written, first_row, quoted
from labelsift.stream.formats.text import Overlong, whole_lines
from labelsift.stream.options import ReadOptions
from labelsift.stream.shape import Shape

NAME = "csv"
SUFFIXES: tuple[str, ...] = ()

# In order of preference: a text holds a tab least often.
_SEPARATORS = "\t,;|"
# Columns that only a file laid out by labelsift has together.
_OWN_LAYOUTS = ({"id", "text", "suggested", "score"}, {"id", "text", "given_label", "dropped", "batch"})
_LABEL_WORD = re.compile(r"(-?\d+|[A-Z]{2,}|\S+[:_]\S+) +\S")
_MAX_HEADER_CHARS = 4_000_000
# R's write.table separates quoted cells by spaces unless it is told otherwise.
_SPACED_HEADER = re.compile(r'"[^"]*+"( "[^"]*+")++\s*+')


def _split(line: str, separator: str, *, unquote: bool = True) -> list[str]:
    """The cells of a line that may be a header; none if it is too large for one."""
    if line.count(separator) >= MAX_COLUMNS or len(line) > _MAX_HEADER_CHARS:
        return []
    csv.field_size_limit(MAX_RECORD_CHARS)
    if unquote and line.startswith("'") and (cells := first_row([line], separator, "'")):
        return cells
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
    if head and _SPACED_HEADER.fullmatch(head[0]):
        return " "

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
            f"{name} looks like a label and then a text on each line: give `--input-format label-first`"
        )
    if len(lines) > 1 and all(len(line.split()) == 1 for line in lines):
        return LabelsiftError(f"{name} has one word a line, like labels whose texts are in another file: run {paste}")
    return LabelsiftError(
        f"{name} looks like plain text, not a table: for a text a line give `--input-format lines"
        f"{'' if options.unlabelled else ' --unlabelled'}`, or with the labels in another file run {paste}; for a text"
        " a file, name the folder that holds a folder for each class; if its first line names a column, give --text"
    )


def _is_conll(head: list[str]) -> bool:
    """Whether each line is a token with its tags."""
    rows = [line.split() for line in head if line.strip() and not line.startswith(("#", "-DOCSTART-"))]
    tags = {row[-1] for row in rows}
    is_conllu = len(rows) > 2 and all(len(row) == 10 and row[0][0].isdigit() and "_" in row for row in rows)
    return is_conllu or (all(1 < len(row) < 6 for row in rows) and (are_token_tags(tags) or tags == {"O"}))


def _no_header_is_so_large(line: str, name: str) -> LabelsiftError:
    wide = any(line.count(separator) >= MAX_COLUMNS for separator in _SEPARATORS)
    fault = TOO_WIDE if wide else f"more than {_MAX_HEADER_CHARS:,} characters"
    return LabelsiftError(f"the first line of {name} has {fault}: check its line breaks and --input-format")


def _more_lines(lines: Iterator[str], known: int, shape: Shape) -> list[str]:
    """Enough lines to show how rows are quoted, when `known` are at hand. A pipe is not kept waiting past its first."""
    ahead, size = [], 0
    for line in islice(lines, max((1 if shape.live else tables.HEADER_ROWS) - known, 0)):
        ahead.append(line)
        if (size := size + len(line)) > MAX_TEXT_CHARS:
            break
    return ahead


def _has_single_quotes(body: list[str], separator: str, width: int) -> bool:
    """Whether `'` is the quote: it encloses a cell of every row, or it holds rows together that would fall apart."""
    gap = re.escape(separator)
    enclosing = re.compile(rf"(?:^|{gap}) *+'(?:[^'\\]|''|\\.)*+'(?:{gap}|\r?$)")
    marked = [line for line in body if enclosing.search(line)]
    if not marked or any(re.search(rf'(?:^|{gap})"', line) for line in body if line not in marked):
        return False
    whole = [first_row([line], separator, "'") for line in marked]
    mended = any(
        cells and len(cells) < len(_split(line, separator, unquote=False)) and len(cells) <= width
        for line, cells in zip(marked, whole, strict=True)
    )
    return all(whole) and (len(marked) == len(body) > 2 or (mended and separator != "\t"))


def _has_row_names(header: str, body: list[str], separator: str) -> bool:
    """Whether each row starts with a name of its own that the header has no cell for, as R's write.table has it."""
    names = _split(header, separator)
    rows = [_trimmed(first_row([line], separator, '"') or []) for line in body]
    rows = [cells for cells in rows if cells]
    # A header that ends in a separator has a cell for the last column, only without a name.
    widths = {len(cells) for line in body if (cells := first_row([line], separator, '"'))}
    wider = [cells for cells in rows if len(cells) == len(_trimmed(names)) + 1 and len(names) + 1 in widths]
    if header.startswith('"') and any(line.startswith('"') for line in body):
        row_names = {cells[0] for cells in wider if len(cells[0].split()) == 1}
    elif len(wider) > 2 and not any(f"{separator} " in line for line in body):
        # Unquoted, a row may as well be wider for a separator in its text, and then the next cell starts with a space.
        row_names = {cells[0] for cells in wider if cells[0].isdecimal()}
    else:
        return False
    return len(row_names) > 0.8 * len(rows)


def _trimmed(cells: list[str]) -> list[str]:
    """Without the blank cells at its end."""
    return cells[: max((place for place, cell in enumerate(cells, 1) if cell.strip()), default=0)]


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
        if any(line.strip(f" \r\n{_SEPARATORS}") for line in lines):
            raise LabelsiftError(f"{shape.name} starts with {len(head)} empty rows or more: remove them")
        return
    if not roles and not options.no_header and _is_conll(head):
        raise spans_error(shape.name)
    if not roles and not options.no_header and (filled == 1 or _evenness(head[position:], separator) < 0.5):
        raise _refuse_plain_text(head, shape.name, options)
    start = position + (not options.no_header)
    ahead = _more_lines(lines, len(head) - start, shape)
    body = [line for line in [*head[start:], *ahead] if line.strip()]
    if _has_single_quotes(body, separator, len(top[position])):
        shape.quote = "'"
    cells = top[position]
    if options.no_header:
        # A quoted text may run over several lines, so a row's cells are not a line's.
        rows = RowSplitter(iter(head), Layout(separator, len(cells) if shape.quote == "'" else 0), shape).rows(0)
        sample = [(number, row) for number, row in rows if isinstance(row, list)]
        sample = sample if any(any(row) for _, row in sample) else list(enumerate(top))
        yield from tables.take_header(sample, 0, shape, options)
    else:
        if shape.quote == '"' and _has_row_names(head[position], body, separator):
            top[position] = ["", *cells]
        yield from tables.take_header(list(enumerate(top, 1)), position, shape, options)
        shape.top[-1] = getattr(as_written(cells, [head[position]], separator), "raw", cells)
    shape.quotes_all = separator != "\t" and head[position].rstrip("\r\n") == separator.join(map(quoted, cells))
    roles_by_place, named = [role_of(name, options) for name in shape.columns], tables.named_width(shape)
    label = roles_by_place.index("label") if "label" in roles_by_place else None
    spills = named < len(shape.columns) and roles_by_place[named - 1] == "text"
    layout = Layout(separator, len(shape.columns), label, named if spills else 0)
    rows = RowSplitter(chain(head[shape.header_line :], ahead, lines), layout, shape).rows(shape.header_line)
    shape.guarded = any(layout <= set(shape.columns) for layout in _OWN_LAYOUTS)
    if shape.guarded:
        shape.columns = list(map(unguarded, shape.columns))
        rows = ((n, _unguarded(cells) if isinstance(cells, list) else cells) for n, cells in rows)
    yield from tables.records(rows, shape, options)


def _unguarded(cells: list[str]) -> list[str]:
    plain = list(map(unguarded, cells))
    return cells if plain == cells else tables.Respelt(plain, getattr(cells, "raw", cells))
