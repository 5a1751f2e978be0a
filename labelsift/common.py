"""Small things that every part uses: stable hashes, chunking, times and progress callbacks."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import TypeVar

from xxhash import xxh3_64_intdigest

from labelsift.errors import LabelsiftError

T = TypeVar("T")

# Called with what is being done and the share of it that is finished, from 0 to 1.
Progress = Callable[[str, float], None]

DAY = 86_400
_UNITS = {"s": 1, "m": 60, "h": 3_600, "d": DAY, "w": 7 * DAY}


def no_progress(task: str, share: float) -> None:
    """The `Progress` of callers who show none."""


def stable_hash(text: str) -> int:
    """63 bits, so that both stores hold it as an integer. Stored hashes make this part of the format."""
    return xxh3_64_intdigest(text.encode("utf-8", "surrogatepass")) >> 1


def chunked(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can spell and UTF-8 cannot."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def iso_time(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def from_iso(text: str) -> float:
    """Unix time of an ISO 8601 date or time, which is in UTC unless it says otherwise."""
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def parse_since(text: str) -> float:
    """Unix time of an age such as `2h`, or of an ISO 8601 date or time."""
    if age := re.fullmatch(r"(\d+(?:\.\d+)?)([smhdw])", text):
        return time.time() - float(age[1]) * _UNITS[age[2]]
    try:
        return from_iso(text)
    except ValueError:
        raise LabelsiftError(
            f"{text!r} is not a time: give an age such as 30m, 2h or 7d, or a date such as 2026-01-31"
        ) from None
