"""Label Studio's tasks: its full JSON, and JSON-MIN and CSV, which have a row for each annotation."""

from typing import Any

from labelsift.stream.columns.roles import usual_role
from labelsift.stream.events import Record
from labelsift.stream.options import TASK_ID
from labelsift.stream.tools.tasks import Annotation, Task, without

NAME = "Label Studio"

_BOOKKEEPING = ("annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement", "was_cancelled")


def _is_full(record: Record) -> bool:
    return isinstance(record.get("data"), dict) and "annotation_id" not in record


def recognises(record: Record) -> bool:
    if _is_full(record):
        return any(isinstance(record.get(key), list) for key in ("annotations", "completions", "predictions"))
    return "annotation_id" in record and "annotator" in record and "id" in record


def _who(user: Any) -> Any:
    return user.get("email") or user.get("id") if isinstance(user, dict) else user


def _answers(annotation: Record) -> dict[str, Any]:
    """Spans and free text are no labels of the whole text."""
    answers: dict[str, list[Any]] = {}
    for item in annotation.get("result") or ():
        value = item.get("value") or {}
        chosen = [*value.get("choices", ()), *(" > ".join(path) for path in value.get("taxonomy", ()))]
        chosen += [value["rating"]] if "rating" in value else []
        if chosen and "start" not in value:
            answers.setdefault(item.get("from_name", "label"), []).extend(chosen)
    return answers


def _flat_questions(record: Record) -> list[str]:
    """A flat row mixes the answers with the user's own fields."""
    if TASK_ID in record:  # The labelling configuration is labelsift's.
        return ["verdict"]
    names, last = list(record), None
    if "lead_time" in record and names.index("annotator") < names.index("annotation_id"):
        # JSON-MIN puts them after the id and last before the annotator. CSV sorts its columns.
        names = names[names.index("id") + 1 : names.index("annotator")]
        last = names[-1] if names else None
    others = [name for name in names if name not in _BOOKKEEPING and usual_role(name) in (None, "label", "language")]
    likely = [name for name in others if usual_role(name) == "label" or name in ("choice", "choices", "answer", last)]
    return likely or [name for name in others if len(str(record[name]).split()) < 4]


def task(record: Record) -> Task:
    if _is_full(record):
        annotations = record.get("annotations") or record.get("completions") or ()
        done = [each for each in annotations if not (each.get("was_cancelled") or each.get("skipped"))]
        return Task(
            record.get("id"), record["data"], [Annotation(_who(a.get("completed_by")), _answers(a)) for a in done]
        )
    annotated = record.get("annotation_id") not in (None, "") and str(record.get("was_cancelled")).lower() != "true"
    questions = _flat_questions(record) if recognises(record) else []
    answers = {name: record.get(name) for name in questions if annotated}
    data = without(record, *_BOOKKEEPING, *questions)
    return Task(record.get("id"), data, [Annotation(_who(record.get("annotator")), answers)], flat=True)
