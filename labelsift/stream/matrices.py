"""Reading the user's vectors or probabilities."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelsift.base.arrays import Array
from labelsift.base.errors import BadRecordError, LabelsiftError
from labelsift.labels.names import label_name, name_of
from labelsift.stream.columns.roles import lookup, plain_name
from labelsift.stream.events import Record
from labelsift.stream.formats.json import parse
from labelsift.stream.options import ReadOptions
from labelsift.stream.reading import Reading
from labelsift.stream.shape import Shape

_NESTED = ("vector", "embedding", "probabilities")


@dataclass(frozen=True)
class Matrix:
    """The user's vectors or probabilities: a row of numbers for each example."""

    # None when the rows are in the order in which the examples arrived.
    ids: list[str] | None
    columns: list[str]
    values: Array
    # What to call it in a message.
    name: str


def read_matrix(path: str, encoding: str = ReadOptions.encoding) -> Matrix:
    """A .npy array in order of arrival, a .npz with `ids` and `vectors`, or a table by id."""
    if path.endswith((".npy", ".npz")):
        try:
            loaded = np.load(path)
            if path.endswith(".npy"):
                return from_array(None, loaded, path)
            return from_array(loaded["ids"].tolist(), loaded["vectors"], path)
        except (OSError, ValueError, KeyError, EOFError) as error:
            raise LabelsiftError(f"cannot read {path} ({error}): give an array, or `ids` and `vectors`") from error
    ids, rows, names = [], [], {}
    reading = Reading(path, ReadOptions(text=("id",), encoding=encoding))
    for number, record in reading.records():
        if isinstance(record, BadRecordError):
            raise LabelsiftError(f"{path}, line {number}: {record}")
        if isinstance(record, dict):
            if lookup(record, "id") is None:
                raise LabelsiftError(f"{path}, line {number}, has no id: give each row its example's `id`")
            numbers = _numbers(record, reading.shape)
            names.update(dict.fromkeys(numbers))
            ids.append(lookup(record, "id"))
            rows.append(_row([numbers.get(name) for name in names], f"{path}, line {number},"))
    table = np.full((len(rows), len(names)), np.nan, np.float32)
    for position, row in enumerate(rows):
        table[position, : len(row)] = row
    return from_array(ids, table, path, names)


def _numbers(record: Record, shape: Shape) -> dict[Any, Any]:
    """A field that holds all of a row's numbers, or else every column but the id."""
    for name in _NESTED:
        nested = lookup(record, name)
        nested = parse(nested) if isinstance(nested, str) else nested
        if isinstance(nested, list | dict):
            return nested if isinstance(nested, dict) else dict(enumerate(nested))
    headed = dict(zip(shape.columns, shape.header or (), strict=False))
    first = next(name for name in record if plain_name(name) == "id")
    return {headed.get(name) or name: value for name, value in record.items() if name != first}


def _row(values: list[Any], where: str) -> Any:
    try:
        return np.array([None if value == "" else value for value in values], np.float32)
    except (TypeError, ValueError) as error:
        raise LabelsiftError(f"{where} has something other than numbers beside its id ({error})") from None


def from_array(ids: Iterable[Any] | None, values: Any, name: str, columns: Iterable[Any] = ()) -> Matrix:
    """Raises unless `values` is a table of numbers. `name` is what the error calls it."""
    table = np.asarray(values)
    if table.ndim != 2 or not table.size or table.dtype.kind not in "biuf":
        raise LabelsiftError(f"{name} must be a table of numbers with one row for each example")
    try:
        named = None if ids is None else [name_of(id_, "id") or "" for id_ in ids]
    except BadRecordError as error:
        raise LabelsiftError(f"a row of {name} cannot be used: {error}") from None
    return Matrix(named, [label_name(column) or "" for column in columns], table.astype(np.float32), name)
