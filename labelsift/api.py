"""The public API. docs/api.md lists the keyword options, which are the command line's flags."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from labelsift import frames, notebook, service, web
from labelsift.audit import DEFAULT_SIMILARITY, DETECTOR_NAMES, FINDING_FIELDS, SUSPECT_FIELDS, Plan, Suspect
from labelsift.frames import Conditions, Data
from labelsift.labels import LabelView, label_name
from labelsift.nightly import PREDICTION_FIELDS, NightOptions
from labelsift.report import CHANGE_FIELDS, PEOPLE_FIELDS, batch_summary, change_row, format_for, run_summary
from labelsift.review import QUESTION_FIELDS, Filter
from labelsift.stream import ReadOptions

Watch = Callable[[dict[str, Any]], None]


def check(data: Data, *, own_types: bool = False, **options: Any) -> pd.DataFrame:
    """Rank labelled texts, the most doubtful label first, and leave nothing behind.

    `data` is a pandas or Polars frame, a Hugging Face `Dataset` or `DatasetDict`, a file's path, or an iterable of
    dicts. The result has a row for each labelled example, copies included, under the frame's index or the row's
    position, so it joins back. With `own_types`, labels are the data's own values, and not strings. `result.attrs`
    has the ingest's `tally` and the audit's `run`.
    """
    read, rest = frames.split_options(options)
    rows = notebook.rows_of(data, read)
    audit = frames.audit_options(rest, (rows.index, rows.ids))
    with service.check(rows.source, rows.read, audit, copies=True) as found:
        result = frames.frame_of((suspect.row() for suspect in found.suspects), SUSPECT_FIELDS)
    result = notebook.lined_up(result.drop(columns="provisional"), rows, own_types=own_types)
    notebook.warn_of_left_out(found.tally, "the result", unlabelled=True)
    result.attrs = {"tally": asdict(found.tally), "run": run_summary(found.run)}
    return result


def simulate(
    data: Data,
    *,
    noise: Sequence[str] | str = "uniform",
    rates: Sequence[float] | float = (0.05,),
    pairs: Sequence[tuple[Any, Any]] = (),
    seeds: int = 3,
    detectors: Sequence[str] | str = DETECTOR_NAMES,
    gold: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Plant errors and score the detectors on them. With `gold`, a column's name, score the real errors."""
    read, rest = frames.split_options(options)
    rows = notebook.rows_of(data, read)
    audit = frames.audit_options(rest, (rows.index, rows.ids))
    named = [(str(label_name(first)), str(label_name(second))) for first, second in pairs]
    plan = Plan(frames.several(noise), frames.several(rates), named, seeds, frames.several(detectors))
    return pd.DataFrame(service.simulate(rows.source, rows.read, audit, plan, gold))


def _each(watch: Watch | None) -> Callable[[list[Suspect]], object] | None:
    return None if watch is None else lambda found: [watch(suspect.row()) for suspect in found]


