"""What the page can ask. Each function is `POST /api/NAME`, with its second argument as the JSON body."""

import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, get_type_hints

from flask import Response, abort, send_file
from msgspec import Meta

from labelsift.labels.view import LabelView
from labelsift.review import answers
from labelsift.review.ranking import Filter
from labelsift.service import browsing, changing, exporting, reviewing
from labelsift.service.browsing import Browsing
from labelsift.service.changing import RelabelOptions
from labelsift.service.desk import Desk
from labelsift.store.records import Action
from labelsift.web.access import Access
from labelsift.web.guard import Visitor

F = TypeVar("F", bound=Callable[..., Any])
Number = Annotated[int, Meta(ge=0, lt=2**53)]
Label = str | list[str] | None


class Call(NamedTuple):
    desk: Desk
    view: LabelView
    visitor: Visitor
    access: Access


class Route(NamedTuple):
    answer: Callable[[Call, Any], Any]
    body: Any
    for_owner: bool


ROUTES: dict[str, Route] = {}


def _route(*, for_owner: bool) -> Callable[[F], F]:
    def register(answer: F) -> F:
        ROUTES[answer.__name__] = Route(answer, get_type_hints(answer)["body"], for_owner)
        return answer

    return register


_for_all, _for_owner = _route(for_owner=False), _route(for_owner=True)


@dataclass
class Nothing:
    pass


@dataclass
class Freshness:
    fresh: bool = True


@dataclass
class Hand:
    count: Annotated[int, Meta(ge=1, le=100)] = 10
    mode: Literal["mixed", "worst", "random"] = "mixed"
    in_hand: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


@dataclass
class Answer:
    seq: Number
    shown: Label
    action: Action
    label: Label = None


@dataclass
class Numbered:
    batch: Number


@dataclass
class Named:
    id: str


@dataclass
class Query:
    search: str = ""
    label: str | None = None
    suggested: str | None = None
    split: str | None = None
    annotator: str | None = None
    finding: str | None = None
    start: Number = 0
    search_all: bool = False


@dataclass
class Order:
    ids: Annotated[list[str], Meta(min_length=1)]
    to: Label = None
    drop: bool = False
    settling: bool = False


@dataclass
class Download:
    format: Literal["csv", "xlsx", "jsonl", "parquet", "as-input"]
    changes: bool = False


@_for_all
def session(call: Call, body: Nothing) -> Any:
    who = {"name": call.visitor.name, "owner": call.visitor.owner, "by_link": call.visitor.by_link}
    who["key"] = None if call.visitor.by_link else call.access.owner_key
    store = {"store": call.desk.name, "store_id": call.desk.id}
    return who | store | browsing.outline(call.view)


@_for_all
def questions(call: Call, body: Hand) -> Any:
    asking = reviewing.asking(call.visitor.name, only_random=body.mode == "random", worst_first=body.mode == "worst")
    return call.desk.deal(asking, body.count, body.in_hand, body.skipped)


@_for_all
def verdict(call: Call, body: Answer) -> Any:
    if not (batch := reviewing.answer(call.view, call.visitor.name, body.seq, body.shown, body.action, body.label)):
        abort(409, "the example was settled, edited or deleted while you had it: go on with the next")
    return {"batch": batch}


@_for_all
def retract(call: Call, body: Numbered) -> Any:
    answers.retract(call.view, call.visitor.name, body.batch)


@_for_all
def browse(call: Call, body: Query) -> Any:
    where = [f"{name}={value}" for name, value in (("split", body.split), ("annotator", body.annotator)) if value]
    only = Filter.parse(body.label, body.suggested, None, where)
    asked = Browsing(only, body.search, body.finding, body.start, body.search_all)
    return browsing.browse(call.desk, call.view, asked, call.visitor.name)


@_for_all
def example(call: Call, body: Named) -> Any:
    return call.desk.example(body.id, call.visitor.name)


@_for_all
def overview(call: Call, body: Nothing) -> Any:
    return browsing.overview(call.view)


@_for_all
def annotators(call: Call, body: Freshness) -> Any:
    return browsing.people(call.desk, call.view, fresh=body.fresh)


@_for_all
def disagreements(call: Call, body: Nothing) -> Any:
    return browsing.to_settle(call.view, call.visitor.name, owner=call.visitor.owner)


@_for_owner
def relabel(call: Call, body: Order) -> Any:
    reason = f"{'settled' if body.settling else 'dropped' if body.drop else 'relabelled'} by {call.visitor.name}"
    done = changing.relabel(call.view, body.ids, RelabelOptions(body.to, body.drop, copies=True, reason=reason))
    return {"batch": done.batch and done.batch.number, "changes": len(done.changes)}


@_for_owner
def undo(call: Call, body: Numbered) -> Any:
    changing.undo(call.view, body.batch, body.batch)


def _suffix(name: str) -> str:
    """The download is never compressed."""
    found = re.search(r"(\.[a-z0-9]+?)(\.(gz|bz2|xz|zst|zip))?$", name.lower())
    return found[1] if found else ""


@_for_owner
def export(call: Call, body: Download) -> Response:
    # Whole before it is sent, so that a failure is an error and not a short file. The response closes it.
    file = tempfile.TemporaryFile()  # noqa: SIM115
    if body.format == "as-input" and not body.changes:
        own = exporting.as_input(call.view, None, format_=None, changes=False, where=())
        exporting.write_as_input(call.view, own, file)
        name = f"cleaned{_suffix(own.shape.name)}"
    else:
        format_ = "csv" if body.format == "as-input" else body.format
        exporting.write_table(call.view, exporting.exported(call.view, changes=body.changes, where=()), format_, file)
        name = f"{'changes' if body.changes else 'cleaned'}.{format_}"
    file.seek(0)
    return send_file(file, "application/octet-stream", as_attachment=True, download_name=name)
