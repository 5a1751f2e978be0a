"""The nightly job: rules, audit, relabel, measure, retrain."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from labelsift.audit.auditor import score_store
from labelsift.audit.engines import engine_for
from labelsift.audit.final import train_final, update_final
from labelsift.audit.increment import extend
from labelsift.audit.models.fold_tree import Engine
from labelsift.audit.runs import SHORTLIST, Scores, latest_scores
from labelsift.progress import Progress, no_progress
from labelsift.relabel.changes import Proposal, never_undone
from labelsift.relabel.nights import Night, Round, last_good_night
from labelsift.relabel.policies import POLICIES
from labelsift.relabel.ranking import Filter, suspects
from labelsift.relabel.retention import remove_expired
from labelsift.relabel.rules import apply_rules, saved_rules
from labelsift.relabel.tracking import Gold, Measurement, Tracker, harm, read_gold, welch
from labelsift.relabel.verdicts import cover_late_copies
from labelsift.store import Author, Change, Store
from labelsift.store.examples import BLOCK
from labelsift.store.lock import exclusive
from labelsift.store.settings import Settings
from labelsift.strings import stable_hash

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NightOptions:
    # Replacements, for this night, of stored settings: rounds, gold, policy.
    settings: dict[str, Any] = field(default_factory=dict)
    full: bool = False
    dry_run: bool = False
    jobs: int | None = None
    scheduler: str | None = None


@dataclass
class _Job:
    store: Store
    settings: Settings
    options: NightOptions
    engine: Engine
    progress: Progress
    night: Night
    before: Night | None

    def commit(self, proposal: Proposal, *, undone: bool = False) -> int | None:
        batch = None if self.options.dry_run else proposal.commit(self.store, undone=undone)
        return batch.number if batch else None

    def record(self) -> None:
        if not self.options.dry_run:
            self.store.documents.write("night", str(self.night.number), self.night)

    def apply_rules(self, scores: Scores | None, start: int, *, quiet: bool = False) -> None:
        proposal = apply_rules(self.store, saved_rules(self.store), scores, start=start, quiet=quiet)
        changes = never_undone(self.store, proposal.changes)
        self.commit(replace(proposal, changes=changes, reason=f"night {self.night.number}: {proposal.reason}"))
        self.night.rule_changes = len(changes) + (0 if self.options.dry_run else self.night.rule_changes)

    def audit(self, *, reuse: bool = False) -> Scores:
        store, options = self.store, POLICIES[self.settings.policy].audit
        store.ledger.refresh()
        latest = latest_scores(store) if reuse and self.settings.policy == "agreement" else None
        scores = (latest and extend(latest)) or score_store(
            store, options, self.engine, self.progress, keep_models=True
        )
        run = scores.run
        self.night.run, self.night.incremental = run.number, run.extends is not None
        how = f"adding to run {run.extends}" if run.extends else "in full"
        log.info(
            "audited %s examples, %s; about %s labels look wrong", f"{run.examples:,}", how, f"{run.estimated_wrong:,}"
        )
        return scores if self.options.dry_run else scores.save()

    def rules_and_audit(self) -> Scores:
        """Rules go first, so that the audit learns from them, and again for what needed its suggestions."""
        rules = saved_rules(self.store)
        fingerprint, reached = self.before.rules_applied if self.before else (0, 0)
        self.night.rules_applied = (stable_hash(repr(rules)), self.store.examples.last_seq())
        same_rules = self.night.rules_applied[0] == fingerprint
        start = max(0, reached - 2 * BLOCK) if same_rules and not self.options.full else 0
        needs_suggestions = len(self.store.counts().labels) > 2 and any(rule.rules_out for rule in rules)
        self.apply_rules(latest_scores(self.store), start, quiet=needs_suggestions)
        scores = self.audit(reuse=same_rules and not self.options.full)
        if needs_suggestions:
            self.apply_rules(scores, start)
        if rules:
            log.info("the rules changed %s labels", f"{self.night.rule_changes:,}")
        return scores

    def rounds(self, scores: Scores, gold: Gold | None) -> None:
        """A round is measured before it is recorded, so a crash never leaves a harmful one standing."""
        self.progress("measuring", 0)
        tracker = Tracker.of(scores, self.engine, gold)
        before = tracker.measure()
        self.note_round({}, None, before, before, None)
        policy = self.settings.policy
        # The other policies retrain on what they have recorded, and a dry run records nothing.
        most = 1 if self.options.dry_run and policy != "agreement" else self.settings.rounds
        for number, changes in enumerate(islice(POLICIES[policy].rounds(self.store, scores, self.audit), most), 1):
            if not changes:
                break
            self.progress("measuring", number / (most + 1))
            changed = tracker.after(changes)
            after = before if changed is tracker else changed.measure()
            fault = harm(before, after)
            reason = f"night {self.night.number}, round {number}, policy {policy}"
            batch = self.commit(Proposal("nightly", Author.MODEL, list(changes.values()), reason), undone=bool(fault))
            self.note_round(changes, batch, before, after, fault)
            if fault:
                break
            tracker, before = changed, after

    def note_round(
        self,
        changes: Mapping[int, Change],
        batch: int | None,
        before: Measurement,
        after: Measurement,
        fault: str | None,
    ) -> None:
        number, dropped = len(self.night.rounds), sum(change.action == "drop" for change in changes.values())
        p_values = {name: welch(before.figures[name], values) for name, values in after.figures.items() if number}
        self.night.rounds.append(Round(number, batch, len(changes) - dropped, dropped, after.figures, p_values, fault))
        self.record()
        shown = ("agreement", "verdict_accuracy", "gold_accuracy")
        figures = ", ".join(
            f"{n.replace('_', ' ')} {np.mean(after.figures[n]):.3f}" for n in shown if n in after.figures
        )
        did = f"round {number}: {len(changes) - dropped:,} relabelled" + (f", {dropped:,} dropped" if dropped else "")
        log.info("%s; %s", did if number else "before any round", figures)
        if fault:
            log.warning("round %d was undone: %s", number, fault)

    def retrain(self, scores: Scores, gold: Gold | None) -> None:
        store, held_out = self.store, gold.text_hashes if gold else np.zeros(0, np.int64)
        self.progress("training the final model", 0)
        if self.night.incremental and self.before and self.before.gold_overlap == self.night.gold_overlap:
            since = [
                number for number, batch in store.ledger.batches.items() if batch.time > (self.before.finished or 0)
            ]
            changed = store.examples.find("id", (change.id for change in store.ledger.of_batches(since)))
            update_final(store, held_out, np.array([example.seq for example in changed], np.int64))
        else:
            train_final(store, held_out)
        scores = latest_scores(store) or scores
        if scores.run.examples > SHORTLIST and self.night.model_changes > SHORTLIST // 10:
            scores.with_shortlist().save()
        # The morning's first `status` and `top` should find their work done.
        store.counts()
        next(suspects(store, Filter()), None)


def nightly(store: Store, options: NightOptions, progress: Progress = no_progress) -> Night:
    settings = store.settings().changed({name: value for name, value in options.settings.items() if value is not None})
    with exclusive(store, "nightly"), engine_for(store, options.jobs, options.scheduler) as engine:
        gold = read_gold(store, settings.gold) if settings.gold else None
        number = 1 + max(map(int, store.backend.get("night")), default=0)
        night = Night(number, time.time(), settings.policy, options.dry_run)
        night.gold_rows, night.gold_overlap = (len(gold.labels), gold.overlap) if gold else (None, None)
        job = _Job(store, settings, options, engine, progress, night, last_good_night(store))
        night.removed = remove_expired(store, dry_run=options.dry_run)
        if night.removed:
            log.info("%s examples are older than retention_days, and go", f"{night.removed:,}")
        copies = cover_late_copies(store)
        job.commit(Proposal("nightly", Author.PERSON, copies, f"night {number}: verdicts extended to later copies"))
        night.copies_covered = len(copies)
        scores = job.rules_and_audit()
        job.rounds(scores, gold)
        if not options.dry_run:
            job.retrain(scores, gold)
        night.finished = time.time()
        job.record()
    return night
