"""Bytes to examples: file readers, service decoders, live connections and the ingester."""

from labelsift.stream.answers import answers_in
from labelsift.stream.cleaning import clean_text, text_hash
from labelsift.stream.columns import find_columns, lookup, names_a_language, unpacked
from labelsift.stream.events import Post, Record
from labelsift.stream.formats.fasttext import fasttext_line
from labelsift.stream.ingester import Ingester, Tally, named_columns, with_settings
from labelsift.stream.label_cells import labels_of
from labelsift.stream.live.follow import LINKS, SILENCE_SECONDS, follow_link
from labelsift.stream.live.link import Link
from labelsift.stream.matrices import Matrix, from_array, read_matrix
from labelsift.stream.options import TASK_ID, InputFormat, ReadOptions
from labelsift.stream.origins import record_of
from labelsift.stream.reading import Reading, Source
from labelsift.stream.respelling import Speller
from labelsift.stream.shape import Shape
from labelsift.stream.shapes import Shapes
from labelsift.stream.sources import ingest_sources, places_in, read_examples

__all__ = [
    "LINKS",
    "SILENCE_SECONDS",
    "TASK_ID",
    "Ingester",
    "InputFormat",
    "Link",
    "Matrix",
    "Post",
    "ReadOptions",
    "Reading",
    "Record",
    "Shape",
    "Shapes",
    "Source",
    "Speller",
    "Tally",
    "answers_in",
    "clean_text",
    "fasttext_line",
    "find_columns",
    "follow_link",
    "from_array",
    "ingest_sources",
    "labels_of",
    "lookup",
    "named_columns",
    "names_a_language",
    "places_in",
    "read_examples",
    "read_matrix",
    "record_of",
    "text_hash",
    "unpacked",
    "with_settings",
]
