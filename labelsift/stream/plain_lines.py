"""Every line of a file or pipe as soon as it is complete, for a command that answers each with a line of its own.

The `lines` input format is for storing texts: it skips blank lines, and reads ahead to tell what a file is.
"""

import codecs
import logging
from collections.abc import Iterator
from itertools import chain

from labelsift.stream.events import MAX_TEXT_CHARS
from labelsift.stream.formats.files import _DECOMPRESSORS, _decompressed, file_blocks
from labelsift.stream.formats.text import wrong_encoding
from labelsift.stream.options import ReadOptions
from labelsift.stream.pump import Blocks
from labelsift.stream.reading import source_name

log = logging.getLogger(__name__)


def lines_as_they_come(path: str, options: ReadOptions) -> Iterator[list[str]]:
    """The lines, without surrounding white space, in groups of those that arrived together.

    Only a line feed ends a line, as for `paste` and `wc`. A line that is too long to be a text is given as blank.
    """
    name, count = source_name(path), 0
    try:
        for lines in _split(codecs.iterdecode(_blocks(path), options.encoding, "surrogateescape")):
            texts = []
            for number, line in enumerate(lines, count + 1):
                line.encode()  # Fails on the surrogates that stand for bytes of another encoding.
                if too_long := len(line) > MAX_TEXT_CHARS:
                    log.warning("%s, line %d, is longer than %s characters", name, number, f"{MAX_TEXT_CHARS:,}")
                texts.append("" if too_long else line.strip())
                count = number
            yield texts
    except UnicodeError:
        raise wrong_encoding(f"{name}, line {count + 1},", options) from None


def _blocks(path: str) -> Iterator[bytes]:
    """The source's bytes, unpacked. Compression is told from the first block alone, so as never to wait for more."""
    blocks = file_blocks(path)
    first = next(blocks, b"")
    blocks = chain([first], blocks)
    for magic, decompressor in _DECOMPRESSORS.values():
        if first.startswith(magic):
            return _decompressed(decompressor(Blocks(blocks)), source_name(path))
    return blocks


def _split(texts: Iterator[str]) -> Iterator[list[str]]:
    unfinished = ""
    for text in texts:
        *lines, unfinished = (unfinished + text).split("\n")
        # This much is enough to know that the line is too long.
        unfinished = unfinished[: MAX_TEXT_CHARS + 1]
        if lines:
            yield lines
    if unfinished:
        yield [unfinished]
