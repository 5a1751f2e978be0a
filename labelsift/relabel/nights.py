"""The record of each night."""

from dataclasses import dataclass, field

from labelsift.store import Store


@dataclass(frozen=True)
class Round:
    """Round 0 is the state before the night's first change by a model."""

    number: int
    batch: int | None
    relabelled: int
    dropped: int
    # Each tracked figure's value in each shuffle, and Welch's p-value against the round before.
    figures: dict[str, list[float]]
    p_values: dict[str, float]
    # Why the job undid the round, if it did.
    undone: str | None = None


@dataclass
class Night:
    number: int
    started: float
    policy: str
    dry_run: bool
    finished: float | None = None
    run: int | None = None
    incremental: bool = False
    removed: int = 0
    copies_covered: int = 0
    rule_changes: int = 0
    gold_rows: int | None = None
    gold_overlap: int | None = None
    # The saved rules' fingerprint, and the last seq that they were applied to.
    rules_applied: tuple[int, int] = (0, 0)
    rounds: list[Round] = field(default_factory=list)

    @property
    def model_changes(self) -> int:
        return sum(each.relabelled + each.dropped for each in self.rounds if not each.undone)


def all_nights(store: Store) -> list[Night]:
    return sorted(store.documents.read_all("night", Night).values(), key=lambda night: night.number)


def last_good_night(store: Store) -> Night | None:
    return next((night for night in reversed(all_nights(store)) if night.finished), None)
