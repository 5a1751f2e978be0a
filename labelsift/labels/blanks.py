"""The two kinds of row that no reader sees: the blank of a deleted post, and a post that is withheld for now."""

import json
import math
import time

from labelsift.store.records import Example

DELETED, WITHHELD = 1, 2
_PACKED = Example._fields[Example._fields.index("text") : Example._fields.index("deleted")]


def withheld(post: Example) -> Example:
    """All of the post goes into one column, so that to every query it is a blank."""
    if post.deleted:
        return post
    packed = json.dumps({name: getattr(post, name) for name in _PACKED})
    return Example(post.seq, post.id, arrived=time.time(), fields=packed, edited=post.edited, deleted=WITHHELD)


def restored(row: Example) -> Example:
    return row._replace(**json.loads(row.fields or "{}"), deleted=0) if row.deleted == WITHHELD else row


def rewritten(new: Example, blank: Example) -> Example | None:
    """The row, if `new` was written after the delete: Bluesky's clients edit by deleting and creating again."""
    if new.edited is None or blank.edited is None or new.edited < blank.edited:
        return None
    # The two halves of one edit can share a time. The deleted version is then known to be older than both.
    if new.edited == blank.edited and not (blank.time and blank.time < blank.edited):
        return None
    return new._replace(seq=blank.seq, edited=max(new.edited, math.nextafter(blank.edited, math.inf)))
