"""Rows that lie in a list anywhere inside a JSON document, with the fields that they inherit from their parents.

A path such as `intents.examples` passes through lists without naming positions, so it means the examples of all
intents. `*` stands for every key of an object.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from labelsift.stream.columns.cells import are_dialogflow_parts, is_text, text_of
from labelsift.stream.columns.roles import TITLES, numbered_cells, plain_name, role_of, usual_role
from labelsift.stream.columns.spans import is_span
from labelsift.stream.events import Record
from labelsift.stream.options import ReadOptions

Path = tuple[str, ...]

_DEEPEST = 6
_MOST_PATHS = 200
# How many items of each list are searched for deeper lists.
_ITEMS_SEARCHED = 50
# Keys under which each item is a class, and the keys that then give its name.
_CLASS_LISTS = ("intents", "classes", "categories", "topics", "labels")
_CLASS_NAMES = ("displayName", "display_name", "name", "tag", "title", "id")
# How the keys end under which a list of plain strings holds examples, and not answers or synonyms.
_TEXT_LISTS = (
    "examples", "utterances", "texts", "samples", "sentences", "phrases", "patterns", "questions", "queries",
    "documents",
)  # fmt: skip
# Dialogflow and Snips cut a text into parts at its entities.
_PARTS = ("parts", "data")


def list_paths(document: Record) -> list[Path]:
    """The paths of the lists in a document that may hold its examples.

    >>> list_paths({"name": "desk", "intents": [{"intent": "a", "examples": [{"text": "b"}]}]})
    [('intents',), ('intents', 'examples')]
    """
    found: dict[Path, None] = {}

    def search(holder: Record, path: Path) -> None:
        by_class = bool(path) and plain_name(path[-1]) in _CLASS_LISTS and _is_keyed_by_class(holder)
        for key, value in holder.items():
            here = (*path, "*" if by_class else key)
            if not isinstance(value, dict | list) or not value or len(here) > _DEEPEST or len(found) > _MOST_PATHS:
                continue
            if isinstance(value, dict):
                search(value, here)
            elif is_span(value[0]) or (path and _is_parts(key, value)) or are_dialogflow_parts(value):
                continue
            elif isinstance(value[0], dict | list) or by_class or plain_name(key).endswith(_TEXT_LISTS):
                found[here] = None
                for item in value[:_ITEMS_SEARCHED]:
                    if isinstance(item, dict):
                        search(item, here)

    search(document, ())
    return list(found)


def rows_at(document: Record, path: Sequence[str], options: ReadOptions) -> Iterator[Record]:
    """The rows at a path, each with what it inherits.

    >>> document = {"intents": [{"name": "billing", "examples": ["my invoice"]}]}
    >>> list(rows_at(document, ("intents", "examples"), ReadOptions()))
    [{'text': 'my invoice', 'name': 'billing', 'label': 'billing'}]
    """
    named = {plain_name(each) for each in (*options.paths, *options.labels, *options.keep)}

    def walk(value: Any, depth: int, inherited: Record) -> Iterator[Record]:
        is_class = depth > 0 and plain_name(path[depth - 1]) in _CLASS_LISTS
        for item in value if isinstance(value, list) else [value]:
            if depth == len(path):
                if item is not None:
                    yield _with_inherited(_as_row(item), inherited, named, options)
            elif isinstance(item, dict):
                own = {key: cell for key, cell in item.items() if not isinstance(cell, dict | list)}
                if is_class and not any(usual_role(key) == "label" for key in own):
                    own |= next(({"label": own[key]} for key in _CLASS_NAMES if key in own), {})
                if path[depth] == "*":
                    for key, child in item.items():
                        if isinstance(child, dict | list):
                            yield from walk(child, depth + 1, inherited | own | {"label" if is_class else "key": key})
                elif path[depth] in item:
                    yield from walk(item[path[depth]], depth + 1, inherited | own)

    return walk(document, 0, {})


def _is_keyed_by_class(holder: Record) -> bool:
    """As in {"billing": [...], "delivery": [...]}. An item of a list of classes has its name beside its lists."""
    return all(isinstance(value, dict | list) for value in holder.values())


def _is_parts(key: str, value: Any) -> bool:
    if key not in _PARTS or not isinstance(value, list) or not is_text(value):
        return False
    return all(isinstance(part, dict) and not any(usual_role(name) == "label" for name in part) for part in value)


def _as_row(item: Any) -> Record:
    if not isinstance(item, dict):
        return numbered_cells(item) if isinstance(item, list) else {"text": item}
    parts = next((key for key in _PARTS if _is_parts(key, item.get(key))), None)
    if parts is None or "text" in item:
        return item
    return {"text": text_of(item[parts])} | {key: value for key, value in item.items() if key != parts}


def _with_inherited(row: Record, inherited: Record, named: set[str], options: ReadOptions) -> Record:
    """A row takes what it lacks from its parents, and any field that a flag names.

    A row with a text of its own takes no id, title, author or date: those are the document's, and would make all its
    rows one example, one pair or one group.
    """
    if not inherited:
        return row
    roles = {role_of(name, options) for name in row}

    def is_inherited(name: str) -> bool:
        role = usual_role(name)
        if plain_name(name) in named or role in ("split", "annotator"):
            return True
        if "text" not in roles:
            # A vote on its parent's text. The parent's id is the example's.
            return "label" not in roles or role not in ("label", "language")
        return "label" not in roles and role in (None, "label", "language") and plain_name(name) not in TITLES

    taken = {name: value for name, value in inherited.items() if is_inherited(name)}
    own_id = {"id": taken["id"]} if "text" not in roles and "text" in taken and "id" in taken else {}
    return row | {name: value for name, value in taken.items() if name not in row} | own_id
