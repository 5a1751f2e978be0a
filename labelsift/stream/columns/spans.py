"""Recognising labels of spans and tokens, which labelsift does not audit."""

import re
from collections.abc import Collection
from typing import Any

from labelsift.base.errors import DoubtError
from labelsift.stream.columns.roles import unpacked
from labelsift.stream.events import Record

NO_SPANS = "labelsift audits the labels of whole texts, not of spans or tokens such as named entities"
_TOKEN_TAG = re.compile(r"O|[BIESLU]-\w\S*")


def spans_error(name: str) -> DoubtError:
    """The refusal of the source `name`."""
    return DoubtError(f"{name} labels parts of its texts: {NO_SPANS}")


def are_token_tags(tags: Collection[Any]) -> bool:
    """Whether these are tags such as O, B-PER and I-PER. O alone may be a class."""
    return "O" in tags and len(set(map(str, tags))) > 1 and all(_TOKEN_TAG.fullmatch(str(tag)) for tag in tags)


def is_span(item: Any) -> bool:
    """Whether an item of a list is [start, end, label], or an object that has a start."""
    if isinstance(item, dict):
        return any(type(item.get(key)) is int for key in ("start", "start_offset", "startPos", "begin"))
    return isinstance(item, list | tuple) and len(item) == 3 and type(item[0]) is type(item[1]) is int


def holds_spans(cell: Any) -> bool:
    """Whether a cell is a list of spans, or of a tag for each token."""
    items = unpacked(cell)
    return isinstance(items, list) and bool(items) and (all(map(is_span, items)) or are_token_tags(items))


def has_spans(record: Record) -> bool:
    """Whether any field of a record labels parts of its text."""
    return "ner_tags" in record or any(map(holds_spans, record.values()))
