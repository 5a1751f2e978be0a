"""Reading a source in a thread, so that the ingester can flush while a pipe or socket is quiet."""

import io
import queue
import threading
from collections.abc import Callable, Generator, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

_TICK_SECONDS = 0.1


class StoppedError(Exception):
    """The user asked to stop, and all that had been read has been passed on."""


def pumped(items: Iterator[T], capacity: int, tick: Callable[[], None], stop: threading.Event) -> Iterator[T]:
    """The items, read ahead by at most `capacity`. `tick` is called before each, and while none comes."""
    buffer: queue.Queue[tuple[T] | Exception | None] = queue.Queue(capacity)
    abandoned = threading.Event()

    def put(entry: tuple[T] | Exception | None) -> None:
        while not abandoned.is_set():
            try:
                return buffer.put(entry, timeout=_TICK_SECONDS)
            except queue.Full:
                continue
        return None

    def fill() -> None:
        try:
            for item in items:
                put((item,))
                if abandoned.is_set() or stop.is_set():
                    return
            put(None)
        except Exception as error:
            put(error)
        finally:
            # A socket that is left to be closed as the interpreter exits waits for its own threads for ever.
            if isinstance(items, Generator):
                items.close()

    thread = threading.Thread(target=fill, daemon=True)
    thread.start()
    try:
        while True:
            tick()
            try:
                entry = buffer.get(timeout=_TICK_SECONDS)
            except queue.Empty:
                if stop.is_set():
                    raise StoppedError from None
                continue
            if entry is None:
                return
            if isinstance(entry, Exception):
                raise entry
            yield entry[0]
    finally:
        abandoned.set()
        thread.join(2 * _TICK_SECONDS)


class Blocks(io.RawIOBase):
    """A file made of blocks of bytes. A read gives what has come, and never waits to fill its buffer."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def head(self, size: int) -> bytes:
        """The next `size` bytes, which stay to be read."""
        while len(self._rest) < size and (block := next(self._blocks, b"")):
            self._rest = memoryview(bytes(self._rest) + block)
        return bytes(self._rest[:size])

    def readinto(self, buffer: Any) -> int:
        if not self._rest:
            self._rest = memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
