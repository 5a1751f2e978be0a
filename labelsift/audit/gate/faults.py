"""What a change can bring, and the hash by which a person's acceptance of it is known."""

from dataclasses import dataclass
from typing import Literal

from labelsift.audit.findings.fingerprints import fingerprint, row_fingerprint
from labelsift.labels.tags import shown
from labelsift.store.records import Example

FaultKind = Literal["unreadable", "repeated-id", "new-label", "doubt", "conflict", "leak"]


@dataclass(frozen=True)
class Fault:
    """One thing that is wrong with one row of the new file."""

    kind: FaultKind
    file: str
    # For a workbook, a Parquet file or a frame, the row's number.
    line: int
    id: str | None
    label: str | list[str] | None
    # A sentence for the author of the change.
    why: str
    # For a doubt the label's score; for a conflict or a leak the two texts' similarity.
    score: float | None
    other_line: int | None
    # What an entry of the accepted file must have to apply. It changes when the row does.
    fingerprint: str
    text: str | None


@dataclass(frozen=True)
class Row:
    """An example as one line of a file has it."""

    file: str
    line: int
    example: Example

    def fault(self, kind: FaultKind, why: str, score: float | None = None, other_line: int | None = None) -> Fault:
        """A fault of this row. A new label is accepted for all its rows at once, so its hash is of the label alone."""
        example = self.example
        hashed = row_fingerprint(example, example.given)
        if kind == "new-label":
            hashed = fingerprint(example.given)
        elif kind == "repeated-id":
            hashed = fingerprint(example.id, hashed)
        score = None if score is None else round(score, 6)
        return Fault(
            kind, self.file, self.line, example.id, shown(example.given), why, score, other_line, hashed, example.text
        )
