"""Mechanical Turk's batch results: a row for each assignment, with `Input.` and `Answer.` columns."""

import re
from collections import defaultdict
from typing import Any

from labelsift.stream.columns.roles import unpacked
from labelsift.stream.events import Record
from labelsift.stream.tools.tasks import Annotation, Task, ticked

NAME = "Mechanical Turk"

_REMARKS = re.compile("comment|feedback", re.I)


def recognises(record: Record) -> bool:
    return "WorkerId" in record and any(name.startswith("Input.") for name in record)


def _answers(record: Record) -> dict[str, Any]:
    """Crowd elements write a choice as `label`, as `labels`, or as a true or false for each option."""
    answers: dict[str, Any] = {}
    boxes: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, value in record.items():
        if name == "Answer.taskAnswers":
            for question, given in (pair for form in unpacked(value) or () for pair in form.items()):
                is_choice = isinstance(given, dict)
                answers[f"Answer.{question}"] = (
                    given.get("label", given.get("labels", ticked(given))) if is_choice else given
                )
        elif name.startswith("Answer.") and name.count(".") > 1 and str(value).lower() in ("true", "false"):
            question, _, option = name.rpartition(".")
            boxes[question][option] = value
        elif name.startswith("Answer.") and value not in ("", None, "{}"):
            answers[name] = value
    for question, options in boxes.items():
        if options.keys() == {"on"}:  # A checkbox or radio button of its own.
            answers["Answer"] = answers.get("Answer", []) + [question.removeprefix("Answer.")] * len(ticked(options))
        else:
            answers[question] = ticked(options)
    return {question: answer for question, answer in answers.items() if not _REMARKS.search(question)} or answers


def task(record: Record) -> Task:
    data = {name.removeprefix("Input."): value for name, value in record.items() if name.startswith("Input.")}
    # Work that the requester turned down is no vote.
    rejected = record.get("AssignmentStatus") == "Rejected" or bool(record.get("Reject"))
    answers = {question: None if rejected else answer for question, answer in _answers(record).items()}
    return Task(record.get("HITId"), data, [Annotation(record["WorkerId"], answers)], flat=True)
