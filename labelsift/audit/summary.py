"""The figures of a run, and the warnings that go with them."""

import difflib
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from labelsift.arrays import Array
from labelsift.audit.metrics import kappa
from labelsift.audit.table import consensus
from labelsift.errors import listing

log = logging.getLogger(__name__)

# Cohen's kappa of the models with the labels. Shuffled labels give about 0.
NEAR_CHANCE = 0.1
_FEW = 10


def tiny_classes(counts: Array) -> Array:
    """The classes with too few examples to be learnt, beside one that is far larger."""
    return np.flatnonzero((counts > 0) & (counts < _FEW) & (counts * 5 <= counts.max()))


def summarise(table: Array, models: Sequence[str], classes: Sequence[str]) -> dict[str, Any]:
    """Those of a `Run`'s figures that the table gives, by name."""
    p = consensus(table, models, len(classes))
    best, counts = p.best, np.bincount(p.labels)
    return {
        "examples": len(table),
        "agreement": float((best == p.labels).mean()),
        "kappa": kappa(p.labels, best, len(classes)),
        "unsupported": int((~table["supported"]).sum()),
        "tiny_classes": {classes[i]: int(counts[i]) for i in tiny_classes(counts).tolist()},
    }


def _misspellings(classes: Sequence[str], counts: Array) -> dict[int, int]:
    """Rare labels that are spelt almost like a far more common one, by position in `classes`."""
    found = {}
    for rare in np.flatnonzero(counts <= max(_FEW, counts.max() // 50))[:200].tolist():
        common = {classes[i].casefold(): i for i in np.flatnonzero(counts >= 5 * max(counts[rare], 1)).tolist()}
        name = classes[rare].casefold()
        for match in difflib.get_close_matches(name, common, n=1, cutoff=0.8):
            # `class_10` is no misspelling of `class_1`.
            if [c for c in match if c.isdigit()] == [c for c in name if c.isdigit()]:
                found[rare] = common[match]
    return found


def warn_of(table: Array, classes: Sequence[str], figures: dict[str, Any], counts: Array) -> None:
    """A label's spelling is only ever a warning: `invalid` is no slip for `valid`."""
    if figures["kappa"] < NEAR_CHANCE:
        log.warning(
            "the model is too close to chance (kappa %.2f) for its ranking to mean much: add examples, or check"
            " that the text and label columns are the right ones",
            figures["kappa"],
        )
    for rare, common in list(_misspellings(classes, counts).items())[:_FEW]:
        names = classes[rare], classes[common]
        log.warning("the rare label %r may be a misspelling of %r; `labelsift labels merge` would join them", *names)
    if lonely := [classes[i] for i in np.unique(table["classes"][~table["supported"], 0])]:
        log.warning(
            "too few examples to learn %s: those are ranked by how clearly they are of another class, and never"
            " relabelled automatically",
            listing(lonely),
        )
