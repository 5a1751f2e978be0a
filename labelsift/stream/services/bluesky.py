"""Bluesky's Jetstream, in its v1 and v2 wire formats."""

from typing import Any

from labelsift.stream.cleaning import without_spans
from labelsift.stream.columns import moment
from labelsift.stream.events import NOTICE, Delete, Event, Post, Record

NAME = "bluesky"
COLLECTION = "app.bsky.feed.post"


def recognises(record: Record) -> bool:
    return ("time_us" in record and "did" in record) or record.get("$type") in ("message", "error")


def decode(record: Record, server: str) -> list[Event]:
    if "time_us" in record:
        event, kind, commit = record, record.get("kind"), record.get("commit")
        time = moment(record["time_us"] / 1e6)
    else:
        event = commit = record.get("payload") or {}
        kind, time = event.get("$type", "").rpartition("#")[2], moment(event.get("time"))
    if kind == "account" and event["account"].get("status") == "deleted" and not event["account"].get("active"):
        return [Delete(f"at://{event['did']}/", account=True)]
    if kind != "commit" or not commit or commit["collection"] != COLLECTION:
        return [NOTICE]
    did = event["did"]
    uri = f"at://{did}/{COLLECTION}/{commit['rkey']}"
    if commit["operation"] == "delete":
        return [Delete(uri)]
    post = commit["record"]
    return [
        Post(
            uri,
            post["text"],
            post.get("langs"),
            did,
            # The server's time: the client sets `createdAt` as it likes.
            time,
            _without_facets(post["text"], post.get("facets")),
            edited=time if commit["operation"] == "update" else 0.0,
            account=f"at://{did}/",
            origin={**post, "record": post, **record},
        )
    ]


def _without_facets(text: str, facets: Any) -> str | None:
    """Offsets count UTF-8 bytes. Clients write them, so a malformed facet is passed over."""
    if not isinstance(facets, list):
        return None
    indexes = [facet.get("index") for facet in facets if isinstance(facet, dict)]
    spans = [(index.get("byteStart"), index.get("byteEnd")) for index in indexes if isinstance(index, dict)]
    # Latin-1 makes each byte one character and back again.
    as_bytes = text.encode("utf-8", "surrogatepass").decode("latin-1")
    kept = without_spans(as_bytes, [(s, e) for s, e in spans if isinstance(s, int) and isinstance(e, int) and s >= 0])
    return kept.encode("latin-1").decode("utf-8", "ignore")
