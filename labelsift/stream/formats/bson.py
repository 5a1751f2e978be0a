"""mongodump's BSON: one document after another, each after its length."""

from collections.abc import Iterator
from itertools import count
from typing import IO

from labelsift.base.errors import BadRecordError, LabelsiftError
from labelsift.stream.events import Numbered
from labelsift.stream.formats.json import parse
from labelsift.stream.options import ReadOptions
from labelsift.stream.shape import Shape

NAME = "bson"

# MongoDB's own limit, with the margin that the server allows itself.
_LARGEST_DOCUMENT = 2**24 + 2**14


def recognises(head: bytes, name: str) -> bool:
    """It has no magic number, but MongoDB puts `_id` first."""
    return head[5:9] == b"_id\0" or (".bson" in name.lower() and head[3:4] == b"\0")


def read(file: IO[bytes], shape: Shape, options: ReadOptions) -> Iterator[Numbered]:
    """Each document as mongoexport would have written it."""
    from bson import CodecOptions, decode, json_util
    from bson.codec_options import DatetimeConversion

    codec: CodecOptions[dict[str, object]] = CodecOptions(datetime_conversion=DatetimeConversion.DATETIME_CLAMP)
    for number in count(1):
        if not (prefix := file.read(4)):
            return
        size = int.from_bytes(prefix, "little")
        if not 5 <= size <= _LARGEST_DOCUMENT or len(document := prefix + file.read(size - 4)) < size:
            raise LabelsiftError(
                f"{shape.name} is cut off or damaged at document {number:,}, and was read only that far:"
                " get a whole copy"
            )
        try:
            record = parse(json_util.dumps(decode(document, codec)))
        except Exception:  # Each type has its own error.
            record = BadRecordError("it is broken BSON")
        yield number, record
