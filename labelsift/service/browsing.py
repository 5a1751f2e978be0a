"""Pages of the ranking, and the state of the work as a whole."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from labelsift.audit.findings.listing import KINDS
from labelsift.base.chunks import chunked
from labelsift.base.errors import chosen
from labelsift.belief.beliefs import current_beliefs, require_beliefs
from labelsift.belief.suspects import Suspect
from labelsift.labels.tags import shown
from labelsift.labels.verdicts import judged
from labelsift.labels.view import LabelView
from labelsift.report.summaries import batch_summary, night_summary, wrong_summary
from labelsift.review.ranking import Filter, suspects
from labelsift.review.team import disagreements, hidden_from, scored_blind, team_progress
from labelsift.review.wrong_labels import expected_errors, wrong_labels
from labelsift.service.desk import Desk
from labelsift.service.findings import list_findings
from labelsift.service.measuring import annotators

_PAGE = 50
# A search reads this many of the most doubtful texts, unless it is asked to read all.
_SEARCHED = 100_000
_TEXT_CHARS = 600
_FINDINGS = 10_000
_PAIRS, _NIGHTS, _BATCHES, _DISAGREEMENTS = 8, 14, 100, 100


@dataclass(frozen=True)
class Browsing:
    only: Filter
    search: str = ""
    finding: str | None = None
    start: int = 0
    search_all: bool = False

    def matches(self, suspect: Suspect) -> bool:
        """By its id, or by all the words."""
        text, words = suspect.example.text.casefold(), self.search.casefold().split()
        return suspect.example.id == self.search.strip() or all(word in text for word in words)


def _ranked(desk: Desk, view: LabelView, only: Filter) -> Iterator[tuple[Suspect, dict[str, Any]]]:
    current = require_beliefs(view)
    current.ranked = desk.remembered("ranking", (current.scores.edition, view.basis.revision), lambda: current.ranked)
    return ((suspect, {}) for suspect in suspects(view, only, current))


def _found(desk: Desk, view: LabelView, asked: Browsing, reviewer: str) -> Iterator[tuple[Suspect, dict[str, Any]]]:
    """The examples of a kind of finding, the worst first. For overlaps, those that are torn between the two labels."""
    current, kind = require_beliefs(view), chosen({kind: kind for kind in KINDS}, asked.finding or "", "finding")
    rows = desk.remembered(kind, current.scores.edition, lambda: list(list_findings(view, [kind], _FINDINGS)))
    if kind == "overlap":
        pairs = {frozenset(view.names([row["label"], row["other_label"]])) for row in rows}
        for suspect, _ in _ranked(desk, view, asked.only) if pairs else ():
            if {suspect.label, suspect.alternative} in pairs:
                yield suspect, {"finding": f"{suspect.label} overlaps with {suspect.alternative}"}
        return
    hidden = hidden_from(view, reviewer)
    for chunk in chunked(rows, 1_000):
        by_id = {row["id"]: row for row in chunk}
        # Texts are read anew: the source may have deleted one since.
        now = view.examples.by_id([*by_id, *(row["other_id"] for row in chunk if row["other_id"])])
        there = [now[id_] for id_ in by_id if id_ in now and (id_ in hidden or not now[id_].dropped)]
        for suspect in filter(asked.only.admits, scored_blind(view, current, there, hidden)):
            row = by_id[suspect.example.id]
            other = now.get(row["other_id"])
            yield suspect, {"finding": f"like {other.id}: {other.text[:_TEXT_CHARS]}" if other else row["why"]}


def browse(desk: Desk, view: LabelView, asked: Browsing, reviewer: str) -> dict[str, Any]:
    """A page of `rows`. `more` says that others follow, and `unsearched` that some texts were not read."""
    found = _found(desk, view, asked, reviewer) if asked.finding else _ranked(desk, view, asked.only)
    read = islice(found, _SEARCHED if asked.search and not asked.search_all else None)
    page = list(islice((each for each in read if asked.matches(each[0])), asked.start, asked.start + _PAGE + 1))
    return {
        "rows": [s.row() | {"text": s.example.text[:_TEXT_CHARS]} | extra for s, extra in page[:_PAGE]],
        "more": len(page) > _PAGE,
        "unsearched": len(page) <= _PAGE and next(found, None) is not None,
    }


def people(desk: Desk, view: LabelView, *, fresh: bool) -> list[dict[str, Any]]:
    """`annotators`, which reads every example. Unless they must be `fresh`, one reading serves for a whole run."""
    version = view.store.runs.latest(), fresh and view.basis.revision
    rows: list[dict[str, Any]] = desk.remembered(f"people {fresh}", version, lambda: annotators(view))
    return rows


def outline(view: LabelView) -> dict[str, Any]:
    """What there is to choose from."""
    splits = {split for counts in view.examples.block_counts().values() for *_, split, _ in counts if split}
    return {
        "labels": view.known_labels(),
        "tags": view.store.settings.get().tags,
        "splits": sorted(splits),
        "audited": bool(view.store.runs.latest()),
    }


def to_settle(view: LabelView, reviewer: str, *, owner: bool) -> dict[str, Any]:
    """A reviewer sees only their own: they may yet be asked about the others."""
    tied = disagreements(view, judged(view))
    rows = [each for each in tied if owner or reviewer in (verdict["reviewer"] for verdict in each["verdicts"])]
    return {"count": len(rows), "rows": rows[:_DISAGREEMENTS]}


def overview(view: LabelView) -> dict[str, Any]:
    current, counts = current_beliefs(view), view.counts()
    pairs = expected_errors(current).most_common(_PAIRS) if current else []
    batches = list(view.store.ledger.batches().values())
    bulk = [batch for batch in batches if batch.kind != "verdict" or batch.size > 1]
    return {
        "examples": counts.labelled + counts.unlabelled,
        "dropped": counts.dropped,
        "wrong_labels": wrong_summary(wrong_labels(view, current)),
        "stale": bool(current and current.scores.undone),
        "progress": team_progress(view, judged(view)),
        "confused": [
            {"label": shown(a), "suggested": shown(b), "count": round(count)} for (a, b), count in pairs if round(count)
        ],
        "nights": [night_summary(night) for night in view.store.nights.history()[::-1][:_NIGHTS]],
        "batches": [batch_summary(batch) for batch in batches[::-1][:_BATCHES]],
        "bulk_batches": [batch_summary(batch) for batch in bulk[::-1][:_BATCHES]],
    }
