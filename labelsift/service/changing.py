"""Changing labels in bulk, undoing, renaming, and rules."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from labelsift.base.errors import LabelsiftError, UsageError, listing
from labelsift.belief.beliefs import current_beliefs, require_beliefs, warn_if_stale
from labelsift.labels.changes import by_hand, renaming, without_repeats
from labelsift.labels.names import checked_label, name_of
from labelsift.labels.recording import record_batch, standing_between, take_back
from labelsift.labels.rules.applying import check_rule_labels, rules_proposal, save_rules, saved_rules
from labelsift.labels.rules.files import as_toml, read_rules
from labelsift.labels.view import LabelView, Proposal
from labelsift.nightly.gold import held_out_set
from labelsift.review.accepting import accept_top
from labelsift.review.ranking import Filter
from labelsift.service.reviewing import rerank_after
from labelsift.store.records import Batch, Judgement, Role

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RelabelOptions:
    """Exactly one of `to`, `drop`, `top` and `rules` says what to do."""

    to: Any = None
    drop: bool = False
    top: int | None = None
    rules: str | Path | None = None
    only: Filter = field(default_factory=Filter)
    copies: bool = False
    new_labels: bool = False
    reason: str = ""
    dry_run: bool = False

    def __post_init__(self) -> None:
        if (self.to is not None) + self.drop + (self.top is not None) + (self.rules is not None) != 1:
            raise UsageError("give exactly one of --to, --drop, --top and --rules")
        if self.top is None and self.only != Filter():
            raise UsageError("--label, --suggested, --since and --where go with --top")


@dataclass(frozen=True)
class Relabelled:
    changes: list[Judgement]
    batch: Batch | None
    # Whether an earlier batch had made these very changes, as when a killed command is run again.
    repeated: bool = False


def _proposal(view: LabelView, ids: Iterable[Any], options: RelabelOptions) -> Proposal:
    if options.top is not None:
        warn_if_stale(view)
        return accept_top(require_beliefs(view), held_out_set(view), options.top, options.only)
    if options.rules is not None:
        rules, current = read_rules(options.rules), current_beliefs(view)
        check_rule_labels(view, rules, new_labels=options.new_labels)
        proposal = rules_proposal(held_out_set(view), rules, current.preferences if current else None)
        return replace(proposal, reason=f"the rules in {Path(options.rules).name}")
    named, label = [name_of(id_, "id") or "" for id_ in ids], None if options.drop else view.typed(options.to)
    return by_hand(view, named, label, copies=options.copies, new_labels=options.new_labels)


def relabel(view: LabelView, ids: Iterable[Any], options: RelabelOptions) -> Relabelled:
    proposal = _proposal(view, ids, options)
    if proposal.author == Role.PERSON:
        proposal, repeated = without_repeats(view, proposal)
        earlier = sorted({entry.batch.number for entry in repeated})
        if len(earlier) == 1 and not proposal.changes:
            return Relabelled([entry.change for entry in repeated], repeated[0].batch, repeated=True)
        if earlier:
            log.info(
                "%s of these examples were changed so already, by batch %s",
                f"{len(repeated):,}",
                ", ".join(map(str, earlier[:9])),
            )
    batch = None if options.dry_run else record_batch(view, replace(proposal, reason=options.reason or proposal.reason))
    rerank_after(view, batch.size if batch else 0)
    return Relabelled(proposal.changes, batch)


def texts_of(view: LabelView, ids: Iterable[str]) -> dict[str, str]:
    return {example.id: example.text for example in view.examples.find("id", ids)}


def _warn_of_later_nights(view: LabelView, undone: list[Batch]) -> None:
    """Their changes were published as batches of their own, and so outlive what they learnt from."""
    taught = [batch.number for batch in undone if batch.author != Role.MODEL and batch.size]
    later = [batch for chunk in view.store.ledger.newest_first(min(taught)) for batch in chunk] if taught else []
    if rounds := sorted(b.number for b in later if (b.kind, b.author, b.undone) == ("nightly", Role.MODEL, False)):
        log.warning(
            "later nights learnt from batch %d, and their changes stand: to take those back too, undo batch %s",
            min(taught), listing(rounds),
        )  # fmt: skip


def undo(view: LabelView, first: int, last: int, *, dry_run: bool = False) -> list[Batch]:
    """The batches from `first` to `last` that stood."""
    batches = standing_between(view, first, last)
    if not dry_run:
        take_back(view, batches)
        warn_if_stale(view)
        _warn_of_later_nights(view, batches)
        rerank_after(view, sum(batch.size for batch in batches))
    return batches


def rename(
    view: LabelView, old: Iterable[Any], new: Any, *, merge: bool, dry_run: bool = False
) -> tuple[Batch | None, int]:
    """The batch, and how many examples it moves."""
    proposal = renaming(view, [checked_label(name) for name in old], checked_label(new), merge=merge)
    moved = sum(count for label, count in view.counts().by_tag.items() if label in proposal.renames)
    batch = None if dry_run else record_batch(view, proposal)
    rerank_after(view, moved if batch else 0)
    return batch, moved


def keep_rules(view: LabelView, path: str | Path | None, *, new_labels: bool = False) -> int:
    """Save a file's rules for the nightly job, in place of any others, or with None clear them."""
    rules = read_rules(path) if path else []
    if path and not rules:
        raise LabelsiftError(f"{path} holds no rule: add one, or run `labelsift rules clear`")
    save_rules(view, rules, new_labels=new_labels)
    return len(rules)


def kept_rules(view: LabelView) -> str:
    return "\n".join(map(as_toml, saved_rules(view))) or "# No rules are saved.\n"
