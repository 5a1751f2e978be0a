"""Chat fine-tuning files, in which the user's turn is the text and the assistant's last turn is the label."""

import json
from typing import Any

from labelsift.base.errors import BadRecordError
from labelsift.labels.tags import is_tag_set, tags_of
from labelsift.stream.columns.cells import text_of
from labelsift.stream.columns.roles import unpacked, usual_role
from labelsift.stream.events import Record
from labelsift.stream.tools.tasks import Annotation, Task, without

NAME = "chat"

# OpenAI's keys, then ShareGPT's and Gemini's. TRL puts the last turn under `completion`, and the others under `prompt`.
_TURNS = ("messages", "conversations", "conversation", "contents", "completion")
_CONTENT = ("content", "value", "parts")
_USERS = ("user", "human")
_ASSISTANTS = ("assistant", "gpt", "model")


def _key(holder: Record, keys: tuple[str, ...]) -> str:
    return next((key for key in keys if key in holder), keys[0])


def _turns(record: Record) -> Any:
    key = _key(record, _TURNS)
    is_split = key == "completion" and isinstance(record.get("prompt"), list) and isinstance(record[key], list)
    return record["prompt"] + record[key] if is_split else record.get(key)


def _role(turn: Record) -> Any:
    return turn.get("role", turn.get("from"))


def _said(turn: Record) -> str:
    content = turn[_key(turn, _CONTENT)]
    if isinstance(content, list):  # Parts, of which an image has no text.
        return "\n".join(part["text"] for part in content if "text" in part)
    return text_of(content)


def _own_label(record: Record) -> str | None:
    """The key of a label that stands beside the turns, and so is about the whole conversation."""
    return next((name for name in record if usual_role(name) == "label"), None)


def recognises(record: Record) -> bool:
    turns = _turns(record)
    if not isinstance(turns, list) or any(usual_role(name) == "text" for name in record):
        return False
    return any(
        isinstance(turn, dict) and _role(turn) in _USERS and not turn.keys().isdisjoint(_CONTENT) for turn in turns
    )


def task(record: Record) -> Task:
    key, turns = _key(record, _TURNS), _turns(record)
    if not (asked := [_said(turn) for turn in turns if _role(turn) in _USERS]):
        raise BadRecordError("it has no turn of the user's")
    reply = _said(turns[-1]) if _role(turns[-1]) in _ASSISTANTS else None
    data = {"text": "\n".join(asked)} | without(record, key, *["prompt"] * (key == "completion"))
    if own := _own_label(record):
        answers, data = {own: record[own]}, without(data, own) | {"text_pair": reply}
    else:
        # A reply such as {"topic": "billing", "urgent": true} answers several questions.
        answers = parsed if isinstance(parsed := unpacked(reply), dict) else {"reply": reply}
    return Task(None, data, [Annotation(None, answers)], flat=True, text_is_inside=True)


def relabelled(record: Record, label: str, question: str | None) -> Record:
    value = tags_of(label) if is_tag_set(label) else label
    if own := _own_label(record):
        return record | {own: value}
    key = _key(record, _TURNS)
    turns = list(record[key])
    if _role(turns[-1]) not in _ASSISTANTS:
        is_gemini, is_share_gpt = "parts" in turns[-1], "from" in turns[-1]
        role = {"from": "gpt"} if is_share_gpt else {"role": "model" if is_gemini else "assistant"}
        turns.append(role | {_key(turns[-1], _CONTENT): [{"text": ""}] if is_gemini else ""})
    old, content = unpacked(_said(turns[-1])), _key(turns[-1], _CONTENT)
    if isinstance(old, dict):
        reply = json.dumps(old | {question: value}, ensure_ascii=False)
    else:
        reply = json.dumps(tags_of(label), ensure_ascii=False) if isinstance(old, list) else ", ".join(tags_of(label))
    parts = turns[-1][content]
    turns[-1] = turns[-1] | {content: [parts[0] | {"text": reply}] if isinstance(parts, list) else reply}
    return record | {key: turns}
