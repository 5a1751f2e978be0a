"""Arrays that wait on disk."""

import tempfile
import threading
import weakref
from collections.abc import Iterator, MutableMapping

import numpy as np

from labelsift.base.arrays import Array, read_array


class Spill(MutableMapping[str, Array]):
    """Arrays by name, in a temporary file that has no name. Each look-up reads one anew."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        self._offsets: dict[str, int] = {}
        weakref.finalize(self, self._file.close)

    def __setitem__(self, name: str, array: Array) -> None:
        with self._lock:
            self._offsets[name] = self._file.seek(0, 2)
            np.save(self._file, array)

    def __getitem__(self, name: str) -> Array:
        with self._lock:
            self._file.seek(self._offsets[name])
            return read_array(self._file)

    def __delitem__(self, name: str) -> None:
        del self._offsets[name]

    def __contains__(self, name: object) -> bool:
        return name in self._offsets

    def __iter__(self) -> Iterator[str]:
        return iter(self._offsets)

    def __len__(self) -> int:
        return len(self._offsets)
