"""How well each annotator and reviewer labels."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from labelsift.belief.beliefs import Beliefs
from labelsift.belief.reliability import reviewer_records
from labelsift.labels.tags import shown
from labelsift.labels.versions import votes_of
from labelsift.labels.view import LabelView

PEOPLE_FIELDS = ("name", "role", "labels", "accuracy", "confusion")


def _row(name: str, role: str, count: int, accuracy: float | None, slips: Counter[tuple[str, str]]) -> dict[str, Any]:
    usual = [
        {"label": shown(label), "suggested": shown(true), "count": round(times)}
        for (label, true), times in slips.most_common(1)
        if round(times)
    ]
    return dict(zip(PEOPLE_FIELDS, (name, role, count, accuracy, next(iter(usual), None)), strict=True))


def _annotators(view: LabelView, current: Beliefs | None) -> Iterator[dict[str, Any]]:
    """A vote is as wrong as the verdict says, or else the score's belief in another class."""
    counts, judged_votes = Counter[str](), Counter[str]()
    slips: dict[str, Any] = defaultdict(Counter)
    for chunk in view.examples.scan():
        voted = [example for example in chunk if example.votes or example.annotator]
        beliefs = current.beliefs(voted) if current else {}
        for example in voted:
            belief = {view.label(example): 1.0} if example.reviewed else beliefs.get(example.seq, {})
            for name, vote in votes_of(example).items():
                counts[name] += 1
                judged_votes[name] += bool(belief)
                slips[name].update(
                    {(view.name(vote), true): p for true, p in belief.items() if true != view.name(vote)}
                )
    for name, count in counts.items():
        accuracy = 1 - slips[name].total() / judged_votes[name] if judged_votes[name] else None
        yield _row(name, "annotator", count, accuracy, slips[name])


def people_of(view: LabelView, current: Beliefs | None) -> list[dict[str, Any]]:
    """Annotators and then reviewers, each with those first who have probably made the most wrong labels."""
    reviewers = [
        _row(name, "reviewer", each.verdicts, each.accuracy, each.slips)
        for name, each in reviewer_records(view, current).items()
    ]
    return sorted(
        [*_annotators(view, current), *reviewers],
        key=lambda row: (row["role"], -row["labels"] * (1 - (row["accuracy"] or 0)), row["name"]),
    )
