"""JSON that keeps the types of a workbook's and Parquet's cells: dates, times, bytes and decimals."""

import json
from base64 import b64decode, b64encode
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

_TYPE = "\0type"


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

to_typed_json = json.JSONEncoder(default=_tagged, separators=(",", ":"), skipkeys=True).encode
from_typed_json = json.JSONDecoder(
    object_hook=lambda o: _REVIVERS[o[_TYPE][0]](o[_TYPE][1]) if _TYPE in o else o
).decode
