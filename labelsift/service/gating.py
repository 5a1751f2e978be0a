"""Checking a change to a file, as a gate for a pull request does."""

import logging
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from labelsift.audit.gate.accepted import read_accepted
from labelsift.audit.gate.audited import conflict_faults, doubt_faults, leak_faults
from labelsift.audit.gate.change import read_change
from labelsift.audit.gate.faults import Fault
from labelsift.audit.options import AuditOptions
from labelsift.base.errors import LabelsiftError
from labelsift.base.progress import Progress, no_progress
from labelsift.labels.held_out import held_out_set
from labelsift.service.checking import check
from labelsift.stream.options import ReadOptions
from labelsift.stream.reading import Source, is_live

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ChangeReport:
    """What a change brought. It passes if there are no faults."""

    rows: int
    # Of those, how many are new or changed.
    changed_rows: int
    # How many faults the accepted file excused.
    accepted: int
    # The others, in the order of their lines.
    faults: list[Fault]


def check_change(
    new: Source,
    old: Source,
    read: ReadOptions,
    options: AuditOptions,
    *,
    accepted: str | Path | None = None,
    min_score: float | None = None,
    progress: Progress = no_progress,
) -> ChangeReport:
    """Find the faults that `new` has and `old` lacks, leaving no store behind.

    Only a new or changed row can be at fault, so an unchanged or reordered file passes, and is not even audited.
    `min_score` replaces the scores from which a label is in strong doubt.
    """
    if isinstance(new, str) and is_live(new) and (new == "-" or Path(new).exists()):
        raise LabelsiftError("the new version is read twice, so it cannot be a pipe: save it to a file first")
    if not 0 <= (min_score or 0) <= 1:
        raise LabelsiftError("--min-score is a score from 0 to 1, such as 0.9")
    excused = {(entry.kind, entry.fingerprint) for entry in (read_accepted(accepted) if accepted else ())}
    change = read_change(new, old, read, progress)
    if not change.rows and change.old.id_counts:
        raise LabelsiftError("the new version has no rows: check that it was written whole")
    faults = list(change.faults)
    if change.changed_rows:
        # A repeated id is among the faults already, and must not stop the audit.
        with check(new, replace(read, update=True), options, progress, copies=True) as audit:
            # A new label may also conflict, and a conflicting one is also doubtful. Only the first cause is reported.
            explained = {fault.line for fault in faults if fault.kind == "new-label"}
            for fault in chain(
                conflict_faults(change, audit.view, audit.corpus), doubt_faults(change, audit.suspects, min_score)
            ):
                if fault.line not in explained:
                    explained.add(fault.line)
                    faults.append(fault)
            faults += leak_faults(change, held_out_set(audit.view), audit.corpus)
    standing = [fault for fault in faults if (fault.kind, fault.fingerprint) not in excused]
    if unused := excused - {(fault.kind, fault.fingerprint) for fault in faults}:
        log.info("entries of %s that apply to no fault, having lapsed or been merged: %d", accepted, len(unused))
    standing.sort(key=lambda fault: fault.line)
    return ChangeReport(change.rows, change.changed_rows, len(faults) - len(standing), standing)
