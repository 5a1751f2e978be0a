"""Applying rules to a store, and keeping them in it."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from labelsift.audit.runs import Scores, latest_scores
from labelsift.errors import LabelsiftError
from labelsift.features.scripts import letters_by_script
from labelsift.relabel.beliefs import Beliefs, state_of
from labelsift.relabel.changes import Proposal, change_to, known_labels, require_known_labels
from labelsift.relabel.rule_files import Rule, read_rules
from labelsift.store import Author, Change, Example, Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ruling:
    """What the rules say of one example: labels, each with the name of a rule that says so."""

    set: dict[str, str]
    ruled_out: dict[str, str]

    @property
    def conflict(self) -> tuple[str, ...]:
        names = [*self.set.values(), *(self.ruled_out[label] for label in self.set if label in self.ruled_out)]
        return tuple(names) if len(names) > 1 else ()

    def allows(self, label: str | None) -> bool:
        return label not in self.ruled_out and (not self.set or label in self.set)


def ruling(store: Store, rules: Sequence[Rule], example: Example) -> Ruling:
    """`when` looks at the given label, so that one rule's change never sets off another rule."""
    result, given = Ruling({}, {}), store.renamed(example.given)
    letters = letters_by_script(example.clean) if any(rule.script for rule in rules) else {}
    for rule in rules:
        if (not rule.when or given in map(store.renamed, rule.when)) and rule.matches(example, letters):
            if rule.set is not None:
                result.set.setdefault(str(store.renamed(rule.set)), rule.name)
            result.ruled_out.update({str(store.renamed(label)): rule.name for label in rule.rules_out})
    return result


def check_labels(store: Store, rules: Sequence[Rule], *, new_labels: bool) -> None:
    for rule in rules:
        try:
            require_known_labels(store, [] if new_labels else rule.labels())
        except LabelsiftError as error:
            raise LabelsiftError(f"rule {rule.name!r}: {error}") from None


def saved_rules(store: Store) -> list[Rule]:
    return store.documents.read("store", "rules", list[Rule]) or []


def save_rules(store: Store, rules: Sequence[Rule], *, new_labels: bool = False) -> None:
    """Comments are not saved: they may quote posts that are later deleted."""
    check_labels(store, rules, new_labels=new_labels)
    store.documents.write("store", "rules", list(rules))


def _best_remaining(
    beliefs: Beliefs | None, labels: list[str], barred: list[tuple[Example, Ruling]]
) -> list[str | None]:
    orders: dict[int, list[str]] = {}
    if beliefs and barred:
        by_seq = {example.seq: example for example, _ in barred}
        rows = beliefs.scores.rows(np.array(list(by_seq), np.int64))
        logits = beliefs.of(rows, [state_of(by_seq[seq]) for seq in rows["seq"].tolist()]).logits
        for seq, classes in zip(
            rows["seq"].tolist(), np.take_along_axis(rows["classes"], np.argsort(-logits), 1), strict=True
        ):
            orders[seq] = [beliefs.names[number] for number in classes]
    best = []
    for example, ruled in barred:
        left = [label for label in orders.get(example.seq, labels) if ruled.allows(label)]
        best.append(left[0] if len(left) == 1 or (left and example.seq in orders) else None)
    return best


def apply_rules(
    store: Store, rules: Sequence[Rule], scores: Scores | None, *, start: int = 0, quiet: bool = False
) -> Proposal:
    """The changes that the rules ask for. A person's decision and a conflict leave an example as it is."""
    beliefs, labels = Beliefs(scores) if scores else None, known_labels(store)
    changes: list[Change] = []
    conflicts: Counter[tuple[str, ...]] = Counter()
    first_conflict: dict[tuple[str, ...], str] = {}
    undecided = 0
    for chunk in store.examples.scan(start) if rules else ():
        barred = []
        for example in (example for example in chunk if example.decided_by < Author.PERSON and not example.dropped):
            ruled = ruling(store, rules, example)
            if ruled.conflict:
                conflicts[ruled.conflict] += 1
                first_conflict.setdefault(ruled.conflict, example.id)
            elif ruled.set and not ruled.allows(store.label_of(example)):
                ((label, name),) = ruled.set.items()
                changes.append(change_to(store, example, "label", label, reason=name))
            elif not ruled.allows(store.label_of(example)):
                barred.append((example, ruled))
        for (example, ruled), best in zip(barred, _best_remaining(beliefs, labels, barred), strict=True):
            undecided += best is None
            if best:
                changes.append(
                    change_to(store, example, "label", best, reason=ruled.ruled_out[str(store.label_of(example))])
                )
    for names, count in [] if quiet else conflicts.most_common():
        log.warning(
            "the rules %s conflict on %s examples (first %r), which are left as they are",
            " and ".join(map(repr, names)), f"{count:,}", first_conflict[names],
        )  # fmt: skip
    if undecided and not quiet:
        log.warning(
            "%s examples have their label ruled out and no suggestion yet: audit, then apply the rules again",
            f"{undecided:,}",
        )
    return Proposal("rules", Author.RULE, changes, f"{len(rules)} rules")


def apply_file(store: Store, path: str | Path, *, new_labels: bool) -> Proposal:
    rules = read_rules(path)
    check_labels(store, rules, new_labels=new_labels)
    return replace(apply_rules(store, rules, latest_scores(store)), reason=f"the rules in {Path(path).name}")
