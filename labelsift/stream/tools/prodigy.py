"""Prodigy's tasks: one label that was accepted or turned down, or options that were chosen."""

from labelsift.labels.tags import tags_of
from labelsift.stream.events import Record
from labelsift.stream.options import TASK_ID
from labelsift.stream.tools.tasks import Annotation, Task, without

NAME = "Prodigy"


def recognises(record: Record) -> bool:
    marks = ("_task_hash", "_input_hash", "label", "accept")
    return record.get("answer") in ("accept", "reject", "ignore") and any(key in record for key in marks)


def task(record: Record) -> Task:
    question = "accept" if "accept" in record or "options" in record else "label"
    # A rejected label says what the text is not, which leaves it unlabelled.
    accepted = record.get("answer", "accept") == "accept"
    answers = {question: record.get(question) if accepted else None} if question in record else {}
    meta = record["meta"] if isinstance(record.get("meta"), dict) else {}
    # Its hashes have 32 bits, too few for ids.
    id_, annotator = meta.get(TASK_ID, meta.get("id")), record.get("_annotator_id") or record.get("_session_id")
    data = without(record, "options", "config", "tokens", "versions", *([question] if accepted else []))
    return Task(id_, data, [Annotation(annotator, answers)], flat=True)


def relabelled(record: Record, label: str, question: str | None) -> Record:
    if "accept" not in record and "options" not in record:
        return record | {"label": label, "answer": "accept"}
    ids = {str(option.get("id")): option.get("id") for option in record.get("options") or ()}
    return record | {"accept": [ids.get(tag, tag) for tag in tags_of(label)], "answer": "accept"}
