"""Cleaning a text for the models. The cleaned text is stored, so this is part of the store's format."""

import re
from collections.abc import Iterable
from unicodedata import normalize

from labelsift.base.strings import stable_hash, well_formed

_LINK = re.compile(r"https?://\S+|www\.(?<![\w.]www\.)\S+\.\S+")
# An address such as a@b.org has a word character before its sign. A mention may name its server.
_MENTION = re.compile(r"@(?<![a-z0-9_]@)[a-z0-9_]+(?:[@.][a-z0-9_-]+)*")
# A hashtag needs a letter: a ticket's #4711 is text, and so is the entity &#39;.
_HASHTAG = re.compile(r"#(?<![\w&]#)\d*[^\W\d]\w*")


def clean_text(text: str, *, cut_tags: bool = True) -> str:
    """Lower-case a text, cut its mentions, hashtags and links, and collapse its white space.

    >>> clean_text("@Ann  See https://x.org about #4711 #Help")
    'see about #4711'
    """
    if not text.isascii():
        text = normalize("NFC", well_formed(text))
    text = text.lower()
    if cut_tags:
        if "://" in text or "www." in text:
            text = _LINK.sub(" ", text)
        if "@" in text:
            text = _MENTION.sub(" ", text)
        if "#" in text:
            text = _HASHTAG.sub(" ", text)
    return " ".join(text.split())


def text_hash(clean: str) -> int:
    """What copies share. It is 0 for the empty text, which has no copies."""
    return stable_hash(clean) if clean else 0


def without_spans(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Put a space for each [start, end). Spans may overlap, come in any order, or reach past the text.

    >>> without_spans("abcdef", [(4, 99), (1, 3), (2, 3)])
    'a d '
    """
    kept, position = [], 0
    for start, end in sorted(spans):
        if end > start and end > position:
            if start >= position:
                kept.append(text[position:start])
            position = end
    kept.append(text[position:])
    return " ".join(kept)
