"""Records of one source to examples and deletions, whichever service or table they come from."""

import json
import logging
import re
import sqlite3
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from labelsift.errors import BadRecordError, LabelsiftError, listing
from labelsift.labels.names import label_name, name_of
from labelsift.store import Example
from labelsift.stream import events
from labelsift.stream.cleaning import clean_text, text_hash
from labelsift.stream.columns import Columns, find_columns, joined_text, lookup, moment, names_a_language
from labelsift.stream.events import NOTICE, Delete, Notice, Numbered, Post, Record
from labelsift.stream.label_cells import labels_of
from labelsift.stream.options import ReadOptions
from labelsift.stream.services import SERVICES, Service
from labelsift.strings import stable_hash

log = logging.getLogger(__name__)

# How many records may lack the text or the label before the source is taken to have no such column.
_PATIENCE = 200
_encode = msgspec.json.Encoder(enc_hook=str).encode


class Arrival(NamedTuple):
    """A post that is ready to store."""

    # An `Example`'s fields from `id` to `split`.
    row: tuple[Any, ...]
    aliases: tuple[str, ...]
    account: str | None
    several_labels: bool
    # Whether a table's column gave the id, so that it may clash with another table's.
    own_id: bool

    def example(self, seq: int) -> Example:
        return Example(seq, *self.row[:11])


Decoded = tuple[int, Arrival | Delete | Notice | BadRecordError]


def _depth(value: Any) -> int:
    level, depth = [value], 0
    while level := [v for each in level if isinstance(each, dict | list) for v in _children(each)]:
        depth += 1
    return depth


def _children(container: dict[str, Any] | list[Any]) -> Iterable[Any]:
    return container.values() if isinstance(container, dict) else container


def _fields_json(fields: Record) -> str:
    try:
        text = _encode(fields).decode()
    except UnicodeEncodeError:
        text = json.dumps(fields, default=str)
    if len(text) > events.MAX_FIELDS_CHARS:
        raise BadRecordError(f"its other fields exceed {events.MAX_FIELDS_CHARS:,} characters: choose some with --keep")
    if len(text) > 2 * events.MAX_NESTING and _depth(fields) > events.MAX_NESTING:
        raise BadRecordError(f"it is nested more than {events.MAX_NESTING} levels deep")
    return text


