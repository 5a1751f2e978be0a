"""What reading a source has found out about it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labelsift.stream.columns import Columns


@dataclass
class Shape:
    """Filled in as a source is read, and whole by its first post. It is enough to write a file like it."""

    # What messages call the source.
    name: str
    # A format's NAME; None for rows in memory.
    format: str | None = None
    compression: str | None = None
    # A table's columns in order, under the names that its records use.
    columns: list[str] = field(default_factory=list)
    # The header's cells as they stand in the file, and its line or row; None and 0 without one.
    header: list[Any] | None = None
    header_line: int = 0
    separator: str | None = None
    sheet: str | None = None
    # Hugging Face's class names by column, in the order of their numbers.
    classes: dict[str, list[str]] = field(default_factory=dict)
    # Whether it is a CSV that labelsift laid out, whose cells have lost their formula guard.
    guarded: bool = False
    # The NAME of the labelling tool or service that wrote it.
    writer: str | None = None
    # Which column plays which role; None for a service's payloads.
    roles: "Columns | None" = None
