"""What a store records of its examples: what sources sent, what everybody else said, and the batches of both.

Arrivals, examples and judgements are named tuples, because millions of them go to and from the database as rows.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, NamedTuple

# `abstain` is for a language model whose answer was no label.
Action = Literal["label", "drop", "ambiguous", "abstain"]
BatchKind = Literal["ingest", "verdict", "relabel", "rules", "nightly", "rename", "retire", "judge"]
Row = tuple[Any, ...]


class Role(IntEnum):
    """The capacity in which somebody judges an example. A higher role outranks a lower, whichever spoke last."""

    # A language model. It ranks below the source, so its answers never set a label.
    JUDGE = -1
    # The file or service that sent the example, and its annotators.
    SOURCE = 0
    MODEL = 1
    RULE = 2
    REVIEWER = 3
    OWNER = 4

    @property
    def is_person(self) -> bool:
        """Whether it is the role of a reviewer or of the owner."""
        return self >= Role.REVIEWER

    @property
    def word(self) -> str:
        """What outputs call the role."""
        return "person" if self.is_person else self.name.lower()


class Arrival(NamedTuple):
    """One record from a source: a version of an example, with the source's or an annotator's judgement of it."""

    # Arrivals are numbered in the order in which they are stored.
    seq: int
    id: str
    text: str = ""
    text_pair: str | None = None
    # What the models read, and its hash. The hash of an empty text is 0.
    clean: str = ""
    text_hash: int = 0
    given: str | None = None
    group: str | None = None
    split: str | None = None
    # When it was written, if the source says so, and when it arrived.
    time: float | None = None
    arrived: float = 0.0
    source: str | None = None
    # The kept fields as a JSON object, because their names need not be legal MongoDB keys.
    fields: str | None = None
    annotator: str | None = None
    # The source's own time or count of this version, where it has one.
    edited: float | None = None
    # The record as it came (see raw_records.py), if its file can be written again.
    record: str | None = None
    # 0 for what arrived before the store recorded ingests.
    batch: int = 0


class Example(NamedTuple):
    """An example as it stands. It is the resolver's result, kept in a row so that readers need not work it out.

    The fields up to `annotator` mean what they do in an `Arrival`.
    """

    # The number of the arrival that gave it this text and given label, so that an older score never applies to it.
    seq: int
    id: str
    text: str = ""
    text_pair: str | None = None
    clean: str = ""
    text_hash: int = 0
    given: str | None = None
    group: str | None = None
    split: str | None = None
    time: float | None = None
    arrived: float = 0.0
    source: str | None = None
    fields: str | None = None
    annotator: str | None = None
    # With several annotators, a JSON object of each one's standing vote. `annotator` is then None.
    votes: str | None = None
    # The label that replaces the given one, and the `Role` that has the last word. Only labels/ reads these two.
    correction: str | None = None
    decided_by: int = 0
    reviewed: int = 0
    dropped: int = 0


# How many leading fields an `Arrival` and an `Example` share.
SHARED_FIELDS = Example._fields.index("votes")
# The fields of an `Example` that judgements decide.
DECIDED = ("correction", "decided_by", "reviewed", "dropped")


def example_of(arrival: Arrival) -> Example:
    """The example that an arrival makes by itself."""
    return tuple.__new__(Example, (*arrival[:SHARED_FIELDS], None, None, 0, 0, 0))  # A third of the constructor's time.


class Visibility(IntEnum):
    """Whether readers see a row, and why not."""

    SHOWN = 0
    DELETED = 1
    # Its author's account is suspended or deactivated, and may come back.
    WITHHELD = 2
    # Every ingest that brought it has been undone.
    UNDONE = 3


# As the `batch` of a `StoredExample`: it has several arrivals, which are stored apart from its row.
SEVERAL_ARRIVALS = -1


class StoredExample(NamedTuple):
    """An example's whole row, for those who write it. Most examples have one arrival, and the row itself holds it."""

    example: Example
    edited: float | None = None
    record: str | None = None
    batch: int = 0
    visibility: int = Visibility.SHOWN
    # When it was withheld, or a person last set out to change it. Retention goes by this.
    touched: float | None = None
    # Differs after every write. A write takes effect only on the row as it was read.
    revision: int = 0

    @staticmethod
    def of(arrival: Arrival) -> "StoredExample":
        """The row of an example that has only this arrival."""
        return StoredExample(example_of(arrival), arrival.edited, arrival.record, arrival.batch)

    @property
    def lone_arrival(self) -> Arrival | None:
        """The arrival that the row holds, unless the example has several."""
        if self.batch == SEVERAL_ARRIVALS:
            return None
        return Arrival._make((*self.example[:SHARED_FIELDS], self.edited, self.record, self.batch))


