"""Finding the text, label and id among a plain record's fields."""

import ast
import json
import re
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Any
from warnings import catch_warnings

from labelsift.base.errors import BadRecordError, DoubtError, LabelsiftError, listing
from labelsift.base.times import from_iso
from labelsift.stream.events import Post, Record
from labelsift.stream.options import FILE_NAME, TASK_ID, ReadOptions
from labelsift.stream.shape import Shape

_LANGUAGE_NAMES = ("lang", "language", "langs", "locale")
# Columns that hold the two texts of a pair. The first of each is also a usual name for the text, but for the last three.
_PAIRS = (
    ("sentence1", "sentence2"), ("sentence_1", "sentence_2"), ("sentence_a", "sentence_b"), ("premise", "hypothesis"),
    ("text1", "text2"), ("text_1", "text_2"), ("text_a", "text_b"), ("question1", "question2"),
    ("sentence", "question"), ("question", "passage"), ("claim", "evidence"),
)  # fmt: skip
_TITLES = ("title", "subject", "headline", "review_title")
# In order of preference.
_USUAL_NAMES = {
    "text": (
        "text", "full_text", "tweet", "tweet_text", "sentence", "content", "body", "message", "comment",
        "comment_text", "review", "review_text", "post", "utterance", "question", "description",
        *(first for first, _ in _PAIRS[:-3]),
    ),
    "label": (
        "label", "labels", "class", "category", "target", "intent", "sentiment", "topic", "annotation",
        *_LANGUAGE_NAMES,
    ),
    "id": ("id", "id_str", "_id", "uid", "uuid", "example_id", "tweet_id", "post_id", "ticket_id"),
    "group": ("group", "group_id", "author", "author_id", "user", "user_id", "username"),
    "time": ("time", "timestamp", "created_at", "created", "date", "datetime"),
    "annotator": ("annotator", "annotator_id", "worker_id", "workerid", "rater", "rater_id", "labeler", "labeller"),
    "split": ("split", "data_split", "partition"),
}  # fmt: skip
# In a file of verdicts these come first.
_IN_ANSWERS = {"label": ("verdict",), "id": (TASK_ID,), "annotator": ("reviewer",)}
ABSENT: Any = object()
_LAST_SECOND = 2**33
_TICKED = {"1", "1.0", "true", "yes", "x"}
# -1 marks the rows of a test set that nobody labelled.
_NOT_TICKED = {"0", "0.0", "false", "no", "", "none", "nan", "-1", "-1.0"}
_PLAIN_BOXES = {"0", "1", "0.0", "1.0", "true", "false"}
_LONGEST_LITERAL = 10_000


@lru_cache(maxsize=4096)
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


def usual_role(name: str) -> str | None:
    """What a column of this name usually is. A language is told apart from the other labels."""
    plain = plain_name(name)
    usual = (role for role, names in _USUAL_NAMES.items() if plain in names)
    return "language" if plain in _LANGUAGE_NAMES else next(usual, None)


def _names_for(role: str, options: ReadOptions) -> tuple[str, ...]:
    return (*_IN_ANSWERS.get(role, ()), *_USUAL_NAMES[role]) if options.answers else _USUAL_NAMES[role]


def role_of(name: str, options: ReadOptions) -> str | None:
    """Which of text, label and id a column of this name may supply."""
    plain, asked = plain_name(name), {"text": options.text, "label": options.labels, "id": (options.id,)}
    for role, paths in asked.items():
        if any(plain in (plain_name(path), plain_name(path).partition(".")[0]) for path in paths if path):
            return role
    return next((role for role, paths in asked.items() if not any(paths) and plain in _names_for(role, options)), None)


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


def unpacked(cell: Any) -> Any:
    """The object or list that a cell spells, as JSON or as pandas writes one; else the cell."""
    if isinstance(cell, str) and cell.strip()[:1] + cell.strip()[-1:] in ("{}", "[]"):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), catch_warnings(action="ignore"):
            value = ast.literal_eval(cell.strip()) if len(cell) < _LONGEST_LITERAL else None
            return value if isinstance(value, dict | list) else cell
    return cell


def lookup(record: Any, path: str, default: Any = None) -> Any:
    """The value under a name or a dotted path, in any letter case if not in this one.

    >>> lookup({"user": {"Langs": ["de", "en"]}}, "user.langs.1")
    'en'
    """
    if isinstance(record, dict) and path in record:
        return record[path]
    first, _, rest = path.partition(".")
    record = unpacked(record)
    # mongoexport's wrappers are gone by now, so `_id.$oid` is `_id`.
    if first.startswith("$") and not isinstance(record, dict):
        return record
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
    if len(paths) == 1 and type(text := lookup(record, paths[0])) is str:
        return text
    values = [lookup(record, path, ABSENT) for path in paths]
    if all(value is ABSENT for value in values):
        raise BadRecordError(f"it has no field {listing(paths)}")
    if any(isinstance(value, dict | list | bytes) for value in values):
        raise BadRecordError("its text is not a string: give --text the dotted path of one")
    return "\n".join(str(value) for value in values if value not in (None, "", ABSENT) and value == value)


def second_text(record: Record, path: str) -> str | None:
    """The second text of a pair, or None if this record has none."""
    if lookup(record, path) is None:
        return None
    text = joined_text(record, [path])
    return text if text.strip() else None


