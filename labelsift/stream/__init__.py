"""Bytes to examples: file readers, service decoders, live connections and the ingester."""

from labelsift.stream.columns import find_columns, lookup, names_a_language
from labelsift.stream.events import Numbered, Record
from labelsift.stream.ingester import Ingester, Tally, named_columns, with_settings
from labelsift.stream.label_cells import labels_of
from labelsift.stream.live.follow import LINKS, SILENCE_SECONDS, follow_link
from labelsift.stream.live.link import Link
from labelsift.stream.matrices import Matrix, from_array, read_matrix
from labelsift.stream.options import InputFormat, ReadOptions
from labelsift.stream.reading import Source
from labelsift.stream.sources import ingest_sources, read_examples, records_of

__all__ = [
    "LINKS",
    "SILENCE_SECONDS",
    "Ingester",
    "InputFormat",
    "Link",
    "Matrix",
    "Numbered",
    "ReadOptions",
    "Record",
    "Source",
    "Tally",
    "find_columns",
    "follow_link",
    "from_array",
    "ingest_sources",
    "labels_of",
    "lookup",
    "named_columns",
    "names_a_language",
    "read_examples",
    "read_matrix",
    "records_of",
    "with_settings",
]
