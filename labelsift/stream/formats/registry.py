"""The file formats, in the order in which they are asked whether they recognise a file."""

from collections.abc import Iterator
from typing import IO, Protocol

from labelsift.stream.events import Numbered
from labelsift.stream.formats import arrow, bson, delimited, fasttext, json, label_first, lines, parquet, rasa, vw, xlsx
from labelsift.stream.options import ReadOptions
from labelsift.stream.shape import Shape


class TextFormat(Protocol):
    """A module that reads one format of text file."""

    NAME: str
    # File names that settle the format whatever the content.
    SUFFIXES: tuple[str, ...]

    def recognises(self, line: str, first: bool, options: ReadOptions) -> bool:
        """Whether a line near the top shows the format. It takes more for a line that is not the first."""

    def read(self, pieces: Iterator[str], shape: Shape, options: ReadOptions) -> Iterator[Numbered]:
        """A piece is a line, or at least `MAX_RECORD_CHARS` of one."""


class BinaryFormat(Protocol):
    """A module that reads one format of binary file."""

    NAME: str

    def recognises(self, head: bytes, name: str) -> bool:
        """Whether a file's first bytes, or its name, show the format."""

    def read(self, file: IO[bytes], shape: Shape, options: ReadOptions) -> Iterator[Numbered]:
        """The file can seek, and stands at its start."""


# Asked in this order. Text that none recognises is taken to be delimited.
TEXT_FORMATS: tuple[TextFormat, ...] = (json, fasttext, rasa, delimited, vw, label_first, lines)
BINARY_FORMATS: tuple[BinaryFormat, ...] = (parquet, xlsx, arrow, bson)
