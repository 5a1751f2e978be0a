"""One data set on disk or on a server: examples, the ledger of changes, runs and settings."""

from labelsift.store.core import Store, open_store
from labelsift.store.records import Action, Author, Batch, Change, Example

__all__ = ["Action", "Author", "Batch", "Change", "Example", "Store", "open_store"]
