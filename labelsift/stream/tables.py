"""Tables: delimited text, Excel workbooks and Parquet."""

import csv
import json
import logging
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any

from labelsift.errors import BadRecordError, LabelsiftError
from labelsift.stream.columns import header_fit
from labelsift.stream.events import MAX_RECORD_CHARS, NOTICE, Numbered
from labelsift.stream.options import ReadOptions

log = logging.getLogger(__name__)

_DELIMITERS = ",;\t|"
# How far below titles and blank rows a header is looked for.
_HEADER_ROWS = 30

Rows = Iterator[tuple[int, Sequence[Any] | BadRecordError]]


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _fit(cells: Sequence[Any], options: ReadOptions) -> tuple[int, int]:
    """How much a row looks like the header: the fields that it names, then its filled cells."""
    names = [str(cell) for cell in cells if not _is_blank(cell)]
    return header_fit(names, options), len(names)


def _records(header: Sequence[Any], rows: Rows, options: ReadOptions) -> Iterator[Numbered]:
    names: list[str] = []
    for position, cell in enumerate(header, 1):
        name = f"column_{position}" if _is_blank(cell) else str(cell).strip()
        if name in names and header_fit([name], options):
            raise LabelsiftError(f"two columns are named {name!r}: rename or remove one of them")
        names.append(f"{name}_{position}" if name in names else name)
    unnamed = [name for name, cell in zip(names, header, strict=True) if _is_blank(cell)]
    needed = max((i + 1 for i, name in enumerate(names) if header_fit([name], options)), default=0)
    named = max(i + 1 for i, cell in enumerate(header) if not _is_blank(cell))
    for number, cells in rows:
        if isinstance(cells, BadRecordError):
            yield number, cells
        elif all(map(_is_blank, cells)):
            continue
        elif cells == header:
            yield number, NOTICE
        elif len(cells) < needed or not all(map(_is_blank, cells[named:])):
            cure = "it is cut off, or is a note" if len(cells) < needed else "quote a text that holds the separator"
            yield number, BadRecordError(f"it has {len(cells)} cells where the header has {named}: {cure}")
        else:
            record = dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))
            for name in unnamed:
                if _is_blank(record[name]):
                    del record[name]
            yield number, record


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line.rstrip("\r\n")], delimiter=delimiter, skipinitialspace=delimiter != "\t"), [])


def delimited(lines: Iterator[str], name: str, options: ReadOptions) -> Iterator[Numbered]:
    """CSV and its kin. The header is the first row that names a text and a label, by any separator."""
    csv.field_size_limit(MAX_RECORD_CHARS)
    head: list[str] = []
    best: tuple[tuple[int, int], int, str] = ((-1, 0), 0, ",")
    for line in islice(lines, _HEADER_ROWS):
        head.append(line)
        for delimiter in "\t" if options.input_format == "tsv" else _DELIMITERS:
            fit = _fit(_split(line, delimiter), options)
            # Below a title or the header, more cells only mean a text with more commas.
            wider = fit > best[0] and (best[1] == len(head) or best[0][1] < 2)
            if fit[0] > best[0][0] or wider:
                best = (fit, len(head), delimiter)
        if best[0][0] >= 2:
            break
    (_, filled), position, delimiter = best
    if not filled:
        return
    header = _split(head[position - 1], delimiter)
    yield from _records(header, _rows(chain(head[position:], lines), position, delimiter, len(header)), options)


def _rows(lines: Iterator[str], number: int, delimiter: str, width: int) -> Rows:
    """Split lines into rows, so that a stray quote spoils its own line at most."""
    taken: list[str] = []
    again: deque[str] = deque()

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, ""):
            taken.append(line)
            yield line

    def bare(line: str) -> list[str]:
        return line.rstrip("\r\n").split(delimiter)

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t"):
                # Tab-separated files are often written with no quoting, and then a quote is text.
                if delimiter == "\t" and len(taken) > 1 and all(len(bare(line)) == width > 1 for line in taken):
                    raise csv.Error
                if len(taken) > 2 and all(len(bare(line)) == width > 1 and all(bare(line)) for line in taken):
                    log.warning(
                        "lines %d to %d are one quoted text, yet each looks like a row: check for a stray quote",
                        number + 1, number + len(taken),
                    )  # fmt: skip
                yield number + 1, cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            number += 1
            line = taken[0]
            if len(bare(line)) == width and (delimiter == "\t" or line.count('"') % 2 == 0):
                yield number, [_unquoted(cell) for cell in bare(line)]
            elif line.count('"') % 2 == 0 and len(cells := _split(line, delimiter)) == width:
                yield number, cells
            else:
                yield (number, BadRecordError('a quote is left open: write "" for a quote inside a quoted text'))
            again.extendleft(reversed(taken[1:]))
            taken.clear()


def _unquoted(cell: str) -> str:
    inner = cell.strip()
    return inner[1:-1] if inner.count('"') == 2 and inner[0] == inner[-1] == '"' else cell


def xlsx(file: IO[bytes], name: str, options: ReadOptions) -> Iterator[Numbered]:
    """The sheet that `options` names, or else the one that has the columns."""
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which do not matter.
            sheets = load_workbook(file, read_only=True, data_only=True).worksheets
    except Exception as error:  # A damaged zip or XML can raise nearly anything.
        raise LabelsiftError(f"{name} is not an Excel workbook ({error}): unzip it, or save it as .xlsx") from error
    titles = ", ".join(repr(sheet.title) for sheet in sheets)
    headers = []
    for sheet in sheets:
        sheet.reset_dimensions()
        top = list(islice(sheet.iter_rows(values_only=True), _HEADER_ROWS))
        fits = [_fit(row, options) for row in top]
        if options.sheet in (None, sheet.title) and fits and max(fits)[1]:
            headers.append((max(fits)[0], sheet, fits.index(max(fits)), top))
    if not headers:
        raise LabelsiftError(f"{name} has no such sheet with rows in it: give --sheet one of {titles}")
    fit, sheet, position, top = max(headers, key=lambda header: header[0])
    if fit and sum(header[0] == fit for header in headers) > 1:
        raise LabelsiftError(f"several sheets of {name} hold examples: give --sheet one of {titles}")
    header = top[position]
    padding = (None,) * len(header)
    rows = enumerate(sheet.iter_rows(min_row=position + 2, values_only=True), position + 2)
    yield from _records(header, ((number, (*row, *padding[len(row) :])) for number, row in rows), options)


def parquet(file: IO[bytes], name: str) -> Iterator[Numbered]:
    """Rows of a Parquet file, with Hugging Face's class numbers turned into their names."""
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        table = ParquetFile(file)
        metadata = json.loads((table.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
        features = metadata.get("info", {}).get("features", {})
        classes = {
            column: dict(enumerate(names))
            for column, feature in features.items()
            if isinstance(feature, dict) and (names := feature.get("feature", feature).get("names"))
        }
        rows = chain.from_iterable(batch.to_pylist() for batch in table.iter_batches(10_000))
        for number, row in enumerate(rows, 1):
            for column in classes.keys() & row.keys():
                # -1 is unlabelled. A number without a name stays a number.
                values = row[column] if isinstance(row[column], list) else [row[column]]
                named = [None if value == -1 else classes[column].get(value, value) for value in values]
                row[column] = named if isinstance(row[column], list) else named[0]
            yield number, row
    except (pyarrow.ArrowException, OSError) as error:
        raise LabelsiftError(f"{name} is not a whole Parquet file ({error}): get a whole copy") from error
