"""Telling a file's compression and format from its first bytes, and handing it to its reader."""

import bz2
import gzip
import io
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any, cast

import zstandard

from labelsift.errors import BadRecordError, LabelsiftError
from labelsift.stream import json_records, tables
from labelsift.stream.events import MAX_RECORD_CHARS, Numbered
from labelsift.stream.options import InputFormat, ReadOptions
from labelsift.stream.pump import Blocks

_BLOCK_BYTES = 1 << 18
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\x28\xb5\x2f\xfd": lambda file: _Zstd(file),
}
_JSON_START = re.compile(r"""\s*(\{\s*("|\}|$)|\[\s*([{\]]|$)|event:|data: |:\)|:thump|\d+\s*$)""")


class _Zstd:
    """Unlike the library's own reader, this one notices a file that ends in the middle of a frame."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._frame = zstandard.ZstdDecompressor().decompressobj()

    def read1(self, size: int) -> bytes:
        while data := (self._frame.eof and self._frame.unused_data) or self._file.read(size // 16):
            if self._frame.eof:
                self._frame = zstandard.ZstdDecompressor().decompressobj()
            if block := self._frame.decompress(data):
                return block
        if not self._frame.eof:
            raise EOFError("it ends in the middle of a frame")
        return b""


def file_blocks(path: str) -> Iterator[bytes]:
    """The bytes of a file, or of standard input for `-`, as they come."""
    try:
        with open(0 if path == "-" else path, "rb", buffering=0, closefd=path != "-") as file:
            yield from iter(lambda: file.read(_BLOCK_BYTES), b"")
    except OSError as error:
        raise LabelsiftError(f"cannot read {Path(path).absolute()}: {error.strerror}; check the path") from error


def _decompressed(file: Any, name: str) -> Iterator[bytes]:
    try:
        yield from iter(lambda: file.read1(_BLOCK_BYTES), b"")
    except (EOFError, OSError, zlib.error, zstandard.ZstdError) as error:
        raise LabelsiftError(
            f"{name} is cut off or damaged ({error}), and was read only that far: get a whole copy"
        ) from error


def read_records(blocks: Iterator[bytes], name: str, options: ReadOptions) -> Iterator[Numbered]:
    """The records of a file in any supported format, each with its line or row number."""
    raw = Blocks(blocks)
    for magic, decompressor in _DECOMPRESSORS.items():
        if raw.head(4).startswith(magic):
            raw = Blocks(_decompressed(decompressor(raw), name))
    if raw.head(4) == b"\xd0\xcf\x11\xe0":
        raise LabelsiftError(f"{name} is an old or password-protected Excel file: save it as plain .xlsx or CSV")
    format_ = options.input_format or {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}.get(raw.head(4))
    if format_ in ("parquet", "xlsx"):
        # Both keep their index at the end, so they cannot be read as they come.
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(raw, copy)
            yield from (tables.parquet(copy, name) if format_ == "parquet" else tables.xlsx(copy, name, options))
    else:
        yield from _text_records(raw, name, options)


def _text_records(raw: Blocks, name: str, options: ReadOptions) -> Iterator[Numbered]:
    try:
        # Bytes that do not decode are kept as surrogates, so that the error can name their line.
        file = io.TextIOWrapper(cast(Any, raw), options.encoding, "surrogateescape", newline="")
    except LookupError:
        raise LabelsiftError(f"{options.encoding!r} is no encoding: try --encoding cp1252 or utf-16") from None
    try:
        lines = iter(lambda: file.readline(MAX_RECORD_CHARS), "")
        head: list[str] = []
        for line in lines:
            head.append(line if head else line.removeprefix("\ufeff"))
            if head[-1].strip():
                break
        else:
            return
        if head[-1].count("\0") * 4 > len(head[-1]):
            raise UnicodeError
        format_ = options.input_format or _text_format(head[-1], name)
        if format_ == "json":
            yield from json_records.read(chain(head, lines))
        elif format_ == "fasttext":
            yield from _fasttext(_decodable(chain(head, lines), name, options))
        elif format_ == "lines":
            texts = enumerate(_decodable(chain(head, lines), name, options), 1)
            yield from ((number, {"id": number, "text": text.strip()}) for number, text in texts if text.strip())
        else:
            yield from tables.delimited(_decodable(chain(head, lines), name, options), name, options)
    except UnicodeError:
        raise _wrong_encoding(name, options) from None


def _wrong_encoding(where: str, options: ReadOptions) -> LabelsiftError:
    encoding = options.encoding.removesuffix("-sig").upper()
    return LabelsiftError(f"{where} is not {encoding} text: name its encoding, as in --encoding cp1252 or utf-16")


def _decodable(lines: Iterator[str], name: str, options: ReadOptions) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        try:
            line.encode()
        except UnicodeEncodeError:
            raise _wrong_encoding(f"{name}, line {number},", options) from None
        yield line


def _text_format(first_line: str, name: str) -> InputFormat:
    suffixes = set(Path(name).suffixes)
    if suffixes & {".json", ".jsonl", ".ndjson"} or _JSON_START.match(first_line):
        return "json"
    # A capture that starts in the middle of a record.
    if first_line.rstrip().endswith("}") and '":' in first_line:
        return "json"
    return "fasttext" if any(word.startswith("__label__") for word in first_line.split()) else "csv"


def _fasttext(lines: Iterator[str]) -> Iterator[Numbered]:
    for number, line in enumerate(lines, 1):
        if len(line) >= MAX_RECORD_CHARS:
            yield number, BadRecordError(f"it is longer than {MAX_RECORD_CHARS:,} characters")
        elif words := line.split():
            labels = [word.removeprefix("__label__") for word in words if word.startswith("__label__")]
            yield (number, {"text": " ".join(w for w in words if not w.startswith("__label__")), "label": labels})
