"""JSON as it is saved and streamed: lines, arrays, indented objects and server-sent events."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from labelsift.errors import BadRecordError
from labelsift.stream.events import MAX_NESTING, MAX_RECORD_CHARS, NOTICE, Numbered

_decode = msgspec.json.Decoder().decode
_lenient = json.JSONDecoder(strict=False)
_BETWEEN_VALUES = re.compile(r"[\s,\[\]\ufeff]*")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|[{}\[\]]')
_UNDECODED = re.compile("[\udc80-\udcff]")
_TOO_LONG = f"it is longer than {MAX_RECORD_CHARS:,} characters"
_TOO_DEEP = f"it is nested more than {MAX_NESTING} levels deep"
_NOT_UTF8 = "it is not UTF-8: it was cut in the middle of a character, or the file needs --encoding"


def parse(text: str) -> Any:
    """A JSON value, or the `BadRecordError` that says why there is none."""
    try:
        try:
            return _decode(text)
        except (msgspec.DecodeError, UnicodeEncodeError):
            if _UNDECODED.search(text):
                return BadRecordError(_NOT_UTF8)
            # Python's own parser also takes NaN, lone surrogates and raw control characters.
            return _lenient.decode(text.strip().removeprefix("\ufeff").removesuffix(","))
    except RecursionError:
        return BadRecordError(_TOO_DEEP)
    except ValueError as error:
        cause = str(getattr(error, "msg", error)).removesuffix(" at")
        return BadRecordError(f"it is broken or cut-off JSON ({cause})")


def read(lines: Iterator[str]) -> Iterator[Numbered]:
    """`lines` ends a piece at `MAX_RECORD_CHARS` if no line break comes sooner."""
    head = []
    for line in lines:
        head.append(line)
        if line.strip():
            break
    first = head[-1].strip()
    if first.startswith("[") or first == "{":
        return _values(chain(head, lines))
    if (first.startswith(("event:", "data:", ":")) and not first.endswith("}")) or first.startswith("data:"):
        return server_sent_events(chain(head, lines))
    return _lines(chain(head, lines))


def _records(number: int, value: Any) -> Iterator[Numbered]:
    for item in value if isinstance(value, list) else [value]:
        yield (number, item if isinstance(item, dict | BadRecordError) else BadRecordError("it is not a JSON object"))


def _lines(lines: Iterator[str]) -> Iterator[Numbered]:
    for number, line in enumerate(lines, 1):
        if len(line) >= MAX_RECORD_CHARS:
            while line and line[-1] not in "\r\n":
                line = next(lines, "")
            yield number, BadRecordError(_TOO_LONG)
            continue
        value = parse(line)
        if type(value) is dict:
            yield number, value
        # Blank lines keep a stream alive, and a bare number gives the length of the next message.
        elif line.strip() and type(value) is not int:
            yield from _records(number, value)


def _extent(buffer: str, start: int) -> int | None:
    """Where the object at `start` ends, going by brackets alone, or None if not in this buffer."""
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(buffer, start):
        depth += (token[0] in "{[") - (token[0] in "}]")
        if depth <= 0:
            return token.end()
    return None


def _values(lines: Iterator[str]) -> Iterator[Numbered]:
    """Objects one at a time, however they are spread over lines, in arrays or not."""
    buffer, at, number, exhausted = "", 0, 1, False
    while True:
        start = _BETWEEN_VALUES.match(buffer, at).end()  # type: ignore[union-attr]
        try:
            value, end = _lenient.raw_decode(buffer, start)
            if _UNDECODED.search(buffer, start, end):
                value = BadRecordError(_NOT_UTF8)
        except (ValueError, RecursionError):
            closed = _extent(buffer, start) if buffer[start : start + 1] == "{" else buffer.find("{", start)
            if closed in (None, -1) and not exhausted:
                # Doubling keeps the cost of parsing a long object again and again linear.
                pieces, wanted = [buffer[at:]], max(len(buffer) - at, 1)
                while wanted > 0 and not exhausted:
                    pieces.append(next(lines, ""))
                    wanted, exhausted = wanted - len(pieces[-1]), not pieces[-1]
                buffer, at = "".join(pieces), 0
                continue
            if start == len(buffer):
                return
            if closed is None or closed == -1:
                # The object never closes. Whatever follows may still hold whole ones.
                following = re.compile(r"[,\n]\s*\{").search(buffer, start)
                closed = following.start() if following else len(buffer)
            value, end = parse(buffer[start:closed]), closed
        number += buffer.count("\n", at, start)
        yield from _records(number, value)
        number += buffer.count("\n", start, end)
        at = end


def server_sent_events(lines: Iterator[str]) -> Iterator[Numbered]:
    """Events in the shape of Mastodon's WebSocket frames: the payload stays a string."""
    event = "message"
    for number, line in enumerate(lines, 1):
        field, _, value = line.partition(":")
        if field == "event":
            event = value.strip()
        elif field == "data":
            # Cut short, a delete's id would name another post.
            whole = line[-1] in "\r\n" or value.rstrip().endswith("}")
            yield (number, {"event": event, "payload": value.strip()} if whole else BadRecordError("it is cut off"))
            event = "message"
        elif field in ("id", "retry"):
            yield number, NOTICE
        elif field.strip():
            yield number, BadRecordError("it is no line of an event stream")
