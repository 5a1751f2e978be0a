"""Taking the models' suggestions for labels."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import islice

import numpy as np

from labelsift.belief.beliefs import Beliefs
from labelsift.labels.changes import change_to, copies_of
from labelsift.labels.held_out import HeldOutSet
from labelsift.labels.rules.applying import ruling, saved_rules
from labelsift.labels.verdicts import checked_examples
from labelsift.labels.view import Proposal
from labelsift.review.ranking import Filter, suspects
from labelsift.store.records import Example, Judgement, Role


def accept_top(current: Beliefs, frozen: HeldOutSet, count: int, only: Filter) -> Proposal:
    """The suggestion for each of the `count` most doubtful labels that a model may change, and their copies."""
    view, rules = current.view, saved_rules(current.view)
    doubted = (s for s in suspects(view, only, current) if s.suggested != s.label and s.supported and not s.provisional)
    free = (s for s in doubted if frozen.may_change(s.example, over=Role.MODEL))
    chosen = {
        s.example.id: s for s in islice((s for s in free if ruling(view, rules, s.example).allows(s.suggested)), count)
    }
    examples, changes = [suspect.example for suspect in chosen.values()], {}
    for original, example in [*zip(examples, examples, strict=True), *copies_of(view, examples)]:
        if frozen.may_change(example, over=Role.MODEL) and only.where.admits(example):
            change = change_to(view, example, "label", chosen[original.id].suggested, chosen[original.id].score)
            changes[example.seq] = change._replace(copy=int(example is not original))
    shadows = StandIns(current, frozen).shadows(changes)
    return Proposal(
        "relabel", Role.MODEL, list(changes.values()), f"the model's word for the top {count}", shadows=shadows
    )


class StandIns:
    """Tells what a model's changes would have done to the examples that people have decided.

    Each of those has a stand-in: the open example with its label, its suggestion and the nearest score.
    It would have been changed if its stand-in is, whatever policy, cap or filter chose the changes.
    """

    def __init__(self, current: Beliefs, frozen: HeldOutSet) -> None:
        self._view = view = current.view
        self._twins: dict[int, list[tuple[Example, str]]] = defaultdict(list)
        unchecked = (each.unchecked for each in checked_examples(view))
        examples = {example.seq: example for example in unchecked if frozen.may_change(example, over=Role.MODEL)}
        if not examples:
            return
        rows, ranked = current.of_examples(list(examples.values()), held_out=True).now, current.ranked
        ranked = ranked[(ranked["suggested"] != ranked["label"]) & ~np.isin(ranked["seq"], frozen.seqs)]
        for row in rows[(rows["suggested"] != rows["label"]) & rows["supported"]]:
            alike = ranked[ranked["label"] == row["label"]]
            alike = same if len(same := alike[alike["suggested"] == row["suggested"]]) else alike
            if len(alike):
                twin = alike["seq"][np.abs(alike["doubt"] - row["doubt"]).argmin()]
                self._twins[int(twin)].append((examples[int(row["seq"])], current.names[row["suggested"]]))

    def shadows(self, changes: Mapping[int, Judgement]) -> list[Judgement]:
        """`changes` is by the seq of their examples."""
        return [
            change_to(self._view, example, change.action, label if change.action == "label" else None)
            for seq, change in changes.items()
            for example, label in self._twins.get(seq, ())
        ]
