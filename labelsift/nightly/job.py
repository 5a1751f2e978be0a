"""The nightly job: rules, audit, relabel, measure, retrain.

Its changes are staged in a view of the store, where the audit and the guard see them and nobody else does.
They are published at the end, together with the run and the model, or not at all.
"""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, takewhile
from typing import Any

import numpy as np

from labelsift.audit.auditor import score_store
from labelsift.audit.engines import engine_for
from labelsift.audit.fold_tree import Engine
from labelsift.audit.increment import extend
from labelsift.base.errors import listing
from labelsift.base.progress import Progress, no_progress
from labelsift.base.strings import stable_hash
from labelsift.belief.beliefs import Beliefs, current_beliefs, require_beliefs
from labelsift.belief.reliability import with_reviewers
from labelsift.belief.scores import latest_scores
from labelsift.labels.changes import never_undone
from labelsift.labels.recording import publish_batches, record_batch, settle, write_batches
from labelsift.labels.retention import remove_expired
from labelsift.labels.rules.applying import rules_proposal, saved_rules
from labelsift.labels.rules.files import Rule
from labelsift.labels.tags import refuse_with_tags
from labelsift.labels.verdicts import late_copies
from labelsift.labels.view import LabelView, Proposal
from labelsift.nightly.gold import held_out_set, read_gold
from labelsift.nightly.guard import Baseline, decay, doubted_test_rows, fall, renewed, rule_objections
from labelsift.nightly.policies import POLICIES
from labelsift.nightly.published_model import write_final_model
from labelsift.nightly.tracking import Measurement, Tracker, welch
from labelsift.review.accepting import StandIns
from labelsift.review.wrong_labels import WrongLabels, completed, wrong_labels
from labelsift.store.examples import BLOCK
from labelsift.store.head import Basis, Edition
from labelsift.store.job_records import Night, Round
from labelsift.store.records import Judgement, Role
from labelsift.store.repositories import Store
from labelsift.store.settings import Settings

log = logging.getLogger(__name__)

_ROUND_FIGURES = ("agreement", "verdict_accuracy", "gold_accuracy", "test_split_accuracy")


@dataclass(frozen=True)
class NightOptions:
    # Replacements, for this night, of stored settings: rounds, gold, policy.
    settings: dict[str, Any] = field(default_factory=dict)
    full: bool = False
    dry_run: bool = False
    # Hold later nights against this one's figures, though they are lower than an earlier night's.
    accept: bool = False
    jobs: int | None = None
    scheduler: str | None = None


@dataclass(frozen=True)
class NightResult:
    night: Night
    # What it published, or in a dry run would have.
    proposals: Sequence[Proposal]
    wrong: WrongLabels | None


class _HarmError(Exception):
    def __init__(self, why: str, barred: Proposal | None = None) -> None:
        super().__init__(why)
        # A round to record as undone, so that no later night makes it again.
        self.barred = barred


def last_good_night(store: Store) -> Night | None:
    return next((night for night in reversed(store.nights.history()) if night.good), None)


