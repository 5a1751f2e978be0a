"""What a source takes back: single posts, and whole accounts.

A deleted post leaves a blank, whose `edited` is the time of the delete if the source gave one. An account that the
source has spoken of has a blank too: its `source` is the account's state as of `time`, and what was written before
its `edited` is void. Every step is safe to repeat.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Literal, NamedTuple

from labelsift.base.chunks import chunked
from labelsift.labels.arrivals import numbered, replace_rows
from labelsift.labels.blanks import DELETED, WITHHELD, restored, withheld
from labelsift.labels.view import LabelView
from labelsift.store.examples import BLOCK
from labelsift.store.records import Example

# `voided` leaves the account's state alone, and takes back only what it wrote before.
AccountState = Literal["active", "withheld", "deleted", "voided"]
# Below this, `edited` counts versions and is no time.
_FIRST_SECOND = 1e8


class AccountNews(NamedTuple):
    id: str
    state: AccountState
    time: float | None = None
    # Where its posts' ids do not start with its own: their group, and what stands before the digits of their ids.
    author: str | None = None
    id_prefix: str = ""


def _written(post: Example) -> float:
    return post.edited if post.edited and post.edited > _FIRST_SECOND else min(post.time or 0, post.arrived)


def _blank(row: Example, when: float | None) -> Example:
    return Example(row.seq, row.id, time=when and _written(row), arrived=time.time(), edited=when, deleted=DELETED)


def _rewrite(view: LabelView, ids: Iterable[str], change: Callable[[Example], Example]) -> None:
    """Blanks too. A post that comes back gets a new `seq`, as no audit since has seen it."""
    for chunk in chunked(dict.fromkeys(ids), BLOCK):
        while before := view.store.examples.by_id(chunk, deleted=True):
            rows = [now for row in before.values() if (now := change(row)) != row]
            rows = [row for row in rows if row.deleted] + numbered(view, [row for row in rows if not row.deleted])
            chunk = list(replace_rows(view, before, rows))


def _make_blanks(view: LabelView, blanks: Mapping[str, Example]) -> set[str]:
    """Returns the ids that have a row already."""
    known = {id_ for (id_,) in view.store.examples.columns_of("id", blanks, ["id"])}
    return known | view.store.examples.insert(numbered(view, [b for b in blanks.values() if b.id not in known]))


def blanks_among(view: LabelView, ids: Iterable[str]) -> dict[str, Example]:
    return {id_: row for id_, row in view.store.examples.by_id(ids, deleted=True).items() if row.deleted}


def delete_examples(view: LabelView, ids: Sequence[str], times: Mapping[str, float] | None = None) -> None:
    """Blank these examples. The blank keeps the id, so that a post which comes late, or comes again, stays out.

    A delete that has a time spares a version that was written after it.
    """
    when, now = (times or {}).get, time.time()

    def deleted(row: Example) -> Example:
        at = when(row.id)
        if row.deleted != DELETED:
            return row if at and (row.edited or 0) > at else _blank(row, at)
        return row._replace(edited=at, time=None) if row.edited and (at is None or at > row.edited) else row

    targets = [*ids, *view.store.examples.aliased(ids)]
    blanks = {id_: Example(0, id_, arrived=now, edited=when(id_), deleted=DELETED) for id_ in targets}
    _rewrite(view, _make_blanks(view, blanks), deleted)


def under_account(post: Example, account: Example) -> Example:
    """The post as its account's blank would have it: deleted, withheld or shown."""
    if post.deleted == DELETED:
        return post
    # Format 1 kept blanks of deleted accounts only, and without a state.
    if account.source in ("deleted", None) or _written(restored(post)) < (account.edited or 0):
        return _blank(post, account.edited)
    if account.source == "withheld":
        return withheld(post)
    return restored(post)._replace(arrived=time.time()) if post.deleted == WITHHELD else post


def _told(account: Example, news: AccountNews) -> Example:
    when = news.time or time.time()
    if news.state in ("voided", "deleted") and when > (account.edited or 0):
        account = account._replace(edited=when, arrived=time.time())
    if news.state != "voided" and when >= (account.arrived if account.time is None else account.time):
        account = account._replace(source=news.state, time=when, arrived=time.time())
    return account


def update_accounts(view: LabelView, news: Sequence[AccountNews]) -> None:
    """Note the accounts' states, of which the latest holds in any order, and bring their posts in line."""
    examples, told = view.store.examples, defaultdict(list)
    for each in news:
        told[each.id].append(each)
    _make_blanks(view, {id_: Example(0, id_, time=0.0, source="active", deleted=DELETED) for id_ in told})
    _rewrite(view, told, lambda account: reduce(_told, told[account.id], account))
    accounts = blanks_among(view, told)
    owners = {post: id_ for id_ in accounts for post in examples.ids_under(id_) if post != id_}
    authors = {each.author: each for each in news if each.author}
    owners |= {post: id_ for id_ in accounts for post in examples.listed_under(id_)}
    # Only a service's post has an edit count, so a table's row whose group has the same name is spared.
    owners |= {
        post: authors[author].id
        for post, author, edited in examples.of_groups(authors, ["id", "group", "edited"])
        if edited is not None and post.removeprefix(authors[author].id_prefix).isdigit()
    }
    _rewrite(view, owners, lambda post: under_account(post, accounts[owners[post.id]]))
