"""The rows of an export: the data set, or its changes alone."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from labelsift.base.times import iso_time
from labelsift.belief.beliefs import current_beliefs
from labelsift.belief.suspects import Suspect
from labelsift.labels.filters import Where
from labelsift.labels.tags import shown
from labelsift.labels.versions import votes_of
from labelsift.labels.view import LabelView
from labelsift.review.ranking import all_scored

EXPORT_FIELDS = ("id", "text", "label", "given_label", "suggested", "score", "provisional")
CHANGED_FIELDS = ("id", "text", "label", "given_label", "dropped", "by", "batch", "time", "reason")


@dataclass(frozen=True)
class Item:
    row: dict[str, Any]
    # The text as the models see it.
    clean: str


def _kept(suspect: Suspect) -> dict[str, Any]:
    """The kept fields under their own names, but for those that an export's own field has taken."""
    example = suspect.example
    fields: dict[str, Any] = json.loads(example.fields) if example.fields else {}
    for name in [name for name in fields if name in EXPORT_FIELDS]:
        free = f"source_{name}"
        while free in fields:
            free = f"source_{free}"
        fields[free] = fields.pop(name)
    # A table's group and time are among its columns. A service's are not.
    if example.source and example.group and example.group not in map(str, fields.values()):
        fields.setdefault("group", example.group)
        fields.setdefault("time", iso_time(example.time))
    return fields


def data_set(view: LabelView, where: Where) -> Iterator[Item]:
    for suspect in all_scored(view, current_beliefs(view)):
        if where.admits(example := suspect.example):
            row = suspect.row()
            votes = {"votes": {who: shown(vote) for who, vote in votes_of(example).items()}} if example.votes else {}
            yield Item({name: row[name] for name in EXPORT_FIELDS} | votes | _kept(suspect), example.clean)


def changed(view: LabelView, where: Where) -> Iterator[Item]:
    """The examples that are dropped or have another label than they were given, with the deciding change."""
    for chunk in view.examples.scan():
        why = view.why(chunk)
        for example in (example for example in chunk if example.id in why and where.admits(example)):
            change, batch, _ = why[example.id]
            values = (
                example.id, example.text, shown(view.label(example)), shown(example.given), bool(example.dropped),
                batch.by, batch.number, iso_time(batch.time), change.reason or batch.reason,
            )  # fmt: skip
            yield Item(dict(zip(CHANGED_FIELDS, values, strict=True)), example.clean)
