"""How to read a source: the options that `ingest`, `check`, `predict` and `simulate` share."""

import io
from dataclasses import dataclass
from typing import Literal, get_args

from labelsift.errors import LabelsiftError

InputFormat = Literal["json", "csv", "tsv", "xlsx", "parquet", "fasttext", "rasa", "label-first", "lines"]


@dataclass(frozen=True)
class ReadOptions:
    """Fields are column names or dotted paths. Those not given are looked for under their usual names."""

    text: tuple[str, ...] = ()
    label: str | None = None
    id: str | None = None
    group: str | None = None
    time: str | None = None
    annotator: str | None = None
    split: str | None = None
    keep: tuple[str, ...] = ()
    binary: str | None = None
    # None decides by the label's column name; a service's declared language is always a tag.
    language_tags: bool | None = None
    cut_tags: bool | None = None
    id_prefix: str = ""
    update: bool = False
    # Accept a table that has no label column.
    unlabelled: bool = False
    sample: float = 1.0
    encoding: str = "utf-8-sig"
    input_format: InputFormat | None = None
    sheet: str | None = None
    # Columns are then named 1, 2, ...
    no_header: bool = False

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise LabelsiftError(f"{self.encoding!r} is no encoding: try --encoding cp1252 or utf-16") from None
        if self.input_format not in (None, *(formats := get_args(InputFormat))):
            raise LabelsiftError(f"there is no input format {self.input_format!r}: choose from {', '.join(formats)}")
