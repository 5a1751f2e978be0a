"""Telling what a store holds."""

from collections.abc import Mapping, Sequence
from typing import Any

from labelsift.base.errors import LabelsiftError
from labelsift.belief.beliefs import current_beliefs, require_beliefs, warn_if_stale
from labelsift.labels.view import LabelView
from labelsift.report.causes import causes_of
from labelsift.report.status import overdue, status_of


def status(view: LabelView) -> dict[str, Any]:
    return status_of(view, current_beliefs(view))


def require_recent(state: Mapping[str, Any], max_event_age: str | None, max_night_age: str | None) -> None:
    if alarm := overdue(state, max_event_age, max_night_age):
        raise LabelsiftError(alarm)


def label_counts(view: LabelView) -> list[dict[str, Any]]:
    counts = view.counts()
    return [
        {
            "examples": count,
            "share": count / counts.labelled,
            "label": label,
            "also_for": ", ".join(view.earlier_names(label)),
        }
        for label, count in counts.by_tag.items()
    ]


def causes(view: LabelView, fields: Sequence[str]) -> dict[str, Any]:
    warn_if_stale(view)
    return causes_of(require_beliefs(view), fields)
