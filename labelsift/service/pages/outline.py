"""What every page needs to know of the store."""

from pathlib import PurePath
from typing import TypedDict

from labelsift.labels.view import LabelView
from labelsift.service.pages.browse import BROWSED_FINDINGS
from labelsift.service.pages.visit import NoOptions, Visit, store_identity


class Outline(TypedDict):
    """The store's name, and what there is to choose from."""

    store: str
    store_id: str
    labels: list[str]
    labels_version: str
    tags: bool
    splits: list[str]
    findings: list[str]
    audited: bool


def labels_version(view: LabelView) -> str:
    """Changes when a label is renamed or merged. A page that sees it change fetches the labels again."""
    return " ".join(str(batch.number) for batch in view.store.head.state.renames)


def outline(visit: Visit, options: NoOptions) -> Outline:
    """The labels are in alphabetical order, so that each keeps its place in the picker."""
    view = visit.view
    splits = {split for counts in view.examples.block_counts().values() for *_, split, _ in counts if split}
    return {
        "store": PurePath(view.store.name).name,
        "store_id": store_identity(view),
        "labels": sorted(view.known_labels(), key=str.casefold),
        "labels_version": labels_version(view),
        "tags": view.store.settings.get().tags,
        "splits": sorted(splits),
        "findings": BROWSED_FINDINGS,
        "audited": bool(view.store.runs.latest()),
    }
