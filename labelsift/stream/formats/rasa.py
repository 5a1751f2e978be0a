"""Rasa's training data, in YAML or in the older Markdown."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from labelsift.base.errors import BadRecordError, LabelsiftError
from labelsift.stream.events import MAX_RECORD_CHARS, NOTICE, Numbered
from labelsift.stream.formats.text import Overlong, whole_lines
from labelsift.stream.options import ReadOptions
from labelsift.stream.shape import Shape

NAME = "rasa"
SUFFIXES: tuple[str, ...] = (".yml", ".yaml")

_HEADING = re.compile(r"## *(intent|synonym|regex|lookup) *:(.*)")
# [New York](city), [New York]{"entity": "city"}, or a list of such objects.
_ENTITY = re.compile(r"\[([^\[\]]++)\](?:\([^()]++\)|\{[^{}]*+\}|\[\{[^\[\]]*+\])")


def recognises(line: str, first: bool, options: ReadOptions) -> bool:
    return line.rstrip() == "nlu:" or bool(_HEADING.match(line))


def _example(number: int, text: str, intent: str) -> Numbered:
    return number, {"text": _ENTITY.sub(r"\1", text.strip()), "intent": intent}


def _item(number: int, line: str, intent: str) -> Numbered:
    if line.lstrip()[0] in "-*+":
        return _example(number, line.lstrip()[1:], intent)
    return number, BadRecordError("it is no example: begin it with a dash")


def _markdown(lines: list[str]) -> Iterator[Numbered]:
    intent = None
    for number, line in enumerate(lines, 1):
        if heading := _HEADING.match(line):
            intent = heading[2].strip() if heading[1] == "intent" else None
        elif line := line.partition("<!--")[0].strip():
            yield _item(number, line, intent) if intent else (number, NOTICE)


def _members(node: Any) -> dict[str, Any]:
    return {key.value: value for key, value in node.value if key.id == "scalar"} if node.id == "mapping" else {}


def _block(block: Any) -> Iterator[Numbered]:
    members, number = _members(block), block.start_mark.line + 1
    intent, examples = members.get("intent"), members.get("examples")
    if intent is None:  # Synonyms, patterns and lookup tables.
        yield number, NOTICE
    elif intent.id != "scalar" or examples is None or examples.id == "mapping":
        yield number, BadRecordError("it is no intent with examples")
    elif examples.id == "scalar":
        lines = enumerate(examples.value.split("\n"), examples.start_mark.line + 2)
        yield from (_item(number, line, intent.value) for number, line in lines if line.strip())
    else:
        for item in examples.value:
            text, number = _members(item).get("text", item), item.start_mark.line + 1
            whole = text.id == "scalar"
            yield _example(number, text.value, intent.value) if whole else (number, BadRecordError("it has no text"))


def _yaml(text: str, name: str) -> Iterator[Numbered]:
    import yaml

    try:
        # Nodes know their lines, and leave an intent named `yes` or `no` a string.
        documents = list(yaml.compose_all(text, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise LabelsiftError(f"{name} is broken YAML ({' '.join(str(error).split())[:300]}): mend it") from None
    lists = [nlu.value for each in documents if (nlu := _members(each).get("nlu")) and nlu.id == "sequence"]
    if not lists:
        raise LabelsiftError(f"{name} is YAML with no `nlu` list of Rasa's: save its examples as JSON or CSV")
    for block in chain.from_iterable(lists):
        yield from _block(block)


def read(pieces: Iterator[str], shape: Shape, options: ReadOptions) -> Iterator[Numbered]:
    lines, size = [], 0
    for line in whole_lines(pieces, shape, options):
        lines.append(line)
        size += len(line)
        if size > MAX_RECORD_CHARS or isinstance(line, Overlong):
            raise LabelsiftError(f"{shape.name} is longer than {MAX_RECORD_CHARS:,} characters: split it by intent")
    is_markdown = "nlu:" not in map(str.rstrip, lines) and any(map(_HEADING.match, lines))
    yield from _markdown(lines) if is_markdown else _yaml("".join(lines), shape.name)