class Dataset:
    """A store: a SQLite file's path or a `mongodb://` address. Each method is the command of its name.

    The first `ingest` or `follow` creates the store. Use one `Dataset` from one thread.
    """

    def __init__(self, store: str | Path = "labelsift.db") -> None:
        self._location = store
        self._stack = ExitStack()
        self._opened: LabelView | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened = None
        self._stack.close()

    def _view(self, *, create: bool = False) -> LabelView:
        if self._opened:
            self._opened.refresh()
        else:
            self._opened = self._stack.enter_context(service.opened(self._location, create=create))
        return self._opened

    def ingest(
        self, data: Data, *, watch: Watch | None = None, max_rejected: float | None = None, **options: Any
    ) -> dict[str, int]:
        """Return the tally. `watch` is called, from another thread, with each suspect as it arrives."""
        read, intake = frames.read_options(options), service.Intake(_each(watch), max_rejected=max_rejected)
        tally = service.ingest(self._view(create=True), [frames.source_of(data)], read, intake)
        notebook.warn_of_left_out(tally, "the store", unlabelled=False)
        return asdict(tally)

    def follow(
        self, service: str, *, stop: threading.Event, url: str | None = None, watch: Watch | None = None, **options: Any
    ) -> dict[str, int]:
        """Follow `bluesky` or `mastodon` until `stop` is set, and return the tally."""
        return self._follow(service, url, frames.read_options(options), watch, stop)

    def _follow(
        self, name: str, url: str | None, read: ReadOptions, watch: Watch | None, stop: threading.Event
    ) -> dict[str, int]:
        link = service.link_to(name, url)
        return asdict(service.follow(self._view(create=True), link, read, service.Intake(_each(watch), stop=stop)))

    def audit(self, **options: Any) -> dict[str, Any]:
        return run_summary(service.audit(self._view(), frames.audit_options(options))[0])

    def top(
        self,
        n: int | None = 20,
        *,
        label: Any = None,
        suggested: Any = None,
        since: str | None = None,
        where: Conditions = (),
    ) -> pd.DataFrame:
        only = Filter.parse(label, suggested, since, frames.conditions(where))
        return frames.frame_of(service.top(self._view(), n, only), SUSPECT_FIELDS)

    def explain(self, id: Any) -> dict[str, Any]:
        return service.explanation(self._view(), id)

    def review(
        self,
        n: int = 20,
        *,
        reviewer: str | None = None,
        random: bool = False,
        worst_first: bool = False,
        where: Conditions = (),
    ) -> pd.DataFrame:
        """What to ask next, as `review --next` gives it."""
        asking = service.asking(reviewer, only_random=random, worst_first=worst_first, where=frames.conditions(where))
        asked = service.questions(self._view(), n, asking)
        return frames.frame_of((question.row() for question in asked), QUESTION_FIELDS)

    def verdict(
        self, data: Data, *, reviewer: str | None = None, new_labels: bool = False, **options: Any
    ) -> dict[str, Any]:
        """Record rows with an `id` or a text, and a `label` or a `verdict`."""
        read = frames.read_options(options)
        done = service.verdicts(self._view(), frames.source_of(data), reviewer, read, new_labels=new_labels)
        unmatched = [{"line": line, "reason": reason} for line, reason in done.unmatched]
        return {"batches": [b.number for b in done.batches], "verdicts": done.verdicts, "unmatched": unmatched}

    def serve(
        self,
        data: Data | None = None,
        *,
        host: str = web.DEFAULT_HOST,
        port: int = web.DEFAULT_PORT,
        public_url: str | None = None,
        stop: threading.Event | None = None,
        ready: Callable[[str], object] | None = None,
        **options: Any,
    ) -> None:
        """Serve the review page until `stop` is set. `data` is ingested and audited first; `ready` gets the address."""
        read = frames.read_options(options)
        with web.listening(host, port, public_url) as site:
            view = self._view(create=data is not None)
            if data is not None:
                service.prepare(view, frames.source_of(data), read)
            if ready:
                ready(site.url)
            site.serve(view, stop or threading.Event())

    def links(self) -> list[dict[str, Any]]:
        return service.links(self._view())

    def add_link(self, name: str, *, owner: bool = False, url: str = web.DEFAULT_URL) -> str:
        """A secret link to `serve`, in place of any that this reviewer had."""
        return service.add_link(self._view(), name, url, owner=owner)

    def revoke_link(self, name: str) -> None:
        service.revoke_link(self._view(), name)

    def relabel(
        self,
        ids: Iterable[Any] = (),
        *,
        to: Any = None,
        drop: bool = False,
        top: int | None = None,
        rules: str | Path | None = None,
        copies: bool = False,
        new_labels: bool = False,
        dry_run: bool = False,
        reason: str = "",
        label: Any = None,
        suggested: Any = None,
        since: str | None = None,
        where: Conditions = (),
    ) -> pd.DataFrame:
        """Make one batch, by one of `to`, `drop`, `top` and `rules`, and return its changes."""
        only = Filter.parse(label, suggested, since, frames.conditions(where))
        options = service.RelabelOptions(to, drop, top, rules, only, copies, new_labels, reason, dry_run)
        done = service.relabel(self._view(), frames.several(ids), options)
        rows = (change_row(change) | {"batch": done.batch and done.batch.number} for change in done.changes)
        return frames.frame_of(rows, CHANGE_FIELDS)

    def undo(self, batch: int, *, dry_run: bool = False) -> dict[str, Any]:
        return batch_summary(service.undo(self._view(), int(batch), int(batch), dry_run=dry_run)[0])

    def suggest_rules(self) -> str:
        return service.suggest_rules(self._view())

    def save_rules(self, path: str | Path | None, *, new_labels: bool = False) -> None:
        """Keep a file's rules for the nightly job, in place of any others. None clears them."""
        service.keep_rules(self._view(), path, new_labels=new_labels)

    def rename_label(self, old: Any, new: Any, *, merge: bool = False) -> None:
        service.rename(self._view(), [old], new, merge=merge)

    def config(self, **settings: Any) -> dict[str, Any]:
        """Store these settings, and return them all."""
        return service.config(self._view(), settings)

    def nightly(
        self,
        *,
        rounds: int | None = None,
        gold: str | Path | None = None,
        policy: str | None = None,
        full: bool = False,
        dry_run: bool = False,
        accept: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> dict[str, Any]:
        """Where the command would exit with 1, the night's `good` is false and its `fault` says why."""
        settings = {"rounds": rounds, "gold": gold and str(gold), "policy": policy}
        return service.nightly(self._view(), NightOptions(settings, full, dry_run, accept, jobs, scheduler))

    def status(self, *, max_event_age: str | None = None, max_night_age: str | None = None) -> dict[str, Any]:
        """Raises if the last event, or the last good night, is older than an age such as `2h`."""
        service.require_recent(state := service.status(self._view()), max_event_age, max_night_age)
        return state

    def history(self) -> dict[str, Any]:
        return service.history_of(self._view())

    def causes(self, by: Sequence[str] = ()) -> dict[str, Any]:
        return service.causes(self._view(), frames.several(by))

    def findings(
        self, n: int | None = 20, *, kind: str | Sequence[str] = (), similarity: float = DEFAULT_SIMILARITY
    ) -> pd.DataFrame:
        return frames.frame_of(service.findings(self._view(), frames.several(kind), n, similarity), FINDING_FIELDS)

    def evaluate(self, gold: str | Path | None = None) -> dict[str, Any]:
        return service.evaluate(self._view(), gold)

    def annotators(self) -> pd.DataFrame:
        return frames.frame_of(service.annotators(self._view()), PEOPLE_FIELDS)

    def report(self, path: str | Path) -> None:
        service.report(self._view(), path)

    def export(
        self,
        path: str | Path,
        *,
        format: str | None = None,
        changes: bool = False,
        as_input: bool = False,
        where: Conditions = (),
    ) -> None:
        """Write a file, in the format that its name suggests unless one is given."""
        view, only = self._view(), frames.conditions(where)
        if as_input:
            service.write_as_input(
                view, service.as_input(view, path, format_=format, changes=changes, where=only), path
            )
        else:
            table = service.exported(view, changes=changes, where=only)
            service.write_table(view, table, format or format_for(path), path)

    def to_frame(self, *, changes: bool = False, where: Conditions = ()) -> pd.DataFrame:
        """What `export` writes, in memory."""
        table = service.exported(self._view(), changes=changes, where=frames.conditions(where))
        return frames.frame_of((item.row for item in table.items()), table.fields)

    def predict(self, data: Data | Sequence[str], **options: Any) -> pd.DataFrame:
        """Label a frame, a file, or a list of texts."""
        rows: Any = data
        if isinstance(data, list | tuple | pd.Series | np.ndarray):
            rows = [text if isinstance(text, Mapping) else {"text": text} for text in data]
        return frames.frame_of(
            service.predict(self._view(), frames.source_of(rows), frames.read_options(options)), PREDICTION_FIELDS
        )
