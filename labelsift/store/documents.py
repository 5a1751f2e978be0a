"""Typed JSON documents, counters and large byte strings, on a backend's plain documents."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec

from labelsift.store.backend import Backend

T = TypeVar("T")

# Half of MongoDB's limit for one document.
_PIECE_BYTES = 8 << 20


class Documents:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def read(self, kind: str, key: str, type_: type[T]) -> T | None:
        return self.read_all(kind, type_, [key]).get(key)

    def read_all(self, kind: str, type_: type[T], keys: Sequence[str] | None = None) -> dict[str, T]:
        decode = msgspec.json.Decoder(type_).decode
        return {key: decode(value) for key, value in self._backend.get(kind, keys).items()}

    def write(self, kind: str, key: str, value: Any) -> None:
        self._backend.put(kind, {key: msgspec.json.encode(value)})

    def modify(self, kind: str, key: str, type_: type[T], change: Callable[[T | None], T]) -> T:
        """Replace a document by a function of it, losing no other writer's change."""
        while True:
            old = self._backend.get(kind, [key]).get(key)
            new = change(None if old is None else msgspec.json.decode(old, type=type_))
            if self._backend.swap(kind, key, old, msgspec.json.encode(new)):
                return new

    def reserve(self, counter: str, count: int = 1) -> int:
        """The first of `count` consecutive numbers that nobody else gets. Counters start at 1."""
        return self.modify("counter", counter, int, lambda last: (last or 0) + count) - count + 1

    def last_reserved(self, counter: str) -> int:
        return self.read("counter", counter, int) or 0

    def write_blob(self, kind: str, name: str, data: bytes) -> None:
        """Not atomic: write a blob once, and then the document that points to it."""
        for piece, start in enumerate(range(0, len(data) + 1, _PIECE_BYTES)):
            self._backend.put(kind, {f"{name}.{piece}": data[start : start + _PIECE_BYTES]})

    def read_blob(self, kind: str, name: str) -> bytes | None:
        pieces: list[bytes] = []
        while not pieces or len(pieces[-1]) == _PIECE_BYTES:
            key = f"{name}.{len(pieces)}"
            piece = self._backend.get(kind, [key]).get(key)
            if piece is None:
                return None
            pieces.append(piece)
        return b"".join(pieces)
