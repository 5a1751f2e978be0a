"""Records of one source to posts and deletions, whether a service, a labelling tool or a table wrote them."""

import logging
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from labelsift.base.errors import BadRecordError, LabelsiftError, listing
from labelsift.stream.columns.containers import rows_inside, sole_list
from labelsift.stream.columns.doubts import Doubts
from labelsift.stream.columns.extended_json import without_wrappers
from labelsift.stream.columns.roles import (
    Columns,
    find_columns,
    joined_text,
    label_cell,
    lookup,
    moment,
    names_a_split,
    second_text,
)
from labelsift.stream.events import MAX_NESTING, NOTICE, Altered, Event, Numbered, Post, Record
from labelsift.stream.options import FILE_NAME, ReadOptions
from labelsift.stream.services import SERVICES, Service
from labelsift.stream.shape import NESTED, Shape
from labelsift.stream.tools import TOOLS
from labelsift.stream.tools.tasks import TaskReader

log = logging.getLogger(__name__)

# How many records may lack the text or the label before the source is taken to have no such column.
_PATIENCE = 200

Found = tuple[int, Event | BadRecordError]


def fault_of(error: Exception, writer: str | None) -> BadRecordError:
    """Why a record is rejected, whatever a client or a cut has done to its shape."""
    if isinstance(error, LabelsiftError | MemoryError | OSError | sqlite3.Error):
        raise error
    if isinstance(error, BadRecordError):
        return error
    if isinstance(error, RecursionError):
        return BadRecordError(f"it is nested more than {MAX_NESTING} levels deep")
    fault = f"it lacks {error}" if isinstance(error, KeyError) else "a field has the wrong type or value"
    return BadRecordError(f"it is no whole {writer} record: {fault}" if writer else fault)


