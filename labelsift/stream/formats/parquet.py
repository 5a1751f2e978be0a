"""Parquet, with Hugging Face's class numbers turned into their names."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Any

from labelsift.base.errors import LabelsiftError
from labelsift.stream.events import Altered, Numbered
from labelsift.stream.options import ReadOptions
from labelsift.stream.shape import Shape

NAME = "parquet"
BATCH_ROWS = 10_000


def recognises(head: bytes, name: str) -> bool:
    return head.startswith(b"PAR1")


def _class_names(metadata: dict[bytes, bytes] | None) -> dict[str, list[str]]:
    features = json.loads((metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features") or {}
    classes = {}
    for column, feature in features.items():
        # A list of classes is written [{...}] or {"feature": {...}}.
        inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if isinstance(inner, dict) and isinstance(inner.get("names"), list):
            classes[column] = inner["names"]
    return classes


def _named(value: Any, names: list[str]) -> Any:
    """-1 is unlabelled. A number without a name stays a number."""
    if isinstance(value, list):
        return [_named(each, names) for each in value]
    return None if value == -1 else names[value] if type(value) is int and 0 <= value < len(names) else value


def arrow_records(schema: Any, batches: Iterable[Any], shape: Shape) -> Iterator[Numbered]:
    """The rows of Arrow's record batches, with class names in place of their numbers."""
    shape.columns, shape.classes = schema.names, _class_names(schema.metadata)
    shape.schema = schema.serialize().to_pybytes()
    for number, row in enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1):
        named = {column: _named(row[column], names) for column, names in shape.classes.items() if column in row}
        yield number, Altered(row | named, row) if named else row


def read(file: IO[bytes], shape: Shape, options: ReadOptions) -> Iterator[Numbered]:
    from pyarrow.parquet import ParquetFile

    try:
        table = ParquetFile(file)
        for number, record in arrow_records(table.schema_arrow, table.iter_batches(BATCH_ROWS), shape):
            shape.share = number / table.metadata.num_rows
            yield number, record
    except Exception as error:  # Damaged pages and metadata can raise nearly anything.
        cause = " ".join(str(error).split())
        raise LabelsiftError(f"{shape.name} is not a whole Parquet file ({cause}): get a whole copy") from error
