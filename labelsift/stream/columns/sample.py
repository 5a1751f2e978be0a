"""The first posts of a source, as the checks for a misreading see them."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from labelsift.stream.columns.label_cells import missing_spellings
from labelsift.stream.columns.roles import Columns
from labelsift.stream.events import Post, Record
from labelsift.stream.options import ReadOptions
from labelsift.stream.shape import Shape


@dataclass(frozen=True)
class Sample:
    """A source's first posts, with how they were read."""

    posts: list[Post]
    shape: Shape
    roles: Columns
    options: ReadOptions

    @cached_property
    def records(self) -> list[Record]:
        """Each post's record."""
        return [post.origin or {} for post in self.posts]

    @cached_property
    def label_cells(self) -> list[Any]:
        """Those that are filled in."""
        missing = missing_spellings(self.options.missing) | {""}
        return [post.label for post in self.posts if post.label is not None and str(post.label).strip() not in missing]

    @cached_property
    def label_words(self) -> list[str]:
        """The filled label cells that hold one value, as strings."""
        cells = (cell[0] if isinstance(cell, list) and len(cell) == 1 else cell for cell in self.label_cells)
        return [str(cell).strip() for cell in cells if not isinstance(cell, list | dict)]

    @cached_property
    def other_columns(self) -> dict[str, list[Any]]:
        """The filled cells of each column that plays no role. A list or an object is given as a string."""
        roles, columns = self.roles, defaultdict(list)
        taken = {*roles.text, *roles.used, roles.label, roles.group, roles.time, roles.annotator, roles.split}
        for record in self.records:
            for name, value in record.items():
                if name not in taken and value not in (None, ""):
                    columns[name].append(value if isinstance(value, str | int | float) else str(value))
        return dict(columns)
