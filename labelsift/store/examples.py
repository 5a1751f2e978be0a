"""Reading, writing and counting examples.

Counts are kept for each block of `seq` numbers and recounted only when the block was written to.
That stays right after a crash without transactions, and takes no scan of a large store.
"""

import json
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec

from labelsift.store.backend import Backend, DamagedError, Key, Update
from labelsift.store.documents import Documents, Sequencer
from labelsift.store.records import DECIDED, Example, Row

BLOCK = 16_384
_BEING_WRITTEN = b"open"
_skim = msgspec.json.Decoder(msgspec.Raw).decode

_COUNTED = ("given", "correction", "dropped", "split")
# Those columns, and a count.
BlockCounts = list[tuple[str | None, str | None, int, str | None, int]]


def _storable(text: str) -> Any:
    """Neither database takes a string with lone surrogates, so such a text is held as bytes."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-8", "surrogatepass")
    return text


def _example(row: Row, store: str) -> Example:
    example = Example._make(row)
    try:
        for text in filter(None, (example.fields, example.votes)):
            try:
                _skim(text)
            except msgspec.DecodeError:
                json.loads(text)  # It also takes NaN and lone surrogates.
        if isinstance(row[2], bytes):
            return example._replace(text=row[2].decode("utf-8", "surrogatepass"))
    except (ValueError, TypeError):
        raise DamagedError(store, f"the example {example.id!r} cannot be read") from None
    return example


class Examples:
    def __init__(self, backend: Backend, decided: Mapping[int, Example] | None = None) -> None:
        """What is read has the `DECIDED` columns of the examples in `decided`, which is by seq."""
        self._backend = backend
        self._decided = decided or {}
        self._counts = Documents(backend, "tallies", tuple[str, BlockCounts])
        self.seqs = Sequencer(backend, "seq")
        # Rises when an example's group changes, after which no stored fold model is sure to be out of fold.
        self.regroupings = Sequencer(backend, "regroupings")

    def with_decided(self, decided: Mapping[int, Example]) -> "Examples":
        return Examples(self._backend, decided)

    def _patched(self, rows: list[Row], columns: Sequence[str]) -> list[Row]:
        """`columns` starts with `seq`, if it has any that are decided."""
        if self._decided and not set(DECIDED).isdisjoint(columns):
            for place, row in enumerate(rows):
                if now := self._decided.get(row[0]):
                    values = zip(columns, row, strict=True)
                    rows[place] = tuple(getattr(now, name) if name in DECIDED else value for name, value in values)
        return rows

    def _examples(self, rows: list[Row]) -> list[Example]:
        return [_example(row, self._backend.name) for row in rows]

    def columns_of(self, key: Key, values: Iterable[Any], columns: Sequence[str]) -> list[Row]:
        """Blanks are included."""
        return self._patched(self._backend.find(key, list(dict.fromkeys(values)), columns), columns)

    def find(self, key: Key, values: Iterable[Any], *, deleted: bool = False) -> list[Example]:
        rows = self.columns_of(key, values, Example._fields)
        return [example for example in self._examples(rows) if deleted or not example.deleted]

    def by_id(self, ids: Iterable[str], *, deleted: bool = False) -> dict[str, Example]:
        return {example.id: example for example in self.find("id", ids, deleted=deleted)}

    def by_seq(self, seqs: Iterable[int]) -> dict[int, Example]:
        return {example.seq: example for example in self.find("seq", seqs)}

    def blanks(self, before: float) -> list[Example]:
        return self._examples(self._backend.blanks(before))

    def ids_under(self, prefix: str) -> list[str]:
        return self._backend.ids_under(prefix)

    def block(self, number: int, columns: Sequence[str], start: int = 0) -> list[Row]:
        return self._patched(self._backend.between(max(start, number * BLOCK), (number + 1) * BLOCK, columns), columns)

    def _blocks(self) -> list[int]:
        return sorted(map(int, self._backend.get("block")))

    def scan_columns(self, columns: Sequence[str], start: int = 0) -> Iterator[list[Row]]:
        """Chunks of examples from `start` on, in order of arrival. Dropped ones are included."""
        return filter(None, (self.block(block, columns, start) for block in self._blocks() if block >= start // BLOCK))

    def scan(self, start: int = 0) -> Iterator[list[Example]]:
        for rows in self.scan_columns(Example._fields, start):
            yield self._examples(rows)

    def first_seq_since(self, time: float) -> int:
        """A `seq` before which nothing arrived at `time` or later."""
        for block in reversed(self._blocks()):
            if (rows := self.block(block, ["arrived"])) and max(rows)[0] < time:
                return (block + 1) * BLOCK
        return 0

    def first_seq_of_latest(self, count: int) -> int:
        """A `seq` from which on there are at least `count` examples, or all that there are."""
        for block, counts in sorted(self.block_counts().items(), reverse=True):
            if (count := count - sum(each[-1] for each in counts)) <= 0:
                return block * BLOCK
        return 0

    @contextmanager
    def _writing(self, seqs: Iterable[int]) -> Iterator[None]:
        blocks = [str(block) for block in {seq // BLOCK for seq in seqs}]
        with self._backend.together():
            self._backend.put("block", dict.fromkeys(blocks, _BEING_WRITTEN))
            yield
            self._backend.put("block", dict.fromkeys(blocks, os.urandom(8).hex().encode()))

    def insert(self, examples: Sequence[Example]) -> set[str]:
        """Add examples in ascending `seq`, and return the ids that were taken."""
        if not examples:
            return set()
        if isinstance(_storable("".join([example.text for example in examples])), bytes):
            examples = [example._replace(text=_storable(example.text)) for example in examples]
        with self._writing([example.seq for example in examples]):
            return {examples[position].id for position in self._backend.insert(examples)}

    def replace(self, pairs: Sequence[tuple[Example, Example]]) -> set[str]:
        """Write what differs in each (old, new), and return the ids whose rows were no longer as in `old`."""
        if not pairs:
            return set()
        updates, revision = [], 1 + (int.from_bytes(os.urandom(8)) >> 2)
        for old, new in pairs:
            values = {name: now for name, was, now in zip(Example._fields, old, new, strict=True) if was != now}
            if "text" in values:
                values["text"] = _storable(new.text)
            updates.append(Update(old.id, old.seq, old.revision, values | {"revision": revision}))
        with self._writing([example.seq for pair in pairs for example in pair]):
            if self._backend.update(updates) == len(updates):
                return set()
        ids = [update.id for update in updates]
        return set(ids) - {id_ for id_, now in self._backend.find("id", ids, ["id", "revision"]) if now == revision}

    def remove(self, examples: Sequence[Example]) -> None:
        """A row that was written since it was read is spared."""
        with self._writing([example.seq for example in examples]):
            self._backend.remove(examples)

    def add_aliases(self, aliases: Mapping[str, str]) -> None:
        """Remember other ids by which a source may later delete these examples."""
        self._backend.put("alias", {alias: id_.encode() for alias, id_ in aliases.items()})

    def aliased(self, aliases: Sequence[str]) -> list[str]:
        return [id_.decode() for id_ in self._backend.get("alias", aliases).values()]

    def list_under(self, account: str, ids: Iterable[str]) -> None:
        """Remember an account's posts, where nothing in their rows names it."""
        self._backend.put(f"posts of {account}", dict.fromkeys(ids, b""))

    def listed_under(self, account: str) -> list[str]:
        return list(self._backend.get(f"posts of {account}"))

    def of_groups(self, groups: Collection[str], columns: Sequence[str]) -> list[Row]:
        if groups:
            self._backend.index("group")
        return self.columns_of("group", groups, columns)

    def index_texts(self) -> None:
        self._backend.index("text_hash")

    def _counted(self, block: int, undecided: bool) -> list[Any]:
        if not undecided:
            return self._backend.count_between(block * BLOCK, (block + 1) * BLOCK, _COUNTED)
        rows = self.block(block, ["seq", *_COUNTED])
        return [(*key, count) for key, count in Counter(row[1:] for row in rows).items()]

    def block_counts(self, *, keep: bool = False) -> dict[int, BlockCounts]:
        """A writer gives `keep`, so that readers find the counting done."""
        known, fresh = self._counts.read(), {}
        undecided = {str(seq // BLOCK) for seq in self._decided}
        stamps = self._backend.get("block")
        for block, stamp in stamps.items():
            if block in undecided or block not in known or known[block][0] != stamp.decode():
                known[block] = (stamp.decode(), self._counted(int(block), block in undecided))
                if stamp != _BEING_WRITTEN and block not in undecided:
                    fresh[block] = known[block]
        if keep and fresh:
            self._counts.put(fresh)
        return {int(block): known[block][1] for block in stamps}
