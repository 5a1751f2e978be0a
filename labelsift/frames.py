"""Between pandas and the rest of the library."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, replace
from itertools import islice
from os import PathLike, fspath
from typing import Any

import numpy as np
import pandas as pd

from labelsift.audit import AUDIT_SETTINGS, DEFAULT_DETECTOR, AuditOptions
from labelsift.errors import LabelsiftError, listing
from labelsift.labels import name_of
from labelsift.stream import Matrix, ReadOptions, Record, Source, find_columns, from_array, lookup, read_matrix

Data = pd.DataFrame | str | PathLike[str] | Iterable[Mapping[str, Any]]
# `FIELD=VALUE`, several of those, or each field's value or values.
Conditions = str | Iterable[str] | Mapping[str, Any] | None

_AUDIT = (*AUDIT_SETTINGS, "detector", "models", "vectors", "probabilities", "classifier", "exact", "jobs", "scheduler")


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, tuple | set):
        return list(value)
    return None if value is pd.NA or value is pd.NaT or (isinstance(value, float) and value != value) else value


def source_of(data: Data) -> Source:
    if isinstance(data, str | PathLike):
        return fspath(data)
    if not isinstance(data, pd.DataFrame):
        data = list(data)
        if not all(isinstance(row, Mapping) for row in data):
            raise LabelsiftError("the data must be a DataFrame, a file's path, or a dict for each row")
        records = [{str(name): _plain(value) for name, value in row.items()} for row in data]
        return lambda: records
    names = [str(name) for name in data.columns]
    if len(set(names)) < len(names):
        raise LabelsiftError("two columns of the frame have the same name: rename or remove one of them")

    def rows() -> Iterator[Record]:
        return (dict(zip(names, map(_plain, row), strict=True)) for row in data.itertuples(index=False, name=None))

    return rows


def several(value: Any) -> tuple[Any, ...]:
    """An argument that may be none, one or many."""
    if value is None:
        return ()
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def conditions(where: Conditions) -> tuple[str, ...]:
    if isinstance(where, Mapping):
        return tuple(f"{name}={value}" for name, values in where.items() for value in several(values))
    return several(where)


def read_options(options: Mapping[str, Any]) -> ReadOptions:
    repeatable: dict[str, Any] = {name: several(options.get(name)) for name in ("text", "keep")}
    return ReadOptions(**{**options, **repeatable})


def _matrix(value: Any, name: str) -> Matrix | None:
    if value is None or isinstance(value, str | PathLike):
        return read_matrix(fspath(value)) if value else None
    if not isinstance(value, pd.DataFrame):
        return from_array(None, value, name)
    frame = value.set_index("id") if "id" in value.columns else value
    try:
        numbers = frame.to_numpy(np.float32, na_value=np.nan)
    except (TypeError, ValueError):
        raise LabelsiftError(f"{name} has a column that is not numbers: keep only `id` beside them") from None
    return from_array(frame.index, numbers, name, frame.columns)


def audit_options(options: Mapping[str, Any]) -> AuditOptions:
    if unknown := options.keys() - set(_AUDIT):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return AuditOptions(
        {name: options.get(name) for name in AUDIT_SETTINGS},
        options.get("detector") or DEFAULT_DETECTOR,
        several(options.get("models")),
        _matrix(options.get("vectors"), "`vectors`"),
        _matrix(options.get("probabilities"), "`probabilities`"),
        options.get("classifier"),
        options.get("exact", False),
        options.get("jobs"),
        options.get("scheduler"),
    )


def both_options(options: Mapping[str, Any]) -> tuple[ReadOptions, AuditOptions]:
    reading = {field.name for field in fields(ReadOptions)}
    return (
        read_options({name: value for name, value in options.items() if name in reading}),
        audit_options({name: value for name, value in options.items() if name not in reading}),
    )


def frame_of(rows: Iterable[Mapping[str, Any]], columns: Iterable[str]) -> pd.DataFrame:
    """Texts stay Python strings: pandas's own string type cannot hold a lone surrogate."""
    listed = list(rows)
    names = dict.fromkeys([*columns, *(name for row in listed for name in row)])
    series = {name: pd.Series([row.get(name) for row in listed], dtype=object) for name in names}
    for name, values in series.items():
        if not any(isinstance(value, str) for value in values):
            series[name] = values.astype(float) if name == "score" else values.infer_objects()
    return pd.DataFrame(series)


def with_ids(frame: pd.DataFrame, read: ReadOptions) -> tuple[pd.DataFrame, ReadOptions, list[str | None]]:
    """The frame with an id for each row: its id column, or else its index, or else its position."""
    rows = source_of(frame)
    assert callable(rows)
    column = find_columns(list(islice(rows(), 200)), read, "the frame").id if len(frame) else None
    values = (
        [lookup(row, column) for row in rows()]
        if column
        else frame.index
        if frame.index.is_unique
        else range(len(frame))
    )
    ids = [name_of(value, "id") for value in values]
    if unfit := [id_ for id_, count in Counter(ids).items() if count > 1 or id_ is None]:
        raise LabelsiftError(f"ids must be present and unique, unlike {listing(unfit)}: pass id='none' for the index")
    frame = frame.assign(_labelsift_id=np.array(ids, object))
    return frame, replace(read, id="_labelsift_id", id_prefix=""), ids
