"""Keeping a ranking in the store, so that readers need not work it out again until something changes."""

from contextlib import suppress

from labelsift.base.arrays import Array
from labelsift.base.errors import StoreUnavailableError
from labelsift.belief.scores import Scores
from labelsift.labels.view import LabelView
from labelsift.store.head import OvertakenError


def kept_ranking(view: LabelView, scores: Scores) -> Array | None:
    """The ranking of this run in this very revision of the store, if one was kept."""
    rankings = view.store.rankings
    edition = None if view.staged else rankings.latest()
    with suppress(OvertakenError):
        if edition and edition.basis.revision == view.basis.revision and rankings.record(edition) == scores.edition.tag:
            return rankings.array(f"{edition.tag}/rows")
    return None


def keep_ranking(view: LabelView, scores: Scores, ranked: Array) -> None:
    """Publish a ranking, unless another process is quicker or the store cannot be written."""
    store = view.store
    with suppress(OvertakenError, StoreUnavailableError):
        edition = store.rankings.next_edition(view.basis)
        store.publish(editions=[store.rankings.write(edition, scores.edition.tag, {f"{edition.tag}/rows": ranked})])
