"""Reading, writing and counting examples.

Counts are kept for each block of `seq` numbers and recounted only when the block was written to.
That stays right after a crash without transactions, and takes no scan of a large store.
"""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec

from labelsift.store.backend import Backend, Key, Update
from labelsift.store.documents import Documents
from labelsift.store.records import Example, Row

BLOCK = 16_384
_BEING_WRITTEN = b"open"

# (label, dropped, count)
BlockCounts = list[tuple[str | None, int, int]]


def _storable(text: str) -> Any:
    """Neither database takes a string with lone surrogates, so such a text is held as bytes."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-8", "surrogatepass")
    return text


def _example(row: Row) -> Example:
    example = Example._make(row)
    if isinstance(row[2], bytes):
        return example._replace(text=row[2].decode("utf-8", "surrogatepass"))
    return example


class Examples:
    def __init__(self, backend: Backend, documents: Documents) -> None:
        self._backend = backend
        self._documents = documents

    def find(self, key: Key, values: Iterable[Any], *, deleted: bool = False) -> list[Example]:
        rows = self._backend.find(key, list(dict.fromkeys(values)), Example._fields)
        return [example for example in map(_example, rows) if deleted or not example.deleted]

    def by_id(self, ids: Iterable[str], *, deleted: bool = False) -> dict[str, Example]:
        return {example.id: example for example in self.find("id", ids, deleted=deleted)}

    def by_seq(self, seqs: Iterable[int]) -> dict[int, Example]:
        return {example.seq: example for example in self.find("seq", seqs)}

    def last_seq(self) -> int:
        return self._documents.last_reserved("seq")

    def scan_columns(self, columns: Sequence[str], start: int = 0) -> Iterator[list[Row]]:
        """Chunks of examples from `start` on, in order of arrival. Dropped ones are included."""
        for block in sorted(map(int, self._backend.get("block"))):
            high = (block + 1) * BLOCK
            if high > start and (rows := self._backend.between(max(start, high - BLOCK), high, columns)):
                yield rows

    def first_seq_since(self, time: float) -> int:
        """A `seq` before which nothing arrived at `time` or later."""
        for block in sorted(map(int, self._backend.get("block")), reverse=True):
            rows = self._backend.between(block * BLOCK, (block + 1) * BLOCK, ["arrived"])
            if rows and max(rows)[0] < time:
                return (block + 1) * BLOCK
        return 0

    def scan(self, start: int = 0) -> Iterator[list[Example]]:
        for rows in self.scan_columns(Example._fields, start):
            yield [_example(row) for row in rows]

    @contextmanager
    def _writing(self, seqs: Iterable[int]) -> Iterator[None]:
        blocks = [str(block) for block in {seq // BLOCK for seq in seqs}]
        with self._backend.together():
            self._backend.put("block", dict.fromkeys(blocks, _BEING_WRITTEN))
            yield
            self._backend.put("block", dict.fromkeys(blocks, os.urandom(8).hex().encode()))

    def insert(self, examples: Sequence[Example]) -> list[int]:
        """Add examples in ascending `seq`, and return the positions of those whose id was taken."""
        if not examples:
            return []
        if isinstance(_storable("".join([example.text for example in examples])), bytes):
            examples = [example._replace(text=_storable(example.text)) for example in examples]
        with self._writing([example.seq for example in examples]):
            return self._backend.insert(examples)

    def replace(self, pairs: Sequence[tuple[Example, Example]]) -> bool:
        """Write what differs in each (old, new). False if another writer replaced a version first."""
        updates = []
        for old, new in pairs:
            values = {name: now for name, was, now in zip(Example._fields, old, new, strict=True) if was != now}
            if "text" in values:
                values["text"] = _storable(new.text)
            if values:
                updates.append(Update(old.id, old.seq, values))
        if not updates:
            return True
        with self._writing([example.seq for pair in pairs for example in pair]):
            return self._backend.update(updates) == len(updates)

    def remove(self, examples: Sequence[Example]) -> None:
        with self._writing([example.seq for example in examples]):
            self._backend.remove([example.id for example in examples])

    def _count(self, low: int) -> BlockCounts:
        """Counted here, because MongoDB's own grouping took six times as long as reading the rows."""
        rows = self._backend.between(low, low + BLOCK, ["correction", "given", "dropped"])
        return [(correction or given, dropped, count) for (correction, given, dropped), count in Counter(rows).items()]

    def block_counts(self) -> dict[int, BlockCounts]:
        known = self._documents.read_all("counts", tuple[str, BlockCounts])
        counts, fresh = {}, {}
        for block, stamp in self._backend.get("block").items():
            low = int(block) * BLOCK
            if block not in known or known[block][0] != stamp.decode():
                known[block] = (stamp.decode(), self._count(low))
                if stamp != _BEING_WRITTEN:
                    fresh[block] = msgspec.json.encode(known[block])
            counts[int(block)] = known[block][1]
        if fresh:
            self._backend.put("counts", fresh)
        return counts
