"""spaCy's `cats`, which give each class a number from 0 to 1, as a record or as a pair of text and annotation."""

from typing import Any

from labelsift.labels.tags import tags_of
from labelsift.stream.events import Record
from labelsift.stream.tools.tasks import Annotation, Task, without

NAME = "spaCy"


def _as_record(record: Record) -> Record:
    second: Any = record.get("2")
    return {"text": record.get("1"), **second} if isinstance(second, dict) else record


def recognises(record: Record) -> bool:
    return isinstance(_as_record(record).get("cats"), dict) and "label" not in record


def task(record: Record) -> Task:
    record = _as_record(record)
    cats = {name: score for name, score in (record.get("cats") or {}).items() if score is not None}
    labels = [name for name, score in cats.items() if score >= 0.5]
    if len(record.get("cats") or ()) == 1:  # The usual way to write two classes.
        labels = labels or [f"not_{name}" for name in cats]
    return Task(None, without(record, "cats"), [Annotation(None, {"cats": labels})], flat=True)


def relabelled(record: Record, label: str, question: str | None) -> Record:
    cats = dict(record.get("cats") or {})
    kind = next((type(score) for score in cats.values() if score is not None), float)
    tags = tags_of(label)
    names = cats if tags == [f"not_{name}" for name in cats] else [*cats, *tags]
    return record | {"cats": {name: kind(name in tags) for name in names}}
