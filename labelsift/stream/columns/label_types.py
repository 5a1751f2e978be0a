"""Label cells that hold something other than the name of a class, as `--label-type` says."""

import math
import re
from collections.abc import Callable
from typing import Any

from labelsift.base.errors import BadRecordError, listing
from labelsift.stream.columns.roles import unpacked
from labelsift.stream.options import ReadOptions

_NUMBER = re.compile(r"[+-]?(\d{1,30}([.,]\d*)?|\.\d+)([eE][+-]?\d{1,2})?%?")
# A share of this much or more means that the class applies.
_HALF = 0.5


def number_in(cell: Any) -> float | None:
    """The number in a cell, which may have a decimal comma or be a percentage.

    >>> [number_in(cell) for cell in (1, "0,25", "50%", "nan", "x")]
    [1.0, 0.25, 0.5, None, None]
    """
    text = str(cell).strip()
    if not _NUMBER.fullmatch(text):
        return None
    return float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)


def vector_in(cell: Any, most: float = 1) -> dict[str, float] | None:
    """Each class's share, by position from 0 or by key, if the cell is a list or object of numbers from 0 to `most`.

    >>> vector_in("[1. 0.]"), vector_in({"a": 0.2, "b": True}), vector_in([3, 7])
    ({'0': 1.0, '1': 0.0}, {'a': 0.2, 'b': 1.0}, None)
    """
    value = unpacked(cell)
    if isinstance(value, str) and value.strip()[:1] + value.strip()[-1:] == "[]":  # NumPy writes no commas.
        value = value.strip()[1:-1].split()
    if not isinstance(value, list | dict):
        return None
    vector = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        share = float(item) if isinstance(item, bool) else number_in(item)
        if share is None or not 0 <= share <= most:
            return None
        vector[str(key)] = share
    return vector


def _code(cell: Any, options: ReadOptions) -> Any:
    """A prefix keeps 250 and 250.0 apart, in the store and in every spreadsheet that they are exported to."""
    if isinstance(cell, list):
        return [_code(each, options) for each in cell]
    return cell if number_in(cell) is None else f"code_{str(cell).strip()}"


def _class_of_share(cell: Any, options: ReadOptions) -> int:
    share = number_in(cell)
    if share is None or not 0 <= share <= 1:
        raise BadRecordError(f"its label {listing([cell])} is no share from 0 to 1")
    return int(share >= _HALF)


def _classes_of_vector(cell: Any, options: ReadOptions) -> list[str]:
    vector = vector_in(cell, most=math.inf)
    if vector is None:
        raise BadRecordError(f"its label {listing([cell])} is no list of shares or counts")
    least = _HALF if options.tags else max(vector.values(), default=0)
    return [name for name, share in vector.items() if share >= least > 0]


CONVERTERS: dict[str, Callable[[Any, ReadOptions], Any]] = {
    "codes": _code,
    "shares": _class_of_share,
    "vectors": _classes_of_vector,
}
