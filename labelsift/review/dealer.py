"""Questions with their evidence, for any number of reviewers from one ranking."""

import time
from collections.abc import Collection
from typing import Any

from labelsift.belief.beliefs import Beliefs, require_beliefs
from labelsift.belief.suspects import Suspect
from labelsift.labels.tags import shown
from labelsift.labels.verdicts import judged
from labelsift.labels.view import LabelView
from labelsift.review.claims import Taken, standing
from labelsift.review.explanation import Explainer
from labelsift.review.queue import Asking, next_questions
from labelsift.review.team import team_progress

# Re-ranking may take one part in this many of the time. Until then, questions come from the ranking in hand.
_RERANKING_SHARE = 4
_SIMILAR, _SIMILAR_CHARS = 2, 300


def _is_legible(gram: str, text: str) -> bool:
    """One or two letters out of a word tell a reader nothing."""
    return len(gram) > 2 or not (gram.isascii() and gram.isalpha()) or gram in text.lower().split()


class Dealer:
    """It keeps what is slow to make, and so belongs to one thread, like its view."""

    def __init__(self, view: LabelView) -> None:
        self.view = view
        self._explainer: Explainer | None = None
        self._made_for: object = None
        self._revision = -1
        self._rerank_at = 0.0

    def _current(self) -> Beliefs:
        view, started = self.view, time.monotonic()
        view.refresh()
        made_for = view.store.runs.latest(), view.store.head.state.renames
        if not self._explainer or self._made_for != made_for:
            self._explainer, self._made_for = Explainer(require_beliefs(view)), made_for
        elif self._revision != view.basis.revision and started >= self._rerank_at:
            self._explainer.current = require_beliefs(view)
        else:
            return self._explainer.current
        self._revision = view.basis.revision
        len(self._explainer.current.ranked)
        self._rerank_at = started + _RERANKING_SHARE * (time.monotonic() - started)
        return self._explainer.current

    def current(self) -> Beliefs | None:
        """None before the first audit."""
        self.view.refresh()
        return self._current() if self.view.store.runs.latest() else None

    def card(self, suspect: Suspect) -> dict[str, Any]:
        """The row, with the words and examples that speak for its label and for the likeliest other."""
        example, label, other = suspect.example, suspect.label, suspect.alternative
        card: dict[str, Any] = suspect.row() | {"seq": example.seq, "sides": []}
        if not (self._explainer and label and other and other != label):
            return card
        words = {
            label: self._explainer.pulls(example, other, label),
            other: self._explainer.pulls(example, label, other),
        }
        for own, rival in ((label, other), (other, label)):
            similar = self._explainer.nearest(example, own)[:_SIMILAR]
            card["sides"].append({
                "label": shown(own),
                "words": [word for word in words[own] if word not in words[rival] and _is_legible(word, example.text)],
                "similar": [each.text[:_SIMILAR_CHARS] for each, _ in similar],
            })  # fmt: skip
        return card

    def deal(self, asking: Asking, count: int, in_hand: Collection[str], skipped: Collection[str]) -> dict[str, Any]:
        """The `ids` that the reviewer now holds, and `cards` for those that are not yet `in_hand`."""
        asked, view = next_questions(self._current(), count, asking, skipped=skipped), self.view
        said = judged(view)
        return {
            "ids": [each.suspect.example.id for each in asked],
            "cards": [self.card(q.suspect) | {"why": q.why} for q in asked if q.suspect.example.id not in in_hand],
            "held_by_others": len(Taken(standing(view.store.holds.get(), said), asking.reviewer).ids),
            "progress": team_progress(view, said),
            # So that the caller can count the verdicts that it has sent since.
            "last_batch": max((number for each in said.values() for number in each.batches), default=0),
            "reviewers_wanted": view.store.settings.get().reviewers,
        }
