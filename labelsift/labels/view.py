"""The one view of what each example's label is now, and why. It only reads."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from labelsift.base.chunks import chunked
from labelsift.labels.arrays import STATE, LabelArrays
from labelsift.labels.names import checked_label
from labelsift.labels.resolver import Entry, Resolution, resolve
from labelsift.labels.tags import by_tag, is_tag_set, tag_set, tags_of
from labelsift.labels.versions import version_after
from labelsift.store.block_counts import BLOCK
from labelsift.store.examples import Examples, StoredRow
from labelsift.store.job_records import Layout
from labelsift.store.records import Arrival, Batch, BatchKind, Example, Judgement, Role, StoredExample, Undo
from labelsift.store.repositories import Store

# Above every real number, so that a staged batch is the newest.
_STAGED = 2**40


@dataclass(frozen=True)
class Counts:
    """`labels` and `unlabelled` leave out the dropped examples."""

    labels: dict[str, int]
    unlabelled: int
    dropped: int

    @staticmethod
    def of(tally: Counter[str | None], dropped: int) -> "Counts":
        """From a tally of labels, in which None counts the unlabelled."""
        ordered = sorted((+tally).items(), key=lambda item: (-item[1], item[0] or ""))
        return Counts({label: count for label, count in ordered if label is not None}, tally[None], dropped)

    @property
    def labelled(self) -> int:
        """How many examples have a label."""
        return sum(self.labels.values())

    @property
    def by_tag(self) -> dict[str, int]:
        """The same as `labels`, unless those are sets of tags."""
        return by_tag(self.labels.items())


@dataclass(frozen=True)
class Proposal:
    """A batch that has not been recorded. A dry run stops here."""

    kind: BatchKind
    role: Role
    judgements: list[Judgement]
    reason: str = ""
    who: str | None = None
    renames: dict[str, str] = field(default_factory=dict)
    retires: dict[str, list[str]] = field(default_factory=dict)
    # How many examples have the labels that it renames or retires.
    affected: int = 0
    # Recorded as undone, so that no job makes these changes again.
    undone: bool = False
    # What it would have done to the examples that people have decided. The count of wrong labels needs that.
    hypothetical: list[Judgement] = field(default_factory=list)

    def batch(self, number: int) -> Batch:
        """Its batch, as of now."""
        size, now = len(self.judgements) or self.affected, time.time()
        undo = Undo(time=now) if self.undone else None
        return Batch(
            number, self.kind, self.role, now, size, self.reason, self.who, self.renames, self.retires, undo=undo
        )

    def all_judgements(self) -> list[Judgement]:
        """The real and the hypothetical ones."""
        return [*self.judgements, *(each._replace(hypothetical=1) for each in self.hypothetical)]


class Evidence(NamedTuple):
    """All that stands of what has been said of one example."""

    row: StoredExample
    # Both oldest first. An example has no arrival left when every ingest that brought it has been undone.
    arrivals: list[Arrival]
    entries: list[Entry]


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
            for judgement in proposal.all_judgements():
                self._staged_entries[judgement.id].append(Entry(judgement._replace(batch=number), batch))
        self.refresh()

    def refresh(self) -> None:
        """See what other processes have published since."""
        self.store.head.refresh()
        self.renames: dict[str, str] = {}
        for batch in (class_changes := self.class_changes()):
            self.renames = batch.renames | {old: batch.renames.get(new, new) for old, new in self.renames.items()}
        # Each label that is no longer to be used, with those that it is split into. A merge ends a retirement.
        retired = (item for batch in class_changes for item in batch.retires.items())
        self.retired = {old: self.names(successors) for old, successors in retired if self.name(old) == old}
        self.basis = self.store.ledger.basis()
        self._examples: Examples | None = None

    def class_changes(self) -> Sequence[Batch]:
        """The standing batches that rename, merge or retire labels, oldest first."""
        return self.store.head.state.renames

    def _is_made(self, batch: Batch) -> bool:
        return True

    def _is_undone(self, batch: Batch) -> bool:
        return batch.undone

    def _has_arrived(self, arrival: Arrival) -> bool:
        return True

    @property
    def examples(self) -> Examples:
        """The examples as they stand."""
        if self._examples is None:
            decided: dict[int, Example] = {}
            for ids in chunked(self.unsettled_ids() | {*self._staged_entries}, BLOCK):
                for evidence in self.evidence(ids).values():
                    if resolution := self.resolve(evidence):
                        decided[evidence.row.example.seq] = resolution.example
            self._examples = self.store.examples.with_decided(decided)
        return self._examples

    def scan(self) -> Iterator[list[Example]]:
        """Chunks of all the examples, dropped ones too."""
        return self.examples.scan()

    def staging(self, proposal: Proposal) -> "LabelView":
        """A view that also shows this proposal."""
        return LabelView(self.store, [*self.staged, proposal]) if proposal.judgements else self

    def name(self, label: str | None) -> str | None:
        """What a label is called now, after renames and merges."""
        if self.renames and is_tag_set(label):
            return tag_set(self.names(tags_of(label)))
        return label and self.renames.get(label, label)

    def names(self, labels: Iterable[str]) -> list[str]:
        """`name` of each label."""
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
        """The labels that were renamed to this one, or merged into it."""
        return [old for old, new in self.renames.items() if new == label != old]

    def is_retired(self, label: str | None) -> bool:
        """Whether this present name, or any of its tags, is no longer to be used."""
        return bool(self.retired) and any(tag in self.retired for tag in tags_of(label))

    def label(self, example: Example) -> str | None:
        """The current label, under its present name."""
        return self.name(example.correction or example.given)

    def as_written(self, example: Example) -> str | None:
        """The current label, under the name that it was given by."""
        return example.correction or example.given

    def given(self, example: Example) -> str | None:
        """The given label, under its present name."""
        return self.name(example.given)

    def role(self, example: Example) -> Role:
        """Who has the last word on the example."""
        return Role(example.decided_by)

    def unjudged(self, example: Example, label: str | None) -> Example:
        """The example as it was before any verdict, when it had this label."""
        role = Role.SOURCE if label == self.given(example) else Role.MODEL
        return example._replace(correction=label, decided_by=int(role), reviewed=0, dropped=0)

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
        return (LabelArrays.of(rows, len(columns), self.name, self.retired) for rows in chunks)

    def arrays_of(self, examples: Iterable[Example], columns: Sequence[str] = ()) -> LabelArrays:
        """Like `arrays`, of examples that are at hand."""
        return LabelArrays.of(list(map(attrgetter(*STATE, *columns), examples)), len(columns), self.name, self.retired)

    def labelled_by_block(self, *, lagging: bool = False) -> dict[int, int]:
        """How many labelled examples each block of seqs has.

        `lagging` is much quicker in a busy store, and may leave out the verdicts and rows that are being saved.
        """
        state = self.store.head.state
        lagging = lagging and not state.all_unsettled and all(batch.kind == "verdict" for batch in state.unsettled)
        by_block = self.store.examples.blocks.counts(lagging=True) if lagging else self.examples.block_counts()
        blocks = sorted(by_block.items())
        return {
            block: sum(n for old, new, dropped, _, n in counts if (old or new) and not dropped)
            for block, counts in blocks
        }

    def counts(self) -> Counts:
        """How many examples have each label."""
        tally: Counter[str | None] = Counter()
        dropped = 0
        for given, correction, is_dropped, _, count in chain.from_iterable(self.examples.block_counts().values()):
            dropped += count * is_dropped
            tally[self.name(correction or given)] += count * (not is_dropped)
        return Counts.of(tally, dropped)

    def audited_labels(self) -> list[str]:
        """The labels or tags of the latest audit, under their present names."""
        run = self.store.runs.latest()
        classes = self.store.runs.value(f"{run.tag}/layout", Layout).classes if run else []
        return list(chain.from_iterable(map(tags_of, self.names(classes))))

    def known_labels(self) -> list[str]:
        """The labels or tags that may be given, the most frequent first.

        One that has lost its last example stays known until the next audit.
        """
        known = chain(self.counts().by_tag, self.audited_labels(), *self.retired.values())
        return [label for label in dict.fromkeys(known) if label not in self.retired]

    def history(
        self, ids: Iterable[str], *, undone: bool = False, hypothetical: bool = False
    ) -> dict[str, list[Entry]]:
        """Each example's standing judgements, oldest first, and if asked the undone and the hypothetical ones too.

        Language models' answers are not among them, as they belong to a text: see answers.py.
        """
        ids = list(dict.fromkeys(ids))
        judgements = self.store.ledger.judgements_of(ids)
        batches = self.store.ledger.batches({number for each in judgements for number in _supports(each)})
        fallen = {number for number, batch in batches.items() if self._is_undone(batch)}
        entries = [
            Entry(each, batch, not fallen.isdisjoint(_supports(each)))
            for each in judgements
            if (batch := batches.get(each.batch)) and batch.role != Role.JUDGE and self._is_made(batch)
        ]
        history = defaultdict(list)
        for entry in chain(entries, *(self._staged_entries[id_] for id_ in ids if id_ in self._staged_entries)):
            if (undone or not entry.undone) and (hypothetical or not entry.judgement.hypothetical):
                history[entry.judgement.id].append(entry)
        return history

    def arrivals(self, rows: Collection[StoredExample], *, undone: bool = False) -> dict[str, list[Arrival]]:
        """Each row's standing arrivals, oldest first, and if asked the undone ones too."""
        apart = self.store.arrivals.of(row.example.id for row in rows)
        found = {}
        for row in rows:
            own, lone = apart.get(row.example.id, []), row.lone_arrival
            found[row.example.id] = [lone, *(each for each in own if each.seq != lone.seq)] if lone else own
        batches = self.store.ledger.batches({each.batch for own in found.values() for each in own})
        fallen = {number for number, batch in batches.items() if self._is_undone(batch) and not undone}
        return {id_: [a for a in own if a.batch not in fallen and self._has_arrived(a)] for id_, own in found.items()}

    def evidence(self, ids: Iterable[str], *, hypothetical: bool = False) -> dict[str, Evidence]:
        """For those of these examples that are not deleted, whether they are shown or not."""
        return self.evidence_of(self.store.examples.stored(ids).values(), hypothetical=hypothetical)

    def evidence_of(self, stored: Iterable[StoredRow], *, hypothetical: bool = False) -> dict[str, Evidence]:
        """Like `evidence`, for rows that have been read already."""
        rows = {row.example.id: row for row in stored if isinstance(row, StoredExample)}
        arrivals, history = self.arrivals(rows.values()), self.history(rows, hypothetical=hypothetical)
        return {id_: Evidence(row, arrivals[id_], history[id_]) for id_, row in rows.items()}

    def resolve(self, evidence: Evidence) -> Resolution | None:
        """None if no arrival of the example stands."""
        version = version_after(evidence.arrivals)
        return resolve(version, evidence.entries, self.name, self.is_retired) if version else None

    def resolutions(self, examples: Sequence[Example]) -> list[Resolution]:
        """Why each of these examples is as it is."""
        evidence = self.evidence(example.id for example in examples if example.decided_by)
        found = {id_: resolution for id_, each in evidence.items() if (resolution := self.resolve(each))}
        return [found[e.id]._replace(example=e) if e.id in found else Resolution(e) for e in examples]

    def judgements_in(self, batches: Iterable[Batch]) -> list[Judgement]:
        """The real ones, by batch and then by id."""
        return [each for each in self.store.ledger.judgements_in(b.number for b in batches) if not each.hypothetical]

    def unsettled_ids(self) -> set[str]:
        """The examples whose rows may not show what has been published."""
        state = self.store.head.state
        reaching = [batch for batch in state.unsettled if batch.role != Role.JUDGE]
        # A rename can make or break a tie, and later copies fall with the verdict or order that they follow.
        kinds = {kind for batch in reaching if batch.renames for kind in ("verdict", "relabel")}
        kinds |= {"nightly" for batch in reaching if batch.undone and batch.role.is_person}
        # Retiring a label reopens every judgement for it, and a merge may end a retirement.
        has_retirements = any(batch.retires for batch in chain(reaching, self.class_changes()))
        reaches_all = state.all_unsettled or (has_retirements and any(batch.changes_classes for batch in reaching))
        if kinds or reaches_all:
            everything = self.store.ledger.batches().values()
            reaching += [b for b in everything if reaches_all or (b.kind in kinds and b.role.is_person)]
        return {each.id for each in self.judgements_in(reaching)} if reaching else set()


def _supports(judgement: Judgement) -> list[int]:
    """The batches that must all stand for the judgement to stand."""
    return [judgement.batch, *map(int, (judgement.follows or "").split())]
