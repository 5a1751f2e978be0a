"""The SQLite backend: one file, in write-ahead mode so that readers never wait for a writer."""

import os
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from labelsift.base.chunks import chunked
from labelsift.base.errors import LabelsiftError, StoreUnavailableError
from labelsift.store.backend import DamagedError, Key, Update, checksum, past, verified
from labelsift.store.records import Example, Judgement, Row

# `text` has no declared type: a text with lone surrogates is held as bytes.
_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS examples (
        seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, text, clean TEXT, text_hash INTEGER,
        given TEXT, "group" TEXT, time REAL, arrived REAL, source TEXT, fields TEXT, edited REAL,
        seen TEXT, deleted INTEGER, correction TEXT, decided_by INTEGER DEFAULT 0,
        reviewed INTEGER DEFAULT 0, dropped INTEGER DEFAULT 0)""",
    """CREATE TABLE IF NOT EXISTS changes (
        batch INTEGER, id TEXT, action TEXT, label TEXT, previous TEXT, text_hash INTEGER, given TEXT,
        score REAL, reason TEXT, copy INTEGER, PRIMARY KEY (batch, id)) WITHOUT ROWID""",
    "CREATE INDEX IF NOT EXISTS changes_id ON changes (id)",
    "CREATE TABLE IF NOT EXISTS documents (kind TEXT, key TEXT, value BLOB, PRIMARY KEY (kind, key))",
)
# The columns of format 2. A new store gets them as an old one does.
_ADDED = {
    "examples": (
        "annotator TEXT", "split TEXT", "origin TEXT", "votes TEXT", "touched REAL", "revision INTEGER DEFAULT 0",
    ),
    "changes": ("shown TEXT", "follows TEXT", "shadow INTEGER DEFAULT 0"),
    "documents": ("sum INTEGER",),
}  # fmt: skip
_INSERTED = Example._fields[: Example._fields.index("correction")]
_AS_READ = "seq = ? AND id = ? AND revision = ?"
_BETWEEN = "seq >= ? AND seq < ? AND NOT deleted"
_VALUES_PER_QUERY, _ROWS_PER_INSERT = 10_000, 128
# Longer than the longest write, which is building the text index of ten million examples.
_WAIT_SECONDS = 120
_KNOCK_MILLISECONDS = 50
# For reading, for a batch of examples, and at most for a longer group, which keeps the whole id index in it.
_READING_KIB, _WRITING_KIB, _MOST_KIB = 16_384, 131_072, 786_432
_INDEX_BYTES_A_ROW = 64
# A commit writes every page of the index that it touched, and random ids touch most. So a large file is committed
# each time that the store has grown by this share, and the bytes written stay in step with the rows.
_GROWTH_A_COMMIT = 0.25
# How far into a file its tables' definitions lie, by which a store with a ruined header is still known.
_SCHEMA_BYTES = 65_536
_PASSING = {
    getattr(sqlite3, f"SQLITE_{name}")
    for name in ("BUSY", "LOCKED", "READONLY", "IOERR", "FULL", "CANTOPEN", "PERM", "PROTOCOL", "INTERRUPT")
}


def _names(columns: Sequence[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)


def _slots(count: int) -> str:
    return ", ".join("?" * count)


class SqliteBackend:
    def __init__(self, path: Path, *, durable: bool = True) -> None:
        self.name, self._durable = str(path), durable
        self._cache_kib = self._knocked = 0
        with self._translated():
            self._db = sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
            self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}")
            self._cache(_READING_KIB)
            self._db.execute("PRAGMA journal_size_limit = 0")
            # A deleted post must not linger in a free page.
            self._db.execute(f"PRAGMA secure_delete = {'ON' if durable else 'OFF'}")

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError:
            raise
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> LabelsiftError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in _PASSING and not self._durable:
            # Nobody is waiting to make room for a store that is about to be thrown away.
            return LabelsiftError(
                f"cannot write to the temporary folder {Path(self.name).parent.parent} ({error}):"
                " free some disk space there, or name another folder in TMPDIR"
            )
        if code in _PASSING:
            return StoreUnavailableError(
                f"cannot use the store {self.name}: {error}; check free disk space and permissions"
            )
        if code == sqlite3.SQLITE_NOTADB:
            with Path(self.name).open("rb") as file:
                if b"text_hash INTEGER" not in file.read(_SCHEMA_BYTES):
                    return LabelsiftError(
                        f"{self.name} is not a labelsift store ({error}); give another path to --store"
                    )
        # Python's own message, which has no code, quotes the text that it could not decode.
        return DamagedError(self.name, error if code else "it holds a value that cannot be read")

    def _query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._translated():
            return self._db.execute(sql, parameters).fetchall()

    def _query_in(self, sql: str, values: Sequence[Any], *leading: Any) -> list[Any]:
        rows = []
        for chunk in chunked(values, _VALUES_PER_QUERY):
            rows += self._query(f"{sql} IN ({_slots(len(chunk))})", [*leading, *chunk])
        return rows

    def _cache(self, kib: int) -> None:
        if kib > self._cache_kib:
            self._cache_kib = kib
            self._db.execute(f"PRAGMA cache_size = -{kib}")

    def _begin(self) -> None:
        """A writer that has to wait knocks, by touching the file, so that a long group makes way for it."""
        deadline = time.monotonic() + _WAIT_SECONDS
        self._db.execute(f"PRAGMA busy_timeout = {_KNOCK_MILLISECONDS}")
        try:
            while not self._db.in_transaction:
                try:
                    self._db.execute("BEGIN IMMEDIATE")
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                    with suppress(OSError):
                        os.utime(self.name)
        finally:
            self._db.execute(f"PRAGMA busy_timeout = {int(_WAIT_SECONDS * 1_000)}")
        self._knocked = self._last_knock()

    def _last_knock(self) -> int:
        try:
            return os.stat(self.name).st_mtime_ns
        except OSError:
            return 0

    def gains_by_waiting(self, rows: int) -> bool:
        total = self._query("SELECT max(seq) FROM examples")[0][0] or 0
        self._cache(min(total * _INDEX_BYTES_A_ROW // 1_024, _MOST_KIB))
        return rows < _GROWTH_A_COMMIT * total and self._last_knock() == self._knocked

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def together(self) -> Iterator[None]:
        if self._db.in_transaction:
            yield
            return
        with self._translated():
            self._begin()
            try:
                yield
                self._db.commit()
            except BaseException:
                self._db.rollback()
                raise

    def is_empty(self) -> bool:
        tables = {name for (name,) in self._query("SELECT name FROM sqlite_master WHERE type = 'table'")}
        if tables != {"examples", "changes", "documents"}:
            return not tables
        return not self._query("SELECT 1 FROM documents LIMIT 1")

    def create(self) -> None:
        if self._durable:
            self._query("PRAGMA journal_mode = WAL")
        with self.together():
            for statement in _SCHEMA:
                self._db.execute(statement)
            for table, columns in _ADDED.items():
                present = {column[1] for column in self._query(f"PRAGMA table_info({table})")}
                for column in (column for column in columns if column.split()[0] not in present):
                    self._db.execute(f"ALTER TABLE {table} ADD COLUMN {column}")

    def index(self, key: Key) -> None:
        self._query(f'CREATE INDEX IF NOT EXISTS examples_{key} ON examples ("{key}")')

    def get(self, kind: str, keys: Sequence[str] | None = None) -> dict[str, bytes]:
        if kind == "store" and ("kind",) not in self._query("SELECT name FROM pragma_table_info('documents')"):
            return {}
        # Format 1 has no column for the sum.
        sql = "SELECT *, NULL FROM documents WHERE kind = ?"
        rows = self._query(sql, [kind]) if keys is None else self._query_in(f"{sql} AND key", keys, kind)
        return {row[1]: verified(self.name, kind, *row[1:4]) for row in rows}

    def put(self, kind: str, documents: Mapping[str, bytes]) -> None:
        with self.together():
            self._db.executemany(
                "INSERT OR REPLACE INTO documents VALUES (?, ?, ?, ?)",
                [(kind, key, value, checksum(value)) for key, value in documents.items()],
            )

    def swap(self, kind: str, key: str, old: bytes | None, new: bytes) -> bool:
        with self.together():
            if self.get(kind, [key]).get(key) != old:
                return False
            self.put(kind, {key: new})
            return True

    def discard(self, kind: str, keys: Sequence[str] | None = None) -> None:
        sql = "DELETE FROM documents WHERE kind = ?"
        with self.together():
            if keys is None:
                self._query(sql, [kind])
            else:
                self._query_in(f"{sql} AND key", keys, kind)

    def insert(self, examples: Sequence[Example]) -> list[int]:
        # Python binds None several times as slowly as a value, and a statement costs as much as its row.
        columns = zip(_INSERTED, zip(*examples, strict=True), strict=False)
        filled = {name: cells for name, cells in columns if cells[0] is not None or cells.count(None) < len(cells)}
        values, added = list(chain.from_iterable(zip(*filled.values(), strict=True))), 0
        with self.together():
            self._cache(_WRITING_KIB)
            for start in range(0, len(values), step := _ROWS_PER_INSERT * len(filled)):
                some = values[start : start + step]
                rows = ", ".join([f"({_slots(len(filled))})"] * (len(some) // len(filled)))
                sql = f"INSERT OR IGNORE INTO examples ({_names(list(filled))}) VALUES {rows}"
                added += self._db.execute(sql, some).rowcount
            if added == len(examples):
                return []
            span = [examples[0].seq, examples[-1].seq]
            seqs = {seq for (seq,) in self._query("SELECT seq FROM examples WHERE seq BETWEEN ? AND ?", span)}
        return [position for position, example in enumerate(examples) if example.seq not in seqs]

    def update(self, updates: Sequence[Update]) -> int:
        found = 0
        with self.together():
            for id_, seq, revision, values in updates:
                sql = f"UPDATE examples SET ({_names(list(values))}) = ({_slots(len(values))})"
                found += self._db.execute(f"{sql} WHERE {_AS_READ}", [*values.values(), seq, id_, revision]).rowcount
        return found

    def remove(self, examples: Sequence[Example]) -> None:
        with self.together():
            for e in examples:
                if self._db.execute(f"DELETE FROM examples WHERE {_AS_READ}", [e.seq, e.id, e.revision]).rowcount:
                    self._db.execute("DELETE FROM changes WHERE id = ?", [e.id])

    def find(self, key: Key, values: Sequence[Any], columns: Sequence[str]) -> list[Row]:
        return self._query_in(f'SELECT {_names(columns)} FROM examples WHERE "{key}"', values)

    def between(self, low: int, high: int, columns: Sequence[str]) -> list[Row]:
        return self._query(f"SELECT {_names(columns)} FROM examples WHERE {_BETWEEN} ORDER BY seq", [low, high])

    def count_between(self, low: int, high: int, columns: Sequence[str]) -> list[Row]:
        names = _names(columns)
        return self._query(f"SELECT {names}, count(*) FROM examples WHERE {_BETWEEN} GROUP BY {names}", [low, high])

    def blanks(self, before: float) -> list[Row]:
        return self._query(f"SELECT {_names(Example._fields)} FROM examples WHERE deleted AND arrived < ?", [before])

    def ids_under(self, prefix: str) -> list[str]:
        rows = self._query("SELECT id FROM examples WHERE id >= ? AND id < ?", [prefix, past(prefix)])
        return [id_ for (id_,) in rows]

    def put_changes(self, changes: Sequence[Judgement]) -> None:
        with self.together():
            self._db.executemany(f"INSERT OR REPLACE INTO changes VALUES ({_slots(len(Judgement._fields))})", changes)

    def find_changes(self, key: Literal["id", "batch"], values: Sequence[Any]) -> list[Judgement]:
        return [Judgement(*row) for row in self._query_in(f"SELECT * FROM changes WHERE {key}", values)]
