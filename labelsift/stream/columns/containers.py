"""JSON files that are one object, whose keys are the rows' ids, splits, classes or columns."""

from typing import Any

from labelsift.stream.columns.roles import names_a_split, numbered_cells, usual_role
from labelsift.stream.events import Record


def is_rows(value: Any) -> bool:
    """Whether a value is a list of objects or arrays."""
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict | list) for item in value)


def _as_record(row: Any) -> Record:
    return row if isinstance(row, dict) else numbered_cells(row if isinstance(row, list) else [row])


def keyed_rows(record: Record) -> list[Record]:
    """The rows of an object that is laid out by id, split, class or column; none if it is laid out otherwise.

    >>> keyed_rows({"7": {"text": "a"}, "8": {"text": "b"}})
    [{'id': '7', 'text': 'a'}, {'id': '8', 'text': 'b'}]
    >>> keyed_rows({"train": [["a", 0]], "test": [["b", 1]]})
    [{'split': 'train', '1': 'a', '2': 0}, {'split': 'test', '1': 'b', '2': 1}]
    >>> keyed_rows({"text": {"0": "a"}, "label": {"0": "x"}})
    [{'text': 'a', 'label': 'x'}]
    """
    values = list(record.values())
    if isinstance(record.get("columns"), list) and is_rows(record.get("data")):  # pandas's orient="split".
        return [dict(zip(map(str, record["columns"]), row, strict=False)) for row in record["data"]]
    if rows := _by_split(record):
        return rows
    if values and all(isinstance(value, dict) for value in values):
        return _of_objects(record)
    if values and all(isinstance(value, list) for value in values):
        return _of_lists(record)
    return []


def _by_split(record: Record) -> list[Record]:
    splits = {key: rows for key, rows in record.items() if names_a_split(key) and isinstance(rows, list | dict)}
    # In {"training": ["a text"], "payroll": ["another"]} the keys are classes.
    if not splits or (
        len(splits) < len(record) and not any(isinstance(v, dict) or is_rows(v) for v in splits.values())
    ):
        return []
    splits |= {key: rows for key, rows in record.items() if is_rows(rows)}
    return [
        {"split": names_a_split(key) or key} | row
        for key, rows in splits.items()
        for row in (map(_as_record, rows) if isinstance(rows, list) else keyed_rows(rows) or [rows] * bool(rows))
    ]


def _of_objects(record: Record) -> list[Record]:
    first, *others = record.values()
    has_usual_keys = any(map(usual_role, first))
    if not (others or has_usual_keys):
        return keyed_rows(first)
    if _are_columns(record) and not has_usual_keys:
        return [{name: column.get(key) for name, column in record.items()} for key in first]
    if others and all(first.keys().isdisjoint(other) for other in others):
        return []
    return [{"id": key} | row for key, row in record.items()]


def _of_lists(record: Record) -> list[Record]:
    values = list(record.values())
    if "tokens" in record:
        return []
    if not any(map(is_rows, values)) and _are_columns(record):
        return [dict(zip(record, row, strict=True)) for row in zip(*values, strict=True)]
    if any(map(usual_role, record)):
        return []
    if not any(map(is_rows, values)):
        return [{"text": text, "label": label} for label, texts in record.items() for text in texts]
    return []


def _are_columns(record: Record) -> bool:
    """Whether each key is a column, rather than a class with its texts or an id with its row."""
    values = list(record.values())
    if len(set(map(len, values))) > 1:
        return False
    if isinstance(values[0], dict):
        return any(map(usual_role, record)) or all(key.isdigit() for key in values[0])
    return any(map(usual_role, record)) or any(not any(" " in str(cell) for cell in column) for column in values)
