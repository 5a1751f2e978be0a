"""The user's own file again, with its labels corrected, from the store alone."""

import bz2
import gzip
import heapq
import logging
import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import IO, Any

import zstandard

from labelsift.base.errors import BadRecordError, LabelsiftError, listing
from labelsift.base.progress import Progress
from labelsift.labels.filters import Where
from labelsift.labels.lines import Line, lines_of
from labelsift.labels.view import LabelView
from labelsift.report.input_formats import INPUT_WRITERS
from labelsift.store.records import Example
from labelsift.stream.events import Record
from labelsift.stream.rewriting.origins import record_of
from labelsift.stream.rewriting.respelling import Speller
from labelsift.stream.rewriting.shapes import Shapes
from labelsift.stream.shape import Shape

log = logging.getLogger(__name__)

_PLAIN_EXPORT = "export without --as-input"
_FORMATS = {".csv": "csv", ".tsv": "csv", ".json": "json", ".jsonl": "json", ".ndjson": "json"}
_FORMATS |= {".xlsx": "xlsx", ".parquet": "parquet"}
_COMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", fileobj=file),
    ".bz2": lambda file: bz2.open(file, "wb"),  # noqa: SIM115
    ".zst": lambda file: zstandard.open(file, "wb", closefd=False),
}
_PIECE_ROWS = 200


def _obstacle(shape: Shape) -> str | None:
    cure = "export --format label-studio for its tasks" if shape.writer == "Label Studio" else _PLAIN_EXPORT
    if shape.obstacle:
        return f"{shape.obstacle}: {cure}"
    if shape.writer and not shape.roles:
        return f"holds {shape.writer}'s payloads, of which only the posts are stored: {_PLAIN_EXPORT}"
    if shape.format and shape.format not in INPUT_WRITERS:
        return f"was read as {shape.format}, which labelsift does not write: {_PLAIN_EXPORT}"
    if shape.format == "json" and shape.keys[:2] == ["1", "2"]:
        return f"has rows that are JSON arrays: {_PLAIN_EXPORT}"
    return None


def _difference(one: Shape, other: Shape) -> str | None:
    def aspects(shape: Shape) -> dict[str, Any]:
        roles = shape.roles and (shape.roles.text, shape.roles.label, shape.roles.one_hot)
        return {
            "formats": (shape.format, shape.separator, shape.writer, shape.header is None),
            "columns": shape.columns or (shape.keys if not shape.format else None),
            "text or label columns": roles,
            "class names": shape.classes,
            "column types": shape.schema and _types(shape.schema),
        }

    return next((name for name, value in aspects(one).items() if value != aspects(other)[name]), None)


def _types(schema: bytes) -> list[str]:
    import pyarrow

    return list(map(str, pyarrow.ipc.read_schema(pyarrow.py_buffer(schema)).types))


def _in_order(runs: Iterable[list[tuple[float, Record]]]) -> Iterator[Record]:
    """Sorted by their places, through a temporary file, since a store may not fit in memory."""

    def read(starts: list[int]) -> Iterator[tuple[float, Record]]:
        for start in starts:
            spool.seek(start)
            yield from pickle.load(spool)

    with tempfile.TemporaryFile() as spool:
        written: list[list[int]] = []
        for run in runs:
            run.sort(key=itemgetter(0))
            written.append([])
            for first in range(0, len(run), _PIECE_ROWS):
                written[-1].append(spool.tell())
                pickle.dump(run[first : first + _PIECE_ROWS], spool)
        yield from (record for _, record in heapq.merge(*map(read, written), key=itemgetter(0)))


class _Twins:
    """The columns that say the label again, as `label_text` does beside `label`. A correction leaves them behind."""

    def __init__(self) -> None:
        self._cells: dict[str, dict[str, Any]] | None = None
        self._rows = 0

    def see(self, record: Record, label: str) -> None:
        if self._cells is None:
            self._cells = {name: {} for name, cell in record.items() if isinstance(cell, str | int | float)}
        self._rows += 1
        for name, cells in list(self._cells.items()):
            if cells.setdefault(label, cell := record.get(name)) != cell:
                del self._cells[name]

    def names(self) -> list[str]:
        """With fewer than two rows a label, any column may pass."""
        return [
            name
            for name, cells in (self._cells or {}).items()
            if 1 < len(set(map(str, cells.values()))) == len(cells) <= self._rows / 2
        ]


