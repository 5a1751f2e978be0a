"""Reading and writing times, which are Unix times everywhere inside."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime

from labelsift.base.errors import LabelsiftError

DAY = 86_400
_UNITS = {"s": 1, "m": 60, "h": 3_600, "d": DAY, "w": 7 * DAY}


def iso_time(seconds: float | None) -> str | None:
    """A Unix time in ISO 8601."""
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def from_iso(text: str) -> float:
    """Unix time of an ISO 8601 date or time, which is in UTC unless it says otherwise."""
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def parse_age(text: str) -> float:
    """Seconds in an age such as `2h`."""
    if age := re.fullmatch(r"(\d+(?:\.\d+)?)([smhdw])", text):
        return float(age[1]) * _UNITS[age[2]]
    raise LabelsiftError(f"{text!r} is not an age: give one such as 30m, 2h or 7d")


def parse_since(text: str) -> float:
    """Unix time of an age, or of an ISO 8601 date or time."""
    with suppress(ValueError):
        return from_iso(text)
    try:
        return time.time() - parse_age(text)
    except LabelsiftError as error:
        raise LabelsiftError(f"{error}, or a date such as 2026-01-31") from None
