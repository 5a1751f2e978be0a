"""Recording what reviewers say, and reading it back."""

import getpass
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from labelsift.relabel.changes import change_to, copies_of, require_known_labels
from labelsift.store import Action, Author, Batch, Change, Example, Store
from labelsift.store.decisions import majority, votes


@dataclass(frozen=True)
class Verdict:
    example: Example
    action: Action
    label: str | None = None


@dataclass(frozen=True)
class Judged:
    """The verdicts that stand on one text of one example."""

    id: str
    # The first of them: its `previous` is the label that was in question.
    first: Change
    reviewers: frozenset[str | None]
    # None while the votes are tied.
    action: Action | None
    label: str | None
    # Whether the majority named another label than the one in question.
    was_wrong: bool
    # Whether a reviewer saw this very example, and not only a copy of it.
    shown: bool


def default_reviewer() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "reviewer"


def judged(store: Store) -> dict[str, Judged]:
    """By id, in the order of their first verdicts. For an example that was edited, its last judged text."""
    batches = store.ledger.standing
    by_id: dict[str, list[Change]] = defaultdict(list)
    for change in store.ledger.of_batches([number for number, batch in batches.items() if batch.kind == "verdict"]):
        if by_id[change.id] and by_id[change.id][0].text_hash != change.text_hash:
            by_id[change.id].clear()
        by_id[change.id].append(change)
    result = {}
    for id_, changes in by_id.items():
        cast = votes(changes, batches)
        action, label = majority(cast.values(), store.ledger.renames) or (None, None)
        wrong = action == "label" and label != store.renamed(changes[0].previous)
        result[id_] = Judged(id_, changes[0], frozenset(cast), action, label, wrong, not all(c.copy for c in changes))
    return result


def record_verdicts(
    store: Store, verdicts: Sequence[Verdict], reviewer: str, *, new_labels: bool = False
) -> Batch | None:
    """One batch, which also covers the examples' copies. None if the reviewer has said all this before."""
    if not new_labels:
        require_known_labels(store, [verdict.label for verdict in verdicts if verdict.label])
    said = {verdict.example.id: verdict for verdict in verdicts}
    changes = {id_: change_to(store, v.example, v.action, v.label) for id_, v in said.items()}
    for original, copy in copies_of(store, [verdict.example for verdict in said.values()]):
        verdict = said[original.id]
        changes.setdefault(copy.id, change_to(store, copy, verdict.action, verdict.label)._replace(copy=1))
    for id_, history in store.ledger.of_examples(list(changes)).items():
        new, before = changes[id_], votes(history, store.ledger.standing).get(reviewer)
        if before and before.text_hash == new.text_hash:
            repeated = (before.action, store.renamed(before.label)) == (new.action, store.renamed(new.label))
            # What a reviewer said of this very example stands against what they say of its copy.
            if (new.copy and not before.copy) or (repeated and new.copy >= before.copy):
                del changes[id_]
    if not changes:
        return None
    return store.ledger.record("verdict", Author.PERSON, list(changes.values()), reviewer=reviewer)


def cover_late_copies(store: Store) -> list[Change]:
    """Changes that extend the majority's verdicts to the copies that have arrived since."""
    settled = {
        (each.first.text_hash, store.renamed(each.first.previous)): each
        for each in judged(store).values()
        if each.action and each.shown and each.first.text_hash
    }
    late = [
        example
        for example in store.examples.find("text_hash", [text_hash for text_hash, _ in settled])
        if not example.reviewed and (example.text_hash, store.label_of(example)) in settled
    ]
    history = store.ledger.of_examples([example.id for example in late], undone=True)
    changes = []
    for example in late:
        each = settled[example.text_hash, store.label_of(example)]
        if each.action and not any(store.ledger.batches[c.batch].author == Author.PERSON for c in history[example.id]):
            change = change_to(store, example, each.action, each.label, reason=f"a copy of {each.id}")
            changes.append(change._replace(copy=1))
    return changes
