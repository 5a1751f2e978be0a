"""Ingesting files and following services."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from labelsift.audit.watch.watcher import Watcher
from labelsift.base.errors import LabelsiftError, chosen
from labelsift.base.progress import Progress, no_progress
from labelsift.belief.suspects import Suspect
from labelsift.labels.view import LabelView
from labelsift.report.formats import json_text
from labelsift.stream.ingest.ingester import Ingester, Tally
from labelsift.stream.ingest.sources import ingest_sources
from labelsift.stream.live.follow import LINKS, SILENCE_SECONDS, follow_link
from labelsift.stream.live.link import Link
from labelsift.stream.options import ReadOptions
from labelsift.stream.reading import Source


@dataclass(frozen=True)
class Intake:
    """What happens beside the reading."""

    # Called, from another thread, with the examples that score at least `threshold` as they arrive.
    watch: Callable[[list[Suspect]], object] | None = None
    threshold: float = 0.9
    # A file to list every rejected record in.
    rejects: str | Path | None = None
    max_rejected: float | None = None
    stop: threading.Event | None = None
    progress: Progress = no_progress
    # Counted into as the reading goes, so that the caller has it after a failure too.
    tally: Tally = field(default_factory=Tally)

    def __post_init__(self) -> None:
        if not 0 <= (self.max_rejected or 0) <= 1:
            raise LabelsiftError("--max-rejected is a share from 0 to 1, such as 0.05")


@contextmanager
def _ingester(view: LabelView, read: ReadOptions, intake: Intake, *, live: bool) -> Iterator[Ingester]:
    ingester = Ingester(view, read, intake.stop)
    ingester.tally = intake.tally
    with ExitStack() as stack:
        if intake.rejects:
            file = stack.enter_context(Path(intake.rejects).open("w", encoding="utf-8", buffering=1))
            ingester.on_reject = lambda source, line, why: file.write(
                json_text({"source": source, "line": line, "reason": why}) + "\n"
            )
        if intake.watch:
            ingester.listeners.append(
                stack.enter_context(Watcher(view.store, intake.watch, live=live, threshold=intake.threshold))
            )
        ingester.on_progress = lambda: intake.progress(str(intake.tally), ingester.shape.share if ingester.shape else 0)
        yield ingester


def ingest(view: LabelView, sources: Iterable[Source], read: ReadOptions, intake: Intake) -> Tally:
    with _ingester(view, read, intake, live=False) as ingester:
        tally = ingest_sources(ingester, sources)
    if intake.max_rejected is not None and tally.rejected > intake.max_rejected * tally.records:
        raise LabelsiftError(
            f"{tally.rejected:,} of {tally.records:,} records were rejected, more than --max-rejected"
            f" {intake.max_rejected:g} allows; the others are stored: see the reasons given, and mend the source"
        )
    return tally


def follow(view: LabelView, link: Link, read: ReadOptions, intake: Intake, silence: float = SILENCE_SECONDS) -> Tally:
    with _ingester(view, read, intake, live=True) as ingester:
        return follow_link(ingester, link, silence)


def link_to(service: str, url: str | None) -> Link:
    return chosen(LINKS, service, "service")(url)
