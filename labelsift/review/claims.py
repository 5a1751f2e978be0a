"""The questions that have been put to reviewers, with the labels that they were shown."""

import time
from collections.abc import Collection, Sequence

from labelsift.audit import Suspect
from labelsift.labels import LabelView
from labelsift.store import Claim, Example


def claim(view: LabelView, suspects: Sequence[Suspect], reviewer: str) -> None:
    shelf, now = view.store.claims, time.time()
    before = shelf.read(suspect.example.id for suspect in suspects)
    shelf.put({
        s.example.id: [
            *(other for other in before.get(s.example.id, ()) if other.reviewer != reviewer),
            Claim(reviewer, now, s.example.seq, s.label, s.suggested),
        ]
        for s in suspects
    })  # fmt: skip


def claims_on(view: LabelView, examples: Collection[Example], reviewer: str) -> dict[str, Claim]:
    """By id: the reviewer's own claim on the example's present version, or else the latest.

    A sheet is often read in by another login than the one that it was printed for.
    """
    stored, history = view.store.claims.read(example.id for example in examples), view.history(e.id for e in examples)
    found = {}
    for example in examples:
        # A claim ends once its question is answered: a later verdict is on what the reviewer saw since.
        answered = max((batch.time for _, batch, _ in history[example.id] if batch.reviewer == reviewer), default=0)
        if claims := [c for c in stored.get(example.id, ()) if c.seq == example.seq and c.time > answered]:
            found[example.id] = max(claims, key=lambda each: (each.reviewer == reviewer, each.time))
    return found
