"""The records that a store holds.

Examples and changes are named tuples because millions of them go to and from the database as rows.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, NamedTuple

Action = Literal["label", "drop", "ambiguous"]
BatchKind = Literal["verdict", "relabel", "rules", "nightly", "rename"]


class Role(IntEnum):
    """Who decided an example's label. The higher outranks the lower, whichever wrote last."""

    SOURCE = 0
    MODEL = 1
    RULE = 2
    PERSON = 3


class Example(NamedTuple):
    """The current version of an example, or the blank that a deleted one leaves."""

    # Order of arrival. A new version gets a new number, so an older version's score never applies to it.
    seq: int
    id: str
    text: str = ""
    clean: str = ""
    # Of `clean`; 0 when that is empty, since empty texts are never copies.
    text_hash: int = 0
    given: str | None = None
    group: str | None = None
    time: float | None = None
    arrived: float = 0.0
    source: str | None = None
    # Kept fields as a JSON object, because their names need not be legal MongoDB keys.
    fields: str | None = None
    edited: float | None = None
    annotator: str | None = None
    split: str | None = None
    # JSON: where the example stood in its file, and the cells that were not stored as they were written.
    origin: str | None = None
    # With several annotators, a JSON object of each one's label. `annotator` is then None.
    votes: str | None = None
    # Fingerprints of the earlier versions and votes, separated by spaces.
    seen: str | None = None
    deleted: int = 0
    # These four follow from the changes. Only labels/ reads the first two, and only it writes any.
    correction: str | None = None
    decided_by: int = 0
    reviewed: int = 0
    dropped: int = 0
    # When a person last set out to change it, which keeps retention from removing it under them.
    touched: float | None = None
    # Differs after every write. A write takes effect only on the row as it was read.
    revision: int = 0


DECIDED = ("correction", "decided_by", "reviewed", "dropped")


class Judgement(NamedTuple):
    """One line of the ledger. A verdict is a change in a batch of the kind `verdict`."""

    batch: int
    id: str
    action: Action
    label: str | None
    previous: str | None
    # The version that the change was made to.
    text_hash: int
    given: str | None
    score: float | None = None
    reason: str | None = None
    # Made to a copy of the example that was named or shown.
    copy: int = 0
    # The label that the reviewer saw, where that is not `previous`.
    shown: str | None = None
    # The batches whose verdicts this extends to a later copy, separated by spaces. It falls with any of them.
    follows: str | None = None
    # What a rule or model would have done, had no person decided the example. It changes nothing.
    shadow: int = 0


@dataclass(frozen=True)
class Batch:
    number: int
    kind: BatchKind
    author: Role
    time: float
    size: int
    reason: str = ""
    reviewer: str | None = None
    renames: dict[str, str] = field(default_factory=dict)
    undone: bool = False
    # Undone as a slip of the hand, which says nothing against its changes.
    retracted: bool = False

    @property
    def by(self) -> str:
        return self.reviewer or self.author.name.lower()


Row = tuple[Any, ...]
