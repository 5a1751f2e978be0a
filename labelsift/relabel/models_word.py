"""Taking the model's word for the most doubtful labels."""

from itertools import islice

from labelsift.relabel.changes import Proposal, change_to, copies_of
from labelsift.relabel.ranking import Filter, suspects
from labelsift.relabel.rules import ruling, saved_rules
from labelsift.store import Author, Store


def models_word(store: Store, count: int, only: Filter) -> Proposal:
    """The suggestion for each of the `count` most doubtful labels that a model may change, and their copies."""
    doubted = (s for s in suspects(store, only) if s.suggested != s.label and s.supported and not s.provisional)
    rules = saved_rules(store)
    free = (s for s in doubted if s.example.decided_by <= Author.MODEL)
    chosen = {
        s.example.id: s for s in islice((s for s in free if ruling(store, rules, s.example).allows(s.suggested)), count)
    }
    examples = [suspect.example for suspect in chosen.values()]
    changes = [
        change_to(store, example, "label", chosen[original.id].suggested, chosen[original.id].score)._replace(
            copy=int(example is not original)
        )
        for original, example in [*zip(examples, examples, strict=True), *copies_of(store, examples)]
        if example.decided_by <= Author.MODEL
    ]
    return Proposal("relabel", Author.MODEL, changes, f"the model's word for the top {count}")
