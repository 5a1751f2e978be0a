"""Changing labels in bulk, undoing, renaming, and rules."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from labelsift.base.errors import LabelsiftError, UsageError, listing
from labelsift.base.machine import login
from labelsift.belief.beliefs import current_beliefs, require_beliefs, warn_if_stale
from labelsift.labels.held_out import held_out_set
from labelsift.labels.names import checked_label, name_of
from labelsift.labels.proposals import order, renaming, without_repeats
from labelsift.labels.recording import record_batch, standing_between, take_back
from labelsift.labels.rules.applying import check_rule_labels, rules_proposal, save_rules, saved_rules
from labelsift.labels.rules.files import as_toml, read_rules
from labelsift.labels.view import LabelView, Proposal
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
    # Who gives the order. By default, the login name.
    who: str | None = None

    def __post_init__(self) -> None:
        if (self.to is not None) + self.drop + (self.top is not None) + (self.rules is not None) != 1:
            raise UsageError("give exactly one of --to, --drop, --top and --rules")
        if self.top is None and self.only != Filter():
            raise UsageError("--label, --suggested, --since and --where go with --top")


@dataclass(frozen=True)
class Relabelled:
    """`batch` is None for a dry run, and if there was nothing to change."""

    changes: list[Judgement]
    batch: Batch | None
    # Whether an earlier batch had made these very changes, as when a killed command is run again.
    repeated: bool = False


def _proposal(view: LabelView, ids: Iterable[Any], options: RelabelOptions) -> Proposal:
    if options.top is not None:
        warn_if_stale(view)
        return accept_top(require_beliefs(view), options.top, options.only)
    if options.rules is not None:
        rules, beliefs = read_rules(options.rules), current_beliefs(view)
        check_rule_labels(view, rules, new_labels=options.new_labels)
        proposal = rules_proposal(held_out_set(view), rules, beliefs.preferences if beliefs else None)
        return replace(proposal, reason=f"the rules in {Path(options.rules).name}")
    named, label = [name_of(id_, "id") or "" for id_ in ids], None if options.drop else view.typed(options.to)
    return order(view, named, label, options.who or login(), copies=options.copies, new_labels=options.new_labels)


def relabel(view: LabelView, ids: Iterable[Any], options: RelabelOptions) -> Relabelled:
    """Change or drop labels, as one batch."""
    proposal = _proposal(view, ids, options)
    if proposal.role.is_person:
        proposal, repeated = without_repeats(view, proposal)
        earlier = sorted({entry.batch.number for entry in repeated})
        if len(earlier) == 1 and not proposal.judgements:
            return Relabelled([entry.judgement for entry in repeated], repeated[0].batch, repeated=True)
        if earlier:
            log.info(
                "%s of these examples were changed so already, by batch %s",
                f"{len(repeated):,}",
                ", ".join(map(str, earlier[:9])),
            )
    batch = None if options.dry_run else record_batch(view, replace(proposal, reason=options.reason or proposal.reason))
    rerank_after(view, batch.size if batch else 0)
    return Relabelled(proposal.judgements, batch)


def texts_of(view: LabelView, ids: Iterable[str]) -> dict[str, str]:
    """By id."""
    return {example.id: example.text for example in view.examples.find("id", ids)}


def _warn_of_later_nights(view: LabelView, undone: list[Batch]) -> None:
    """Their changes were published as batches of their own, and so outlive what they learnt from."""
    taught = [batch.number for batch in undone if batch.role != Role.MODEL and batch.size and not batch.changes_classes]
    later = [batch for chunk in view.store.ledger.newest_first(min(taught)) for batch in chunk] if taught else []
    if rounds := sorted(b.number for b in later if (b.kind, b.role, b.undone) == ("nightly", Role.MODEL, False)):
        log.warning(
            "later nights learnt from batch %d, and their changes stand: to take those back too, undo batch %s",
            min(taught), listing(rounds),
        )  # fmt: skip


def undo(view: LabelView, first: int, last: int, *, who: str | None = None, dry_run: bool = False) -> list[Batch]:
    """Take back the batches from `first` to `last` that stand, and return them."""
    batches = standing_between(view, first, last)
    if not dry_run:
        take_back(view, batches, who or login())
        batches = list(view.store.ledger.batches([batch.number for batch in batches]).values())
        warn_if_stale(view)
        _warn_of_later_nights(view, batches)
        rerank_after(view, sum(batch.size for batch in batches))
    return batches


def rename(
    view: LabelView, old: Iterable[Any], new: Any, *, merge: bool, dry_run: bool = False
) -> tuple[Batch | None, int]:
    """The batch, and how many examples it moves."""
    proposal = renaming(view, [checked_label(name) for name in old], checked_label(new), login(), merge=merge)
    moved = proposal.affected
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
    """The saved rules as a rules file."""
    return "\n".join(map(as_toml, saved_rules(view))) or "# No rules are saved.\n"