class PostFinder:
    """Tells from a source's first records who wrote it, and notes that and the columns' roles in its shape."""

    def __init__(self, shape: Shape, options: ReadOptions, *, server: str = "", quiet: bool = False) -> None:
        self._shape, self._options, self._server, self._quiet = shape, options, server, quiet
        self._doubts = Doubts(shape, options, quiet=quiet)
        # At most one of these three is ever set.
        self.service: Service | None = None
        self._tasks: TaskReader | None = None
        self._columns: Columns | None = None
        self._waiting: list[tuple[int, Record]] = []
        self._extended: bool | None = None
        # The keys of an object that held rows, by which its further pages are known.
        self._page: set[str] | None = None
        self._announced = quiet
        self._names_fields = any(
            getattr(options, role)
            for role in ("text_pair", "label", "group", "time", "id", "text", "annotator", "split")
        )

    def posts(self, records: Iterable[Numbered]) -> Iterator[Found]:
        """One result or more for each record, in order except while the columns are still unknown."""
        seen = False
        for number, record in records:
            if not isinstance(record, dict):
                yield number, record
                continue
            seen = True
            found: list[Found]
            try:
                if self._extended is not False or "_id" in record:
                    plain = without_wrappers(record)
                    wrapped = not self.service and plain != record
                    self._extended = self._extended or wrapped
                    record = Altered(plain, record) if wrapped else plain if self.service else record
                if self._columns and not self._page:
                    found = [(number, self._from_table(record, self._columns))]
                elif self.service:
                    found = self._from_service(number, record, self.service)
                else:
                    found = self._take(number, record)
            except Exception as error:
                found = [(number, fault_of(error, self._shape.writer))]
            yield from found
        if len(self._waiting) == 1 and (rows := rows_inside(self._waiting[0][1])):
            number, self._shape.obstacle = self._waiting.pop()[0], NESTED
            for row in rows:
                yield from self._each([(number, row)])
        if self._waiting:
            yield from self._settle(self._first_records())
        elif not seen and self._shape.columns:
            find_columns([dict.fromkeys(self._shape.columns)], self._options, self._shape)
        if self._tasks:
            self._tasks.finish()
        self._doubts.finish()

    def _each(self, records: Iterable[tuple[int, Record]]) -> list[Found]:
        found: list[Found] = []
        for number, record in records:
            try:
                found += self._take(number, record)
            except Exception as error:
                found.append((number, fault_of(error, self._shape.writer)))
        return found

    def _take(self, number: int, record: Record) -> list[Found]:
        if self.service:
            return self._from_service(number, record, self.service)
        if self._page == record.keys() and (rows := sole_list(record)):
            return self._each((number, row) for row in rows)
        if self._columns:
            return [(number, self._from_table(record, self._columns))]
        if self._tasks:
            return [(number, self._checked(post)) for post in self._tasks.posts(record)]
        if tool := next((tool for tool in TOOLS if tool.recognises(record)), None):
            self._shape.writer, self._tasks = tool.NAME, TaskReader(tool, self._shape, self._options)
            return self._each([*self._release(), (number, record)])
        if service := next((service for service in SERVICES if service.recognises(record)), None):
            self._shape.writer, self.service = service.NAME, service
            return [*((number, NOTICE) for number, _ in self._release()), *self._each([(number, record)])]
        if not self._page and self._is_page(record):
            self._page, self._shape.obstacle = set(record), NESTED
            return self._take(number, record)
        self._waiting.append((number, record))
        if len(self._waiting) >= _PATIENCE or self._fits(self._first_records()):
            return self._settle(self._first_records())
        return []

    def _first_records(self) -> list[Record]:
        return [record for _, record in self._waiting]

    def _release(self) -> list[tuple[int, Record]]:
        waiting, self._waiting = self._waiting, []
        return waiting

    def _is_page(self, record: Record) -> bool:
        if not (rows := sole_list(record)) or self._fits([record]) or any(map(names_a_split, record)):
            return False
        return self._fits(rows[:_PATIENCE]) or any(tool.recognises(rows[0]) for tool in TOOLS)

    def _fits(self, records: list[Record]) -> bool:
        try:
            find_columns(records, self._options, self._shape)
        except LabelsiftError:
            return False
        return True

    def _settle(self, records: list[Record]) -> list[Found]:
        self._columns = self._shape.roles = find_columns(records, self._options, self._shape)
        when = self._columns.time and lookup(records[-1], self._columns.time)
        if when and moment(when) is None and not self._quiet:
            log.warning("times like %s are not ISO 8601 or Unix times, so arrival is used", listing([when]))
        return self._each(self._release())

    def _from_table(self, record: Record, columns: Columns) -> Post:
        options = self._options
        post = columns.post(record, needs_text=not options.answers)
        if (
            not (post.text or post.text_pair)
            and post.label in (None, "", [])
            and not (options.unlabelled or options.answers)
        ):
            raise BadRecordError("it has neither a text nor a label, like a row of totals or of units")
        # Lines of JSON may give a split to their test rows alone, long after the columns were chosen.
        if not (columns.split or options.split) and isinstance(record.get("split"), str):
            post = post._replace(split=record["split"])
        return self._checked(post)

    def _checked(self, post: Post) -> Post:
        if post.annotator is FILE_NAME or self._options.annotator == FILE_NAME:
            post = post._replace(annotator=self._named_by_file())
        if not self._announced:
            self._announced, shape = True, self._shape
            by_file = f", as votes by {post.annotator!r}" * (post.annotator == self._named_by_file() is not None)
            log.info("%s: %s%s%s", shape.name, f"{shape.writer}, " * bool(shape.writer), shape.roles, by_file)
        self._doubts.see(post)
        return post

    def _named_by_file(self) -> str | None:
        """`all` is what doccano calls the labels that its annotators share."""
        stem = Path(self._shape.name.removesuffix(".gz")).stem
        return None if stem in ("all", "stdin", "rows") else stem

    def _from_service(self, number: int, record: Record, service: Service) -> list[Found]:
        if not service.recognises(record):
            if not (other := next((each for each in SERVICES if each.recognises(record)), None)):
                lost = "text" in record or "content" in record
                return [(number, BadRecordError(f"it is no whole {service.NAME} post") if lost else NOTICE)]
            self._shape.writer, self.service, service = other.NAME, other, other
        found: list[Found] = []
        for event in service.decode(record, self._server):
            found.append((number, self._as_asked(event) if self._names_fields and isinstance(event, Post) else event))
        return found

    def _as_asked(self, post: Post) -> Post:
        options, origin = self._options, post.origin or {}
        if options.label:
            post = post._replace(label=label_cell(origin, options.labels))
        if options.group:
            post = post._replace(group=lookup(origin, options.group))
        if options.time:
            post = post._replace(time=moment(lookup(origin, options.time)))
        if options.id and (id_ := lookup(origin, options.id)) != post.id:
            post = post._replace(id=id_, aliases=(*post.aliases, post.id))
        if options.text and options.text != ("text",):
            post = post._replace(text=joined_text(origin, options.text), plain=None)
        if options.text_pair not in (None, "none"):
            post = post._replace(text_pair=second_text(origin, options.text_pair))
        if options.annotator == FILE_NAME:
            post = post._replace(annotator=self._named_by_file())
        elif options.annotator:
            post = post._replace(annotator=lookup(origin, options.annotator))
        return post._replace(split=lookup(origin, options.split)) if options.split else post
