"""The wrappers that mongoexport puts around values, in its relaxed and canonical modes."""

from datetime import datetime
from typing import Any

from labelsift.base.errors import BadRecordError
from labelsift.stream.events import MAX_NESTING

_WRAPPERS = {"$oid", "$date", "$numberInt", "$numberLong", "$numberDouble", "$numberDecimal", "$binary", "$uuid"}


def without_wrappers(value: Any, depth: int = 0) -> Any:
    """Ids become strings, and dates ISO 8601 in UTC.

    >>> without_wrappers({"n": [{"$numberLong": "7"}], "at": {"$date": {"$numberLong": "0"}}})
    {'n': [7], 'at': '1970-01-01T00:00:00Z'}
    """
    if depth > MAX_NESTING or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [without_wrappers(item, depth + 1) for item in value]
    value = {key: without_wrappers(item, depth + 1) for key, item in value.items()}
    if len(value) != 1 or _WRAPPERS.isdisjoint(value):
        return value
    from bson import json_util

    try:
        plain = json_util.object_hook(value)
    except Exception as error:  # Each type has its own.
        raise BadRecordError(f"its {next(iter(value))} holds no value of that type") from error
    if isinstance(plain, int | float):
        return plain if isinstance(plain, float) else int(plain)
    if isinstance(plain, datetime):
        return f"{plain.isoformat()}Z"
    return plain.hex() if isinstance(plain, bytes) else str(plain)
