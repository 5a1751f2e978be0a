"""doccano's JSON Lines: a file for each annotator, named after them, or `all` where they share their labels."""

from collections import defaultdict

from labelsift.labels.tags import tags_of
from labelsift.stream.events import Record
from labelsift.stream.options import FILE_NAME
from labelsift.stream.tools.tasks import Annotation, Task, without

NAME = "doccano"


def recognises(record: Record) -> bool:
    if "annotation_approver" in record:
        return isinstance(record.get("annotations"), list)
    # Before 1.6 the text was called `data`.
    old = isinstance(record.get("data"), str) and "id" in record and "text" not in record
    return (old or isinstance(record.get("Comments"), list)) and isinstance(record.get("label"), list)


def task(record: Record) -> Task:
    data = without(record, "label", "annotations", "annotation_approver")
    if "annotation_approver" not in record:
        return Task(record.get("id"), data, [Annotation(FILE_NAME, {"label": record.get("label")})], flat=True)
    # Early versions have one file, with an item for each label that a user gave.
    labels = defaultdict(list)
    for item in record["annotations"]:
        if "start_offset" not in item:
            labels[item.get("user")].append(item["label"])
    return Task(record.get("id"), data, [Annotation(user, {"label": given}) for user, given in labels.items()])


def relabelled(record: Record, label: str, question: str | None) -> Record:
    return record | {"label": tags_of(label)}