class AsInput:
    """Making one checks that the store's examples make one file, so a refusal comes before any output."""

    def __init__(self, view: LabelView, where: Where, path: str | Path | None) -> None:
        where.require_some(view)
        self._view, self._where, self._kept = view, where, Shapes(view.store)
        self._rows: Counter[str] = Counter()
        self._twins, self._relabelled = _Twins(), 0
        shapes = self._shapes()
        self._names = list(dict.fromkeys(shape.name for shape in shapes))
        self._first, self._speller = shapes[0], Speller(shapes)
        suffixes = Path(path or "").name.lower().split(".")[1:]
        self._compressor = _COMPRESSORS.get(f".{suffixes[-1]}") if suffixes else None
        suffix = "".join(f".{each}" for each in suffixes[: -1 if self._compressor else None][-1:])
        self.shape = replace(self._for_suffix(shapes[0], suffix), classes=self._speller.classes)

    def _shape_of(self, line: Line) -> Shape:
        if not (shape := self._kept.of(line.source, line.arrived)):
            raise LabelsiftError(
                f"the store does not know the shape of {line.source}, which was followed live or read by an earlier"
                " labelsift: ingest the file into a new store, pipe `export --changes` of this one into its"
                f" `verdict -`, and export from there; or {_PLAIN_EXPORT}"
            )
        return shape

    def _shapes(self) -> list[Shape]:
        met: dict[int, Shape] = {}
        for example in filter(self._where.admits, chain.from_iterable(self._view.examples.scan())):
            for shape in map(self._shape_of, lines_of(example)):
                self._rows[shape.name] += 1
                if id(shape) not in met and (obstacle := _obstacle(shape)):
                    raise LabelsiftError(f"{shape.name} cannot be given back, as it {obstacle}")
                met[id(shape)] = shape
        if not (shapes := sorted(met.values(), key=lambda shape: shape.began)):
            raise LabelsiftError("the store has no example to export: ingest a file")
        for shape in shapes[1:]:
            if aspect := _difference(shapes[0], shape):
                raise LabelsiftError(
                    f"{shapes[0].name} and {shape.name} differ in their {aspect}, and so make no one file: choose the"
                    f" rows of one with --where, keep each in a store of its own, or {_PLAIN_EXPORT}"
                )
        return shapes

    @staticmethod
    def _for_suffix(shape: Shape, suffix: str) -> Shape:
        asked = _FORMATS.get(suffix)
        if not shape.format:  # Rows from memory have no format of their own.
            if suffix == ".tsv":
                raise LabelsiftError("rows from memory are written as .csv, .jsonl, .json, .xlsx or .parquet: name one")
            keys = shape.keys
            return replace(shape, format=asked or "json", array=suffix == ".json", columns=keys, top=[list(keys)])
        tabs = shape.separator == "\t"
        if (
            suffix != Path(shape.name.lower()).suffix
            and asked
            and (asked != shape.format or tabs != (suffix == ".tsv"))
        ):
            raise LabelsiftError(
                f"--as-input writes {'tsv' if tabs else shape.format}, as {shape.name} was, and no {suffix} file:"
                f" name the output so, or {_PLAIN_EXPORT}"
            )
        return shape

    def _records(self, example: Example) -> Iterator[tuple[float, Record]]:
        view, lines = self._view, lines_of(example)
        corrected = view.label(example) if view.label(example) != view.given(example) else None
        for line in lines:
            # An earlier text under the same id was never judged.
            judged = line.text == example.text or bool(line.annotator and example.votes)
            if judged and example.dropped:
                continue
            record = record_of(line, example.id, self._shape_of(line))
            label = (judged and corrected) or view.name(line.label)
            if line.label:
                self._twins.see(record, line.label)
            if label and label != line.label:
                record = self._speller.relabelled(record, label)
                self._relabelled += 1
            yield line.place, record

    def write(self, file: IO[bytes], progress: Progress) -> None:
        total, done = self._rows.total(), 0

        def counted(record: Any) -> Any:
            nonlocal done
            if not (done := done + 1) % 1_000:
                progress("exporting", done / total / 2)
            return record

        runs = (
            [counted(row) for example in filter(self._where.admits, chunk) for row in self._records(example)]
            for chunk in self._view.examples.scan()
        )
        try:
            records = map(counted, _in_order(runs))
            # By the first record every label has been spelt, and so the class names are whole.
            first = [record for record in [next(records, None)] if record is not None]
            with ExitStack() as stack:
                target = stack.enter_context(self._compressor(file)) if self._compressor else file
                INPUT_WRITERS[str(self.shape.format)](chain(first, records), self.shape, target)
        except BadRecordError as error:
            raise LabelsiftError(
                f"{self.shape.name} cannot hold its corrected labels, as {error}: rename the label, or {_PLAIN_EXPORT}"
            ) from None
        self._tell()

    def _tell(self) -> None:
        if len(self._names) > 1:
            log.info("the rows of %s are joined, in that order", listing(self._names))
        if self._relabelled and (roles := self.shape.roles) and not self.shape.writer:
            own = {path.partition(".")[0] for path in (roles.label or "", *roles.one_hot)} | roles.used
            if twins := [name for name in self._twins.names() if name not in own]:
                log.warning(
                    "%s went with the label in every row, and is left as it was in the %s corrected: make it anew",
                    listing(twins), f"{self._relabelled:,}",
                )  # fmt: skip
        if self.shape.other_sheets:
            log.warning("only the sheet that was read is written, and not %s", listing(self.shape.other_sheets))
        for name, shapes in self._kept.by_name.items():
            if self._rows[name] and (aspect := _difference(shapes[-1], self._first)):
                log.warning("%s was last read with other %s, and is written as it was read before", name, aspect)
            if shapes and not self._where and (lacking := shapes[-1].rows - self._rows[name]) > 0:
                log.warning(
                    "%s rows of %s are left out: they were rejected, deleted or expired, or another file has their ids",
                    f"{lacking:,}", name,
                )  # fmt: skip
