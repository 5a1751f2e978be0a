"""Proposing changes: by hand, automatically, and to the labels' names."""

import difflib
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from labelsift.base.errors import LabelsiftError, listing
from labelsift.labels.resolver import Entry, last_words, outcome_of
from labelsift.labels.tags import spelt_out, tags_of
from labelsift.labels.view import LabelView, Proposal
from labelsift.store.records import Action, Example, Judgement, Role

log = logging.getLogger(__name__)


def change_to(
    view: LabelView,
    example: Example,
    action: Action,
    label: str | None,
    score: float | None = None,
    reason: str | None = None,
) -> Judgement:
    previous = view.label(example)
    if label == previous:
        # A label that is kept is written as it is stored, so that undoing a rename or merge restores it too.
        label = previous = example.correction or example.given
    return Judgement(0, example.id, action, label, previous, example.text_hash, example.given, score, reason)


def copies_of(view: LabelView, examples: Sequence[Example]) -> Iterator[tuple[Example, Example]]:
    """(one of the examples, another example with its cleaned text and label)"""
    originals = {view.copy_key(example): example for example in examples}
    named = {example.id for example in examples}
    for other in view.examples.find("text_hash", [example.text_hash for example in examples if example.text_hash]):
        original = originals.get(view.copy_key(other))
        if original and other.id not in named and other.dropped == original.dropped:
            yield original, other


def require_known_labels(
    view: LabelView, labels: Iterable[str], cure: str = "give --new-labels to add to them"
) -> None:
    known = view.known_labels()
    if unknown := [label for label in dict.fromkeys(chain(*map(tags_of, labels))) if view.name(label) not in known]:
        close = difflib.get_close_matches(unknown[0], known, n=1)
        hint = f" (did you mean {close[0]!r}?)" if close else ""
        raise LabelsiftError(f"unknown label {listing(unknown)}{hint}; the labels are {listing(known)}: {cure}")


def examples_named(view: LabelView, ids: Sequence[str]) -> list[Example]:
    found = view.examples.by_id(ids)
    if unknown := [id_ for id_ in dict.fromkeys(ids) if id_ not in found]:
        raise LabelsiftError(f"no example has the id {listing(unknown)}: take ids from `labelsift top --format ids`")
    return [found[id_] for id_ in dict.fromkeys(ids)]


def by_hand(view: LabelView, ids: Sequence[str], label: str | None, *, copies: bool, new_labels: bool) -> Proposal:
    """A person's order to give these examples a label, or with None to drop them."""
    examples = examples_named(view, ids)
    if label is not None and not new_labels:
        require_known_labels(view, [label])
    action: Action = "drop" if label is None else "label"
    changes = [change_to(view, example, action, label) for example in examples]
    others = [change_to(view, copy, action, label)._replace(copy=1) for _, copy in copies_of(view, examples)]
    others = [change for change in others if change.previous != change.label or action == "drop"]
    if others and not copies:
        log.info("%s copies of these examples keep their label; --copies includes them", f"{len(others):,}")
    reason = "dropped by hand" if label is None else f"set to {spelt_out(label)} by hand"
    return Proposal("relabel", Role.PERSON, changes + (others if copies else []), reason)


def without_repeats(view: LabelView, proposal: Proposal) -> tuple[Proposal, list[Entry]]:
    """A person's proposal less what its author has last said already, and the entries that said it."""
    history, new, repeated = view.history(change.id for change in proposal.changes), [], []
    for change in proposal.changes:
        old = last_words(history[change.id]).get(proposal.reviewer)
        if not old or old.text_hash != change.text_hash:
            new.append(change)
        elif outcome_of(old, view.name) == outcome_of(change, view.name) and change.copy >= old.copy:
            repeated += [entry for entry in history[change.id] if entry.change == old]
        # What a reviewer said of this very example stands against what they say of its copy.
        elif not (proposal.reviewer and change.copy and not old.copy):
            new.append(change)
    return replace(proposal, changes=new), repeated


def never_undone(view: LabelView, changes: Sequence[Judgement]) -> list[Judgement]:
    """Those of the changes that a job may make unasked."""
    history = view.history((change.id for change in changes), undone=True)

    def is_barred(new: Judgement) -> bool:
        undone = (old for old, batch, _ in history[new.id] if batch.undone and not batch.retracted)
        return any(outcome_of(old, view.name) == outcome_of(new, view.name) for old in undone)

    return [change for change in changes if not is_barred(change)]


def renaming(view: LabelView, old: Sequence[str], new: str, *, merge: bool) -> Proposal:
    """Rename a label, or merge some into one, for the examples that are here and those to come."""
    require_known_labels(view, old, "check the spelling")
    present = set(view.names(old))
    if view.name(new) != new and view.name(new) not in present:
        raise LabelsiftError(f"{new!r} now stands for {view.name(new)!r}: undo that batch, or choose another name")
    if not merge and new in view.known_labels():
        raise LabelsiftError(f"{new!r} is a label already: use `labelsift labels merge` to join the two")
    renames = dict.fromkeys(sorted(present - {new}), new)
    if not renames:
        raise LabelsiftError(f"that would leave {new!r} as it is: name another label to merge into it")
    return Proposal("rename", Role.PERSON, [], f"{', '.join(renames)} to {new}", renames=renames)
