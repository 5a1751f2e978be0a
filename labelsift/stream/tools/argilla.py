"""Argilla's records, nested or flattened, of versions 2 and 1. A suggestion is a model's, and is never a label."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from labelsift.stream.columns.roles import unpacked
from labelsift.stream.events import Record
from labelsift.stream.tools.tasks import Annotation, Task, without

NAME = "Argilla"

_ABOUT_A_QUESTION = re.compile(r"(.+?)[.-](responses|suggestion)\b.*")
_BOOKKEEPING = ("fields", "metadata", "responses", "suggestions", "vectors", "status", "_server_id")


def recognises(record: Record) -> bool:
    if isinstance(record.get("fields"), dict):
        return "responses" in record
    flattened = any(name.endswith((".responses", "-suggestion-metadata")) for name in record)
    return flattened or ("annotation_agent" in record and "annotation" in record)


def _responses(record: Record) -> Iterator[tuple[str, Record]]:
    """Each with its question, in the form {value, user_id, status}."""
    nested = record.get("responses") or {}
    if isinstance(nested, list):
        for response in nested:
            yield from ((question, response | given) for question, given in (response.get("values") or {}).items())
    else:
        yield from ((question, response) for question, given in nested.items() for response in given or ())
    for name, values in record.items():
        if name.endswith(".responses"):
            columns = (unpacked(record.get(name + part)) or () for part in ("", ".users", ".status"))
            for value, user, status in zip_longest(*columns):
                yield name.removesuffix(".responses"), {"value": value, "user_id": user, "status": status}
        elif f"{name}-suggestion-metadata" in record:
            yield from ((name, response) for response in unpacked(values) or ())
    if "annotation_agent" in record:
        yield (
            "annotation",
            {"value": record["annotation"], "user_id": record["annotation_agent"], "status": record.get("status")},
        )


def task(record: Record) -> Task:
    answers: dict[Any, dict[str, Any]] = defaultdict(dict)
    # By question, the answers of which the export does not say whether they were submitted.
    unmarked = defaultdict(set)
    for number, (question, response) in enumerate(_responses(record), 1):
        if "status" not in response:
            unmarked[question].add(str(response["value"]))
        if str(response.get("status")).lower() not in ("draft", "discarded"):
            user = response.get("user_id")
            answers[f"response {number}" if not user and question in answers.get(user, ()) else user][question] = (
                response["value"]
            )
    about = [name for match in map(_ABOUT_A_QUESTION.fullmatch, record) if match for name in (match[0], match[1])]
    data = without(record, *_BOOKKEEPING, *about, "annotation", "annotation_agent", "inputs", "id")
    for part in ("inputs", "metadata", "fields"):
        if isinstance(fields := unpacked(record.get(part)), dict):
            data |= fields
    id_ = record.get("id", record.get("external_id"))
    # A completed record has a submitted response, so if all its responses agree, that is its label.
    may_be_drafts = [name for name, values in unmarked.items() if len(values) > 1 or record.get("status") == "pending"]
    return Task(id_, data, [Annotation(user, given) for user, given in answers.items()], may_be_drafts=may_be_drafts)
