"""How an example's current label follows from its changes."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from labelsift.store.records import Action, Batch, Example, Judgement, Role

Outcome = tuple[Action, str | None]
# Gives a label's present name.
Naming = Callable[[str | None], str | None]


class Entry(NamedTuple):
    change: Judgement
    batch: Batch
    # Whether its batch is undone, or a batch that it follows from.
    undone: bool = False


def outcome_of(change: Judgement, name: Naming) -> Outcome:
    return change.action, name(change.label)


def last_words(entries: Iterable[Entry]) -> dict[str | None, Judgement]:
    """Each reviewer's last verdict. A person's `relabel` is an order, and sets aside the verdicts before it."""
    said: dict[str | None, Judgement] = {}
    for change, batch, _ in entries:
        if batch.author == Role.PERSON:
            if batch.kind != "verdict" or None in said:
                said.clear()
            said[batch.reviewer] = change
    return said


def majority(said: Collection[Judgement], name: Naming) -> list[Judgement]:
    """The verdicts that most reviewers gave; none in a tie."""
    tally = Counter(outcome_of(change, name) for change in said).most_common(2)
    if not tally or (len(tally) == 2 and tally[0][1] == tally[1][1]):
        return []
    return [change for change in said if outcome_of(change, name) == tally[0][0]]


def in_force(example: Example, entries: Iterable[Entry]) -> list[Entry]:
    """A person's correction outlives an edit of the text, which only reopens review, unless the source
    changes the label too. What a rule or model made of a text goes with that text.
    """
    return [
        entry
        for entry in entries
        if entry.change.text_hash == example.text_hash
        or (entry.batch.author == Role.PERSON and entry.change.given == example.given)
    ]


def decide(example: Example, entries: Iterable[Entry], name: Naming) -> Example:
    """The example as these standing changes, oldest first, leave it."""
    entries = in_force(example, entries)
    decided = example._replace(correction=None, decided_by=0, reviewed=0, dropped=0)
    for change, batch, _ in sorted(entries, key=lambda entry: entry.batch.author):
        if batch.kind != "verdict":
            decided = _applied(decided, change, batch.author)
    on_this_text = last_words(entry for entry in entries if entry.change.text_hash == example.text_hash)
    said = (on_this_text or last_words(entries)).values()
    if winners := majority(said, name):
        # The label as it was written, so that undoing a rename also undoes it here.
        return _applied(decided, winners[0], Role.PERSON)._replace(reviewed=int(bool(on_this_text)))
    if not said:
        return decided
    # A tie stays open to people only, and sets aside an automatic change that none of them chose.
    chosen = {name(change.label) for change in said if change.label}
    if decided.decided_by < Role.PERSON and name(decided.correction) not in chosen:
        decided = decided._replace(correction=None, dropped=0)
    return decided._replace(decided_by=int(Role.PERSON))


def _applied(example: Example, change: Judgement, author: Role) -> Example:
    correction = change.label if change.action == "label" else example.correction
    return example._replace(correction=correction, dropped=int(change.action == "drop"), decided_by=int(author))
