"""What a row needs, beside its example's own fields, to be written again as it stood in its file."""

import json
import math
from base64 import b64decode, b64encode
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from labelsift.labels.lines import Line
from labelsift.stream.columns.roles import lookup
from labelsift.stream.events import Post, Record, raw_of
from labelsift.stream.shape import Shape
from labelsift.stream.tools import RELABELLERS

_TYPE = "\0type"
# Holds a row's keys, where they are not those of its source's first row.
_KEYS = "\0keys"


def _tagged(value: Any) -> Any:
    if isinstance(value, date | time):
        kind = "datetime" if isinstance(value, datetime) else "date" if isinstance(value, date) else "time"
        return {_TYPE: ["nanoseconds" if getattr(value, "nanosecond", 0) else kind, value.isoformat()]}
    if isinstance(value, timedelta):
        return {_TYPE: ["timedelta", [value.days, value.seconds, value.microseconds]]}
    if isinstance(value, bytes):
        return {_TYPE: ["bytes", b64encode(value).decode()]}
    return {_TYPE: ["decimal", str(value)]} if isinstance(value, Decimal) else str(value)


def _timestamp(text: str) -> Any:
    import pandas

    return pandas.Timestamp(text)


_REVIVERS: dict[str, Any] = {
    "datetime": datetime.fromisoformat, "date": date.fromisoformat, "time": time.fromisoformat, "bytes": b64decode,
    "timedelta": lambda parts: timedelta(*parts), "decimal": Decimal, "nanoseconds": _timestamp,
}  # fmt: skip

# JSON that keeps the types of a workbook's and Parquet's cells.
packed = json.JSONEncoder(default=_tagged, separators=(",", ":"), skipkeys=True).encode
revived = json.JSONDecoder(object_hook=lambda o: _REVIVERS[o[_TYPE][0]](o[_TYPE][1]) if _TYPE in o else o).decode


def _survives_json(value: Any) -> bool:
    if value is None or type(value) in (str, int, bool):
        return True
    if type(value) in (list, dict):
        return all(map(_survives_json, value.values() if type(value) is dict else value))
    return type(value) is float and math.isfinite(value)


def _same(first: Any, second: Any) -> bool:
    """1, 1.0 and True are three spellings."""
    return type(first) is type(second) and (first == second if type(first) is str else repr(first) == repr(second))


def is_rewritable(shape: Shape) -> bool:
    return not shape.obstacle and shape.roles is not None


def origin_of(post: Post, id_: str, label: str | None, fields: str | None, shape: Shape) -> str | None:
    """The cells that `record_of` could not tell from the example. What most rows share is noted in `shape`."""
    record, roles, kept = post.origin or {}, shape.roles, post.fields or {}
    assert roles
    raw = raw_of(record)
    cells: Record = {}
    if list(raw) != shape.keys:
        if shape.keys:
            cells[_KEYS] = list(raw)
        else:
            shape.keys, shape.whole_ids = list(raw), type(raw.get(roles.id or "")) is int
    # A tool's cell says more than its label: a score for each class, or what was turned down.
    for path in () if shape.writer in RELABELLERS else roles.one_hot or ([roles.label] if roles.label else ()):
        cell, spelt = raw[path] if path in raw else lookup(raw, path), shape.spellings.setdefault(path, {})
        if not _same(cell, usual := spelt.setdefault(label or "", cell)):
            shortest = shape.shortest.setdefault(path, {})
            if label and len(str(cell)) < len(str(shortest.get(label, usual))):
                shortest[label] = cell
            if path in raw:
                cells[path] = cell
    if roles.id in raw:
        cell = raw[roles.id]
        if (type(cell) is not int or str(cell) != id_) if shape.whole_ids else cell != id_:
            cells[roles.id] = cell
    if len(roles.text) == 1 and raw.get(roles.text[0], post.text) != post.text:
        cells[roles.text[0]] = raw[roles.text[0]]
    # Delimited text holds only strings, and JSON loses only NaN, as null. `labels` is taken for a row that has several.
    intact = shape.separator or (shape.format == "json" and "null" not in (fields or ""))
    if raw is not record or not intact or (not label and "labels" in raw):
        own = (roles.id, *shape.spellings, *(roles.text if len(roles.text) == 1 else ()))
        for name, cell in raw.items():
            stored = name in kept and (cell is kept[name] or _same(cell, kept[name])) and (label or name != "labels")
            if name not in own and not (stored and _survives_json(cell)):
                cells[name] = cell
    return packed(cells) if cells else None


def record_of(line: Line, id_: str, shape: Shape) -> Record:
    """The row as its file had it."""
    roles, cells = shape.roles, revived(line.cells) if line.cells else {}
    assert roles
    known = {path: spelt.get(line.label or "") for path, spelt in shape.spellings.items()}
    if len(roles.text) == 1:
        known[roles.text[0]] = line.text
    if roles.id and roles.id not in cells:
        id_ = id_.removeprefix(shape.id_prefix)
        known[roles.id] = int(id_) if shape.whole_ids and id_.lstrip("-").isdecimal() else id_
    known = json.loads(line.fields or "{}") | known | cells
    return {name: known.get(name) for name in cells.get(_KEYS, shape.keys)}
