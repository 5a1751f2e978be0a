"""Finding the text, label and id among a plain record's fields."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from labelsift.errors import BadRecordError, LabelsiftError, listing
from labelsift.stream.events import Post, Record
from labelsift.stream.options import ReadOptions
from labelsift.times import from_iso

_LANGUAGE_NAMES = ("lang", "language", "langs", "locale")
# In order of preference.
_USUAL_NAMES = {
    "text": (
        "text", "full_text", "tweet", "tweet_text", "sentence", "content", "body", "message", "comment",
        "comment_text", "review", "review_text", "post", "utterance", "question", "description",
    ),
    "label": ("label", "labels", "class", "category", "target", "intent", "sentiment", "topic", *_LANGUAGE_NAMES),
    "id": ("id", "id_str", "_id", "uid", "uuid", "example_id", "tweet_id", "post_id", "ticket_id"),
    "group": ("group", "group_id", "author", "author_id", "user", "user_id", "username"),
    "time": ("time", "timestamp", "created_at", "created", "date", "datetime"),
    "annotator": ("annotator", "annotator_id", "worker_id", "workerid", "rater", "rater_id", "labeler", "labeller"),
    "split": ("split", "data_split", "partition"),
}  # fmt: skip
_ABSENT: Any = object()
_LAST_SECOND = 2**33


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def names_a_language(path: str) -> bool:
    return plain_name(path.rpartition(".")[2]) in _LANGUAGE_NAMES


def names_a_split(name: str) -> str | None:
    """The split in a folder's or a key's name.

    >>> [names_a_split(name) for name in ("train", "20news-bydate-test", "contest")]
    ['train', 'test', None]
    """
    last = plain_name(name).rpartition("_")[2]
    return last if last in ("train", "training", "test", "dev", "val", "valid", "validation") else None


def role_of(name: str, options: ReadOptions) -> str | None:
    """Which of text, label and id a column of this name may supply."""
    plain = plain_name(name)
    for role, asked in (
        ("text", options.text),
        ("label", (options.label,) if options.label else ()),
        ("id", (options.id,) if options.id else ()),
    ):
        if any(plain in (plain_name(path), plain_name(path).partition(".")[0]) for path in asked):
            return role
        if not asked and plain in _USUAL_NAMES[role]:
            return role
    return None


def header_fit(names: Iterable[str], options: ReadOptions) -> int:
    """How many of text, label and id these column names supply."""
    return len({role_of(name, options) for name in names} - {None})


def numbered_cells(cells: Iterable[Any]) -> Record:
    return {str(number): cell for number, cell in enumerate(cells, 1)}


def likely_flags(records: Sequence[Record]) -> str:
    """An example for a message: the wordiest column as the text, and the least varied as the label."""
    names = dict.fromkeys(name for record in records for name in record)
    values = {name: [str(record.get(name, "")) for record in records] for name in names}
    text = max(names, key=lambda name: sum(len(value.split()) for value in set(values[name])))
    variety = {name: (len(set(values[name])) < 2, len(set(values[name]))) for name in names if name != text}
    return f"--text {text} " + (f"--label {min(variety, key=variety.__getitem__)}" if variety else "--unlabelled")


def lookup(record: Any, path: str, default: Any = None) -> Any:
    """The value under a name or a dotted path, in any letter case if not in this one.

    >>> lookup({"user": {"Langs": ["de", "en"]}}, "user.langs.1")
    'en'
    """
    if isinstance(record, dict) and path in record:
        return record[path]
    first, _, rest = path.partition(".")
    if isinstance(record, list):
        record = dict(enumerate(record))
    if isinstance(record, dict):
        if rest and first in record:
            return lookup(record[first], rest, default)
        for key, value in record.items():
            if plain_name(str(key)) == plain_name(path):
                return value
            if rest and plain_name(str(key)) == plain_name(first):
                return lookup(value, rest, default)
    return default


def joined_text(record: Record, paths: Sequence[str]) -> str:
    values = [lookup(record, path, _ABSENT) for path in paths]
    if len(values) == 1 and type(values[0]) is str:
        return values[0]
    if all(value is _ABSENT for value in values):
        raise BadRecordError(f"it has no field {listing(paths)}")
    if any(isinstance(value, dict | list | bytes) for value in values):
        raise BadRecordError("its text is not a string: give --text the dotted path of one")
    return "\n".join(str(value) for value in values if value not in (None, "", _ABSENT) and value == value)


def moment(value: Any) -> float | None:
    """Unix time of an ISO 8601 time or a count of seconds or milliseconds. 01/02/2024 is not guessed at."""
    try:
        if isinstance(value, date) or (isinstance(value, str) and value[4:5] == "-"):
            seconds = from_iso(str(value).strip())
        else:
            seconds = float(value) / (1000 if float(value) > _LAST_SECOND else 1)
    except (TypeError, ValueError, OverflowError):
        return None
    return seconds if 1e8 < seconds < _LAST_SECOND else None


@dataclass(frozen=True)
class Columns:
    text: tuple[str, ...]
    label: str | None
    id: str | None
    group: str | None
    time: str | None
    annotator: str | None
    split: str | None
    # Columns that become the example's own, and so are not among its kept fields.
    used: frozenset[str]

    def __str__(self) -> str:
        roles = {"text": " + ".join(self.text), "label": self.label, "id": self.id, "group": self.group}
        roles |= {"annotator": self.annotator, "split": self.split}
        return ", ".join(f"{role} from {name!r}" for role, name in roles.items() if name)

    def post(self, record: Record) -> Post:
        used = self.used
        return Post(
            lookup(record, self.id) if self.id else None,
            joined_text(record, self.text),
            lookup(record, self.label) if self.label else None,
            lookup(record, self.group) if self.group else None,
            moment(record.get(self.time) or lookup(record, self.time)) if self.time else None,
            origin=record,
            fields={name: value for name, value in record.items() if name not in used},
            annotator=lookup(record, self.annotator) if self.annotator else None,
            split=lookup(record, self.split) if self.split else None,
        )


def find_columns(records: Sequence[Record], options: ReadOptions, source: str) -> Columns:
    """Choose columns from a source's first records, or say which flag is needed."""
    names = list(dict.fromkeys(name for record in records for name in record))

    def find(role: str, asked: str | None) -> str | None:
        for wanted in [asked] if asked else _USUAL_NAMES[role]:
            alike = [name for name in names if plain_name(name) == plain_name(wanted)]
            if not asked and role != "label":
                alike = [name for name in alike if not any(isinstance(r.get(name), dict | list) for r in records)]
            if alike:
                return wanted if wanted in alike else alike[0]
        if asked and any(lookup(record, asked, _ABSENT) is not _ABSENT for record in records):
            return asked
        if asked or role == "text" or (role == "label" and not options.unlabelled):
            lack = f"no column {asked!r}" if asked else f"no {role} column with a usual name"
            if not asked and len(records) == 1 and all(isinstance(v, dict | list) for v in records[0].values()):
                raise LabelsiftError(
                    f"{source} is one object of columns: save a record a row, as orient='records' does"
                )
            also = " (or give --unlabelled)" if role == "label" and not asked else ""
            raise LabelsiftError(
                f"{source} has {lack}: name one with --{role}{also}; its columns are {listing(names, 30)}"
            )
        return None

    text = tuple(str(find("text", asked)) for asked in options.text or [None])
    label = find("label", options.label)
    id_, group, annotator, split = (
        None if getattr(options, role) == "none" else find(role, getattr(options, role))
        for role in ("id", "group", "annotator", "split")
    )
    for path in options.keep:
        find("keep", path)
    used = frozenset(name for name in (label, id_, *(text if len(text) == 1 else ())) if name)
    return Columns(text, label, id_, group, find("time", options.time), annotator, split, used)
