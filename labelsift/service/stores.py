"""Opening a store, and its settings."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from labelsift.base.errors import LabelsiftError
from labelsift.labels.view import LabelView
from labelsift.store.opening import open_store


@contextmanager
def opened(location: str | Path, *, create: bool = False) -> Iterator[LabelView]:
    with open_store(location, create=create) as store:
        yield LabelView(store)


def config(view: LabelView, values: Mapping[str, Any]) -> dict[str, Any]:
    """Store these settings, and return them all."""
    if "tags" in values and view.counts().labelled:
        raise LabelsiftError("a store that has labels cannot change `tags`: ingest into another --store")
    settings = view.store.configure(values) if values else view.store.settings.get()
    if "gold" in values:
        view.store.gold_hashes.set([])
    return asdict(settings)
