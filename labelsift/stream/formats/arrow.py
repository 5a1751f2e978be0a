"""Arrow's files and streams, as Hugging Face's `save_to_disk` and pandas's `to_feather` write them."""

from collections.abc import Iterator
from typing import IO

from labelsift.base.errors import LabelsiftError
from labelsift.stream.events import Numbered
from labelsift.stream.formats.parquet import BATCH_ROWS, arrow_records
from labelsift.stream.options import ReadOptions
from labelsift.stream.shape import Shape

NAME = "arrow"

_FILE_MAGIC = b"ARROW1"
_STREAM_MAGIC = b"\xff\xff\xff\xff"


def recognises(head: bytes, name: str) -> bool:
    return head.startswith((_FILE_MAGIC, _STREAM_MAGIC))


def read(file: IO[bytes], shape: Shape, options: ReadOptions) -> Iterator[Numbered]:
    from pyarrow import ipc

    is_file = file.read(len(_FILE_MAGIC)) == _FILE_MAGIC
    file.seek(0)
    try:
        reader = ipc.open_file(file) if is_file else ipc.open_stream(file)
        batches = map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader

        def checked_slices() -> Iterator[object]:
            for batch in batches:
                batch.validate(full=True)  # Arrow trusts the offsets in a file, and would read past its buffers.
                yield from (batch.slice(start, BATCH_ROWS) for start in range(0, len(batch), BATCH_ROWS))

        yield from arrow_records(reader.schema, checked_slices(), shape)
    except Exception as error:  # Damaged batches and metadata can raise nearly anything.
        cause = " ".join(str(error).split())
        raise LabelsiftError(f"{shape.name} is not a whole Arrow file ({cause}): get a whole copy") from error