class _Job:
    current: Beliefs
    tracker: Tracker

    def __init__(
        self, view: LabelView, options: NightOptions, settings: Settings, engine: Engine, progress: Progress
    ) -> None:
        self.store, self.options, self.settings, self.engine, self.progress = (
            view.store,
            options,
            settings,
            engine,
            progress,
        )
        self.recorded = self.before = self.view = view
        self.strategy = POLICIES[settings.policy]
        refuse_with_tags(settings.tags and self.strategy.learns_from_itself, f"the policy {settings.policy}")
        self.edition = view.store.nights.next_edition(Basis())
        self.night = Night(self.edition.number, time.time(), settings.policy, options.dry_run)
        self.gold = read_gold(view, settings.gold) if settings.gold else []
        self.frozen = held_out_set(view, self.gold)
        last = view.store.nights.latest()
        self.yardsticks = view.store.nights.value(f"{last.tag}/yardsticks", dict[str, Baseline]) if last else {}

    def prepare(self) -> None:
        """What needs no guard: it follows from the settings and from people's verdicts."""
        view, night, dry_run = self.recorded, self.night, self.options.dry_run
        if self.gold:
            hashes = [example.text_hash for example in self.gold if example.text_hash]
            stored = {key for (key,) in view.examples.columns_of("text_hash", hashes, ["text_hash"])}
            night.gold_rows, night.gold_overlap = len(self.gold), sum(key in stored for key in hashes)
            log.info(
                "gold: %s rows, of which %s share a text with the store; those are frozen, and kept out of training",
                f"{night.gold_rows:,}", f"{night.gold_overlap:,}",
            )  # fmt: skip
        if not dry_run:
            settle(view)
        night.removed = remove_expired(view, dry_run=dry_run)
        if night.removed:
            log.info("%s examples are older than retention_days, and go", f"{night.removed:,}")
        copies = Proposal(
            "nightly", Role.PERSON, late_copies(view), f"night {night.number}: verdicts extended to later copies"
        )
        night.copies_covered = len(copies.changes)
        if dry_run:
            self.before = self.view = view.staging(copies)
        else:
            record_batch(view, copies)

    def audit(self, *, reuse: bool = False) -> None:
        options, latest = self.strategy.audit, latest_scores(self.store)
        scores = extend(self.view, latest) if latest and reuse and not self.strategy.learns_from_itself else None
        scores = scores or score_store(self.view, options, self.engine, self.progress, keep_models=True)
        self.current = with_reviewers(self.view, scores.with_shortlist(self.view))
        self.night.incremental = scores.run.extends is not None
        how = f"adding to run {scores.run.extends}" if scores.run.extends else "in full"
        log.info("audited %s examples, %s", f"{scores.run.examples:,}", how)

    def _stage_rules(self, rules: Sequence[Rule], current: Beliefs | None, start: int, *, quiet: bool) -> None:
        frozen = replace(self.frozen, view=self.view)
        proposal = rules_proposal(frozen, rules, current.preferences if current else None, start=start, quiet=quiet)
        reason = f"night {self.night.number}: {proposal.reason}"
        self.view = self.view.staging(
            replace(proposal, changes=never_undone(self.view, proposal.changes), reason=reason)
        )

    def rules_and_audit(self) -> None:
        """Rules go first, so that the audit learns from them, and again for what needed its suggestions."""
        night, self.view = self.night, self.before
        rules, earlier = (
            [rule for rule in saved_rules(self.view) if rule.name not in night.held],
            last_good_night(self.store),
        )
        fingerprint, reached = earlier.rules_applied if earlier else (0, 0)
        night.rules_applied = (stable_hash(repr(rules)), self.store.examples.seqs.get())
        resume = night.rules_applied[0] == fingerprint and not self.options.full
        start = max(0, reached - 2 * BLOCK) if resume else 0
        needs_suggestions = any(rule.rules_out for rule in rules) and len(self.view.counts().labels) > 2
        self._stage_rules(rules, current_beliefs(self.view), start, quiet=needs_suggestions)
        self.audit(reuse=resume)
        if needs_suggestions:
            self._stage_rules(rules, self.current, start, quiet=False)
            self.current = Beliefs(self.view, self.current.scores)
        self.progress("measuring", 0)
        self.tracker = Tracker(
            self.current.scores, self.frozen, self.gold, self.engine, retrain=self.strategy.learns_from_itself
        )
        proposals = self.view.staged[len(self.before.staged) :]
        objections = list(rule_objections(self.before, proposals, self.tracker))
        if harmful := [f"the rule {each.rule!r} does harm: {each.why}" for each in objections if each.harmful]:
            raise _HarmError("; ".join(harmful))
        if objections:
            night.held |= {each.rule: each.why for each in objections}
            log.warning("starting again without the rule %s", listing(each.rule for each in objections))
            return self.rules_and_audit()
        night.rule_changes = sum(len(proposal.changes) for proposal in proposals)
        if rules:
            log.info("the rules change %s labels", f"{night.rule_changes:,}")
        return None

    def rounds(self) -> None:
        tracker, night, policy = self.tracker, self.night, self.settings.policy
        doubted, now = doubted_test_rows(self.current, tracker), tracker.measure(self.view)
        first = tracker.measure(self.before) if tracker.has_trusted else now
        if found := fall(first.answers, now.answers, doubted):
            rules = {
                change.reason
                for proposal in self.view.staged
                if proposal.kind == "rules"
                for change in proposal.changes
            }
            raise _HarmError(f"with the changes of the rule {listing(sorted(map(str, rules)))}, {found}")
        self._note_round({}, now, now, None)
        stand_ins: dict[Beliefs, StandIns] = {}
        for number, changes in enumerate(islice(takewhile(bool, self.strategy.rounds(self)), self.settings.rounds), 1):
            self.progress("measuring", number / (self.settings.rounds + 1))
            if self.current not in stand_ins:
                stand_ins = {self.current: StandIns(self.current, self.frozen)}
            reason, shadows = (
                f"night {night.number}, round {number}, policy {policy}",
                stand_ins[self.current].shadows(changes),
            )
            proposal = Proposal("nightly", Role.MODEL, list(changes.values()), reason, shadows=shadows)
            self.view = self.view.staging(proposal)
            before, now = now, tracker.measure(self.view)
            found = fall(before.answers, now.answers, doubted) or fall(first.answers, now.answers, doubted)
            self._note_round(changes, before, now, found)
            if found:
                raise _HarmError(f"round {number} was undone: {found}", replace(proposal, undone=True))
        if self.options.accept:
            self.yardsticks = {}
        if found := decay(self.yardsticks, now, doubted):
            raise _HarmError(f"{found}: look at what has arrived or changed since, or give --accept to go on from here")
        # Models that have learnt a harmful batch doubt the very test rows that would show it.
        if found := decay(self.yardsticks, now, ()):
            log.warning(
                "%s, mostly on test labels that the models now doubt, so either those or the changes are wrong:"
                " review the test split, or give --accept to go on from here", found,
            )  # fmt: skip
        self.yardsticks = renewed(self.yardsticks, night.number, now)

    def _note_round(
        self, changes: Mapping[int, Judgement], before: Measurement, after: Measurement, fault: str | None
    ) -> None:
        number, dropped = len(self.night.rounds), sum(change.action == "drop" for change in changes.values())
        p_values = {name: welch(before.figures[name], values) for name, values in after.figures.items() if number}
        self.night.rounds.append(Round(number, None, len(changes) - dropped, dropped, after.figures, p_values, fault))
        sizes = {name: f" on {len(answers.keys):,} rows" for name, answers in after.answers.items()}
        figures = ", ".join(
            f"{name.replace('_', ' ')} {np.mean(after.figures[name]):.3f}{sizes.get(name, '')}"
            for name in _ROUND_FIGURES
            if name in after.figures
        )
        did = f"round {number}: {len(changes) - dropped:,} relabelled" + (f", {dropped:,} dropped" if dropped else "")
        log.info("%s; %s", did if number else "before any round", figures)

    def publish(self, proposals: Sequence[Proposal], editions: Sequence[Edition]) -> None:
        """The batches, the editions that have learnt from them, and the night's record."""
        night, batches = self.night, write_batches(self.recorded, proposals)
        rounds = [batch.number for batch in batches if batch.author == Role.MODEL]
        for place, number in zip(range(len(night.rounds) - len(rounds), len(night.rounds)), rounds, strict=True):
            night.rounds[place] = replace(night.rounds[place], batch=number)

        def with_batches(edition: Edition) -> Edition:
            last = max([edition.basis.last_batch, *(batch.number for batch in batches)])
            learnt = edition.series != "run" or not night.incremental
            return replace(edition, basis=replace(edition.basis, last_batch=last)) if learnt else edition

        night.finished = time.time()
        record = self.store.nights.write(self.edition, night, {f"{self.edition.tag}/yardsticks": self.yardsticks})
        publish_batches(self.recorded, batches, [*map(with_batches, editions), record])

    def finish(self) -> NightResult:
        night, staged = self.night, self.view.staged
        self.view.refresh()
        current, wrong = completed(self.view, self.current.scores)
        night.run = current.scores.run.number
        if not self.options.dry_run:
            self.progress("training the final model", 0)
            model = write_final_model(current, held_out_set(self.view, self.gold), anew=not night.incremental)
            if self.gold:
                self.store.gold_hashes.set(sorted({example.text_hash for example in self.gold} - {0}))
            self.publish(staged, [current.scores.written(), model])
            # The morning's first `top` should find its work done.
            require_beliefs(self.recorded).keep_ranking()
        return NightResult(night, staged, wrong)

    def give_up(self, harm: _HarmError) -> NightResult:
        self.night.harm, self.night.rule_changes = str(harm), 0
        if not self.options.dry_run:
            self.publish([harm.barred] if harm.barred else [], [])
        return NightResult(self.night, self.before.staged, wrong_labels(self.before, current_beliefs(self.before)))


def run_night(view: LabelView, options: NightOptions, progress: Progress = no_progress) -> NightResult:
    store = view.store
    settings = store.settings.get().changed(
        {name: value for name, value in options.settings.items() if value is not None}
    )
    with store.exclusive("nightly"), engine_for(store, options.jobs, options.scheduler) as engine:
        view.refresh()
        job = _Job(view, options, settings, engine, progress)
        job.prepare()
        try:
            job.rules_and_audit()
            job.rounds()
        except _HarmError as harm:
            result = job.give_up(harm)
        else:
            result = job.finish()
    result.night.finished = result.night.finished or time.time()
    return result
