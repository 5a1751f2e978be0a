"""The same three tasks as each labelling tool exports them."""

import csv
import io
import json

from support import jsonl

TEXTS = ["the bill is wrong", "the box is late", "nobody got to this one"]
# The first task has two votes, the second one and a skipped annotation, and the third none.
VOTES = [(TEXTS[0], "1", "billing"), (TEXTS[0], "2", "delivery"), (TEXTS[1], "1", "delivery")]


def table(rows, columns=None):
    file = io.StringIO()
    writer = csv.DictWriter(file, columns or list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def annotation(user, *labels, question="queue", **more):
    result = [{"from_name": question, "to_name": "text", "type": "choices", "value": {"choices": list(labels)}}]
    return {"completed_by": user, "result": result, "was_cancelled": False} | more


def task(number, *annotations, **data):
    data = {"headline": TEXTS[number], "source": "mail"} | data
    return {"id": 70 + number, "data": data, "annotations": list(annotations), "predictions": [annotation(9, "other")]}


def _minimal(number, user, label):
    answer = {"choice": label} if label else {}
    times = {"created_at": "2024-01-01T00:00:00Z", "lead_time": 2.5}
    return (
        {"text": TEXTS[number], "source": "mail", "id": number}
        | answer
        | {"annotator": user, "annotation_id": 5}
        | times
    )


def _assignment(number, worker, status="Approved"):
    hit = {"HITId": f"H{number}", "Title": "Sort it", "Description": "Pick the topic of a message", "WorkerId": worker}
    return hit | {"AssignmentStatus": status, "Input.headline": TEXTS[number], "Input.source": "mail"}


def _choice(number, user, label, answer="accept"):
    options = [{"id": "billing", "text": "Bills"}, {"id": "delivery", "text": "Parcels"}]
    return {"text": TEXTS[number], "options": options, "accept": [label], "answer": answer, "_annotator_id": user}


_GIVEN = [[("1", "billing", True), ("2", "delivery", True)], [("1", "delivery", True), ("2", "billing", False)], []]
_EACH = [(number, *given) for number, task_ in enumerate(_GIVEN) for given in task_ or [("1", "billing", False)]]
_MINIMAL = [_minimal(n, int(user), counts and label) for n, user, label, counts in _EACH]
_TASKS = [
    task(n, *(annotation(int(user), label, was_cancelled=not counts) for user, label, counts in given))
    for n, given in enumerate(_GIVEN)
]
_STATUS = {True: "submitted", False: "discarded"}


def _turk(answer):
    return table(
        [_assignment(n, user, "Approved" if ok else "Rejected") | answer(label) for n, user, label, ok in _EACH]
    )


def _argilla(shape):
    responses = [[{"user_id": u, "value": label, "status": _STATUS[ok]} for u, label, ok in each] for each in _GIVEN]
    return jsonl({"id": f"r{n}"} | shape(TEXTS[n], each) for n, each in enumerate(responses))


EXPORTS = {
    "Label Studio": json.dumps(_TASKS),
    "Label Studio, indented, last first": json.dumps(_TASKS[2:] + _TASKS[:2], indent=2),
    "Label Studio, a page of its API": json.dumps({"total": 3, "tasks": _TASKS}),
    "Label Studio before 1.0": json.dumps(_TASKS).replace("annotations", "completions"),
    "Label Studio JSON-MIN": json.dumps(_MINIMAL),
    "Label Studio CSV": table(_MINIMAL, sorted(_MINIMAL[0])),
    "doccano 1.0": jsonl(
        {"id": n, "text": TEXTS[n], "annotation_approver": None}
        | {"annotations": [{"label": label, "user": user} for user, label, counts in given if counts]}
        for n, given in enumerate(_GIVEN)
    ),
    "Prodigy choices": jsonl(_choice(n, user, label, "accept" if ok else "ignore") for n, user, label, ok in _EACH),
    "Mechanical Turk": _turk(lambda label: {"Answer.queue.label": label, "Answer.comments": "thanks"}),
    "Mechanical Turk buttons": _turk(
        lambda label: {f"Answer.queue.{each}": str(each == label).lower() for each in ("billing", "delivery")}
    ),
    "Mechanical Turk JSON": _turk(lambda label: {"Answer.taskAnswers": json.dumps([{"queue": {"label": label}}])}),
    "Argilla": _argilla(
        lambda text, given: {"fields": {"text": text}, "suggestions": {"q": {"value": "x"}}, "responses": {"q": given}}
    ),
    "Argilla flattened": _argilla(
        lambda text, given: (
            {"text": text, "q.suggestion": "x"}
            | {
                f"q.responses{end}": [r[key] for r in given]
                for end, key in (("", "value"), (".users", "user_id"), (".status", "status"))
            }
        )
    ),
    "Argilla 1": _argilla(
        lambda text, given: {
            "fields": {"text": text},
            "responses": [r | {"values": {"q": {"value": r["value"]}}} for r in given],
        }
    ),
    "Argilla 1 flattened": _argilla(
        lambda text, given: {"text": text, "q": given, "q-suggestion": "x", "q-suggestion-metadata": {}}
    ),
    "a table with no ids": table(
        [{"text": TEXTS[n], "label": (ok and label) or "", "rater": user} for n, user, label, ok in _EACH]
    ),
}
