"""The one view of what each example's label is now, and why. It only reads."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter

from labelsift.base.chunks import chunked
from labelsift.labels.arrays import STATE, LabelArrays
from labelsift.labels.names import checked_label
from labelsift.labels.resolver import Entry, decide, in_force, outcome_of
from labelsift.labels.tags import by_tag, is_tag_set, tag_set, tags_of
from labelsift.store.examples import BLOCK, Examples
from labelsift.store.job_records import Layout
from labelsift.store.records import Batch, BatchKind, Example, Judgement, Role
from labelsift.store.repositories import Store

# Above every real number, so that a staged batch is the newest.
_STAGED = 2**40


@dataclass(frozen=True)
class Counts:
    """`labels` and `unlabelled` leave out the dropped examples."""

    labels: dict[str, int]
    unlabelled: int
    dropped: int

    @property
    def labelled(self) -> int:
        return sum(self.labels.values())

    @property
    def by_tag(self) -> dict[str, int]:
        """The same as `labels`, unless those are sets of tags."""
        return by_tag(self.labels.items())


@dataclass(frozen=True)
class Proposal:
    """A batch that has not been recorded. A dry run stops here."""

    kind: BatchKind
    author: Role
    changes: list[Judgement]
    reason: str = ""
    reviewer: str | None = None
    renames: dict[str, str] = field(default_factory=dict)
    # Recorded as undone, so that no job makes these changes again.
    undone: bool = False
    shadows: list[Judgement] = field(default_factory=list)

    def batch(self, number: int) -> Batch:
        size = len(self.changes)
        return Batch(
            number, self.kind, self.author, time.time(), size, self.reason, self.reviewer, self.renames, self.undone
        )

    def lines(self) -> list[Judgement]:
        return [*self.changes, *(shadow._replace(shadow=1) for shadow in self.shadows)]


class LabelView:
    """The store as of the last `refresh`, with any `staged` proposals as if they were recorded.

    A batch shows whole from the moment that it is published, whether or not its writer has lived to bring
    the examples' rows in line.
    """

    def __init__(self, store: Store, staged: Sequence[Proposal] = ()) -> None:
        self.store = store
        self.staged = tuple(staged)
        self._staged_entries: dict[str, list[Entry]] = defaultdict(list)
        for number, proposal in enumerate(staged, _STAGED):
            batch = proposal.batch(number)
            for change in proposal.lines():
                self._staged_entries[change.id].append(Entry(change._replace(batch=number), batch))
        self.refresh()

    def refresh(self) -> None:
        self.renames: dict[str, str] = {}
        for batch in self.store.head.refresh().renames:
            self.renames = batch.renames | {old: batch.renames.get(new, new) for old, new in self.renames.items()}
        self.basis = self.store.ledger.basis()
        self._examples: Examples | None = None

    @property
    def examples(self) -> Examples:
        if self._examples is None:
            decided: dict[int, Example] = {}
            for ids in chunked(self.reached_by(self.store.head.state.unsettled) | {*self._staged_entries}, BLOCK):
                decided |= {now.seq: now for now in self.decided(self.store.examples.find("id", ids))}
            self._examples = self.store.examples.with_decided(decided)
        return self._examples

    def staging(self, proposal: Proposal) -> "LabelView":
        return LabelView(self.store, [*self.staged, proposal]) if proposal.changes else self

    def name(self, label: str | None) -> str | None:
        """What a label is called now, after renames and merges."""
        if self.renames and is_tag_set(label):
            return tag_set(self.names(tags_of(label)))
        return label and self.renames.get(label, label)

    def names(self, labels: Iterable[str]) -> list[str]:
        return [self.name(label) or label for label in labels]

    def typed(self, value: object) -> str:
        """A label as a user gives it. Tags come as a list, or in one string with commas between them."""
        if not self.store.settings.get().tags:
            return checked_label(value)
        if isinstance(value, str) and not is_tag_set(value) and value not in self.known_labels():
            value = [tag for tag in value.split(",") if tag.strip()]
        tags = tags_of(value) if isinstance(value, str) else value if isinstance(value, Iterable) else [value]
        return tag_set(map(checked_label, tags))

    def earlier_names(self, label: str) -> list[str]:
        return [old for old, new in self.renames.items() if new == label != old]

    def label(self, example: Example) -> str | None:
        return self.name(example.correction or example.given)

    def given(self, example: Example) -> str | None:
        """The given label, under its present name."""
        return self.name(example.given)

    def author(self, example: Example) -> Role:
        """Who decided the label."""
        return Role(example.decided_by)

    def unjudged(self, example: Example, label: str | None) -> Example:
        """The example as it was before any verdict, when it had this label."""
        author = Role.SOURCE if label == self.given(example) else Role.MODEL
        return example._replace(correction=label, decided_by=int(author), reviewed=0, dropped=0)

    def copy_key(self, example: Example) -> tuple[int | str, str | None]:
        """Equal for copies, and only for them."""
        return example.text_hash or example.id, self.label(example)

    def arrays(
        self, columns: Sequence[str] = (), *, start: int = 0, seqs: Iterable[int] | None = None, as_given: bool = False
    ) -> Iterator[LabelArrays]:
        """Chunks of the examples from `start` on, or of those with these `seqs`. `as_given` ignores every change."""
        wanted = [*STATE, *columns]
        if seqs is None:
            chunks = self.examples.scan_columns(wanted, start)
        else:
            chunks = (self.examples.columns_of("seq", chunk, wanted) for chunk in chunked(seqs, BLOCK))
        if as_given:
            chunks = ([(*row[:2], None, 0, 0, 0, *row[len(STATE) :]) for row in rows] for rows in chunks)
        return (LabelArrays.of(rows, len(columns), self.name) for rows in chunks)

    def arrays_of(self, examples: Iterable[Example], columns: Sequence[str] = ()) -> LabelArrays:
        return LabelArrays.of(list(map(attrgetter(*STATE, *columns), examples)), len(columns), self.name)

    def labelled_by_block(self) -> dict[int, int]:
        blocks = sorted(self.examples.block_counts().items())
        return {
            block: sum(n for old, new, dropped, _, n in counts if (old or new) and not dropped)
            for block, counts in blocks
        }

    def counts(self) -> Counts:
        tally: Counter[str | None] = Counter()
        dropped = 0
        for given, correction, is_dropped, _, count in chain.from_iterable(self.examples.block_counts().values()):
            dropped += count * is_dropped
            tally[self.name(correction or given)] += count * (not is_dropped)
        ordered = sorted((+tally).items(), key=lambda item: (-item[1], item[0] or ""))
        return Counts({label: count for label, count in ordered if label is not None}, tally[None], dropped)

    def known_labels(self) -> list[str]:
        """Or tags, the most frequent first. One that has lost its last example stays known until the next audit."""
        run = self.store.runs.latest()
        audited = self.store.runs.value(f"{run.tag}/layout", Layout).classes if run else []
        return list(dict.fromkeys(chain(self.counts().by_tag, *map(tags_of, self.names(audited)))))

    def history(self, ids: Iterable[str], *, undone: bool = False, shadows: bool = False) -> dict[str, list[Entry]]:
        """Each example's standing changes, oldest first, and if asked the undone ones and the shadows too."""
        ids = list(dict.fromkeys(ids))
        changes = self.store.ledger.changes_to(ids)
        batches = self.store.ledger.batches({number for change in changes for number in _supports(change)})
        entries = [
            Entry(change, batches[change.batch], any(n in batches and batches[n].undone for n in _supports(change)))
            for change in changes
            if change.batch in batches
        ]
        history = defaultdict(list)
        for entry in chain(entries, *(self._staged_entries[id_] for id_ in ids if id_ in self._staged_entries)):
            if (undone or not entry.undone) and (shadows or not entry.change.shadow):
                history[entry.change.id].append(entry)
        return history

    def decided(self, examples: Sequence[Example]) -> list[Example]:
        """The examples as their changes leave them."""
        history = self.history(example.id for example in examples)
        return [decide(example, history[example.id], self.name) for example in examples]

    def why(self, examples: Sequence[Example]) -> dict[str, Entry]:
        """The change that decides each example, for those that are dropped or have left their given label."""
        changed = [example for example in examples if example.dropped or self.label(example) != self.given(example)]
        history, deciding = self.history(example.id for example in changed), {}
        for example in changed:
            outcome = ("drop", None) if example.dropped else ("label", self.label(example))
            alike = [e for e in in_force(example, history[example.id]) if outcome_of(e.change, self.name) == outcome]
            if alike:  # Unless its batch came after this view was made.
                deciding[example.id] = max(alike, key=lambda entry: (entry.batch.author, entry.batch.number))
        return deciding

    def changes_in(self, batches: Iterable[Batch]) -> list[Judgement]:
        return [change for change in self.store.ledger.changes_in(b.number for b in batches) if not change.shadow]

    def reached_by(self, batches: Sequence[Batch]) -> set[str]:
        """The ids of the examples whose label may depend on whether these batches stand."""
        reaching = list(batches)
        # A rename can make or break a tie, and later copies fall with the verdict that they follow.
        kinds = {"verdict" for batch in batches if batch.renames}
        kinds |= {"nightly" for batch in batches if batch.undone and batch.kind == "verdict"}
        if kinds:
            reaching += [b for b in self.store.ledger.batches().values() if b.kind in kinds and b.author == Role.PERSON]
        return {change.id for change in self.changes_in(reaching)} if reaching else set()


def _supports(change: Judgement) -> list[int]:
    return [change.batch, *map(int, (change.follows or "").split())]
