"""One reviewer's sitting: the question at hand, and the way back."""

from dataclasses import dataclass

from labelsift.labels import LabelView, Verdict, record_batch, take_back, verdicts_proposal
from labelsift.review.explanation import Explainer
from labelsift.review.queue import Asking, Question, next_questions
from labelsift.review.rescoring import require_current
from labelsift.store import Action, Batch

# The ranking is renewed after this many verdicts; a renewal costs up to a second.
_QUESTIONS_AT_ONCE = 10
# Review has stopped paying when at most this many of the last doubted labels were wrong.
_LAST, _FEW_HITS = 20, 2


@dataclass(frozen=True)
class _Step:
    question: Question
    # None for a skip.
    batch: Batch | None
    wrong: bool


class Sitting:
    def __init__(self, view: LabelView, asking: Asking) -> None:
        self.view = view
        self.asking = asking
        self.explainer = Explainer(require_current(view))
        self._waiting: list[Question] = []
        self._steps: list[_Step] = []

    def question(self) -> Question | None:
        """The one at hand, or None when there is nothing left to ask."""
        if not self._waiting:
            self.view.refresh()
            self.explainer.current = current = require_current(self.view)
            skipped = {step.question.suspect.example.id for step in self._steps if not step.batch}
            recent = [step.question.suspect.example for step in self._steps[-_QUESTIONS_AT_ONCE:]]
            self._waiting = next_questions(current, _QUESTIONS_AT_ONCE, self.asking, skipped=skipped, recent=recent)
        return self._waiting[0] if self._waiting else None

    def labels(self) -> list[str]:
        return self.view.known_labels()

    def answer(self, action: Action, label: str | None = None) -> None:
        """Saved before this returns."""
        question, view = self._waiting.pop(0), self.view
        # Another reviewer, a night or the source may have changed the example while it was on the screen.
        view.refresh()
        examples = view.examples.find("seq", [question.suspect.example.seq])
        verdicts = [Verdict(example, action, label, question.suspect.label) for example in examples]
        batch = record_batch(view, verdicts_proposal(view, verdicts, self.asking.reviewer))
        self._steps.append(_Step(question, batch, action == "label" and label != question.suspect.label))

    def skip(self) -> None:
        self._steps.append(_Step(self._waiting.pop(0), None, False))

    def back(self) -> bool:
        """Undo the last step and ask its question again."""
        if not self._steps:
            return False
        step = self._steps.pop()
        if step.batch:
            take_back(self.view, [step.batch], retracted=True)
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
        return len(doubted) >= _LAST and sum(doubted[-_LAST:]) <= _FEW_HITS
