"""Removing examples that have outlived the retention period."""

import time

from labelsift.store import Author, Store
from labelsift.store.vectors import forget_vectors
from labelsift.times import DAY


def remove_expired(store: Store, *, dry_run: bool = False) -> int:
    """Go by arrival, so that an old archive is not gone the night after it is ingested.

    What a person has judged stays. So do the blanks of deleted posts, which keep a replay out.
    """
    days, removed = store.settings().retention_days, 0
    for chunk in store.examples.scan() if days else ():
        old = [example for example in chunk if example.arrived < time.time() - days * DAY]
        if not old:
            break
        history, batches = store.ledger.of_examples([example.id for example in old]), store.ledger.standing
        doomed = [e for e in old if all(batches[change.batch].author != Author.PERSON for change in history[e.id])]
        removed += len(doomed)
        if doomed and not dry_run:
            forget_vectors(store, [example.text_hash for example in doomed])
            store.examples.remove(doomed)
    return removed
