"""From a raw file to a store that is ready for review."""

import logging

from labelsift.audit import AuditOptions
from labelsift.labels import LabelView
from labelsift.progress import Progress, no_progress
from labelsift.review import current_scores
from labelsift.service.auditing import audit
from labelsift.service.ingesting import Intake, ingest
from labelsift.stream import ReadOptions, Source

log = logging.getLogger(__name__)


def prepare(view: LabelView, source: Source, read: ReadOptions, progress: Progress = no_progress) -> None:
    """Ingest, and audit unless the latest run has seen it all."""
    tally = ingest(view, [source], read, Intake(progress=progress))
    log.info("%s", tally)
    view.refresh()
    current = current_scores(view)
    if not current or tally.votes or current.scores.layout.last_seq < view.examples.seqs.get():
        log.info("auditing")
        _, wrong = audit(view, AuditOptions(), progress)
        log.info("estimated wrong labels: %s; %s", f"{wrong.count:,}", wrong.basis)
