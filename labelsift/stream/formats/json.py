"""JSON as it is saved and streamed: lines, arrays, indented objects and server-sent events."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from labelsift.base.errors import BadRecordError, DoubtError, LabelsiftError
from labelsift.stream.columns.roles import names_a_split, numbered_cells
from labelsift.stream.events import MAX_NESTING, MAX_RECORD_CHARS, MAX_TEXT_CHARS, NOTICE, Numbered
from labelsift.stream.formats.text import TOO_LONG, is_cut, skip_line
from labelsift.stream.options import ReadOptions
from labelsift.stream.shape import NESTED, Shape

NAME = "json"
SUFFIXES: tuple[str, ...] = (".json", ".jsonl", ".ndjson")

_decode = msgspec.json.Decoder().decode
_lenient = json.JSONDecoder(strict=False)
_START = re.compile(r"""\s*+(\{\s*+("|\}|$)|\[\s*+([{\["\]]|$)|event:|data: |:\)|:thump|window\.YTD\.)""")
_ASSIGNMENT = re.compile(r"^\s*+window\.YTD\.[\w.]++\s*+=")
_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
# An array is passed into if it holds records or arrays. One of plain values is itself a row.
_GAP = r"[\s,\]\ufeff]++|\[(?=\s*+[\[\]{])"
_BETWEEN_VALUES = re.compile(f"(?:{_GAP})*+")
_BETWEEN_MEMBERS = re.compile(rf"(?:{_GAP}|\}}|{_STRING}\s*+:(?:\s*+(?:{_STRING}|[\w.+-]++))?)*+")
_KEY = re.compile(r'"(\w+)"\s*:\s*\[')
_HOLDER = re.compile(r'\{.{0,10000}?"\s*+:\s*+\[\s*+[{\[]', re.S)
_STRING_OR_BRACKET = re.compile(_STRING + r"?|[{}\[\]]")
_QUOTE_OR_BRACKET = re.compile(r'["{}\[\]]')
_NEXT_OBJECT = re.compile(r"[,\n]\s*+\{")
# About a second's search for the end of a record that is too long.
_SKIPPING_STEPS = 1_000_000
_BLANK_LINES_AT_ONCE = 1_000
_UNDECODED = re.compile("[\udc80-\udcff]")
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


def recognises(line: str, first: bool, options: ReadOptions) -> bool:
    # A capture may start in the middle of a record.
    if first and (_START.match(line) or (line.rstrip().endswith("}") and '":' in line)):
        return True
    return line.lstrip().startswith('{"') and isinstance(parse(line), dict)


def read(pieces: Iterator[str], shape: Shape, options: ReadOptions) -> Iterator[Numbered]:
    head = []
    for line in pieces:
        head.append(line)
        if line.strip():
            break
    # Twitter's archive assigns its array to a variable.
    head[-1] = _ASSIGNMENT.sub("", head[-1])
    first = head[-1].strip()
    shape.array = first.startswith("[")
    if first.startswith("[") or first in ("{", "") or (first[0] == "{" and first[-1] in "[{"):
        shape.obstacle = shape.obstacle or (None if shape.array else NESTED)
        return _values(chain(head, pieces), shape.name)
    if is_cut(head[-1]) and _HOLDER.match(first):
        shape.obstacle = NESTED
        return _values(chain(head, pieces), shape.name)
    if (first.startswith(("event:", "data:", ":")) and not first.endswith("}")) or first.startswith("data:"):
        return server_sent_events(chain(head, pieces))
    return _lines(chain(head, pieces))


def _records(number: int, value: Any) -> Iterator[Numbered]:
    holds_rows = isinstance(value, list) and all(isinstance(item, dict | list) for item in value[:1])
    for item in value if holds_rows else [value]:
        row = numbered_cells(item) if isinstance(item, list) else item
        yield (number, row if isinstance(row, dict | BadRecordError) else BadRecordError("it is not a JSON object"))


def _lines(pieces: Iterator[str]) -> Iterator[Numbered]:
    for number, line in enumerate(pieces, 1):
        if len(line) >= MAX_RECORD_CHARS:
            yield number, BadRecordError(TOO_LONG)
            skip_line(line, pieces)
            continue
        # Blank lines keep a stream alive, and a bare number gives the length of the next message.
        if line.isspace():
            continue
        value = parse(line)
        if type(value) is dict:
            yield number, value
        elif type(value) is not int:
            yield from _records(number, value)


def _extent(buffer: str, start: int) -> int | None:
    """Where the object or array at `start` ends, going by brackets alone, or None if not in this buffer."""
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(buffer, start):
        depth += (token[0] in "{[") - (token[0] in "}]")
        if depth <= 0:
            return token.end()
    return None


def _skip_value(text: str, pieces: Iterator[str], where: str) -> tuple[str, int]:
    """Pass over the value that `text` begins, holding a piece at a time. Gives what follows, and the lines passed."""
    depth = at = lines = 0
    in_string, budget = False, _SKIPPING_STEPS
    while budget > 0:
        # `find` passes over a long string many times faster than a pattern does.
        found = text.find('"', at) if in_string else m.start() if (m := _QUOTE_OR_BRACKET.search(text, at)) else -1
        budget -= 1 + (0 if in_string else ((len(text) if found < 0 else found) - at) // 100)
        passed = text[at:] if found < 0 else text[at:found]
        escaped = in_string and passed.endswith("\\") and (len(passed) - len(passed.rstrip("\\"))) % 2 == 1
        if found < 0:
            lines += text.count("\n") if "\n" in text else 0
            if not (text := next(pieces, "")):
                return "", lines
            at = int(escaped)
            continue
        at = found + 1
        in_string ^= text[found] == '"' and not escaped
        depth += (text[found] in "{[") - (text[found] in "}]")
        if depth <= 0 and not in_string:
            return text[at:], lines + text.count("\n", 0, at)
    raise LabelsiftError(
        f"{where} begins a record of more than {MAX_RECORD_CHARS:,} characters, and was read only that far:"
        " remove it, or save the file as JSON Lines"
    )


def _cut_off(name: str) -> DoubtError:
    return DoubtError(f"{name} is cut off, since its array is never closed: get a whole copy")


def _values(pieces: Iterator[str], name: str) -> Iterator[Numbered]:
    """Records one at a time, however they are spread over lines, in arrays or not."""
    buffer, at, number, exhausted = "", 0, 1, False
    between, split, at_top = _BETWEEN_VALUES, None, True
    open_arrays = 0
    while True:
        start = between.match(buffer, at).end()  # type: ignore[union-attr]
        if "[" in (gap := buffer[at:start]) or "]" in gap:
            gap = re.sub(_STRING, "", gap)
            open_arrays += gap.count("[") - gap.count("]")
        at_top = at_top and not buffer[:start].strip()
        if between is _BETWEEN_MEMBERS and (keys := _KEY.findall(buffer, at, start)):
            split = names_a_split(keys[-1])
        try:
            value, end = _lenient.raw_decode(buffer, start)
            if between is _BETWEEN_MEMBERS and not isinstance(value, dict | list) and not exhausted:
                raise ValueError  # A key whose colon is still to come.
            if _UNDECODED.search(buffer, start, end):
                value = BadRecordError(_NOT_UTF8)
        except (ValueError, RecursionError):
            too_long, closed = len(buffer) - start > MAX_RECORD_CHARS, None
            if too_long and at_top and _HOLDER.match(buffer, start):
                # The file is one object that holds the records, which are then taken from inside it.
                between, at = _BETWEEN_MEMBERS, start + 1
                continue
            if buffer[start : start + 1] != "{":
                closed = buffer.find("{", start + 1)
            elif not too_long and (exhausted or len(buffer) - start < MAX_TEXT_CHARS):
                closed = _extent(buffer, start)
            if closed in (None, -1) and too_long:
                number += buffer.count("\n", at, start)
                yield number, BadRecordError(TOO_LONG)
                buffer, lines = _skip_value(buffer[start:], pieces, f"{name}, line {number},")
                at, number = 0, number + lines
                continue
            if closed in (None, -1) and not exhausted:
                # Doubling keeps the cost of parsing a long object again and again linear.
                number += buffer.count("\n", at, start)
                parts = [buffer[start:]]
                wanted = max(min(len(parts[0]), MAX_RECORD_CHARS + 1 - len(parts[0])), 1)
                while wanted > 0 and not exhausted:
                    parts.append(next(pieces, ""))
                    wanted, exhausted = wanted - len(parts[-1]), not parts[-1]
                    if not parts[0] and parts[-1].isspace() and len(parts) < _BLANK_LINES_AT_ONCE:
                        wanted = 1
                buffer, at = "".join(parts), 0
                continue
            if not buffer[start:].strip("[; \r\n"):
                if open_arrays > 0 or "[" in buffer[start:]:
                    raise _cut_off(name) from None
                return
            if closed is None or closed == -1:
                if at_top and _HOLDER.match(buffer, start):
                    raise _cut_off(name) from None
                # The object never closes. Whatever follows may still hold whole ones.
                following = _NEXT_OBJECT.search(buffer, start + 1)
                closed = following.start() if following else len(buffer)
            value, end = parse(buffer[start:closed]), closed
            if exhausted and not buffer[end:].strip() and buffer[start:end].rstrip().endswith("]"):
                open_arrays = 0  # The broken record has taken the array's end with it.
        number += buffer.count("\n", at, start)
        for _, record in _records(number, value):
            yield number, {"split": split} | record if split and isinstance(record, dict) else record
        number += buffer.count("\n", start, end)
        at, at_top = end, False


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