class Tombstone(NamedTuple):
    """What is left of a deleted post. It keeps the post out if that comes late, or comes again."""

    seq: int
    id: str
    # When the store heard of the delete.
    noted: float
    # The source's times of the delete and of the version that was deleted, where it gave them.
    deleted_at: float | None = None
    written_at: float | None = None
    revision: int = 0


@dataclass(frozen=True)
class Account:
    """What a service has said of an author's account."""

    state: Literal["active", "withheld", "deleted"] = "active"
    # The service's time of that state.
    since: float = 0.0
    # The posts that were written before this time are void.
    void_before: float | None = None
    # When the store last heard of the account.
    noted: float = 0.0


class Judgement(NamedTuple):
    """What somebody said of one version of an example. Its batch tells who, in what role, and when."""

    batch: int
    id: str
    action: Action
    label: str | None
    # The example's label just before.
    previous: str | None
    # The version that was judged: its `Example.seq`, `text_hash`, `labels.copies.text_key` and given label.
    seq: int
    text_hash: int
    text_key: int
    given: str | None
    score: float | None = None
    # The name of the rule, or the fingerprint of what a language model was asked.
    reason: str | None = None
    note: str | None = None
    # The label and the suggestion that a reviewer saw, where that is known.
    shown: str | None = None
    suggested: str | None = None
    # Said of a copy of the example that was named or shown.
    copy: int = 0
    # For a copy that came later, the batches whose word this extends, separated by spaces. It falls with any of them.
    follows: str | None = None
    # What a rule or model would have done, had no person decided the example. It changes nothing.
    hypothetical: int = 0


@dataclass(frozen=True)
class Moment:
    """A point in a store's history: how often batches had been made or undone, and how many arrivals there were."""

    revision: int
    last_seq: int


@dataclass(frozen=True)
class Undo:
    """Who took a batch back, and when. Neither is known of an undo from before the store recorded them."""

    who: str | None = None
    time: float | None = None
    revision: int = 0
    # Taken back as a slip of the hand, which says nothing against its judgements.
    retracted: bool = False


@dataclass(frozen=True)
class Batch:
    """Arrivals or judgements that came together."""

    number: int
    kind: BatchKind
    role: Role
    time: float
    size: int
    reason: str = ""
    # The person's or the language model's name.
    who: str | None = None
    # New names by old ones.
    renames: dict[str, str] = field(default_factory=dict)
    # Labels that are no longer to be used, each with the labels that it is split into.
    retires: dict[str, list[str]] = field(default_factory=dict)
    # The point just after it. None for a batch from before the store kept old versions.
    moment: Moment | None = None
    undo: Undo | None = None

    @property
    def undone(self) -> bool:
        """Whether it has been taken back."""
        return self.undo is not None

    @property
    def by(self) -> str:
        """Its maker's name, or else role."""
        return self.who or self.role.word

    @property
    def changes_classes(self) -> bool:
        """Whether it renames, merges or retires labels."""
        return bool(self.renames or self.retires)


@dataclass(frozen=True)
class Snapshot:
    """A name for the data set as it stood at one moment."""

    name: str
    time: float
    moment: Moment
    last_batch: int
    # How many an export gave then.
    examples: int
