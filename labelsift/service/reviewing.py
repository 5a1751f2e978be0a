"""Asking questions, and recording verdicts."""

import getpass
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from labelsift.labels import LabelView, Where
from labelsift.review import (
    VERDICT_READING,
    Asking,
    Imported,
    Question,
    Sitting,
    claim,
    current_scores,
    import_verdicts,
    next_questions,
    require_current,
    warn_if_stale,
)
from labelsift.stream import Source, records_of

# After this many changes at once, the writer re-ranks. After fewer it returns at once, and readers re-rank.
_WORTH_RERANKING = 10


def rerank_after(view: LabelView, changes: int) -> None:
    if changes >= _WORTH_RERANKING and (current := current_scores(view)):
        current.keep_ranking()


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "reviewer"


def _asking(view: LabelView, reviewer: str | None, only_random: bool, where: Iterable[str]) -> Asking:
    asking = Asking(reviewer or _login(), only_random, Where.parse(where))
    asking.where.require_some(view)
    warn_if_stale(view)
    return asking


def questions(
    view: LabelView, count: int, reviewer: str | None, only_random: bool, where: Iterable[str]
) -> list[Question]:
    """What the reviewer is shown is recorded, so that their verdicts can be held against it."""
    asking, current = _asking(view, reviewer, only_random, where), require_current(view)
    asked = next_questions(current, count, asking)
    claim(view, [question.suspect for question in asked], asking.reviewer)
    current.keep_ranking()
    return asked


@contextmanager
def sitting(view: LabelView, reviewer: str | None, only_random: bool, where: Iterable[str]) -> Iterator[Sitting]:
    yield (sat := Sitting(view, _asking(view, reviewer, only_random, where)))
    rerank_after(view, sat.tally[0])


def verdicts(view: LabelView, source: Source, reviewer: str | None, *, new_labels: bool, encoding: str) -> Imported:
    records = records_of(source, replace(VERDICT_READING, encoding=encoding))
    done = import_verdicts(view, records, reviewer or _login(), new_labels=new_labels)
    rerank_after(view, done.verdicts)
    return done
