"""One reviewer's sitting: the question at hand, and the way back."""

from dataclasses import dataclass

from labelsift.audit.runs import require_scores
from labelsift.relabel.beliefs import Beliefs
from labelsift.relabel.explanation import Explainer
from labelsift.relabel.queue import Question, next_questions
from labelsift.relabel.verdicts import Verdict, record_verdicts
from labelsift.store import Action, Batch, Store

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


class Session:
    def __init__(self, store: Store, reviewer: str, *, only_random: bool = False) -> None:
        self.store = store
        self.reviewer = reviewer
        self.explainer = Explainer(Beliefs(require_scores(store)))
        self._only_random = only_random
        self._waiting: list[Question] = []
        self._steps: list[_Step] = []

    def question(self) -> Question | None:
        """The one at hand, or None when there is nothing left to ask."""
        if not self._waiting:
            self.store.ledger.refresh()
            self.explainer.beliefs = Beliefs(require_scores(self.store))
            skipped = {step.question.suspect.example.id for step in self._steps if not step.batch}
            recent = [step.question.suspect.example for step in self._steps[-_QUESTIONS_AT_ONCE:]]
            self._waiting = next_questions(
                self.store,
                _QUESTIONS_AT_ONCE,
                self.reviewer,
                only_random=self._only_random,
                skipped=skipped,
                recent=recent,
            )
        return self._waiting[0] if self._waiting else None

    def answer(self, action: Action, label: str | None = None) -> None:
        """Saved before this returns."""
        question = self._waiting.pop(0)
        # Another reviewer or the source may have changed the example while it was on the screen.
        shown = question.suspect.example
        example = self.store.examples.by_seq([shown.seq]).get(shown.seq)
        batch = example and record_verdicts(
            self.store, [Verdict(example, action, label)], self.reviewer, new_labels=True
        )
        self._steps.append(_Step(question, batch, action == "label" and label != question.suspect.label))

    def skip(self) -> None:
        self._steps.append(_Step(self._waiting.pop(0), None, False))

    def back(self) -> bool:
        """Undo the last step and ask its question again."""
        if not self._steps:
            return False
        step = self._steps.pop()
        if step.batch:
            self.store.ledger.undo(step.batch)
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
