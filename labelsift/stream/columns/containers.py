"""JSON files that are one object with the records inside it."""

from typing import Any

from labelsift.stream.columns.roles import names_a_split, numbered_cells, usual_role
from labelsift.stream.events import Record


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict | list) for item in value)


def _as_record(row: Any) -> Record:
    return row if isinstance(row, dict) else numbered_cells(row if isinstance(row, list) else [row])


def sole_list(record: Record) -> list[Record]:
    """The rows of {"data": [...]}, which may be one page of many."""
    lists = [value for value in record.values() if _is_rows(value)]
    return list(map(_as_record, lists[0])) if len(lists) == 1 else []


def rows_inside(record: Record) -> list[Record]:
    """The rows of the object that is a whole file; none if it is itself a row.

    >>> rows_inside({"7": {"text": "a"}, "8": {"text": "b"}})
    [{'id': '7', 'text': 'a'}, {'id': '8', 'text': 'b'}]
    >>> rows_inside({"train": [["a", 0]], "test": [["b", 1]]})
    [{'split': 'train', '1': 'a', '2': 0}, {'split': 'test', '1': 'b', '2': 1}]
    >>> rows_inside({"text": {"0": "a"}, "label": {"0": "x"}})
    [{'text': 'a', 'label': 'x'}]
    """
    values = list(record.values())
    if "rasa_nlu_data" in record and isinstance(record["rasa_nlu_data"], dict):
        return sole_list({"examples": record["rasa_nlu_data"].get("common_examples")})
    if isinstance(record.get("columns"), list) and _is_rows(record.get("data")):  # pandas's orient="split".
        return [dict(zip(map(str, record["columns"]), row, strict=False)) for row in record["data"]]
    if splits := {key: rows for key, rows in record.items() if names_a_split(key) and isinstance(rows, list | dict)}:
        splits |= {key: rows for key, rows in record.items() if _is_rows(rows)}
        return [
            {"split": names_a_split(key) or key} | row
            for key, rows in splits.items()
            for row in (map(_as_record, rows) if isinstance(rows, list) else rows_inside(rows))
        ]
    if not values or not all(isinstance(value, dict | list) for value in values):
        return sole_list(record)
    if all(isinstance(value, dict) for value in values):
        if len(values) == 1 and not any(usual_role(key) for key in values[0]):
            return rows_inside(values[0])
        if _are_columns(record) and not any(usual_role(key) for key in values[0]):
            return [{name: column.get(key) for name, column in record.items()} for key in values[0]]
        return [{"id": key} | row for key, row in record.items()]
    if all(isinstance(value, list) for value in values) and not any(map(_is_rows, values)):
        if _are_columns(record):
            return [dict(zip(record, row, strict=True)) for row in zip(*values, strict=True)]
        if not any(map(usual_role, record)):
            return [{"text": text, "label": label} for label, texts in record.items() for text in texts]
    return sole_list(record)


def _are_columns(record: Record) -> bool:
    """Rather than a list of texts for each class, or a row for each id."""
    values = list(record.values())
    if len(set(map(len, values))) > 1:
        return False
    if isinstance(values[0], dict):
        return any(map(usual_role, record)) or all(key.isdigit() for key in values[0])
    return any(map(usual_role, record)) or any(not any(" " in str(cell) for cell in column) for column in values)
