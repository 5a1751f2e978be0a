"""Mastodon's statuses, and the frames and events that its streams wrap them in."""

import re
from html.parser import HTMLParser

from labelsift.base.errors import BadRecordError
from labelsift.labels.names import name_of
from labelsift.stream.columns.cells import moment
from labelsift.stream.events import NOTICE, Delete, Event, Post, Record
from labelsift.stream.formats.json import parse

NAME = "mastodon"

_BLOCKS = {"p", "li", "blockquote", "pre", "div", "h1", "h2", "h3"}
# A bracket that opens no plain tag is text. Python's parser fails on `<![x[`, and takes hours over many a `<a `.
_NO_TAG = re.compile(r"""<(?!/?[a-zA-Z](?:[^<>"']|"[^<"]*+"|'[^<']*+')*+>)""")


class _Content(HTMLParser):
    """A status's text, whole and without its links, which is what mentions and hashtags are too."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.text: list[str] = []
        self.plain: list[str] = []
        # The open elements, each with whether it is the "RE: link" that a quote adds.
        self._open: list[tuple[str, bool]] = []
        self.feed(_NO_TAG.sub("&lt;", html))
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "br":
            self.handle_data("\n")
        elif len(self._open) < 100:
            self._open.append((tag, "quote-inline" in (dict(attrs).get("class") or "").split()))

    def handle_endtag(self, tag: str) -> None:
        if tag in _BLOCKS:
            self.handle_data("\n\n")
        while any(name == tag for name, _ in self._open) and self._open.pop()[0] != tag:
            pass

    def handle_data(self, data: str) -> None:
        if not any(added for _, added in self._open):
            self.text.append(data)
            self.plain.append(" " if any(name == "a" for name, _ in self._open) else data)


def recognises(record: Record) -> bool:
    if "event" in record:
        return record.keys() <= {"event", "payload", "stream"}
    return "content" in record and "uri" in record and isinstance(record.get("account"), dict)


def _local_id(server: str, id_: object) -> str:
    """A delete names a status only by the id that this server gave it."""
    return f"mastodon:{server}:{name_of(id_, 'id')}"


def decode(record: Record, server: str) -> list[Event]:
    if "event" not in record:
        return [_post(record, server)]
    if record["event"] == "delete":
        return [Delete(_local_id(server, record["payload"]))]
    if record["event"] not in ("update", "status.update"):
        return [NOTICE]
    status = parse(record["payload"]) if isinstance(record["payload"], str) else record["payload"]
    if isinstance(status, BadRecordError):
        raise status
    return [_post(status, server)]


def _post(status: Record, server: str) -> Event:
    status = status.get("reblog") or status
    if status.get("visibility") in ("private", "direct"):
        return NOTICE
    content = _Content(status["content"])
    warning = [status["spoiler_text"], "\n\n"] if status.get("spoiler_text") else []
    account = status["account"]
    return Post(
        status["uri"],
        "".join(warning + content.text).strip(),
        status.get("language"),
        account.get("url") or account.get("acct") or account.get("id"),
        moment(status.get("created_at")),
        "".join(warning + content.plain),
        edited=moment(status.get("edited_at")) or 0.0,
        aliases=(_local_id(server, status["id"]),),
        origin=status,
    )
