"""The rows of its files that an example stands for: several where it has votes, or its id was repeated.

`Example.origin` holds the cells of its only row, if any need holding, or else a line of JSON for each row.
"""

import json
from typing import NamedTuple

from labelsift.store.records import Example

# An id that comes again and again must not grow without end.
_MOST_CHARS = 4_000_000


class Line(NamedTuple):
    # Rows are written in this order. It is the time of arrival, unless the row has taken another's place.
    place: float
    arrived: float
    # Tells one pass over a source from another. An arrival has it as its `revision`; 0 keeps no rows.
    reading: int
    source: str | None
    annotator: str | None
    label: str | None
    text: str
    fields: str | None
    cells: str | None


def _has_several(example: Example) -> bool:
    return (example.origin or "").startswith("[")


def _own(e: Example) -> Line:
    return Line(e.arrived, e.arrived, e.revision, e.source, e.annotator, e.given, e.text, e.fields, e.origin)


def lines_of(example: Example) -> list[Line]:
    if not _has_several(example):
        return [_own(example)]
    return [Line(*json.loads(line)) for line in str(example.origin).split("\n")]


def origin_after(new: Example, old: Example, *, voted: bool, replaced: bool) -> str | None:
    """Within one reading every row counts. A later reading adds only votes, and its versions replace rows."""
    if not new.revision:
        return new.origin if replaced and not voted else old.origin
    origin = str(old.origin) if _has_several(old) else None
    same_reading = new.revision == (Line(*json.loads(origin.partition("\n")[0])).reading if origin else old.revision)
    if replaced and not same_reading:
        lines = lines_of(old)
        gone = [line for line in lines if not voted or line.annotator == new.annotator]
        mine = _own(new)._replace(place=gone[0].place) if gone else _own(new)
        return "\n".join(map(json.dumps, [*(line for line in lines if line not in gone), mine]))
    if not (same_reading or voted):
        return old.origin
    origin = origin or json.dumps(_own(old))
    # A batch that is written again after a fault meets its own rows.
    if f", {new.arrived!r}, {new.revision}, " in origin:
        return old.origin
    return origin if len(origin) > _MOST_CHARS else f"{origin}\n{json.dumps(_own(new))}"
