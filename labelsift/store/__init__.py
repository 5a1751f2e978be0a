"""One data set on disk or on a server: examples, the ledger of changes, runs and settings."""

from labelsift.store.examples import BLOCK, Examples
from labelsift.store.head import Basis, Edition, OvertakenError
from labelsift.store.job_records import (
    Card,
    Claim,
    Deal,
    Hold,
    Invitation,
    Layout,
    Night,
    Position,
    Round,
    Run,
    WatchState,
)
from labelsift.store.opening import open_store, scratch_store
from labelsift.store.records import DECIDED, Action, Author, Batch, BatchKind, Change, Example, Row
from labelsift.store.repositories import Address, Store
from labelsift.store.series import Series
from labelsift.store.settings import DESCRIPTIONS, Policy, Settings

__all__ = [
    "BLOCK",
    "DECIDED",
    "DESCRIPTIONS",
    "Action",
    "Address",
    "Author",
    "Basis",
    "Batch",
    "BatchKind",
    "Card",
    "Change",
    "Claim",
    "Deal",
    "Edition",
    "Example",
    "Examples",
    "Hold",
    "Invitation",
    "Layout",
    "Night",
    "OvertakenError",
    "Policy",
    "Position",
    "Round",
    "Row",
    "Run",
    "Series",
    "Settings",
    "Store",
    "WatchState",
    "open_store",
    "scratch_store",
]
