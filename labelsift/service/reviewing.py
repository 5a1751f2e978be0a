"""Asking questions, and recording verdicts."""

import getpass
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from labelsift.errors import LabelsiftError
from labelsift.labels import LabelView, Where, require_known_labels
from labelsift.progress import Progress, no_progress
from labelsift.review import (
    Asking,
    Imported,
    Question,
    Sitting,
    current_scores,
    import_verdicts,
    next_questions,
    release,
    require_current,
    save_answer,
    warn_if_stale,
)
from labelsift.store import Action
from labelsift.stream import ReadOptions, Source

# After this many changes at once, the writer re-ranks. After fewer it returns at once, and readers re-rank.
_WORTH_RERANKING = 10


def rerank_after(view: LabelView, changes: int) -> None:
    if changes >= _WORTH_RERANKING and (current := current_scores(view)):
        current.keep_ranking()


def login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "reviewer"


def asking(reviewer: str | None, *, only_random: bool, worst_first: bool, where: Iterable[str] = ()) -> Asking:
    return Asking(reviewer or login(), only_random, Where.parse(where), worst_first)


def _check(view: LabelView, asked: Asking) -> None:
    asked.where.require_some(view)
    warn_if_stale(view)


def questions(view: LabelView, count: int, asked: Asking) -> list[Question]:
    """To take away: they are held for as long as a sheet is."""
    _check(view, asked)
    found = next_questions(current := require_current(view), count, replace(asked, sheet=True))
    current.keep_ranking()
    return found


@contextmanager
def sitting(view: LabelView, asked: Asking) -> Iterator[Sitting]:
    _check(view, asked)
    yield (sat := Sitting(view, asked))
    release(view, asked.reviewer)
    rerank_after(view, sat.tally[0])


def answer(view: LabelView, reviewer: str, seq: int, shown: Any, action: Action, label: Any) -> int | None:
    """`save_answer`, for labels that come from outside."""
    if action == "label" and label is None:
        raise LabelsiftError("the verdict names no label: choose one")
    label = view.typed(label) if action == "label" else None
    if label:
        require_known_labels(view, [label], "reload the page")
    return save_answer(view, reviewer, seq, None if shown is None else view.typed(shown), action, label)


def verdicts(
    view: LabelView,
    source: Source,
    reviewer: str | None,
    read: ReadOptions,
    *,
    new_labels: bool,
    reader: str | None = None,
    progress: Progress = no_progress,
) -> Imported:
    """`reader`, or else the login, is credited where neither `reviewer` nor the file names anybody."""
    done = import_verdicts(view, source, read, reviewer, reader or login(), new_labels=new_labels, progress=progress)
    rerank_after(view, done.verdicts)
    return done
