"""What reviewers say, and what stands of it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from labelsift.labels.changes import change_to, copies_of, never_undone, without_repeats
from labelsift.labels.resolver import Entry, decide, last_words, majority, outcome_of
from labelsift.labels.view import LabelView, Proposal
from labelsift.store.records import Action, Example, Judgement, Role


@dataclass(frozen=True)
class Verdict:
    example: Example
    action: Action
    label: str | None = None
    # The label that the reviewer saw, if that is known. A night may have changed it since.
    shown: str | None = None


@dataclass(frozen=True)
class Judged:
    """The verdicts that stand on one text of one example."""

    id: str
    text_hash: int
    # The label that the first reviewer saw.
    in_question: str | None
    reviewers: frozenset[str | None]
    # None while the verdicts are tied.
    action: Action | None
    label: str | None
    # The batches of the majority's verdicts.
    batches: tuple[int, ...]
    # Whether a reviewer saw this very example, and not only a copy of it.
    seen: bool

    @property
    def was_wrong(self) -> bool:
        return self.action == "label" and self.label != self.in_question

    def is_open(self, reviewers_wanted: int) -> bool:
        return self.seen and (self.action is None or len(self.reviewers) < reviewers_wanted)


def judged(view: LabelView, latest: float = math.inf) -> dict[str, Judged]:
    """By id, in the order of their first verdicts. For an example that was edited, its last judged text.

    With `latest`, it may stop once it has so many examples, and then costs the same however long the history.
    """
    entries: list[Entry] = []
    seen: set[str] = set()
    for batches in view.store.ledger.newest_first():
        verdicts = {batch.number: batch for batch in batches if batch.kind == "verdict" and not batch.undone}
        changes = view.changes_in(verdicts.values())
        entries[:0] = [Entry(change, verdicts[change.batch]) for change in changes]
        seen.update(change.id for change in changes if not change.copy)
        if len(seen) >= latest:
            break
    by_id: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        own = by_id[entry.change.id]
        if own and own[0].change.text_hash != entry.change.text_hash:
            own.clear()
        own.append(entry)
    return {id_: _judged(view, own) for id_, own in by_id.items()}


def _judged(view: LabelView, entries: Sequence[Entry]) -> Judged:
    first, said = entries[0].change, last_words(entries)
    winners = majority(said.values(), view.name)
    action, label = outcome_of(winners[0], view.name) if winners else (None, None)
    return Judged(
        first.id, first.text_hash, view.name(first.shown or first.previous), frozenset(said), action, label,
        tuple(change.batch for change in winners), not all(entry.change.copy for entry in entries),
    )  # fmt: skip


class Checked(NamedTuple):
    """An example on which a person has the last word."""

    example: Example
    # As rules and models would have left it without them.
    unchecked: Example
    # None if they dropped it, or found it ambiguous.
    truth: str | None


def checked_examples(view: LabelView) -> list[Checked]:
    batches = [b for b in view.store.ledger.batches().values() if b.author == Role.PERSON and not b.undone]
    examples = sorted(e for e in view.examples.find("id", (c.id for c in view.changes_in(batches))) if e.reviewed)
    history, checked = view.history((example.id for example in examples), shadows=True), []
    for example in examples:
        entries = [entry for entry in history[example.id] if entry.change.text_hash == example.text_hash]
        winners = majority(last_words(entries).values(), view.name)
        unchecked = decide(example, (entry for entry in entries if entry.batch.author != Role.PERSON), view.name)
        checked.append(Checked(example, unchecked, view.name(winners[0].label) if winners else None))
    return checked


def verdicts_proposal(view: LabelView, verdicts: Sequence[Verdict], reviewer: str) -> Proposal:
    """One batch, which also covers the examples' copies, without what the reviewer has said before."""
    said = {verdict.example.id: verdict for verdict in verdicts}

    def change(example: Example, verdict: Verdict) -> Judgement:
        shown = verdict.shown if view.name(verdict.shown) != view.label(example) else None
        return change_to(view, example, verdict.action, verdict.label)._replace(
            shown=shown, copy=int(example.id not in said)
        )

    examples = [verdict.example for verdict in said.values()]
    pairs = [*zip(examples, examples, strict=True), *copies_of(view, examples)]
    changes = [change(example, said[original.id]) for original, example in pairs]
    return without_repeats(view, Proposal("verdict", Role.PERSON, changes, reviewer=reviewer))[0]


def late_copies(view: LabelView) -> list[Judgement]:
    """Changes that extend the majority's verdicts to the copies that have arrived since."""
    closed = {(j.text_hash, j.in_question): j for j in judged(view).values() if j.action and j.seen and j.text_hash}
    copies = view.examples.find("text_hash", [text_hash for text_hash, _ in closed])
    changes = []
    for example in (example for example in copies if example.decided_by < Role.PERSON):
        if (each := closed.get((example.text_hash, view.label(example)))) and each.action:
            change = change_to(view, example, each.action, each.label, reason=f"a copy of {each.id}")
            changes.append(change._replace(copy=1, follows=" ".join(map(str, each.batches))))
    return never_undone(view, changes)
