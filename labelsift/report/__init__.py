"""Telling what a store holds: status, history, root causes, exports and the HTML report."""

from labelsift.report.as_input import AsInput
from labelsift.report.causes import causes_of
from labelsift.report.export import export_table, format_for, queue_table, replacing
from labelsift.report.formats import WRITERS, Table, json_text
from labelsift.report.label_studio import labelling_config
from labelsift.report.page import write_report
from labelsift.report.people import PEOPLE_FIELDS, people_of
from labelsift.report.status import overdue, status_of
from labelsift.report.summaries import (
    CHANGE_FIELDS,
    batch_changes,
    batch_summary,
    change_row,
    history_of,
    night_summary,
    run_summary,
    wrong_summary,
)

__all__ = [
    "CHANGE_FIELDS",
    "PEOPLE_FIELDS",
    "WRITERS",
    "AsInput",
    "Table",
    "batch_changes",
    "batch_summary",
    "causes_of",
    "change_row",
    "export_table",
    "format_for",
    "history_of",
    "json_text",
    "labelling_config",
    "night_summary",
    "overdue",
    "people_of",
    "queue_table",
    "replacing",
    "run_summary",
    "status_of",
    "write_report",
    "wrong_summary",
]
