"""The labels in a record's field: lists, missing values and language tags."""

import re
from functools import lru_cache
from typing import Any

from labelsift.errors import BadRecordError
from labelsift.labels.names import MAX_NAME_CHARS, label_name, name_of

# An item of a cell that holds a list, as pandas and JSON write one: ['a', 'b'].
_LIST_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|(-?\d+)""")
_LANGUAGE_TAG = re.compile(r"([a-z]{2,3})(?:[-_][a-z0-9]{1,8})*")
# How programs write a missing value. NA and None may be real labels, so those only get a warning.
_MISSING = {"NaN", "#N/A", "<NA>", "NULL", "null", "\\N"}
_OLD_CODES = {"in": "id", "iw": "he", "ji": "yi", "fil": "tl", "msa": "ms"}
_NOT_LANGUAGES = {"und", "zxx", "art", "mul", "mis", "xx", "qam", "qct", "qht", "qme", "qst", "select language..."}


def language(tag: str) -> str | None:
    """A tag's primary language in today's code, or None if it names no language.

    >>> [language(tag) for tag in ("en-GB", "in", "iw", "und", "English")]
    ['en', 'id', 'he', None, 'English']
    """
    match = _LANGUAGE_TAG.fullmatch(tag.lower())
    code = match[1] if match else tag
    return None if code.lower() in _NOT_LANGUAGES else _OLD_CODES.get(code, code)


def labels_of(value: Any, language_tags: bool, binary: str | None) -> tuple[str, ...]:
    """The distinct labels in a field: none, one, or several."""
    if isinstance(value, list):
        if any(isinstance(item, list | dict) for item in value):
            raise BadRecordError("its labels are lists or objects: give --label the dotted path of one value")
        names = tuple(dict.fromkeys(name for item in value for name in _labels_of(item, language_tags)))
    else:
        names = _labels_of(name_of(value, "label") if isinstance(value, dict) else value, language_tags)
    if binary is None or len(names) != 1:
        return names
    wanted = language(binary) if language_tags else binary
    return (binary if names[0] == wanted else f"not_{binary}",)


@lru_cache(maxsize=16_384, typed=True)
def _labels_of(value: Any, language_tags: bool) -> tuple[str, ...]:
    items = [value]
    if isinstance(value, str) and len(value) <= MAX_NAME_CHARS and _is_written_list(value.strip()):
        items = ["".join(parts) for parts in _LIST_ITEM.findall(value)]
    names = (label_name(item) for item in items if item not in _MISSING)
    tags = (language(name) if language_tags else name for name in names if name)
    return tuple(dict.fromkeys(tag for tag in tags if tag))


def _is_written_list(cell: str) -> bool:
    return cell[:1] == "[" and cell[-1:] == "]" and not _LIST_ITEM.sub("", cell[1:-1]).strip(", ")
