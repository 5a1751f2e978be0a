"""Plain text, one example a line. Any file can be read so, and so it has to be asked for."""

from collections.abc import Iterator

from labelsift.stream.events import Numbered, Record
from labelsift.stream.formats.text import record_a_line
from labelsift.stream.options import ReadOptions
from labelsift.stream.shape import Shape

NAME = "lines"
SUFFIXES: tuple[str, ...] = ()


def recognises(line: str, first: bool, options: ReadOptions) -> bool:
    return False


def _record(number: int, line: str) -> Record:
    return {"id": number, "text": line}


def read(pieces: Iterator[str], shape: Shape, options: ReadOptions) -> Iterator[Numbered]:
    return record_a_line(_record, pieces, shape, options)
