"""What a database must do to be a store. Everything else is built on this, once, for all databases."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, NamedTuple, Protocol

from xxhash import xxh3_64_intdigest

from labelsift.base.errors import LabelsiftError
from labelsift.store.records import Example, Judgement, Row

Key = Literal["seq", "id", "text_hash", "group"]


class DamagedError(LabelsiftError):
    def __init__(self, store: str, cause: object) -> None:
        super().__init__(store, cause)

    def __str__(self) -> str:
        return f"the store {self.args[0]} is damaged ({self.args[1]}): restore a backup, or ingest into a new --store"


class Update(NamedTuple):
    """Set some columns of an example, if it still has this `seq` and `revision`."""

    id: str
    seq: int
    revision: int
    values: Mapping[str, Any]


class Backend(Protocol):
    """Every write is durable when it returns, and atomic for one example or document.

    A failure that may pass (a lost server, a full disk) raises `StoreUnavailableError`.
    """

    # Where the store is, without any password.
    name: str

    def close(self) -> None: ...

    def together(self) -> AbstractContextManager[object]:
        """Group writes to save time. Callers may not count on the group being atomic."""

    def gains_by_waiting(self, rows: int) -> bool:
        """Whether a group that has written this many examples had better stay open, and they not yet durable."""

    def is_empty(self) -> bool:
        """Whether there is no data here, of labelsift's or of another program's."""

    def create(self) -> None:
        """Make the tables, columns and indexes that are missing."""

    def index(self, key: Key) -> None:
        """Make finding by this column quick. A first bulk ingest is much faster without that."""

    def get(self, kind: str, keys: Sequence[str] | None = None) -> dict[str, bytes]:
        """The documents of a kind that have these keys, or all of them. Each is `verified`."""

    def put(self, kind: str, documents: Mapping[str, bytes]) -> None: ...

    def swap(self, kind: str, key: str, old: bytes | None, new: bytes) -> bool:
        """Write a document only if it is still `old`, or still absent."""

    def discard(self, kind: str, keys: Sequence[str] | None = None) -> None: ...

    def insert(self, examples: Sequence[Example]) -> list[int]:
        """Add examples in ascending `seq`, and return the positions of those whose id was taken."""

    def update(self, updates: Sequence[Update]) -> int:
        """Return how many of the updates found their row."""

    def remove(self, examples: Sequence[Example]) -> None:
        """Forget those of the examples whose rows are still as they were read, and their changes."""

    def find(self, key: Key, values: Sequence[Any], columns: Sequence[str]) -> list[Row]:
        """The examples with one of these values, in any order."""

    def between(self, low: int, high: int, columns: Sequence[str]) -> list[Row]:
        """The examples with `low <= seq < high` that are not deleted, in ascending `seq`."""

    def count_between(self, low: int, high: int, columns: Sequence[str]) -> list[Row]:
        """The distinct rows of `between`, each followed by its count."""

    def blanks(self, before: float) -> list[Row]:
        """The whole rows that were deleted or withheld before this time."""

    def ids_under(self, prefix: str) -> list[str]: ...

    def put_changes(self, changes: Sequence[Judgement]) -> None:
        """Add changes, in place of any with their batch and id."""

    def find_changes(self, key: Literal["id", "batch"], values: Sequence[Any]) -> list[Judgement]: ...


def checksum(value: bytes) -> int:
    return xxh3_64_intdigest(value) >> 1


def verified(store: str, kind: str, key: Any, value: Any, stored_sum: Any) -> bytes:
    """Format 1 stored no sums. The format's number is taken without one, as a later format may sum otherwise."""
    if (kind, key) == ("store", "format") and isinstance(value, str | bytes):
        return value.encode() if isinstance(value, str) else value
    if isinstance(key, str) and isinstance(value, bytes) and stored_sum in (None, checksum(value)):
        return value
    raise DamagedError(store, f"its {kind} document {key!r} is not as it was written")


def past(prefix: str) -> str:
    """The first string after all that start with `prefix`."""
    return prefix[:-1] + chr(ord(prefix[-1]) + 1)
