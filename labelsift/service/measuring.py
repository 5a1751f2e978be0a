"""Measuring the people and models that label."""

from typing import Any

from labelsift.belief.beliefs import current_beliefs, warn_if_stale
from labelsift.labels.view import LabelView
from labelsift.report.people import people_of


def annotators(view: LabelView) -> list[dict[str, Any]]:
    warn_if_stale(view)
    return people_of(view, current_beliefs(view))
