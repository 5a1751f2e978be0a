"""The MongoDB backend, for a standalone server, a replica set or a sharded cluster.

It uses no transactions, and every single-document write filters by `_id`, which is the shard key.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import wraps
from itertools import chain
from typing import Any, Literal, ParamSpec, TypeVar

from bson.errors import InvalidBSON
from pymongo import DeleteOne, MongoClient, ReadPreference, ReplaceOne, UpdateOne, errors
from pymongo.collection import Collection
from pymongo.uri_parser import parse_uri

from labelsift.base.chunks import chunked
from labelsift.base.errors import LabelsiftError, StoreUnavailableError
from labelsift.store.backend import DamagedError, Key, Update, checksum, past, verified
from labelsift.store.records import Example, Judgement, Row

MongoDocument = dict[str, Any]
P = ParamSpec("P")
T = TypeVar("T")

_DUPLICATE_KEY = 11000
_NOT_ALLOWED = {13, 18}
# Atlas gives this one code for bad credentials, missing rights and an exhausted quota.
_ATLAS = 8000
# A lost cursor, and what a router passes on when a shard's primary is unreachable, shuts down or steps down.
_FAILED_OVER = {6, 7, 43, 89, 91, 133, 175, 189, 237, 9001, 10107, 11600, 11602, 13435, 13436}
_VALUES_PER_QUERY = 10_000
# The server gives each insert one core, and works on one while the next is being encoded.
_INSERTS_AT_ONCE, _INSERT_ROWS = 3, 2_048
# Defaults that the URL may override. An unreachable server must be reported within seconds.
_TIMEOUTS = {"serverSelectionTimeoutMS": 3_000, "connectTimeoutMS": 3_000, "socketTimeoutMS": 300_000}
# Once a replica set or a router has answered. By default an election starts after 10 s, and may need a second round.
_FAILOVER_MS = 45_000
_HOST = r"(?:[\w.%-]+|\[[0-9a-fA-F:.]+\])(?::\d{1,5})?"
_ADDRESS = re.compile(
    rf"(?P<scheme>[a-z+]+://)(?:[^@/?]*@)?(?P<place>{_HOST}(?:,{_HOST})*(?:/(?P<database>[^?@&;=:/\s]*))?)(?:\?.*)?"
)
_FORM = (
    "write it as mongodb://[USER:PASSWORD@]HOST[:PORT]/DATABASE[?OPTION=VALUE&...],"
    " with any special character in a password percent-encoded"
)
_DEFAULTS = Example._field_defaults
_STORED_NAMES = ["_id" if name == "id" else name for name in Example._fields]
_STORED_DEFAULTS = [_DEFAULTS.get(name) for name in Example._fields]


def _client(url: str, name: str, timeouts: Mapping[str, Any]) -> MongoClient[MongoDocument]:
    try:
        # The driver would only warn of a mistyped option, and quote its value.
        given = {option.lower() for option in parse_uri(url, warn=False)["options"]}
        options = {key: ms for key, ms in timeouts.items() if key.lower() not in given}
        return MongoClient(url, w="majority", journal=True, **options)
    except OSError:
        cure = "check the TLS files that it names, and their password"
    except (errors.PyMongoError, ValueError, TypeError):
        cure = f"check the names of its host and its options, and {_FORM}"
    # Outside the handler, because the driver's message can quote a password.
    raise LabelsiftError(f"cannot use the address {name}: {cure}")


def _repeated(operation: Callable[P, T]) -> Callable[P, T]:
    """The driver repeats most operations that a failover cuts short, but not a long read or a delete of many."""

    @wraps(operation)
    def repeating(*arguments: P.args, **keywords: P.kwargs) -> T:
        for _ in range(2):
            with suppress(_InterruptedError):
                return operation(*arguments, **keywords)
        return operation(*arguments, **keywords)

    return repeating


class _InterruptedError(StoreUnavailableError):
    """A server was there, and went away or stepped down during the operation."""


def _document(example: Example) -> MongoDocument:
    """Columns that hold their default are left out."""
    columns = zip(_STORED_NAMES, example, _STORED_DEFAULTS, strict=True)
    return {name: value for name, value, default in columns if value != default}


def _summed(value: bytes) -> MongoDocument:
    return {"value": value, "sum": checksum(value)}


def _as_read(id_: str, seq: int, revision: int) -> MongoDocument:
    return {"_id": id_, "seq": seq, "revision": revision or None}


class MongoBackend:
    def __init__(self, url: str) -> None:
        # Only what surely is no secret is ever shown, so a mistyped address is not shown at all.
        if not (parts := _ADDRESS.fullmatch(url)):
            raise LabelsiftError(f"cannot use the store's address: {_FORM}")
        self.name = parts["scheme"] + parts["place"]
        if not parts["database"]:
            raise LabelsiftError(f"the address {self.name} names no database: {_FORM}")
        self._client = _client(url, self.name, _TIMEOUTS)
        try:
            with self._translated():
                # Any member answers this, also during an election.
                hello = self._client.admin.command("isMaster", read_preference=ReadPreference.NEAREST)
            if "setName" in hello or hello.get("msg") == "isdbgrid":
                self._client.close()
                self._client = _client(url, self.name, _TIMEOUTS | {"serverSelectionTimeoutMS": _FAILOVER_MS})
        except BaseException:
            self._client.close()
            raise
        # Whatever the address asks for: a write that follows a lagging secondary's answer can miss its row.
        self._db = self._client.get_default_database(read_preference=ReadPreference.PRIMARY)
        self._examples = self._db["examples"]
        self._changes = self._db["changes"]
        self._documents = self._db["documents"]

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except InvalidBSON:
            raise DamagedError(self.name, "it holds a value that cannot be read") from None
        except errors.PyMongoError as error:
            raise self._failure(error) from None

    def _failure(self, error: errors.PyMongoError) -> LabelsiftError:
        code = getattr(error, "code", None)
        # The driver appends its whole view of the cluster, or the documents that failed.
        cause = re.split(r" \(configured|, Timeout:|, full error:", str(error))[0][:200]
        if code in _NOT_ALLOWED or (code == _ATLAS and "quota" not in cause):
            return LabelsiftError(f"{self.name} refused access: check the user, password and authSource in the address")
        if isinstance(error, errors.ConfigurationError) and "wire version" in cause:
            return LabelsiftError(f"the server at {self.name} is too old: labelsift needs MongoDB 4.4 or later")
        if isinstance(error, errors.ConfigurationError):
            return LabelsiftError(f"cannot use the address {self.name}: check the names of its host and its options")
        cut_short = (isinstance(error, errors.AutoReconnect) and not error.timeout) or code in _FAILED_OVER
        return (_InterruptedError if cut_short else StoreUnavailableError)(
            f"cannot use the store {self.name}: {cause}; check that the server runs and has disk space"
        )

    def _insert(self, collection: Collection[MongoDocument], documents: list[MongoDocument]) -> list[int]:
        with self._translated():
            try:
                collection.insert_many(documents, ordered=False)
            except errors.BulkWriteError as error:
                failures = error.details["writeErrors"]
                if error.details["writeConcernErrors"] or any(f["code"] != _DUPLICATE_KEY for f in failures):
                    raise
                return sorted(failure["index"] for failure in failures)
        return []

    @_repeated
    def _rows(self, query: MongoDocument, columns: Sequence[str], sort: str | None = None) -> list[Row]:
        wanted = [("_id" if column == "id" else column, _DEFAULTS.get(column)) for column in columns]
        projection = {"_id": 0} | {name: 1 for name, _ in wanted}
        with self._translated():
            cursor = self._examples.find(query, projection, sort=[(sort, 1)] if sort else None)
            documents = cursor.batch_size(100_000).to_list()
        return list(zip(*([d.get(name, default) for d in documents] for name, default in wanted), strict=True))

    @staticmethod
    def _selections(kind: str, keys: Sequence[str] | None) -> list[MongoDocument]:
        if keys is None:
            return [{"_id": {"$gte": f"{kind}|", "$lt": past(f"{kind}|")}}]
        return [{"_id": {"$in": [f"{kind}|{key}" for key in chunk]}} for chunk in chunked(keys, _VALUES_PER_QUERY)]

    def close(self) -> None:
        self._client.close()

    def together(self) -> AbstractContextManager[object]:
        return nullcontext()

    def gains_by_waiting(self, rows: int) -> bool:
        return False

    @_repeated
    def is_empty(self) -> bool:
        with self._translated():
            return not any(each.find_one() for each in (self._examples, self._changes, self._documents))

    @_repeated
    def create(self) -> None:
        with self._translated():
            self._examples.create_index("seq")
            self._changes.create_index("id")
            self._changes.create_index("batch")

    @_repeated
    def index(self, key: Key) -> None:
        with self._translated():
            self._examples.create_index(key)

    @_repeated
    def get(self, kind: str, keys: Sequence[str] | None = None) -> dict[str, bytes]:
        with self._translated():
            return {
                (key := document["_id"][len(kind) + 1 :]): verified(
                    self.name, kind, key, document.get("value"), document.get("sum")
                )
                for selection in self._selections(kind, keys)
                for document in self._documents.find(selection)
            }

    @_repeated
    def put(self, kind: str, documents: Mapping[str, bytes]) -> None:
        writes = [ReplaceOne({"_id": f"{kind}|{key}"}, _summed(value), upsert=True) for key, value in documents.items()]
        if writes:
            with self._translated():
                self._documents.bulk_write(writes, ordered=False)

    def swap(self, kind: str, key: str, old: bytes | None, new: bytes) -> bool:
        if old is None:
            return not self._insert(self._documents, [{"_id": f"{kind}|{key}", **_summed(new)}])
        with self._translated():
            result = self._documents.update_one({"_id": f"{kind}|{key}", "value": old}, {"$set": _summed(new)})
        return result.matched_count == 1

    @_repeated
    def discard(self, kind: str, keys: Sequence[str] | None = None) -> None:
        with self._translated():
            for selection in self._selections(kind, keys):
                self._documents.delete_many(selection)

    def insert(self, examples: Sequence[Example]) -> list[int]:
        # An unordered insert may run in any order, and the first example with an id has to win.
        first: dict[str, int] = {}
        repeats = [i for i, example in enumerate(examples) if first.setdefault(example.id, i) != i]

        def taken(part: list[int]) -> list[int]:
            return [part[i] for i in self._insert(self._examples, [_document(examples[i]) for i in part])]

        with ThreadPoolExecutor(_INSERTS_AT_ONCE) as pool:
            return sorted(chain(repeats, *pool.map(taken, chunked(first.values(), _INSERT_ROWS))))

    def update(self, updates: Sequence[Update]) -> int:
        if not updates:
            return 0
        writes = [UpdateOne(_as_read(u.id, u.seq, u.revision), {"$set": dict(u.values)}) for u in updates]
        with self._translated():
            return self._examples.bulk_write(writes, ordered=False).matched_count

    @_repeated
    def remove(self, examples: Sequence[Example]) -> None:
        with self._translated():
            for chunk in chunked(examples, _VALUES_PER_QUERY):
                self._examples.bulk_write([DeleteOne(_as_read(e.id, e.seq, e.revision)) for e in chunk], ordered=False)
                spared = {id_ for (id_,) in self.find("id", [example.id for example in chunk], ["id"])}
                self._changes.delete_many({"id": {"$in": [e.id for e in chunk if e.id not in spared]}})

    def find(self, key: Key, values: Sequence[Any], columns: Sequence[str]) -> list[Row]:
        name = "_id" if key == "id" else key
        return [
            row for chunk in chunked(values, _VALUES_PER_QUERY) for row in self._rows({name: {"$in": chunk}}, columns)
        ]

    def between(self, low: int, high: int, columns: Sequence[str]) -> list[Row]:
        return self._rows({"seq": {"$gte": low, "$lt": high}, "deleted": {"$in": [None, 0]}}, columns, sort="seq")

    def count_between(self, low: int, high: int, columns: Sequence[str]) -> list[Row]:
        # The server's own grouping took six times as long as reading the rows.
        return [(*row, count) for row, count in Counter(self.between(low, high, columns)).items()]

    def blanks(self, before: float) -> list[Row]:
        return self._rows({"deleted": {"$gt": 0}, "arrived": {"$lt": before}}, Example._fields)

    def ids_under(self, prefix: str) -> list[str]:
        return [id_ for (id_,) in self._rows({"_id": {"$gte": prefix, "$lt": past(prefix)}}, ["id"])]

    @_repeated
    def put_changes(self, changes: Sequence[Judgement]) -> None:
        documents = [{"_id": f"{change.batch}|{change.id}", **change._asdict()} for change in changes]
        for position in self._insert(self._changes, documents) if documents else ():
            with self._translated():
                self._changes.replace_one({"_id": documents[position]["_id"]}, documents[position])

    @_repeated
    def find_changes(self, key: Literal["id", "batch"], values: Sequence[Any]) -> list[Judgement]:
        with self._translated():
            return [
                Judgement(**document)
                for chunk in chunked(values, _VALUES_PER_QUERY)
                for document in self._changes.find({key: {"$in": chunk}}, {"_id": 0})
            ]
