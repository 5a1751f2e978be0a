"""Removing examples, and the blanks of deleted ones, that have outlived their periods."""

import logging
import time

from labelsift.base.times import DAY
from labelsift.labels.recording import redecided
from labelsift.labels.view import LabelView
from labelsift.store.records import Role

log = logging.getLogger(__name__)

# Longer than it takes a person's change to be published.
_TOUCHED_SECONDS = 3_600


def _has_recent(view: LabelView, since: float) -> bool:
    chunks = view.arrays(["arrived"], start=view.examples.first_seq_since(since))
    return any(max(chunk.columns[0], default=0) >= since for chunk in chunks)


def remove_old_blanks(view: LabelView) -> None:
    """Withheld posts go with them: an account that stays away for that long is taken as deleted."""
    if days := view.store.settings.get().tombstone_days:
        view.store.examples.remove(view.store.examples.blanks(time.time() - days * DAY))


def remove_expired(view: LabelView, *, dry_run: bool = False) -> int:
    """Go by arrival, so that an old archive is not gone the night after it is ingested.

    What a person has judged stays.
    """
    store, now = view.store, time.time()
    settings, removed = store.settings.get(), 0
    if not dry_run:
        remove_old_blanks(view)
    if (days := settings.retention_days) and not _has_recent(view, now - days * DAY):
        log.warning(
            "nothing labelled has arrived for %g days, so retention would empty the store, and has removed nothing:"
            " check the source, or run `labelsift config retention_days 0`",
            days,
        )
        return 0
    for chunk in store.examples.scan() if days else ():
        if not (old := [example for example in chunk if example.arrived < now - days * DAY]):
            break
        untouched = [example for example in old if (example.touched or 0) < now - _TOUCHED_SECONDS]
        doomed = [
            e for e, row in zip(untouched, redecided(view, untouched), strict=True) if row.decided_by < Role.PERSON
        ]
        removed += len(doomed)
        if doomed and not dry_run:
            store.vectors.forget([example.text_hash for example in doomed])
            store.examples.remove(doomed)
    return removed
