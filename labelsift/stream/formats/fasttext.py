"""fastText's lines, in which any word that starts with __label__ is a label."""

from collections.abc import Iterator

from labelsift.stream.events import Numbered, Record
from labelsift.stream.formats.text import record_a_line
from labelsift.stream.options import ReadOptions
from labelsift.stream.shape import Shape

NAME = "fasttext"
SUFFIXES: tuple[str, ...] = ()

_MARK = "__label__"


def recognises(line: str, first: bool, options: ReadOptions) -> bool:
    return line.startswith(_MARK) or (first and (f" {_MARK}" in line or f"\t{_MARK}" in line))


def _record(number: int, line: str) -> Record:
    words = line.split()
    labels = [word.removeprefix(_MARK) for word in words if word.startswith(_MARK)]
    return {"text": " ".join(word for word in words if not word.startswith(_MARK)), "label": labels}


def read(pieces: Iterator[str], shape: Shape, options: ReadOptions) -> Iterator[Numbered]:
    return record_a_line(_record, pieces, shape, options)
