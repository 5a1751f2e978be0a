"""Deciding whether a JSON record is an example itself or a document that holds examples, and where it holds them."""

from dataclasses import replace
from enum import IntEnum
from itertools import islice

from labelsift.base.errors import DoubtError, LabelsiftError
from labelsift.stream.columns.choice import find_columns
from labelsift.stream.columns.cures import one_of
from labelsift.stream.columns.nested import Path, list_paths, rows_at
from labelsift.stream.columns.roles import Columns, names_a_language, plain_name, role_of
from labelsift.stream.events import Record
from labelsift.stream.options import ReadOptions
from labelsift.stream.shape import Shape
from labelsift.stream.tools import TOOLS

_ROWS_JUDGED = 200


class Fit(IntEnum):
    """How much some records look like examples."""

    NONE = 0
    TEXT_ONLY = 1
    # The text is a `description` or the label a language, both of which a whole document may have too.
    WEAK = 2
    GOOD = 3


def _columns(records: list[Record], options: ReadOptions, shape: Shape) -> Columns | None:
    try:
        return find_columns(records, options, shape)
    except LabelsiftError:
        return None


def fit_of(records: list[Record], options: ReadOptions, shape: Shape) -> Fit:
    """From `WEAK` up, the records can be read with these options."""
    if not (columns := _columns(records, options, shape)):
        has_text = _columns(records, replace(options, label=None, unlabelled=True), shape)
        return Fit.TEXT_ONLY if has_text else Fit.NONE
    described = not options.text and list(map(plain_name, columns.text)) == ["description"]
    by_language = not options.labels and names_a_language(columns.label or "")
    return Fit.WEAK if described or by_language else Fit.GOOD


def _fit_at(document: Record, path: Path, options: ReadOptions, shape: Shape) -> Fit:
    rows = list(islice(rows_at(document, path, options), _ROWS_JUDGED))
    if not rows:
        return Fit.NONE
    if any(tool.recognises(rows[0]) for tool in TOOLS):
        return Fit.GOOD
    columns = _columns(rows, replace(options, label=None, unlabelled=True), shape)
    # Items that only repeat their parent's text are rows if they are votes on it, and otherwise its details.
    if columns and columns.text and not columns.annotator:
        text = columns.text[0]
        if text in document and all(row.get(text) == document[text] for row in rows):
            return Fit.NONE
    return fit_of(rows, options, shape)


def path_to_rows(document: Record, at_least: Fit, options: ReadOptions, shape: Shape) -> Path | None:
    """The path of the list that looks most like examples, if it fits `at_least` so well. Asks if several do."""
    fits = {path: _fit_at(document, path, options, shape) for path in list_paths(document)}
    best = max(fits.values(), default=None)
    if best is None or best < at_least:
        return None
    paths = [path for path, fit in fits.items() if fit == best]
    # Of `reviews` and `reviews.comments`, the outer list has the examples if it can be read at all.
    if best >= Fit.WEAK:
        paths = [path for path in paths if not any(path[:length] in paths for length in range(1, len(path)))]
    if len(paths) == 1 or best == Fit.NONE:
        return max(paths, key=lambda path: sum(1 for _ in rows_at(document, path, options)))
    choices = [".".join(path) for path in paths]
    if len({path[:-1] for path in paths}) == 1:
        choices.insert(0, ".".join([*paths[0][:-1], "*"]))
    raise DoubtError(f"{shape.name} has several lists that may hold its examples: give {one_of('--rows', choices)}")


def has_own_text(record: Record, options: ReadOptions) -> bool:
    """Whether a record has a text, other than the `description` that a document may have too."""
    return any(
        role_of(name, options) == "text" and isinstance(value, str) and plain_name(name) != "description"
        for name, value in record.items()
    )
