"""The state of a store, and its history."""

import time
from dataclasses import asdict
from statistics import fmean, stdev
from typing import Any

from labelsift.audit.provisional import WatchState
from labelsift.audit.runs import Run, all_runs, latest_number
from labelsift.relabel.changes import batch_numbered
from labelsift.relabel.nights import Night, all_nights, last_good_night
from labelsift.relabel.sampling import estimate, hits
from labelsift.relabel.verdicts import judged
from labelsift.store import Author, Batch, Change, Store
from labelsift.times import iso_time

CHANGE_FIELDS = ("batch", "id", "action", "previous", "label", "score", "reason", "copy")
_PRECISION_AT = (10, 20, 50, 100, 200, 500, 1_000)


def run_summary(run: Run) -> dict[str, Any]:
    confused = [{"label": label, "suggested": true, "count": count} for label, true, count in run.confused]
    return asdict(run) | {"time": iso_time(run.time), "confused": confused}


def batch_summary(batch: Batch) -> dict[str, Any]:
    return {
        "number": batch.number, "time": iso_time(batch.time), "kind": batch.kind, "by": batch.author.name.lower(),
        "reviewer": batch.reviewer, "size": batch.size, "reason": batch.reason, "undone": batch.undone,
    }  # fmt: skip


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
    return summary | {"model_changes": night.model_changes}


def status(store: Store) -> dict[str, Any]:
    counts, said, now = store.counts(), judged(store), time.time()
    run = store.documents.read("run", str(latest_number(store)), Run)
    last_event, night = store.documents.read("store", "last event", float), last_good_night(store)
    watch, remaining, found = (
        store.documents.read("store", "watch", WatchState),
        estimate(store, said),
        hits(store, said),
    )
    wanted = store.settings().reviewers
    return {
        "store": store.name,
        "examples": counts.labelled + counts.unlabelled,
        "labels": counts.labels,
        "unlabelled": counts.unlabelled,
        "dropped": counts.dropped,
        "reviewed": len(said),
        "open_reviews": sum(each.shown and (not each.action or len(each.reviewers) < wanted) for each in said.values()),
        "automatic_changes": sum(b.size for b in store.ledger.standing.values() if b.author != Author.PERSON),
        "precision_at": {str(n): fmean(found[:n]) for n in (*_PRECISION_AT, len(found)) if 0 < n <= len(found)},
        "wrong_remaining": remaining and asdict(remaining),
        "last_event": iso_time(last_event),
        "last_event_age_seconds": last_event and round(now - last_event),
        "last_good_night": night and iso_time(night.finished),
        "last_good_night_age_seconds": night and round(now - (night.finished or 0)),
        "run": run and run_summary(run),
        "watch": watch and asdict(watch) | {"time": iso_time(watch.time)},
    }


def history(store: Store) -> dict[str, Any]:
    return {
        "runs": [run_summary(run) for run in all_runs(store)],
        "batches": [batch_summary(batch) for batch in store.ledger.batches.values()],
        "nights": [night_summary(night) for night in all_nights(store)],
    }


def batch_changes(store: Store, number: int) -> list[dict[str, Any]]:
    return [change_row(change) for change in store.ledger.of_batches([batch_numbered(store, number).number])]


def change_row(change: Change) -> dict[str, Any]:
    return {name: getattr(change, name) for name in CHANGE_FIELDS} | {"copy": bool(change.copy)}
