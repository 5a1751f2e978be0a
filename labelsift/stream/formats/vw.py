"""Vowpal Wabbit's lines: `label [weight] ['tag]|namespace feature[:value] ... |namespace ...`."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator

from labelsift.base.errors import BadRecordError
from labelsift.stream.columns.roles import usual_role
from labelsift.stream.events import Numbered, Record
from labelsift.stream.formats.text import record_a_line
from labelsift.stream.options import ReadOptions
from labelsift.stream.shape import Shape

NAME = "vw"
SUFFIXES: tuple[str, ...] = (".vw",)

# A table with bars between its cells has no space just before its first bar, or no number before that.
_NUMBERED_LINE = re.compile(r"-?\d[\d.,]*+( [\d.]++){0,2} ('?[^\s|]++ ?)?\|")
_NAMED_LINE = re.compile(r"[^\s|]++( [\d.]++)? ('[^\s|]*+ ?\||\|[^\W\d]\w*+ \S)")
_VALUE = re.compile(r":-?[\d.]++(e-?\d++)?(?!\S)")
# How `export --format vw` writes the characters that are syntax, and the mark of a feature of digits.
_UNESCAPE = str.maketrans({"S": " ", "T": "\t", "C": ":", "P": "|", "N": "\0", "D": None})
_OWN_NAMESPACES = ("unigrams", "bigrams", "trigrams")


def recognises(line: str, first: bool, options: ReadOptions) -> bool:
    return first and not options.no_header and bool(_NUMBERED_LINE.match(line) or _NAMED_LINE.match(line))


def text_of_trigrams(trigrams: list[str]) -> str:
    """A shortest text with these distinct trigrams in this order. It is the original unless that repeats itself.

    >>> text_of_trigrams(["the", "he ", "e t", " th", "hem"])
    'the them'
    """
    parts, tail = [trigrams[0][:2]], trigrams[0][:2]
    # The characters that have followed each pair so far. Only they can bridge a gap, or it would have been listed.
    following: dict[str, list[str]] = defaultdict(list)
    for trigram in trigrams:
        bridges, queue = {tail: ""}, deque([tail])
        while queue and trigram[:2] not in bridges:
            pair = queue.popleft()
            for character in following[pair]:
                if (step := pair[1:] + character) not in bridges:
                    bridges[step] = bridges[pair] + character
                    queue.append(step)
        parts.append(bridges.get(trigram[:2], " " + trigram[:2]) + trigram[2:])
        following[trigram[:2]].append(trigram[2:])
        tail = trigram[1:]
    return "".join(parts)


def _own_text(namespaces: dict[str, str]) -> str:
    unigrams, bigrams, trigrams = (namespaces.get(name, "").split() for name in _OWN_NAMESPACES)
    if trigrams:
        return text_of_trigrams([trigram.translate(_UNESCAPE) for trigram in trigrams])
    return "".join(bigrams or unigrams).translate(_UNESCAPE)


def _texts(namespaces: dict[str, str]) -> Record:
    """A field for each namespace. Without one that is named as a text is, the words of all are the text."""
    words = {name: " ".join(_VALUE.sub("", features).split()) for name, features in namespaces.items()}
    if texts := {name: words[name] for name in namespaces if usual_role(name) == "text"}:
        return {name or "features": features for name, features in namespaces.items()} | texts
    return {"text": " ".join(filter(None, words.values()))}


def _record(number: int, line: str) -> Record | BadRecordError:
    head, *parts = line.split("|")
    if not parts:
        return BadRecordError("it has no | before its features")
    words = head.split()
    # A tag touches the bar or starts with a quote. So does a label that stands alone, as in `1|text`.
    is_tag = words and (words[-1][0] == "'" or (not head[-1].isspace() and (len(words) > 1 or words[0][0].isalpha())))
    tag = words.pop().removeprefix("'") if is_tag else None
    if words and ":" in words[0]:
        return BadRecordError("its label is a list of costs, and no class")
    namespaces: dict[str, str] = {}
    for part in parts:
        name, features = re.split(r"\s", part + " ", maxsplit=1)
        name = name.partition(":")[0]
        namespaces[name] = f"{namespaces.get(name, '')} {features}".strip()
    if tuple(namespaces)[:3] == _OWN_NAMESPACES and tag and tag.startswith("id_"):
        tag, texts = tag.removeprefix("id_"), {"text": _own_text(namespaces)}
    else:
        texts = _texts(namespaces)
    label = None if not words else words[0].split(",") if "," in words[0] else words[0].removeprefix("+")
    return texts | {"id": tag, "label": label} | ({"weight": words[1]} if len(words) > 1 else {})


def read(pieces: Iterator[str], shape: Shape, options: ReadOptions) -> Iterator[Numbered]:
    return record_a_line(_record, pieces, shape, options)
