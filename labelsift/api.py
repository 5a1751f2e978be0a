"""The public API. docs/api.md lists the keyword options, which are the command line's flags."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from labelsift import frames, oneshot
from labelsift.audit import auditor, final, simulation
from labelsift.audit.detectors import DETECTOR_NAMES
from labelsift.audit.suspects import FIELDS
from labelsift.audit.watch import Watcher
from labelsift.errors import LabelsiftError, listing
from labelsift.frames import Data
from labelsift.labels.names import label_name, name_of
from labelsift.relabel import changes, explanation, nightly, queue, ranking, rule_suggestions, verdict_files
from labelsift.relabel.beliefs import Beliefs
from labelsift.relabel.models_word import models_word
from labelsift.relabel.rule_files import read_rules
from labelsift.relabel.rules import apply_file, save_rules
from labelsift.relabel.verdicts import default_reviewer
from labelsift.report import causes, export, status
from labelsift.report.formats import WRITERS
from labelsift.store import Store, open_store
from labelsift.stream import sources
from labelsift.stream.columns import find_columns, lookup
from labelsift.stream.ingester import Ingester, Tally, with_settings
from labelsift.stream.live.follow import LINKS, follow
from labelsift.stream.options import ReadOptions
from labelsift.times import parse_since

Watch = Callable[[dict[str, Any]], None]


def _with_ids(frame: pd.DataFrame, read: ReadOptions) -> tuple[pd.DataFrame, ReadOptions, list[str | None]]:
    """The frame with an id for each row: its id column, or else its index, or else its position."""
    rows = frames.source_of(frame)
    assert callable(rows)
    column = find_columns(list(islice(rows(), 200)), read, "the frame").id if len(frame) else None
    values = (
        [lookup(row, column) for row in rows()]
        if column
        else frame.index
        if frame.index.is_unique
        else range(len(frame))
    )
    ids = [name_of(value, "id") for value in values]
    if unfit := [id_ for id_, count in Counter(ids).items() if count > 1 or id_ is None]:
        raise LabelsiftError(f"ids must be present and unique, unlike {listing(unfit)}: pass id='none' for the index")
    frame = frame.assign(_labelsift_id=np.array(ids, object))
    return frame, replace(read, id="_labelsift_id", id_prefix=""), ids


def check(data: Data, **options: Any) -> pd.DataFrame:
    """Rank labelled texts, the most doubtful label first, and leave nothing behind.

    `data` is a DataFrame, a file's path, or an iterable of dicts. The result has a row for each labelled
    example, copies included. For a DataFrame it keeps the index, so it joins back. `result.attrs` has
    the ingest's `tally` and the audit's `run`.
    """
    read, audit = frames.both_options(options)
    index, ids = None, []  # type: ignore[var-annotated]
    if isinstance(data, pd.DataFrame):
        index, (data, read, ids) = data.index, _with_ids(data, read)
    with oneshot.loaded(frames.source_of(data), read) as (store, tally):
        scores = oneshot.scores_of(store, audit)
        ranked = ranking.every_ranked(Beliefs(scores))
        result = frames.frame_of((suspect.row() for suspect in ranked), FIELDS).drop(columns="provisional")
    if index is not None:
        position = {id_: place for place, id_ in enumerate(ids)}
        result.index = index[[position[id_] for id_ in result["id"]]]
    result.attrs = {"tally": asdict(tally), "run": status.run_summary(scores.run)}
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
    read, audit = frames.both_options(options)
    if isinstance(data, pd.DataFrame):
        data, read, _ = _with_ids(data, read)
    named = [(str(label_name(first)), str(label_name(second))) for first, second in pairs]
    plan = simulation.Plan(frames.several(noise), frames.several(rates), named, seeds, frames.several(detectors))
    return pd.DataFrame(oneshot.simulate_source(frames.source_of(data), read, audit, plan, gold))


class Dataset:
    """A store: a SQLite file's path or a `mongodb://` address. Each method is the command of its name.

    The first `ingest` or `follow` creates the store. Use one `Dataset` from one thread.
    """

    def __init__(self, store: str | Path = "labelsift.db") -> None:
        self._location = store
        self._opened: Store | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._opened:
            self._opened.backend.close()
        self._opened = None

    def _store(self, *, create: bool = False) -> Store:
        if self._opened:
            self._opened.ledger.refresh()
        else:
            self._opened = open_store(self._location, create=create)
        return self._opened

    def _ingesting(
        self, ingester: Ingester, run: Callable[[], Tally], watch: Watch | None, live: bool
    ) -> dict[str, int]:
        with ExitStack() as stack:
            if watch:
                watcher = Watcher(ingester.store, lambda found: [watch(each.row()) for each in found], live=live)
                ingester.listeners.append(stack.enter_context(watcher))
            return asdict(run())

    def ingest(self, data: Data, *, watch: Watch | None = None, **options: Any) -> dict[str, int]:
        """Return the tally. `watch` is called, from another thread, with each suspect as it arrives."""
        ingester = Ingester(self._store(create=True), frames.read_options(options))
        return self._ingesting(ingester, lambda: sources.ingest(ingester, [frames.source_of(data)]), watch, live=False)

    def follow(
        self, service: str, *, stop: threading.Event, url: str | None = None, watch: Watch | None = None, **options: Any
    ) -> dict[str, int]:
        """Follow `bluesky` or `mastodon` until `stop` is set, and return the tally."""
        link = _chosen(LINKS, service, "service")(url)
        ingester = Ingester(self._store(create=True), frames.read_options(options), stop)
        return self._ingesting(ingester, lambda: follow(ingester, link), watch, live=True)

    def audit(self, **options: Any) -> dict[str, Any]:
        return status.run_summary(auditor.audit(self._store(), frames.audit_options(options)))

    def top(
        self, n: int | None = 20, *, label: Any = None, suggested: Any = None, since: str | None = None
    ) -> pd.DataFrame:
        only = ranking.Filter(label_name(label), label_name(suggested), parse_since(since) if since else None)
        return frames.frame_of(
            (each.row() for each in islice(ranking.suspects(self._store(), only), n or None)), FIELDS
        )

    def explain(self, id: Any) -> dict[str, Any]:
        return explanation.explain(self._store(), name_of(id, "id") or "")

    def review(self, n: int = 20, *, reviewer: str | None = None, random: bool = False) -> pd.DataFrame:
        """What to ask next, as `review --next` gives it."""
        asked = queue.next_questions(self._store(), n, reviewer or default_reviewer(), only_random=random)
        return frames.frame_of((question.row() for question in asked), queue.QUESTION_FIELDS)

    def verdict(self, data: Data, *, reviewer: str | None = None, new_labels: bool = False) -> dict[str, Any]:
        """Record rows with an `id`, and a `label` or a `verdict`."""
        records = sources.records_of(frames.source_of(data), verdict_files.READING)
        done = verdict_files.import_verdicts(
            self._store(), records, reviewer or default_reviewer(), new_labels=new_labels
        )
        unmatched = [{"line": line, "reason": reason} for line, reason in done.unmatched]
        return {"batches": [b.number for b in done.batches], "verdicts": done.verdicts, "unmatched": unmatched}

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
    ) -> pd.DataFrame:
        """Make one batch, by one of `to`, `drop`, `top` and `rules`, and return its changes."""
        store = self._store()
        if (to is not None) + drop + (top is not None) + (rules is not None) != 1:
            raise LabelsiftError("give exactly one of `to`, `drop`, `top` and `rules`")
        if rules is not None:
            proposal = apply_file(store, rules, new_labels=new_labels)
        elif top is not None:
            proposal = models_word(store, top, ranking.Filter())
        else:
            named = [name_of(id_, "id") or "" for id_ in frames.several(ids)]
            label = None if drop else changes.checked_label(to)
            proposal = changes.by_hand(store, named, label, copies=copies, new_labels=new_labels)
        batch = None if dry_run else proposal.commit(store)
        rows = (status.change_row(change) | {"batch": batch and batch.number} for change in proposal.changes)
        return frames.frame_of(rows, status.CHANGE_FIELDS)

    def undo(self, batch: int, *, dry_run: bool = False) -> dict[str, Any]:
        return status.batch_summary(changes.undo(self._store(), [int(batch)], dry_run=dry_run)[0])

    def suggest_rules(self) -> str:
        return rule_suggestions.suggest_rules(self._store())

    def save_rules(self, path: str | Path | None, *, new_labels: bool = False) -> None:
        """Keep a file's rules for the nightly job, in place of any others. None clears them."""
        save_rules(self._store(), read_rules(path) if path else [], new_labels=new_labels)

    def rename_label(self, old: Any, new: Any, *, merge: bool = False) -> None:
        changes.rename_labels(self._store(), [changes.checked_label(old)], changes.checked_label(new), merge=merge)

    def config(self, **settings: Any) -> dict[str, Any]:
        """Store these settings, and return them all."""
        return asdict(self._store().configure(settings) if settings else self._store().settings())

    def nightly(
        self,
        *,
        rounds: int | None = None,
        gold: str | Path | None = None,
        policy: str | None = None,
        full: bool = False,
        dry_run: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> dict[str, Any]:
        settings = {"rounds": rounds, "gold": gold and str(gold), "policy": policy}
        return status.night_summary(
            nightly.nightly(self._store(), nightly.NightOptions(settings, full, dry_run, jobs, scheduler))
        )

    def status(self) -> dict[str, Any]:
        return status.status(self._store())

    def history(self) -> dict[str, Any]:
        return status.history(self._store())

    def causes(self, by: Sequence[str] = ()) -> dict[str, Any]:
        return causes.causes(self._store(), frames.several(by))

    def report(self, path: str | Path) -> None:
        from labelsift.report.page import write_report  # Matplotlib is slow to import.

        write_report(self._store(), path)

    def export(self, path: str | Path, *, format: str | None = None, changes: bool = False) -> None:
        """Write a file, in the format that its name suggests unless one is given."""
        store, write = self._store(), _chosen(WRITERS, format or export.format_for(path), "format")
        with export.replacing(path, store) as file:
            write(export.export_table(store, changes=changes), file)

    def to_frame(self, *, changes: bool = False) -> pd.DataFrame:
        """What `export` writes, in memory."""
        table = export.export_table(self._store(), changes=changes)
        return frames.frame_of((item.row for item in table.items()), table.fields)

    def predict(self, data: Data | Sequence[str], **options: Any) -> pd.DataFrame:
        """Label a frame, a file, or a list of texts."""
        store = self._store()
        rows: Any = data
        if isinstance(data, list | tuple | pd.Series | np.ndarray):
            rows = [text if isinstance(text, Mapping) else {"text": text} for text in data]
        read = with_settings(store, frames.read_options(options | {"unlabelled": True}))
        return frames.frame_of(
            final.predict(store, sources.read_examples(frames.source_of(rows), read)), final.PREDICTION_FIELDS
        )


def _chosen(choices: dict[str, Any], name: str, what: str) -> Any:
    if name not in choices:
        raise LabelsiftError(f"there is no {what} {name!r}: choose from {', '.join(choices)}")
    return choices[name]
