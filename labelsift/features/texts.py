"""Many cleaned texts, kept on disk and read in pieces in any order."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from labelsift.arrays import Array

# The models read no further into a text than this.
MODEL_CHARS = 5_000
# Small enough for the processor's cache and for any length of text, large enough to hide Python's overhead.
_PIECE_BYTES = 600_000
_PIECE_ROWS = 8_192


@dataclass(frozen=True)
class Texts:
    buffer: bytes | mmap.mmap
    starts: Array
    sizes: Array

    def __len__(self) -> int:
        return len(self.starts)

    @staticmethod
    def of(texts: Sequence[str]) -> "Texts":
        return Texts._over(*_encoded(texts))

    @staticmethod
    def spilled(chunks: Iterable[Sequence[str]]) -> "Texts":
        """Held in a temporary file that has no name, and so never outlives the process."""
        sizes = [np.zeros(0, np.int32)]
        with tempfile.TemporaryFile() as file:
            for chunk in chunks:
                data, chunk_sizes = _encoded(chunk)
                file.write(data)
                sizes.append(chunk_sizes)
            file.write(b"\n")  # An empty file cannot be mapped.
            file.flush()
            return Texts._over(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.concatenate(sizes))

    @staticmethod
    def _over(buffer: bytes | mmap.mmap, sizes: Array) -> "Texts":
        return Texts(buffer, np.cumsum(sizes, dtype=np.int64) - sizes, sizes)

    def take(self, rows: Array | slice) -> "Texts":
        return Texts(self.buffer, self.starts[rows], self.sizes[rows])

    def to_list(self) -> list[str]:
        buffer, ends = self.buffer, self.starts + self.sizes
        return [buffer[start:end].decode() for start, end in zip(self.starts.tolist(), ends.tolist(), strict=True)]

    def spans(self, most_bytes: int, most_rows: int) -> Iterator[slice]:
        start = 0
        while start < len(self):
            filled = np.cumsum(self.sizes[start : start + most_rows])
            rows = slice(start, start + max(1, int(np.searchsorted(filled, most_bytes, "right"))))
            yield rows
            start = rows.stop

    def pieces(self, most_rows: int = _PIECE_ROWS) -> Iterator[tuple[slice, list[str]]]:
        return ((rows, self.take(rows).to_list()) for rows in self.spans(_PIECE_BYTES, min(most_rows, _PIECE_ROWS)))


def _encoded(texts: Sequence[str]) -> tuple[bytes, Array]:
    encoded = [text[:MODEL_CHARS].encode() for text in texts]
    return b"".join(encoded), np.fromiter(map(len, encoded), np.int32, len(encoded))
