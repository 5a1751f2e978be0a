"""Lines whose first word is the label, as in TREC. Any text has a first word, so it has to be asked for."""

from collections.abc import Iterator

from labelsift.stream.events import Numbered, Record
from labelsift.stream.formats.text import record_a_line
from labelsift.stream.options import ReadOptions
from labelsift.stream.shape import Shape

NAME = "label-first"
SUFFIXES: tuple[str, ...] = ()


def recognises(line: str, first: bool, options: ReadOptions) -> bool:
    return False


def _record(number: int, line: str) -> Record:
    label, *text = line.split(maxsplit=1)
    return {"text": "".join(text), "label": label}


def read(pieces: Iterator[str], shape: Shape, options: ReadOptions) -> Iterator[Numbered]:
    return record_a_line(_record, pieces, shape, options)
