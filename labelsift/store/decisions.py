"""How an example's current label follows from its changes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from labelsift.store.records import Action, Author, Batch, Change, Example

Outcome = tuple[Action, str | None]


def votes(changes: Iterable[Change], batches: Mapping[int, Batch]) -> dict[str | None, Change]:
    """Each reviewer's last word. A person's `relabel` is an order, and sets aside the votes before it."""
    cast: dict[str | None, Change] = {}
    for change in sorted(changes, key=lambda change: change.batch):
        batch = batches[change.batch]
        if batch.author == Author.PERSON:
            if batch.kind != "verdict" or None in cast:
                cast.clear()
            cast[batch.reviewer] = change
    return cast


def majority(cast: Iterable[Change], renames: Mapping[str, str]) -> Outcome | None:
    """What most reviewers said, or None for a tie."""
    tally = Counter((c.action, c.label and renames.get(c.label, c.label)) for c in cast).most_common(2)
    if not tally or (len(tally) == 2 and tally[0][1] == tally[1][1]):
        return None
    return tally[0][0]


def decide(
    example: Example, changes: Sequence[Change], batches: Mapping[int, Batch], renames: Mapping[str, str]
) -> Example:
    """The example as these changes, all of batches that stand, leave it.

    A correction outlives an edit of the text, which only reopens review. It lapses when the source
    changes both text and label, for then nothing is left of what was corrected.
    """
    changes = [c for c in changes if c.text_hash == example.text_hash or c.given == example.given]
    decided = example._replace(correction=None, decided_by=0, reviewed=0, dropped=0)
    for change in sorted(changes, key=lambda change: (batches[change.batch].author, change.batch)):
        batch = batches[change.batch]
        if batch.kind != "verdict":
            decided = _applied(decided, (change.action, change.label), batch.author)

    on_this_text = votes((c for c in changes if c.text_hash == example.text_hash), batches)
    cast = (on_this_text or votes(changes, batches)).values()
    if outcome := majority(cast, renames):
        # The label as it was written, so that undoing a rename also undoes it here.
        written = next(c.label for c in cast if majority([c], renames) == outcome)
        decided = _applied(decided, (outcome[0], written), Author.PERSON)
        return decided._replace(reviewed=int(bool(on_this_text)))
    if not cast:
        return decided
    # A tie stays open to people only, and sets aside an automatic change that none of them chose.
    chosen = {c.label and renames.get(c.label, c.label) for c in cast}
    label = decided.correction
    if decided.decided_by < Author.PERSON and (not label or renames.get(label, label) not in chosen):
        decided = decided._replace(correction=None, dropped=0)
    return decided._replace(decided_by=int(Author.PERSON))


def _applied(example: Example, outcome: Outcome, author: Author) -> Example:
    action, label = outcome
    correction = label if action == "label" else example.correction
    return example._replace(correction=correction, dropped=int(action == "drop"), decided_by=int(author))
