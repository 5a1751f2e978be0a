"""A folder for each class with a file for each text, perhaps under a folder for each split."""

from collections.abc import Iterator
from pathlib import Path

from labelsift.base.errors import BadRecordError, LabelsiftError
from labelsift.base.strings import well_formed
from labelsift.stream.columns.roles import names_a_split
from labelsift.stream.events import MAX_TEXT_CHARS, NOTICE, Notice, Numbered, Record
from labelsift.stream.formats.text import wrong_encoding
from labelsift.stream.options import ReadOptions
from labelsift.stream.shape import Shape

NAME = "folders"

_MANY_EXAMPLES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".arrow", ".gz", ".bz2", ".zst"}


def _entries(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX")))


def _text(file: Path, id_: str, known: Record, options: ReadOptions) -> Record | BadRecordError:
    if file.suffix.lower() in _MANY_EXAMPLES:
        return BadRecordError(f"{id_} is a file of records, not one text: ingest it by its own name")
    try:
        with file.open(encoding=options.encoding, newline="") as opened:
            text = opened.read(MAX_TEXT_CHARS + 3)
    except UnicodeError:
        return BadRecordError(str(wrong_encoding(id_, options)))
    except OSError as error:
        return BadRecordError(f"{id_} cannot be read: {error.strerror}")
    return {"id": id_, "text": text.removesuffix("\n").removesuffix("\r"), **known}


def _walk(folder: Path, root: Path, known: Record, options: ReadOptions) -> Iterator[Record | BadRecordError | Notice]:
    for entry in _entries(folder):
        if entry.is_file():
            # Beside the classes lie a README or a vocabulary.
            id_ = well_formed(entry.relative_to(root).as_posix())
            yield _text(entry, id_, known, options) if "label" in known else NOTICE
        elif not entry.is_dir() or ("label" in known and entry.is_symlink()):
            yield BadRecordError(f"{entry.relative_to(root)} is no plain file or folder")
        elif not known and names_a_split(entry.name) and any(map(Path.is_dir, _entries(entry))):
            yield from _walk(entry, root, {"split": names_a_split(entry.name)}, options)
        else:
            yield from _walk(entry, root, {"label": entry.name} | known, options)


def read(path: str, shape: Shape, options: ReadOptions) -> Iterator[Numbered]:
    shape.format = NAME
    try:
        classes = [entry for entry in _entries(Path(path)) if entry.is_dir()]
        if not classes:
            raise LabelsiftError(
                f"{shape.name} is a folder with no folder for each class in it: name its files, or the folder above"
            )
        if len(classes) == 1 and not names_a_split(classes[0].name) and any(map(Path.is_dir, _entries(classes[0]))):
            raise LabelsiftError(f"{shape.name} holds one folder, with the classes inside that: name {classes[0]}")
        yield from enumerate(_walk(Path(path), Path(path), {}, options), 1)
    except OSError as error:
        raise LabelsiftError(f"cannot read {error.filename}: {error.strerror}; check the path") from error
