"""Reading both versions of a file, to learn which rows are new and the faults that need no model.

Rows are compared by what they hold. So moving rows, or numbering them anew, changes nothing.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches

from labelsift.audit.findings.fingerprints import fingerprint
from labelsift.audit.findings.wording import texts_of
from labelsift.audit.gate.faults import Fault, Row
from labelsift.base.errors import BadRecordError
from labelsift.base.progress import Progress
from labelsift.labels.splits import is_test_split
from labelsift.labels.tags import tags_of
from labelsift.store.records import Example, example_of
from labelsift.stream.decoder import DecodedPost
from labelsift.stream.options import ReadOptions
from labelsift.stream.reading import Reading, Source, source_name


def _text_key(example: Example) -> int:
    return hash(tuple(texts_of(example)))


def _placement_key(example: Example) -> int:
    """Of all that decides whether a row leaks."""
    return hash((_text_key(example), is_test_split(example.split), example.group))


def _id_key(example: Example) -> tuple[str, str | None]:
    """Rows with one id and different annotators are votes, and no repeats."""
    return example.id, example.annotator


def _error_key(error: BadRecordError) -> str:
    """Its message without numbers, which may be line numbers and so change when the row moves."""
    return re.sub(r"\d+", "", str(error))


def _records(source: Source, read: ReadOptions, progress: Progress) -> Iterator[tuple[int, Example | BadRecordError]]:
    reading = Reading(source, read, quiet=True)
    for line, item in reading.shown(reading.decoded(), progress):
        if isinstance(item, DecodedPost):
            yield line, example_of(item.arrival)
        elif isinstance(item, BadRecordError):
            yield line, item


class OldVersion:
    """What the old file held, as hashes. It is read once, so it may be a pipe."""

    def __init__(self, source: Source, read: ReadOptions, progress: Progress) -> None:
        self.labels: set[str] = set()
        self.has_unlabelled = False
        self.id_counts = Counter[tuple[str, str | None]]()
        self.unreadable = Counter[str]()
        self._labelled_texts: set[int] = set()
        self._placements: set[int] = set()
        self._group_sides: set[tuple[str | None, bool]] = set()
        for _, item in _records(source, read, progress):
            if isinstance(item, BadRecordError):
                self.unreadable[_error_key(item)] += 1
                continue
            self.labels.update(tags_of(item.given))
            self.has_unlabelled |= item.given is None
            self.id_counts[_id_key(item)] += 1
            self._labelled_texts.add(hash((_text_key(item), item.given)))
            if item.given is not None:
                self._placements.add(_placement_key(item))
                self._group_sides.add((item.group, is_test_split(item.split)))

    def has_label(self, example: Example, label: str | None) -> bool:
        """Whether some row had this example's text with this label."""
        return hash((_text_key(example), label)) in self._labelled_texts

    def has_placement(self, example: Example) -> bool:
        """Whether some labelled row had this example's text, with its group and on its side of the split."""
        return example.given is None or _placement_key(example) in self._placements

    def has_on_both_sides(self, group: str | None) -> bool:
        """Whether this group had both test rows and training rows."""
        return {(group, True), (group, False)} <= self._group_sides


@dataclass
class Change:
    """How the new file differs from the old one."""

    old: OldVersion
    rows: int = 0
    # By id, the rows whose text is new or has another label; and those whose text, group or side of the split is new.
    newly_labelled: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    newly_placed: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    # The first line of each id.
    lines: dict[str, int] = field(default_factory=dict)
    # Those that reading alone shows.
    faults: list[Fault] = field(default_factory=list)

    @property
    def changed_rows(self) -> int:
        """How many examples are new or changed."""
        return len(self.newly_labelled.keys() | self.newly_placed.keys())


def _label_fault(row: Row, old: OldVersion) -> Fault | None:
    if row.example.given is None:
        return None if old.has_unlabelled else row.fault("new-label", "this row has no label, or several")
    if not (unknown := [tag for tag in tags_of(row.example.given) if tag not in old.labels]):
        return None
    by_lower_case = {label.lower(): label for label in sorted(old.labels)}
    close = get_close_matches(unknown[0].lower(), by_lower_case, 1)
    hint = f"; is it {by_lower_case[close[0]]!r}?" if close else ""
    return row.fault("new-label", f"the old file has no label {unknown[0]!r}{hint}")


def read_change(new: Source, old_source: Source, read: ReadOptions, progress: Progress) -> Change:
    """Compare two versions of a file, which are both read with the same options."""
    old, file = OldVersion(old_source, read, progress), new if isinstance(new, str) else source_name(new)
    change, id_counts, unreadable = Change(old), Counter[tuple[str, str | None]](), Counter[str]()
    for line, item in _records(new, read, progress):
        change.rows += 1
        if isinstance(item, BadRecordError):
            unreadable[reason := _error_key(item)] += 1
            if unreadable[reason] > old.unreadable[reason]:
                why, hashed = f"this row cannot be read: {item}", fingerprint(reason, str(unreadable[reason]))
                change.faults.append(Fault("unreadable", file, line, None, None, why, None, None, hashed, None))
            continue
        row, key, first_line = Row(file, line, item), _id_key(item), change.lines.setdefault(item.id, line)
        id_counts[key] += 1
        if id_counts[key] > max(1, old.id_counts[key]):
            why = f"the id {item.id!r} is also on line {first_line}"
            change.faults.append(row.fault("repeated-id", why, other_line=first_line))
        if not old.has_label(item, item.given):
            change.newly_labelled[item.id].append(row)
            if fault := _label_fault(row, old):
                change.faults.append(fault)
        if not old.has_placement(item):
            change.newly_placed[item.id].append(row)
    return change
