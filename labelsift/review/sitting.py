"""One reviewer's sitting: the question at hand, and the way back."""

import time
from dataclasses import dataclass

from labelsift.belief.beliefs import require_beliefs
from labelsift.belief.sampling import stopped_paying
from labelsift.labels.view import LabelView
from labelsift.review.answers import retract, save_answer
from labelsift.review.explanation import Explainer
from labelsift.review.queue import Asking, Question, next_questions
from labelsift.store.records import Action

# The ranking is renewed after this many verdicts; a renewal costs up to a second.
_QUESTIONS_AT_ONCE = 10


@dataclass(frozen=True)
class _Step:
    question: Question
    # None for a skip.
    batch: int | None
    wrong: bool


class Sitting:
    def __init__(self, view: LabelView, asking: Asking) -> None:
        self.view = view
        self.asking = asking
        self.explainer = Explainer(require_beliefs(view))
        self._waiting: list[Question] = []
        self._renew_at = 0.0
        self._steps: list[_Step] = []

    def question(self) -> Question | None:
        """The one at hand, or None when there is nothing left to ask."""
        if not self._waiting:
            self.view.refresh()
            self.explainer.current = current = require_beliefs(self.view)
            skipped = {step.question.suspect.example.id for step in self._steps if not step.batch}
            recent = [step.question.suspect.example for step in self._steps[-_QUESTIONS_AT_ONCE:]]
            self._waiting = next_questions(current, _QUESTIONS_AT_ONCE, self.asking, skipped=skipped, recent=recent)
            self._renew_at = time.time() + self.view.store.settings.get().claim_minutes * 60 / 2
        return self._waiting[0] if self._waiting else None

    def labels(self) -> list[str]:
        return self.view.known_labels()

    def answer(self, action: Action, label: str | None = None) -> None:
        """Saved before this returns."""
        question = self._waiting.pop(0)
        suspect = question.suspect
        batch = save_answer(self.view, self.asking.reviewer, suspect.example.seq, suspect.label, action, label)
        if time.time() > self._renew_at:  # After a long pause, the others may have gone to another reviewer.
            self._waiting.clear()
        self._steps.append(_Step(question, batch, action == "label" and label != question.suspect.label))

    def skip(self) -> None:
        self._steps.append(_Step(self._waiting.pop(0), None, False))

    def back(self) -> bool:
        """Undo the last step and ask its question again."""
        if not self._steps:
            return False
        step = self._steps.pop()
        if step.batch:
            retract(self.view, self.asking.reviewer, step.batch)
        self._waiting.insert(0, step.question)
        return True

    @property
    def tally(self) -> tuple[int, int]:
        """(verdicts, wrong labels among them)"""
        return sum(bool(step.batch) for step in self._steps), sum(step.wrong for step in self._steps if step.batch)

    @property
    def stopped_paying(self) -> bool:
        doubted = [
            step.wrong for step in self._steps if step.batch and step.question.why in ("doubtful", "informative")
        ]
        return stopped_paying(doubted)
