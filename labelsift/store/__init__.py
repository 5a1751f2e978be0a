"""One data set on disk or on a server: examples, the ledger of changes, runs and settings."""

from labelsift.store.core import Address, Store, open_store, scratch_store
from labelsift.store.records import Action, Author, Batch, BatchKind, Change, Example, Row

__all__ = [
    "Action",
    "Address",
    "Author",
    "Batch",
    "BatchKind",
    "Change",
    "Example",
    "Row",
    "Store",
    "open_store",
    "scratch_store",
]
