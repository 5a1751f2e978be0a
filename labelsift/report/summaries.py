"""Runs, batches, changes and nights as the commands give them."""

from dataclasses import asdict
from statistics import fmean, stdev
from typing import Any

from labelsift.base.times import iso_time
from labelsift.labels.recording import batch_numbered
from labelsift.labels.tags import shown
from labelsift.labels.view import LabelView
from labelsift.review.wrong_labels import WrongLabels
from labelsift.store.job_records import Night, Run
from labelsift.store.records import Batch, Judgement

CHANGE_FIELDS = ("batch", "id", "action", "previous", "label", "score", "reason", "copy")


def run_summary(run: Run) -> dict[str, Any]:
    confused = [
        {"label": shown(label), "suggested": shown(true), "count": count} for label, true, count in run.confused
    ]
    return asdict(run) | {"time": iso_time(run.time), "confused": confused}


def batch_summary(batch: Batch) -> dict[str, Any]:
    return {
        "number": batch.number, "time": iso_time(batch.time), "kind": batch.kind, "by": batch.author.name.lower(),
        "reviewer": batch.reviewer, "size": batch.size, "reason": batch.reason, "undone": batch.undone,
    }  # fmt: skip


def night_fault(night: Night) -> str | None:
    """What a person must look at, and what they can do about it."""
    if night.harm:
        did = "would take back its changes, and keep" if night.dry_run else "took back its changes, and kept"
        return f"night {night.number} {did} the last good model: {night.harm}"
    held = "; ".join(f"the rule {rule!r} is held for a person: {why}" for rule, why in night.held.items())
    cure = "Mend it and save the rules again, or apply it yourself with `labelsift relabel --rules FILE`"
    return f"{held}. {cure}" if held else None


def night_summary(night: Night) -> dict[str, Any]:
    summary: dict[str, Any] = asdict(night)
    summary |= {"started": iso_time(night.started), "finished": iso_time(night.finished)}
    del summary["rules_applied"]
    for each in summary["rounds"]:
        p_values = each.pop("p_values")
        each["figures"] = {
            name: {"mean": fmean(values), "spread": stdev(values), "values": values, "p_value": p_values.get(name)}
            for name, values in each["figures"].items()
        }
    return summary | {"model_changes": night.model_changes, "good": night.good, "fault": night_fault(night)}


def change_row(change: Judgement) -> dict[str, Any]:
    return {name: getattr(change, name) for name in CHANGE_FIELDS} | {
        "previous": shown(change.previous),
        "label": shown(change.label),
        "copy": bool(change.copy),
    }


def wrong_summary(wrong: WrongLabels | None) -> dict[str, Any] | None:
    if not wrong:
        return None
    low, high = (wrong.measured.low, wrong.measured.high) if wrong.measured else (None, None)
    return {"count": wrong.count, "low": low, "high": high, "source": wrong.source, "basis": wrong.basis}


def history_of(view: LabelView) -> dict[str, Any]:
    return {
        "runs": [run_summary(run) for run in view.store.runs.history()],
        "batches": [batch_summary(batch) for batch in view.store.ledger.batches().values()],
        "nights": [night_summary(night) for night in view.store.nights.history()],
    }


def batch_changes(view: LabelView, number: int) -> list[dict[str, Any]]:
    return [change_row(change) for change in view.changes_in([batch_numbered(view, number)])]
