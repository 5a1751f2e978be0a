"""The labels in a record's field: lists, missing values and language tags."""

import re
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from labelsift.base.errors import BadRecordError
from labelsift.labels.names import MAX_NAME_CHARS, label_name
from labelsift.stream.columns.roles import unpacked

# An item of a cell that holds a list, as pandas and JSON write one: ['a', 'b'].
_LIST_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|(-?\d+)""")
_LANGUAGE_TAG = re.compile(r"([a-z]{2,3})(?:[-_][a-z0-9]{1,8})*")
# How programs write a missing value. NA and None may be real labels, so those only get a warning.
_MISSING = frozenset(("NaN", "#N/A", "<NA>", "NULL", "null", "\\N"))
_TAG_SEPARATORS = ("#", "|", ";", ",", "+", "/")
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


def missing_spellings(missing: tuple[str, ...] | None) -> frozenset[str]:
    """The words that mean no label: those of `--missing`, or else the usual ones."""
    return _MISSING if missing is None else frozenset(label_name(each) or "" for each in missing)


def _listed(cell: Any) -> Any:
    """A cell that spells several labels as a list of them, and any other cell as it is."""
    text = cell.strip() if isinstance(cell, str) and len(cell) <= MAX_NAME_CHARS else ""
    # NumPy writes no commas.
    if text[:1] + text[-1:] == "[]" and not _LIST_ITEM.sub("", text[1:-1]).strip(", "):
        return ["".join(parts) for parts in _LIST_ITEM.findall(text)]
    value = unpacked(cell)
    if isinstance(value, dict) and isinstance(value.get("choices"), list):  # Label Studio's flat exports.
        return value["choices"]
    return value


def holds_json(cell: Any) -> bool:
    """Whether a cell spells an object, or a list of more than labels."""
    value = _listed(cell) if isinstance(cell, str) else None
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(v, list | dict) for v in value))


def joined_labels(labels: Collection[str]) -> tuple[str, list[str]]:
    """A separator, and the labels that it splits into others: ones that stand alone, or in another order or company.

    >>> joined_labels(["a", "b", "a#b", "C#", "Sci/Tech"])
    ('#', ['a#b'])
    """
    for separator in _TAG_SEPARATORS:
        split = {label: [part.strip() for part in label.split(separator)] for label in labels if separator in label}
        split = {label: parts for label, parts in split.items() if all(parts) and label[0] not in "[{"}
        orders = Counter(frozenset(parts) for parts in split.values())
        joined = [
            label
            for label, parts in split.items()
            if all(part in labels for part in parts) or (separator != "/" and orders[frozenset(parts)] > 1)
        ]
        if joined:
            return separator, sorted(joined)
    return "", []


def labels_of(
    value: Any,
    language_tags: bool,
    binary: str | None,
    missing: frozenset[str] = _MISSING,
    separator: str | None = None,
) -> tuple[str, ...]:
    """The distinct labels in a field: none, one, or several."""
    if isinstance(value, list | dict):
        names = _several(_listed(value), language_tags, missing, separator)
    else:
        names = _labels_of(value, language_tags, missing, separator)
    if binary is None or len(names) != 1:
        return names
    wanted = language(binary) if language_tags else binary
    return (binary if names[0] == wanted else f"not_{binary}",)


def _several(items: Any, language_tags: bool, missing: frozenset[str], separator: str | None) -> tuple[str, ...]:
    if isinstance(items, dict) or any(isinstance(item, list | dict) for item in items):
        raise BadRecordError("its label is an object or holds some: give --label the dotted path of one value")
    return tuple(dict.fromkeys(name for item in items for name in _labels_of(item, language_tags, missing, separator)))


@lru_cache(maxsize=16_384, typed=True)
def _labels_of(value: Any, language_tags: bool, missing: frozenset[str], separator: str | None) -> tuple[str, ...]:
    if isinstance(items := _listed(value), list | dict):
        return _several(items, language_tags, missing, separator)
    if separator and isinstance(value, str) and separator in value:
        return _several(value.split(separator), language_tags, missing, None)
    name = label_name(value)
    tag = None if not name or name in missing else language(name) if language_tags else name
    return (tag,) if tag else ()
