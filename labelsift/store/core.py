"""Opening a store, and the view of it that the other parts use."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from labelsift.errors import LabelsiftError
from labelsift.store.backend import Backend
from labelsift.store.documents import Documents
from labelsift.store.examples import Examples
from labelsift.store.ledger import Ledger
from labelsift.store.records import Example
from labelsift.store.settings import Settings
from labelsift.store.sqlite import SqliteBackend

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Address:
    """Where a store is. It may hold a password, so it is left out of every `repr`."""

    location: str = field(repr=False)

    @property
    def is_server(self) -> bool:
        return self.location.startswith(("mongodb://", "mongodb+srv://"))


@dataclass(frozen=True)
class Counts:
    """`labels` and `unlabelled` leave out the dropped examples."""

    labels: dict[str, int]
    unlabelled: int
    dropped: int

    @property
    def labelled(self) -> int:
        return sum(self.labels.values())


class Store:
    """One connection to a store. Use it from one thread; `reopen` gives another thread its own."""

    def __init__(self, backend: Backend, address: Address) -> None:
        self.backend = backend
        self.address = address
        self.name = backend.name
        self.documents = Documents(backend)
        self.examples = Examples(backend, self.documents)
        self.ledger = Ledger(backend, self.documents, self.examples)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.backend.close()

    def reopen(self) -> "Store":
        return open_store(self.address.location)

    def settings(self) -> Settings:
        return self.documents.read("store", "settings", Settings) or Settings()

    def configure(self, values: Mapping[str, Any]) -> Settings:
        return self.documents.modify("store", "settings", Settings, lambda old: (old or Settings()).changed(values))

    def renamed(self, label: str | None) -> str | None:
        return label and self.ledger.renames.get(label, label)

    def label_of(self, example: Example) -> str | None:
        """The current label."""
        return self.renamed(example.correction or example.given)

    def counts(self) -> Counts:
        tally: Counter[str | None] = Counter()
        dropped = 0
        for block in self.examples.block_counts().values():
            for label, is_dropped, count in block:
                if is_dropped:
                    dropped += count
                else:
                    tally[self.renamed(label)] += count
        ordered = sorted(tally.items(), key=lambda item: (-item[1], item[0] or ""))
        return Counts({label: count for label, count in ordered if label is not None}, tally[None], dropped)


def _connect(address: Address, create: bool) -> Backend:
    if address.is_server:
        from labelsift.store.mongo import MongoBackend

        return MongoBackend(address.location)
    if "://" in address.location:
        scheme = address.location.partition("://")[0]
        raise LabelsiftError(f"a store cannot be at {scheme}://...: give a file's path or mongodb://HOST/DATABASE")
    path = Path(address.location).expanduser().absolute()
    if not create and not path.exists():
        raise _missing(str(path))
    if not path.parent.is_dir() or path.is_dir():
        raise LabelsiftError(f"a store cannot be at {path}: give the path of a file in a folder that exists")
    return SqliteBackend(path)


def _missing(name: str) -> LabelsiftError:
    return LabelsiftError(f"there is no store at {name}: make one with `labelsift ingest`, or give --store")


def _prepare(store: Store, create: bool) -> None:
    empty = store.backend.is_empty()
    if empty and not create:
        raise _missing(store.name)
    if empty:
        store.backend.create()
        store.documents.write("store", "format", FORMAT_VERSION)
    version = store.documents.read("store", "format", int)
    if version is None:
        raise LabelsiftError(f"{store.name} holds another program's data: give another place to --store")
    if version > FORMAT_VERSION:
        raise LabelsiftError(
            f"{store.name} has format {version}, and this labelsift reads up to {FORMAT_VERSION}: upgrade labelsift"
        )
    store.ledger.refresh()


def open_store(location: str | Path, *, create: bool = False) -> Store:
    """Open the SQLite file or MongoDB database at `location`."""
    address = Address(str(location))
    backend = _connect(address, create)
    store = Store(backend, address if address.is_server else Address(backend.name))
    try:
        _prepare(store, create)
    except BaseException:
        backend.close()
        raise
    return store


@contextmanager
def scratch_store() -> Iterator[Store]:
    """A store that leaves nothing behind, and so never waits for the disk."""
    with tempfile.TemporaryDirectory(prefix="labelsift-") as folder:
        path = Path(folder, "scratch.db")
        with Store(SqliteBackend(path, durable=False), Address(str(path))) as store:
            _prepare(store, create=True)
            yield store
