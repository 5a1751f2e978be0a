"""The failures that a user can cure, and the wording they share."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


class LabelsiftError(Exception):
    """A failure whose one-line message names the cause and the cure."""


class UsageError(LabelsiftError):
    """Options that do not go together."""


class StoreUnavailableError(LabelsiftError):
    """The store cannot be reached or written now, so the same call may succeed later."""


class DoubtError(LabelsiftError):
    """A guess about a source could change the result, so what was read of it and not yet stored is let go."""


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Name a few things in a message, and count the rest.

    >>> listing("abc", limit=2)
    "'a', 'b' and 1 more"
    """
    quoted = [repr(str(name)[:60]) for name in names]
    rest = len(quoted) - limit
    return ", ".join(quoted[:limit]) + (f" and {rest:,} more" if rest > 0 else "")


class BadRecordError(Exception):
    """This one record cannot be used; the message says why."""


def chosen(choices: Mapping[str, T], name: str, what: str) -> T:
    """The choice of this name. Raises if there is none, listing the others."""
    if name not in choices:
        raise LabelsiftError(f"there is no {what} {name!r}: choose from {', '.join(choices)}")
    return choices[name]
