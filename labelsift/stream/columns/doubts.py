"""Stopping to ask where a table's first rows speak against the way that it is being read."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from labelsift.base.errors import BadRecordError, DoubtError, listing
from labelsift.stream.columns.label_cells import holds_json, joined_labels, missing_spellings
from labelsift.stream.columns.roles import (
    likely_flags,
    names_a_language,
    numbered_cells,
    plain_name,
    unpacked,
    usual_role,
)
from labelsift.stream.events import Post
from labelsift.stream.options import ReadOptions
from labelsift.stream.shape import Shape

log = logging.getLogger(__name__)

# Both are less than the ingester's batch, so a file that raises a doubt has stored nothing yet.
_SAMPLE_POSTS = 2_000
_SAMPLE_CHARS = 4_000_000
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?[eE]\+\d+")
# A spreadsheet keeps 15 digits.
_ZEROS_AFTER_15 = re.compile(r"\d{15}0{2,}(\.0+)?")
_ROUNDED = "save the ids as text from the original, or give --id none"
_LIKE_A_LABEL = re.compile("label|class|annot|categ|tag|gold|code", re.I)
# What people call the column that they add beside the old labels.
_A_CORRECTION = re.compile(
    r"(correct(ed)?|new|fixed|revised|reviewed|final|true|right)_?(label|class|category|intent)s?"
    r"|(label|class|category|intent)s?_?(correct(ed)?|new|fixed|revised|reviewed|final)|correct(ed|ion)|relabel"
)


def _is_rounded(id_: Any) -> bool:
    if type(id_) is str:
        return "+" in id_ and bool(_SCIENTIFIC.fullmatch(id_.strip()))
    return isinstance(id_, float) and abs(id_) > 2**53


class Doubts:
    """Sees each post of a table or a tool. Past the first rows a fault rejects its own record, and stops nothing."""

    def __init__(self, shape: Shape, options: ReadOptions, *, quiet: bool) -> None:
        self._shape, self._options, self._quiet = shape, options, quiet
        self._sample: list[Post] | None = []
        self._chars = 0
        self._spellings = missing_spellings(options.missing) if options.missing is None else frozenset()
        self._missing: Counter[str] = Counter()

    def see(self, post: Post) -> None:
        if type(post.label) is str and post.label.strip() in self._spellings:
            self._missing[post.label.strip()] += 1
        if self._sample is None:
            if _is_rounded(post.id):
                raise BadRecordError(f"its id was rounded: {_ROUNDED}")
            return
        name, roles = self._shape.name, self._shape.roles
        if _is_rounded(post.id):
            raise DoubtError(f"{name} has ids such as {post.id} that a spreadsheet rounded: {_ROUNDED}")
        if holds_json(post.label) and not self._options.answers:
            raise DoubtError(
                f"{name} has labels that hold JSON, such as {listing([post.label])}: give --label the dotted path of"
                f" one value, as in --label {_a_path(roles.label if roles else None, post.label)}"
            )
        self._sample.append(post)
        self._chars += len(post.text) + sum(len(str(value)) for value in (post.fields or {}).values())
        if len(self._sample) >= _SAMPLE_POSTS or self._chars >= _SAMPLE_CHARS:
            self._judge()

    def finish(self) -> None:
        self._judge()
        if self._missing and not self._quiet:
            log.warning(
                "rows taken as unlabelled: %s; if that is a class, name only what does mean no label, as in"
                " --missing ''",
                ", ".join(f"{count:,} for {spelling!r}" for spelling, count in self._missing.most_common()),
            )

    def _judge(self) -> None:
        posts, self._sample = self._sample, None
        if not posts:
            return
        if self._options.answers:
            # A slip in one answer is that row's fault, and the texts are held against the store's.
            if not self._shape.writer:
                self._check_label(len(posts), _other_columns(posts, self._shape))
            return
        self._check_joined(posts)
        if not self._shape.writer:
            others = _other_columns(posts, self._shape)
            self._check_header(posts)
            self._check_text(posts, others)
            self._check_label(len(posts), others)
            self._check_ids(posts)

    def _check_joined(self, posts: list[Post]) -> None:
        if self._options.tag_separator is None:
            separator, joined = joined_labels({post.label for post in posts if type(post.label) is str})
            if joined:
                raise DoubtError(
                    f"{self._shape.name} has labels such as {listing(joined, 2)} that look like several in one cell:"
                    f" give --tags --tag-separator {separator!r} to split them, or --tag-separator none if each"
                    " is a class"
                )

    def _check_header(self, posts: list[Post]) -> None:
        """Flags that name the cells of a first row would lose that row."""
        shape, roles = self._shape, self._shape.roles
        if not (shape.header and roles and roles.label) or usual_role(roles.label):
            return
        if len(roles.text[0].split()) > 2 and any(str(post.label) == roles.label for post in posts):
            flags = likely_flags([numbered_cells((post.origin or {}).values()) for post in posts])
            raise DoubtError(
                f"{shape.name} seems to have no header, since {roles.label!r} is one of its labels: give --no-header,"
                f" which numbers the columns from 1, as in --no-header {flags}"
            )

    def _check_text(self, posts: list[Post], others: dict[str, list[Any]]) -> None:
        name, roles = self._shape.name, self._shape.roles
        if self._options.text or not roles:
            return
        texts, column = {post.text for post in posts}, roles.text[0]
        if all(isinstance(unpacked(text), dict | list) for text in texts):
            raise DoubtError(
                f"the texts of {name} hold JSON: give --text the dotted path of one value, as in --text"
                f" {_a_path(column, posts[0].text)}, or --text {column} to read them as they are"
            )
        varied = [c for c, values in others.items() if len(set(values)) > 1 and any(map(_has_words, values))]
        if len(texts) == 1 and len(posts) > 2 and varied:
            raise DoubtError(
                f"every row of {name} has the same {column!r}, which is hardly its text: name that with --text;"
                f" its columns are {listing([column, *varied], 30)}"
            )

    def _check_label(self, rows: int, others: dict[str, list[Any]]) -> None:
        label = self._shape.roles and self._shape.roles.label
        if self._options.labels or self._options.unlabelled or not label or label.lower() == "verdict":
            return
        # Read as verdicts, the old labels would confirm the very errors that were corrected.
        rivals = [column for column in others if self._options.answers and _A_CORRECTION.fullmatch(plain_name(column))]
        if label.lower() not in ("label", "labels"):
            rivals += [column for column in others if usual_role(column) == "label"]
        # A language is the label of last resort, and is as often a mere property of the text.
        if names_a_language(label) and not self._options.language_tags:
            rivals += [
                column
                for column, values in others.items()
                if not (usual_role(column) or column in rivals)
                and (_LIKE_A_LABEL.search(column) or 1 < len(set(values)) <= min(rows / 2, 200))
            ]
        if rivals:
            raise DoubtError(
                f"the label of {self._shape.name} may be any of {listing([label, *rivals], 30)}: name one with --label"
            )

    def _check_ids(self, posts: list[Post]) -> None:
        if not self._options.id and len(posts) > 4 and all(_ZEROS_AFTER_15.fullmatch(str(post.id)) for post in posts):
            raise DoubtError(
                f"{self._shape.name} has ids such as {posts[0].id} that a spreadsheet rounded to 15 digits: {_ROUNDED};"
                " if they are right, name their column with --id"
            )
        annotators = defaultdict(set)
        for post in posts:
            annotators[post.text].add(str(post.annotator))
        own_ids = len({str(post.id) for post in posts}) == len(posts) > 1
        if own_ids and 2 * sum(len(each) > 1 for each in annotators.values()) > len(annotators) and not self._quiet:
            log.warning("annotators share texts under different ids; with --id none their labels would be votes")


def _has_words(value: Any) -> bool:
    """A vector has none, though its numbers may have exponents."""
    return isinstance(value, str) and bool(re.search(r"(?<!\d)[^\W\d_]", value))


def _other_columns(posts: Iterable[Post], shape: Shape) -> dict[str, list[Any]]:
    """The filled cells of the columns that play no role."""
    roles, columns = shape.roles, defaultdict(list)
    taken = {*roles.text, roles.label, roles.id, roles.group, roles.time, roles.annotator, roles.split} if roles else ()
    for record in (post.origin or {} for post in posts):
        for name, value in record.items():
            if name not in taken and value not in (None, ""):
                columns[name].append(value if isinstance(value, str | int | float) else str(value))
    return columns


def _a_path(column: str | None, cell: Any) -> str:
    path, value = [column or "label"], unpacked(cell)
    while isinstance(value, dict | list) and value and len(path) < 10:
        key: Any = next(iter(value)) if isinstance(value, dict) else 0
        path.append(str(key))
        value = value[key]
    return ".".join(path)
