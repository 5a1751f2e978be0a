"""Numbers that the user brings for each example: vectors, or probabilities by class."""

from dataclasses import dataclass

from labelsift.arrays import Array


@dataclass(frozen=True)
class Matrix:
    # None when the rows are in the order in which the examples arrived.
    ids: list[str] | None
    columns: list[str]
    values: Array
    # What to call it in a message.
    name: str
