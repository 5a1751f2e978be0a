"""Saving the answer to one question, and taking it back."""

from labelsift.base.errors import LabelsiftError
from labelsift.labels.recording import batch_numbered, record_batch, take_back
from labelsift.labels.resolver import last_words
from labelsift.labels.verdicts import Verdict, verdicts_proposal
from labelsift.labels.view import LabelView
from labelsift.store.records import Action


def save_answer(
    view: LabelView, reviewer: str, seq: int, shown: str | None, action: Action, label: str | None
) -> int | None:
    """The number of the batch that says so, which is an earlier one if the answer was sent twice.

    None if, since it was shown, the source has edited or deleted the example, or a person's `relabel` has settled it.
    """
    # Another reviewer or a night may have changed its label too.
    view.refresh()
    if not (example := view.examples.by_seq([seq]).get(seq)):
        return None
    said = last_words(view.history([example.id])[example.id])
    if None in said and example.reviewed:
        return None
    if batch := record_batch(view, verdicts_proposal(view, [Verdict(example, action, label, shown)], reviewer)):
        return batch.number
    return last_words(view.history([example.id])[example.id])[reviewer].batch


def retract(view: LabelView, reviewer: str, number: int) -> None:
    batch = batch_numbered(view, number)
    if batch.kind != "verdict" or batch.reviewer != reviewer:
        raise LabelsiftError(f"batch {number} is not a verdict of yours: ask the owner to undo it")
    if not batch.undone:
        take_back(view, [batch], retracted=True)