def label_cell(record: Record, paths: Sequence[str]) -> Any:
    """The value under one path, or the names of those among several one-hot columns that are set."""
    if len(paths) == 1:
        return lookup(record, paths[0])
    cells = {path: str(lookup(record, path)).strip().lower() for path in paths}
    for path, cell in cells.items():
        if cell not in _TICKED and cell not in _NOT_TICKED:
            raise DoubtError(
                f"--label is given more than once, which names columns of 0 and 1, but {path!r} holds"
                f" {listing([lookup(record, path)])}: give --label once"
            )
    return [path for path, cell in cells.items() if cell in _TICKED]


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
    # In place of `label`: a column of 0 and 1 for each class.
    one_hot: tuple[str, ...] = ()
    text_pair: str | None = None

    def __str__(self) -> str:
        roles = {"text": " + ".join(self.text), "second text": self.text_pair}
        roles |= {"label": self.label or " | ".join(self.one_hot), "id": self.id}
        roles |= {"group": self.group, "annotator": self.annotator, "split": self.split}
        return ", ".join(f"{role} from {name!r}" for role, name in roles.items() if name)

    def post(self, record: Record, *, needs_text: bool = True) -> Post:
        used = self.used
        has_text = needs_text or any(lookup(record, path, ABSENT) is not ABSENT for path in self.text)
        return Post(
            lookup(record, self.id) if self.id else None,
            joined_text(record, self.text) if has_text else "",
            lookup(record, self.label) if self.label else label_cell(record, self.one_hot) if self.one_hot else None,
            lookup(record, self.group) if self.group else None,
            moment(record.get(self.time) or lookup(record, self.time)) if self.time else None,
            origin=record,
            fields={name: value for name, value in record.items() if name not in used},
            annotator=lookup(record, self.annotator) if self.annotator else None,
            split=lookup(record, self.split) if self.split else None,
            text_pair=second_text(record, self.text_pair) if self.text_pair else None,
        )


def _lacking(
    role: str, asked: str | None, records: Sequence[Record], shape: Shape, options: ReadOptions
) -> LabelsiftError:
    names = list(dict.fromkeys(name for record in records for name in record))
    if not asked and "1" in names and not shape.header:
        return LabelsiftError(
            f"the rows of {shape.name} have no column names, so their cells are numbered from 1: give --{role} a"
            f" number, as in {likely_flags([{n: v for n, v in r.items() if n != 'split'} for r in records])}"
        )
    lack = f"no column {asked!r}" if asked else f"no {role} column with a usual name"
    also = " (or give --unlabelled)" if role == "label" and not asked else ""
    boxes = [name for name in names if all(str(r.get(name)).lower() in _PLAIN_BOXES for r in records)]
    if also and len(boxes := [name for name in boxes if not usual_role(name)]) > 1:
        also += f", or repeat it for one-hot columns, as in {shlex.join(w for b in boxes[:50] for w in ('--label', b))}"
    if options.answers and not asked:
        also = ", or name an id column with --id" if role == "text" else also.removeprefix(" (or give --unlabelled)")
    if shape.header and role in ("text", "label") and not any(map(usual_role, names)):
        also += ", with --no-header if its first row is an example"
    return LabelsiftError(
        f"{shape.name} has {lack}: name one with --{role}{also}; its columns are {listing(names, 30)}"
    )


def _partner_of(text: str, names: Sequence[str]) -> str | None:
    """Which of these columns holds the second text that goes with the column `text`."""
    plain = plain_name(text)
    partners = ["text_pair", *(name for pair in _PAIRS if plain in pair for name in pair)]
    if usual_role(text) == "text" or plain in ("selftext", "abstract", "article", "review_body"):
        partners += _TITLES
    return next((name for partner in partners for name in names if plain_name(name) == partner), None)


def find_columns(records: Sequence[Record], options: ReadOptions, source: Shape | str) -> Columns:
    """Choose columns from a source's first records, or say which flag is needed."""
    shape = Shape(source) if isinstance(source, str) else source
    names = list(dict.fromkeys(name for record in records for name in record))
    by_plain_name: dict[str, list[str]] = {}
    for name in names:
        by_plain_name.setdefault(plain_name(name), []).append(name)

    def find(role: str, asked: str | None) -> str | None:
        for wanted in [asked] if asked else _names_for(role, options):
            alike = by_plain_name.get(plain_name(wanted), [])
            if not asked and role != "label":
                alike = [name for name in alike if not any(isinstance(r.get(name), dict | list) for r in records)]
            if alike:
                return wanted if wanted in alike else alike[0]
        if asked and (asked in shape.columns or any(lookup(r, asked, ABSENT) is not ABSENT for r in records)):
            return asked
        by_id = role == "text" and options.answers and options.id != "none" and find("id", options.id)
        if asked or (role == "text" and not by_id) or (role == "label" and not options.unlabelled):
            raise _lacking(role, asked, records, shape, options)
        return None

    text = tuple(filter(None, (find("text", asked) for asked in options.text or [None])))
    labels = tuple(filter(None, (find("label", asked) for asked in options.labels or [None])))
    id_, group, annotator, split = (
        None if getattr(options, role) in ("none", FILE_NAME) else find(role, getattr(options, role))
        for role in ("id", "group", "annotator", "split")
    )
    for path in options.keep:
        find("keep", path)
    text_pair = None
    if options.text_pair not in (None, "none"):
        text_pair = find("text-pair", options.text_pair)
    elif options.text_pair is None and len(text) == 1:
        taken = {*text, *labels, id_, group, annotator, split}
        free = [
            name
            for name in names
            if name not in taken and not any(isinstance(r.get(name), dict | list) for r in records)
        ]
        text_pair = _partner_of(text[0], free)
    used = frozenset(name for name in (*labels, id_, text_pair, *(text if len(text) == 1 else ())) if name)
    label, one_hot = (None, labels) if len(labels) > 1 else (next(iter(labels), None), ())
    return Columns(text, label, id_, group, find("time", options.time), annotator, split, used, one_hot, text_pair)
