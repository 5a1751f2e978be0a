"""What the formats that are read line by line share."""

import re
from collections.abc import Callable, Iterator

from labelsift.base.errors import BadRecordError, LabelsiftError
from labelsift.stream.events import MAX_RECORD_CHARS, Numbered, Record
from labelsift.stream.options import ReadOptions
from labelsift.stream.shape import Shape

TOO_LONG = f"it is longer than {MAX_RECORD_CHARS:,} characters"
_QUOTED_CELL = re.compile(r'(?:^|[,;\t|]) *"')


class Overlong(str):
    """Stands for a line past the limit. It holds a quote if the line leaves a quoted cell open."""


def is_cut(piece: str) -> bool:
    """Whether a piece is only the start of a line that is too long."""
    return len(piece) >= MAX_RECORD_CHARS and piece[-1] not in "\r\n"


def skip_line(piece: str, pieces: Iterator[str]) -> Overlong:
    """Pass over the rest of the line that `piece` begins."""
    quotes, quoted = piece.count('"'), '"' in piece and bool(_QUOTED_CELL.search(piece))
    while is_cut(piece):
        piece = next(pieces, "")
        quotes += piece.count('"') if quoted and '"' in piece else 0
    return Overlong('"\n' if quoted and quotes % 2 else "\n")


def wrong_encoding(where: str, options: ReadOptions) -> LabelsiftError:
    """The error for bytes that are not in the encoding asked for."""
    encoding = options.encoding.removesuffix("-sig").upper()
    return LabelsiftError(f"{where} is not {encoding} text: name its encoding, as in --encoding cp1252 or utf-16")


def whole_lines(pieces: Iterator[str], shape: Shape, options: ReadOptions) -> Iterator[str]:
    for number, line in enumerate(pieces, 1):
        if len(line) >= MAX_RECORD_CHARS:
            line = skip_line(line, pieces)
        elif not line.isascii():
            try:
                line.encode()
            except UnicodeEncodeError:
                raise wrong_encoding(f"{shape.name}, line {number},", options) from None
        yield line


def record_a_line(
    record: Callable[[int, str], Record | BadRecordError], pieces: Iterator[str], shape: Shape, options: ReadOptions
) -> Iterator[Numbered]:
    for number, line in enumerate(whole_lines(pieces, shape, options), 1):
        if isinstance(line, Overlong):
            yield number, BadRecordError(TOO_LONG)
        elif stripped := line.strip():
            yield number, record(number, stripped)
