"""Making and undoing batches of changes."""

import difflib
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from labelsift.audit.runs import latest_scores
from labelsift.errors import BadRecordError, LabelsiftError, listing
from labelsift.labels.names import label_name
from labelsift.store import Action, Author, Batch, BatchKind, Change, Example, Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Proposal:
    """A batch that has not been recorded. A dry run stops here."""

    kind: BatchKind
    author: Author
    changes: list[Change]
    reason: str = ""

    def commit(self, store: Store, *, undone: bool = False) -> Batch | None:
        if not self.changes:
            return None
        return store.ledger.record(self.kind, self.author, self.changes, reason=self.reason, undone=undone)


def change_to(
    store: Store,
    example: Example,
    action: Action,
    label: str | None,
    score: float | None = None,
    reason: str | None = None,
) -> Change:
    previous = store.label_of(example)
    if label == previous:
        # A label that is kept is written as it is stored, so that undoing a rename or merge restores it too.
        label = previous = example.correction or example.given
    return Change(0, example.id, action, label, previous, example.text_hash, example.given, score, reason)


def copies_of(store: Store, examples: Sequence[Example]) -> Iterator[tuple[Example, Example]]:
    """(one of the examples, another example with its cleaned text and label)"""
    originals = {(example.text_hash, store.label_of(example)): example for example in examples if example.text_hash}
    named = {example.id for example in examples}
    for other in store.examples.find("text_hash", [text_hash for text_hash, _ in originals]):
        original = originals.get((other.text_hash, store.label_of(other)))
        if original and other.id not in named and other.dropped == original.dropped:
            yield original, other


def known_labels(store: Store) -> list[str]:
    """Most frequent first. A label that has lost its last example stays known until the next audit."""
    scores = latest_scores(store)
    audited = [str(store.renamed(label)) for label in scores.layout.classes] if scores else []
    return list(dict.fromkeys([*store.counts().labels, *audited]))


def checked_label(value: object) -> str:
    """A label as the user typed it, in the spelling that ingest would give it."""
    with suppress(BadRecordError):
        if name := label_name(value):
            return name
    raise LabelsiftError(f"{listing([value])} cannot be a label: give a short name")


def require_known_labels(store: Store, labels: Iterable[str], cure: str = "give --new-labels to add to them") -> None:
    known = known_labels(store)
    if unknown := [label for label in dict.fromkeys(labels) if store.renamed(label) not in known]:
        close = difflib.get_close_matches(unknown[0], known, n=1)
        hint = f" (did you mean {close[0]!r}?)" if close else ""
        raise LabelsiftError(f"unknown label {listing(unknown)}{hint}; the labels are {listing(known)}: {cure}")


def examples_named(store: Store, ids: Sequence[str]) -> list[Example]:
    found = store.examples.by_id(ids)
    if unknown := [id_ for id_ in dict.fromkeys(ids) if id_ not in found]:
        raise LabelsiftError(f"no example has the id {listing(unknown)}: take ids from `labelsift top --format ids`")
    return [found[id_] for id_ in dict.fromkeys(ids)]


def by_hand(
    store: Store,
    ids: Sequence[str],
    label: str | None,
    *,
    copies: bool = False,
    new_labels: bool = False,
    reason: str = "",
) -> Proposal:
    """A person's order to give these examples a label, or with None to drop them."""
    examples = examples_named(store, ids)
    if label is not None and not new_labels:
        require_known_labels(store, [label])
    action: Action = "drop" if label is None else "label"
    changes = [change_to(store, example, action, label) for example in examples]
    others = [change_to(store, copy, action, label)._replace(copy=1) for _, copy in copies_of(store, examples)]
    others = [change for change in others if change.previous != change.label]
    if others and not copies:
        log.info("%s copies of these examples keep their label; --copies includes them", f"{len(others):,}")
    default_reason = "dropped by hand" if label is None else f"set to {label} by hand"
    return Proposal("relabel", Author.PERSON, changes + (others if copies else []), reason or default_reason)


def never_undone(store: Store, changes: Sequence[Change]) -> list[Change]:
    """Those of the changes that an automatic job may make: not undone before, and on no person's ground."""
    history, batches = (store.ledger.of_examples([change.id for change in changes], undone=True), store.ledger.batches)

    def bars(old: Change, new: Change) -> bool:
        if batches[old.batch].undone:
            return (old.action, store.renamed(old.label)) == (new.action, store.renamed(new.label))
        return batches[old.batch].author == Author.PERSON

    return [change for change in changes if not any(bars(old, change) for old in history[change.id])]


def batch_numbered(store: Store, number: int) -> Batch:
    if number not in store.ledger.batches:
        raise LabelsiftError(f"there is no batch {number}: `labelsift history` lists them")
    return store.ledger.batches[number]


def undo(store: Store, numbers: Sequence[int], *, dry_run: bool = False) -> list[Batch]:
    batches = [batch_numbered(store, number) for number in numbers]
    standing = [batch for batch in batches if not batch.undone]
    if not standing:
        raise LabelsiftError(f"batch {numbers[0]} is already undone: `labelsift history` shows which stand")
    for batch in [] if dry_run else reversed(standing):
        store.ledger.undo(batch)
    return standing


def rename_labels(store: Store, old: Sequence[str], new: str, *, merge: bool, dry_run: bool = False) -> Batch | None:
    """Rename a label, or merge some into one, for the examples that are here and those to come."""
    require_known_labels(store, old, "check the spelling")
    present = {str(store.renamed(name)) for name in old}
    if store.renamed(new) != new and store.renamed(new) not in present:
        raise LabelsiftError(f"{new!r} now stands for {store.renamed(new)!r}: undo that batch, or choose another name")
    if not merge and new in known_labels(store):
        raise LabelsiftError(f"{new!r} is a label already: use `labelsift labels merge` to join the two")
    renames = dict.fromkeys(sorted(present - {new}), new)
    if not renames:
        raise LabelsiftError(f"that would leave {new!r} as it is: name another label to merge into it")
    if dry_run:
        return None
    return store.ledger.record("rename", Author.PERSON, [], reason=f"{', '.join(renames)} to {new}", renames=renames)
