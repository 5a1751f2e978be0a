"""Recording batches and undoing them, and bringing the examples' rows in line."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from labelsift.base.chunks import chunked
from labelsift.base.errors import LabelsiftError, StoreUnavailableError, listing
from labelsift.labels.view import LabelView, Proposal
from labelsift.store.examples import BLOCK
from labelsift.store.head import Edition
from labelsift.store.records import Batch, Example, Role

log = logging.getLogger(__name__)


def write_batches(view: LabelView, proposals: Sequence[Proposal]) -> list[Batch]:
    """Store the proposals' changes, for `publish_batches`."""
    store = view.store
    with store.together():
        for proposal in (proposal for proposal in proposals if proposal.author == Role.PERSON):
            # Retention spares an example that was touched a moment ago, though no change to it shows yet.
            rewrite(
                view, (c.id for c in proposal.changes), lambda rows: [e._replace(touched=time.time()) for e in rows]
            )
            named = [change.id for change in proposal.changes if not change.copy]
            if gone := set(named) - {id_ for (id_,) in store.examples.columns_of("id", named, ["id"])}:
                raise LabelsiftError(
                    f"retention has just removed {listing(sorted(gone))}: leave it out, and run this again"
                )
        return [store.ledger.write(proposal.batch(0), proposal.lines()) for proposal in proposals]


def publish_batches(view: LabelView, batches: Sequence[Batch], editions: Sequence[Edition] = ()) -> None:
    """Once this has not raised, the batches stand."""
    view.store.publish(batches=batches, editions=editions)
    try:
        settle(view)
    except StoreUnavailableError as error:
        log.warning("the change is saved, and the next one will tidy up after it: %s", error)


def record_batch(view: LabelView, proposal: Proposal) -> Batch | None:
    if not (proposal.changes or proposal.renames):
        return None
    publish_batches(view, batches := write_batches(view, [proposal]))
    return batches[0]


def rewrite(view: LabelView, ids: Iterable[str], change: Callable[[list[Example]], list[Example]]) -> None:
    """Write a function of these examples' rows, and again for those that another writer changed meanwhile."""
    for chunk in chunked(sorted(set(ids)), BLOCK):
        while rows := view.store.examples.find("id", chunk):
            chunk = list(view.store.examples.replace(list(zip(rows, change(rows), strict=True))))


def redecided(view: LabelView, rows: Sequence[Example]) -> list[Example]:
    """Rows that have just been read, as the ledger now has them.

    Whoever publishes a batch later than this writes these rows too, so one of the two writers tries again.
    """
    view.refresh()
    return view.decided(rows)


def settle(view: LabelView) -> None:
    """Bring the rows in line with every published batch, those of writers that were killed too."""
    view.refresh()
    while unsettled := view.store.head.state.unsettled:
        rewrite(view, view.reached_by(unsettled), partial(redecided, view))
        view.store.ledger.mark_settled(unsettled)
        view.refresh()
    view.store.examples.block_counts(keep=True)
    view.store.examples.index_texts()


def batch_numbered(view: LabelView, number: int) -> Batch:
    if not (found := view.store.ledger.batches([number])):
        raise LabelsiftError(f"there is no batch {number}: `labelsift history` lists them")
    return found[number]


def standing_between(view: LabelView, first: int, last: int) -> list[Batch]:
    batch_numbered(view, first), batch_numbered(view, last)
    batches = view.store.ledger.batches(range(first, last + 1))
    if standing := [batch for batch in batches.values() if not batch.undone]:
        return standing
    raise LabelsiftError(f"batch {first} is already undone: `labelsift history` shows which stand")


def take_back(view: LabelView, batches: Sequence[Batch], *, retracted: bool = False) -> None:
    """Undo batches. No job makes their changes again, unless they are only `retracted`."""
    publish_batches(view, [replace(batch, undone=True, retracted=retracted) for batch in batches])
