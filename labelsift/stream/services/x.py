"""X's v2 posts: stream lines, twarc pages and flattened rows. They declare no language."""

from typing import Any

from labelsift.base.cleaning import without_spans
from labelsift.stream.columns.cells import moment
from labelsift.stream.events import NOTICE, Delete, Event, Post, Record
from labelsift.stream.services.twitter import account_id, account_news, unescaped

NAME = "x"

_CUT = ("mentions", "hashtags", "cashtags", "urls")


def _field(record: Record, name: str) -> Any:
    """X's schema says `post` wherever its payloads say `tweet`."""
    return record.get(name) or record.get(name.replace("tweet", "post"))


def _is_post(item: Any) -> bool:
    if not isinstance(item, dict) or "text" not in item:
        return False
    return "__twarc" in item or isinstance(_field(item, "edit_history_tweet_ids"), list)


def recognises(record: Record) -> bool:
    data = record.get("data")
    if isinstance(data, dict | list):
        first = data[0] if isinstance(data, list) and data else data
        if _is_post(first) or not record.keys().isdisjoint(("includes", "matching_rules", "__twarc")):
            return True
        if isinstance(first, dict) and "label" not in first:
            notices = ("delete", "user_delete", "user_undelete")
            return {"id", "text", "author_id"} <= first.keys() or any(isinstance(first.get(n), dict) for n in notices)
    if "text" in record:
        return _is_post(record)
    meta = record.get("meta")
    empty_page = isinstance(meta, dict) and "result_count" in meta
    return empty_page or "connection_issue" in record or record.keys() == {"errors"}


def decode(record: Record, server: str) -> list[Event]:
    data = record if "text" in record else record.get("data") or []
    if isinstance(data, dict) and "delete" in data:
        tweet = _field(data["delete"], "tweet")
        return [Delete(str(tweet["id"]))]
    if isinstance(data, dict) and (news := account_news(data)):
        return [news]
    context = {post["id"]: post for post in _field(record.get("includes") or {}, "tweets") or ()}
    posts = data if isinstance(data, list) else [data]
    return [_post(_original(post, context)) if "text" in post else NOTICE for post in posts] or [NOTICE]


def _original(post: Record, context: dict[str, Record]) -> Record:
    """A retweet's own text is cut short. A flattened row has the original inlined."""
    for reference in _field(post, "referenced_tweets") or ():
        if reference["type"] in ("retweeted", "reposted"):
            original: Record = context.get(reference["id"], reference)
            if "text" in original:
                return original
    return post


def _post(post: Record) -> Post:
    body = _field(post, "note_tweet") or post
    entities = body.get("entities") or {}
    spans = [(each["start"], each["end"]) for kind in _CUT for each in entities.get(kind) or ()]
    # Each edit gets a new, higher id. The first stands for them all.
    chain = [str(id_) for id_ in _field(post, "edit_history_tweet_ids") or [post["id"]]]
    return Post(
        chain[0],
        unescaped(body["text"]),
        group=post.get("author_id"),
        time=moment(post.get("created_at")),
        plain=unescaped(without_spans(body["text"], spans)),
        edited=float(chain.index(str(post["id"])) if str(post["id"]) in chain else len(chain)),
        aliases=tuple(chain[1:]),
        account=account_id(post["author_id"]) if post.get("author_id") else None,
        origin=post,
    )