class Decoder:
    def __init__(self, options: ReadOptions, source: str, *, server: str = "", quiet: bool = False) -> None:
        self._options = options
        self._source = source
        self._server = server
        self._quiet = quiet
        self._binary = label_name(options.binary)
        self._service: Service | None = None
        self._columns: Columns | None = None
        self._language_tags = False
        self._occurrences: sqlite3.Connection | None = None

    def decode(self, records: Iterable[Numbered]) -> Iterator[Decoded]:
        """One result or more for each record, in order except while the columns are still unknown."""
        waiting: list[tuple[int, Record]] = []
        for number, record in records:
            if not isinstance(record, dict):
                yield number, record
            elif self._columns is None and (service := self._recognise(record)):
                yield from ((number, NOTICE) for number, _ in waiting)
                waiting.clear()
                yield from self._from_service(number, record, service)
            elif self._service:
                lost = "text" in record or "content" in record
                yield number, BadRecordError(f"it is no whole {self._service.NAME} post") if lost else NOTICE
            elif self._columns:
                yield number, self._from_table(record, self._columns)
            elif rows := self._unwrapped(record):
                yield from self.decode((number, row) for row in rows)
            else:
                waiting.append((number, record))
                if columns := self._choose_columns(waiting, insist=len(waiting) >= _PATIENCE):
                    yield from ((number, self._from_table(record, columns)) for number, record in waiting)
                    waiting.clear()
        if waiting:
            self._choose_columns(waiting, insist=True)

    def _recognise(self, record: Record) -> Service | None:
        if self._service and self._service.recognises(record):
            return self._service
        service = next((service for service in SERVICES if service.recognises(record)), None)
        if service and not self._service:
            self._choose_spelling(self._options.label or "lang")
        self._service = service or self._service
        return service

    def _unwrapped(self, record: Record) -> list[Record]:
        """The rows of a file such as {"data": [...]}."""
        lists = [v for v in record.values() if isinstance(v, list) and v and all(isinstance(x, dict) for x in v)]
        if len(lists) != 1 or self._fits([record]) or not self._fits(lists[0][:_PATIENCE]):
            return []
        return lists[0]

    def _fits(self, records: list[Record]) -> bool:
        try:
            find_columns(records, self._options, self._source)
        except LabelsiftError:
            return False
        return True

    def _choose_columns(self, waiting: list[tuple[int, Record]], insist: bool) -> Columns | None:
        records = [record for _, record in waiting]
        if insist or self._fits(records):
            self._columns = find_columns(records, self._options, self._source)
            self._choose_spelling(self._columns.label or "")
            if not self._quiet:
                log.info("%s: %s", self._source, self._columns)
                when = self._columns.time and lookup(records[-1], self._columns.time)
                if when and moment(when) is None:
                    log.warning("times like %s are not ISO 8601 or Unix times, so arrival is used", listing([when]))
        return self._columns

    def _choose_spelling(self, label_path: str) -> None:
        likely = names_a_language(label_path) or bool(re.fullmatch("[a-z]{2}", self._binary or ""))
        self._language_tags = likely if self._options.language_tags is None else self._options.language_tags

    def _from_table(self, record: Record, columns: Columns) -> Arrival | BadRecordError:
        try:
            post = columns.post(record)
            if not post.text and post.label in (None, "") and not self._options.unlabelled:
                raise BadRecordError("it has neither a text nor a label, like a row of totals or of units")
            return self._arrival(post, own_id=True)
        except BadRecordError as error:
            return error
        except RecursionError:
            return BadRecordError(f"it is nested more than {events.MAX_NESTING} levels deep")

    def _from_service(self, number: int, record: Record, service: Service) -> list[Decoded]:
        try:
            return [
                (number, self._from_post(event) if isinstance(event, Post) else self._prefixed(event))
                for event in service.decode(record, self._server)
            ]
        except BadRecordError as error:
            return [(number, error)]
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError) as error:
            # Whatever a client or a cut has done to the payload's shape.
            fault = f"it lacks {error}" if isinstance(error, KeyError) else "a field has the wrong type or value"
            return [(number, BadRecordError(f"it is no whole {service.NAME} record: {fault}"))]

    def _prefixed(self, event: Delete | Notice) -> Delete | Notice:
        if isinstance(event, Delete):
            return event._replace(id=f"{self._options.id_prefix}{name_of(event.id, 'id')}")
        return event

    def _from_post(self, post: Post) -> Arrival | BadRecordError:
        options, origin = self._options, post.origin or {}
        try:
            if options.label:
                post = post._replace(label=lookup(origin, options.label))
            if options.group:
                post = post._replace(group=lookup(origin, options.group))
            if options.time:
                post = post._replace(time=moment(lookup(origin, options.time)))
            if options.id and (id_ := lookup(origin, options.id)) != post.id:
                post = post._replace(id=id_, aliases=(*post.aliases, post.id))
            if options.text and options.text != ("text",):
                post = post._replace(text=joined_text(origin, options.text), plain=None)
            return self._arrival(post, own_id=False)
        except BadRecordError as error:
            return error

    def _arrival(self, post: Post, own_id: bool) -> Arrival:
        options, text = self._options, post.text
        if len(text) > events.MAX_TEXT_CHARS:
            raise BadRecordError(f"its text is longer than {events.MAX_TEXT_CHARS:,} characters")
        labels = labels_of(post.label, self._language_tags, self._binary)
        label = labels[0] if len(labels) == 1 else None
        fields = {path: lookup(post.origin, path) for path in options.keep} if options.keep else post.fields
        if len(labels) > 1:
            fields = {**(fields or {}), "labels": post.label}
        group = name_of(post.group, "group")
        if own_id and isinstance(post.id, float) and abs(post.id) > 2**53:
            raise BadRecordError("its id was rounded to a float: save ids as text, or give --id none")
        id_ = name_of(post.id, "id")
        if id_ is None:
            id_, own_id = self._made_id(f"{label}|{group}|{post.time}|{text}"), False
        cut = options.cut_tags is not False
        clean = clean_text(post.plain if cut and post.plain is not None else text, cut_tags=cut)
        prefix = options.id_prefix
        row = (
            prefix + id_, text, clean, text_hash(clean), label, group, post.time, time.time(), self._source,
            _fields_json(fields) if fields else None, post.edited, name_of(post.annotator, "annotator"),
            name_of(post.split, "split"),
        )  # fmt: skip
        aliases = tuple(prefix + alias for alias in post.aliases) if post.aliases else ()
        return Arrival(row, aliases, post.account and prefix + post.account, len(labels) > 1, own_id)

    def _made_id(self, content: str) -> str:
        """The same row gets the same id in every ingest, and each of its true copies another."""
        if self._occurrences is None:
            # A temporary database spills to disk, so a long file takes no more memory than a short one.
            self._occurrences = sqlite3.connect("")
            self._occurrences.execute("CREATE TABLE seen (hash INTEGER PRIMARY KEY, count INTEGER)")
        key = stable_hash(content)
        ((count,),) = self._occurrences.execute(
            "INSERT INTO seen VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count", [key]
        )
        return f"{key:016x}" + (f"-{count}" if count > 1 else "")
