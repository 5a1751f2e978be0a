"""Many cleaned texts, read in pieces in any order. Few are held in memory and hashed once; more wait on disk."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from labelsift.arrays import Array
from labelsift.features.jit import compiled
from labelsift.features.ngrams import Features, featurize_joined

# The models read no further into a text than this.
MODEL_CHARS = 5_000
# The hashes of a text take about ten times its bytes.
_HELD_BYTES = 10_000_000
# Small enough for the processor's cache and for any length of text, large enough to hide Python's overhead.
_PIECE_BYTES = 600_000
_PIECE_ROWS = 8_192
# So much of a file is mapped into memory at a time.
_WINDOW_BYTES = 1 << 27


@dataclass(frozen=True)
class _Stock:
    """Text `i` is `buffer[bounds[i] : bounds[i + 1]]`, in UTF-8."""

    buffer: bytes | mmap.mmap
    bounds: Array

    @cached_property
    def features(self) -> Features:
        cuts = np.searchsorted(self.bounds, range(_PIECE_BYTES, self.bounds[-1], _PIECE_BYTES)).tolist()
        parts = []
        for first, last in pairwise([0, *cuts, len(self.bounds) - 1]):
            data = self.buffer[self.bounds[first] : self.bounds[last]]
            # Every byte begins a character but those that continue one.
            continuing = np.flatnonzero(np.frombuffer(data, np.uint8) >> 6 == 2)
            ends = self.bounds[first + 1 : last + 1] - self.bounds[first]
            parts.append(featurize_joined(data.decode(), ends - np.searchsorted(continuing, ends)))
        return Features.joined(parts)


@compiled
def _copy(source: Array, starts: Array, ends: Array, targets: Array, out: Array) -> None:
    for i in range(len(starts)):
        out[targets[i] : targets[i] + ends[i] - starts[i]] = source[starts[i] : ends[i]]


@dataclass(frozen=True)
class Texts:
    _stock: _Stock
    _places: Array

    def __len__(self) -> int:
        return len(self._places)

    @staticmethod
    def of(texts: Sequence[str]) -> "Texts":
        return Texts._over(*_encoded(texts))

    @staticmethod
    def spilled(chunks: Iterable[Sequence[str]]) -> "Texts":
        """If they are many, held in a temporary file that has no name, and so never outlives the process."""
        sizes = [np.zeros(0, np.int32)]
        with tempfile.TemporaryFile() as file:
            for chunk in chunks:
                data, chunk_sizes = _encoded(chunk)
                file.write(data)
                sizes.append(chunk_sizes)
            few = file.tell() <= _HELD_BYTES
            file.seek(0)
            buffer = file.read() if few else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return Texts._over(buffer, np.concatenate(sizes))

    @staticmethod
    def _over(buffer: bytes | mmap.mmap, sizes: Array) -> "Texts":
        return Texts(_Stock(buffer, _bounds(sizes)), np.arange(len(sizes), dtype=np.int32))

    @property
    def sizes(self) -> Array:
        """In bytes."""
        sizes: Array = self._stock.bounds[1:][self._places] - self._stock.bounds[self._places]
        return sizes

    def take(self, rows: Array | slice) -> "Texts":
        return Texts(self._stock, self._places[rows])

    def held(self) -> "Texts":
        """The same texts in memory. The file is read from front to back, and let go of on the way."""
        file, bounds = self._stock.buffer, self._stock.bounds
        if not isinstance(file, mmap.mmap):
            return self
        order, sizes = np.argsort(self._places), self.sizes
        starts, targets, out = bounds[self._places[order]], _bounds(sizes)[order], np.empty(sizes.sum(), np.uint8)
        ends, cuts = starts + sizes[order], np.searchsorted(starts, range(0, len(file), _WINDOW_BYTES)).tolist()
        for low, high in pairwise([*cuts, len(starts)]):
            _copy(np.frombuffer(file, np.uint8), starts[low:high], ends[low:high], targets[low:high], out)
            if low < high and len(cuts) > 1 and hasattr(file, "madvise"):
                file.madvise(mmap.MADV_DONTNEED)
        return Texts._over(out.tobytes(), sizes)

    def features(self) -> Features:
        held = self.held()
        return held._stock.features.take(held._places)

    def to_list(self) -> list[str]:
        held = self.held()
        buffer, starts = held._stock.buffer, held._stock.bounds[held._places]
        ends = starts + held.sizes
        return [buffer[start:end].decode() for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    def spans(self, most_bytes: int, most_rows: int) -> Iterator[slice]:
        start = 0
        while start < len(self):
            filled = np.cumsum(self.take(slice(start, start + most_rows)).sizes)
            rows = slice(start, start + max(1, int(np.searchsorted(filled, most_bytes, "right"))))
            yield rows
            start = rows.stop

    def pieces(self, most_rows: int = _PIECE_ROWS) -> Iterator[tuple[slice, "Texts"]]:
        for span in self.spans(_HELD_BYTES // 2, 16 * _PIECE_ROWS):
            held = self.take(span).held()
            for rows in held.spans(_PIECE_BYTES, min(most_rows, _PIECE_ROWS)):
                yield slice(span.start + rows.start, span.start + rows.stop), held.take(rows)


def _bounds(sizes: Array) -> Array:
    bounds = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=bounds[1:])
    return bounds


def _encoded(texts: Sequence[str]) -> tuple[bytes, Array]:
    encoded = [text[:MODEL_CHARS].encode() for text in texts]
    return b"".join(encoded), np.fromiter(map(len, encoded), np.int32, len(encoded))
