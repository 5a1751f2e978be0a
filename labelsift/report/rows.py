"""The rows of an export: the data set, or its changes alone."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from labelsift.audit.suspects import Suspect
from labelsift.relabel.ranking import all_scored
from labelsift.store import Author, Store
from labelsift.times import iso_time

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


def data_set(store: Store) -> Iterator[Item]:
    for chunk in all_scored(store):
        for suspect in chunk:
            row = suspect.row()
            yield Item({name: row[name] for name in EXPORT_FIELDS} | _kept(suspect), suspect.example.clean)


def changed(store: Store) -> Iterator[Item]:
    """The examples that are dropped or have another label than they were given, with the deciding change."""
    for chunk in store.examples.scan():
        examples = [e for e in chunk if e.dropped or store.label_of(e) != store.renamed(e.given)]
        history, batches = (store.ledger.of_examples([example.id for example in examples]), store.ledger.standing)
        for example in examples:
            label = store.label_of(example)
            deciding = [
                c
                for c in history[example.id]
                if (c.action == "drop" if example.dropped else store.renamed(c.label) == label)
            ]
            if deciding:  # Unless its batch came after this command began.
                change = max(deciding, key=lambda c: (batches[c.batch].author, c.batch))
                batch = batches[change.batch]
                values = (
                    example.id, example.text, label, example.given, bool(example.dropped),
                    batch.reviewer or Author(batch.author).name.lower(), batch.number, iso_time(batch.time),
                    change.reason or batch.reason,
                )  # fmt: skip
                yield Item(dict(zip(CHANGED_FIELDS, values, strict=True)), example.clean)
