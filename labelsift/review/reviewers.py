"""How often each reviewer slips."""

from collections import Counter
from dataclasses import dataclass

from labelsift.labels import LabelView, judged
from labelsift.review.rescoring import CurrentScores


@dataclass(frozen=True)
class ReviewerRecord:
    verdicts: int
    accuracy: float | None
    # (what they said, what was probably true)
    slips: Counter[tuple[str, str]]


def reviewer_records(view: LabelView, current: CurrentScores | None) -> dict[str, ReviewerRecord]:
    counts = Counter(name for each in judged(view).values() if each.seen for name in each.reviewers if name)
    return {name: ReviewerRecord(count, None, Counter()) for name, count in counts.items()}
