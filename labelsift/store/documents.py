"""Typed JSON documents, counters and large byte strings, on a backend's plain documents."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Generic, TypeVar

import msgspec

from labelsift.store.backend import Backend, DamagedError

T = TypeVar("T")

# Half of MongoDB's limit for one document.
_PIECE_BYTES = 8 << 20
_PAGE = 10_000


class Documents(Generic[T]):
    """The documents of one kind, by key."""

    def __init__(self, backend: Backend, kind: str, type_: type[T]) -> None:
        self._backend = backend
        self._kind = kind
        self._type = type_

    def _decoded(self, data: bytes) -> T:
        try:
            return msgspec.json.decode(data, type=self._type)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise DamagedError(self._backend.name, f"one of its {self._kind} documents cannot be read") from None

    def read(self, keys: Iterable[object] | None = None) -> dict[str, T]:
        """Those with these keys, or all of them."""
        found = self._backend.get(self._kind, None if keys is None else list(map(str, keys)))
        return {key: self._decoded(data) for key, data in found.items()}

    def pages(self) -> Iterator[dict[str, T]]:
        """All of them, some thousands at a time."""
        last = ""
        while found := self._backend.page(self._kind, last, _PAGE):
            last = next(reversed(found))
            yield {key: self._decoded(data) for key, data in found.items()}

    def get(self, key: object) -> T | None:
        """The one with this key, if there is one."""
        return self.read([key]).get(str(key))

    def put(self, values: Mapping[Any, T]) -> None:
        """Write these by key, in place of any that have those keys."""
        self._backend.put(self._kind, {str(key): msgspec.json.encode(value) for key, value in values.items()})

    def discard(self, keys: Iterable[object]) -> None:
        """Remove those with these keys."""
        self._backend.discard(self._kind, list(map(str, keys)))

    def modify(self, key: object, change: Callable[[T | None], T]) -> T:
        """Replace a document by a function of it, losing no other writer's change."""
        while True:
            old = self._backend.get(self._kind, [str(key)]).get(str(key))
            new = change(None if old is None else self._decoded(old))
            if self._backend.swap(self._kind, str(key), old, msgspec.json.encode(new)):
                return new


class Document(Generic[T]):
    """One document, which reads as `default` until it is written."""

    def __init__(self, backend: Backend, key: str, type_: Any, default: T, kind: str = "store") -> None:
        self._documents: Documents[T] = Documents(backend, kind, type_)
        self._key = key
        self._default = default

    def get(self) -> T:
        """Its value."""
        return self._documents.read([self._key]).get(self._key, self._default)

    def set(self, value: T) -> None:
        """Replace its value."""
        self._documents.put({self._key: value})

    def modify(self, change: Callable[[T], T]) -> T:
        """Replace its value by a function of it, losing no other writer's change."""
        return self._documents.modify(self._key, lambda old: change(self._default if old is None else old))


class Sequencer(Document[int]):
    """A counter. It reads as the last number that was reserved."""

    def __init__(self, backend: Backend, name: str) -> None:
        super().__init__(backend, name, int, 0, "counter")

    def reserve(self, count: int = 1) -> int:
        """The first of `count` consecutive numbers that nobody else gets, from 1."""
        return self.modify(lambda last: last + count) - count + 1 if count else 0


def write_blob(backend: Backend, kind: str, name: str, data: bytes) -> None:
    """Not atomic: write a blob once, and then the document that points to it."""
    for piece, start in enumerate(range(0, len(data) + 1, _PIECE_BYTES)):
        backend.put(kind, {f"{name}.{piece}": data[start : start + _PIECE_BYTES]})


def read_blob(backend: Backend, kind: str, name: str) -> bytes | None:
    """None if a piece is missing."""
    pieces: list[bytes] = []
    while not pieces or len(pieces[-1]) == _PIECE_BYTES:
        key = f"{name}.{len(pieces)}"
        piece = backend.get(kind, [key]).get(key)
        if piece is None:
            return None
        pieces.append(piece)
    return b"".join(pieces)
