"""Asking a language model about a store's examples, and recording its answers."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import cast

from labelsift.base.errors import LabelsiftError
from labelsift.base.progress import Progress, no_progress
from labelsift.base.strings import stable_hash
from labelsift.belief.beliefs import Beliefs
from labelsift.judge.choosing import whom_to_ask
from labelsift.judge.client import DEFAULT_PARALLEL, Judge, JudgeStoppedError
from labelsift.judge.guide import Guide
from labelsift.judge.prompt import Message
from labelsift.judge.questions import Question, Reply
from labelsift.labels.answers import AnswerRecorder, answers_paid_for, standing_answers
from labelsift.labels.guide import present_guide
from labelsift.labels.resolver import text_key
from labelsift.labels.tags import tags_of
from labelsift.labels.view import LabelView
from labelsift.store.records import Example

# A run has failed if the server's errors cost more than this share of its questions.
_MOST_ERRORS = 0.1


@dataclass(frozen=True)
class JudgeOptions:
    """Whom to ask, where, and about how many examples at most."""

    model: str
    url: str | None
    budget: int
    # How many requests are under way at once.
    parallel: int = DEFAULT_PARALLEL

    def __post_init__(self) -> None:
        if self.budget < 1 or self.parallel < 1:
            raise LabelsiftError("a judge's budget and its number of parallel requests must each be at least 1")


@dataclass
class JudgeResult:
    """What came of asking. Each question ends as one of `answers`, `abstentions` and `errors`."""

    model: str
    # None if nothing was recorded.
    batch: int | None = None
    answers: int = 0
    # Of the answers, how many differ from their example's label.
    disputes: int = 0
    # Both by their cause.
    abstentions: dict[str, int] = field(default_factory=dict)
    errors: dict[str, int] = field(default_factory=dict)
    # How many answers and abstentions were taken from earlier batches, and so not paid for again.
    reused: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    # Why the run counts as failed. What it has recorded stands all the same.
    fault: str | None = None

    def count(self, view: LabelView, example: Example, label: str | None, abstention: str) -> None:
        """Count an answer, or if `label` is None an abstention with this cause."""
        if label is None:
            self.abstentions[abstention] = self.abstentions.get(abstention, 0) + 1
        else:
            self.answers += 1
            self.disputes += view.name(label) != view.label(example)

    def fail_on_errors(self, tried: int, unit: str, cure: str) -> None:
        """Set `fault` if too many of the `tried` requests or rows ended in an error."""
        failed = Counter(self.errors)
        if not self.fault and failed.total() > _MOST_ERRORS * tried:
            self.fault = f"{failed.total():,} of {tried:,} {unit} failed ({failed.most_common(1)[0][0]}): {cure}"


@dataclass(frozen=True)
class JudgePreview:
    """What a run would send."""

    model: str
    url: str
    requests: int
    # An estimate: the true count depends on the model's tokenizer.
    prompt_tokens: int
    # The first request's messages.
    prompt: list[Message]


def _fingerprint(view: LabelView, model: str) -> str:
    """Equal while a model's answers need not be asked for again: its name, and the guide as it was stored.

    It is stored with the answers, so it must stay the same in later releases.
    """
    guide = view.store.guide.get()
    return f"{stable_hash(json.dumps([model, guide.task, sorted(guide.meanings.items())])):016x}"


class Interview:
    """One run of questions to one judge. Making it chooses the examples, and sends nothing."""

    def __init__(self, view: LabelView, beliefs: Beliefs | None, options: JudgeOptions, after_seq: int = 0) -> None:
        """Only examples that arrived after `after_seq` are asked about."""
        guide, labels, model = present_guide(view), view.known_labels(), options.model
        self._judge = Judge(
            model, options.url, Guide(guide.task, guide.meanings), labels, tags=view.store.settings.get().tags
        )
        if len(labels) < 2:
            raise LabelsiftError("a judge needs at least two labels to choose from: ingest labelled examples first")
        self._view, self._beliefs, self._options, self._asked_as = view, beliefs, options, _fingerprint(view, model)
        paid = answers_paid_for(view, model, self._asked_as)
        self._paid = {key: label for key, label in paid.items() if not view.is_retired(view.name(label))}
        standing = standing_answers(view).get(model, {})
        answered = (key for key, answer in standing.items() if answer.asked_as == self._asked_as and key in self._paid)
        self._chosen = whom_to_ask(view, beliefs, options.budget, answered=answered, after_seq=after_seq)
        self._unpaid = [example for example in self._chosen if text_key(example) not in self._paid]

    def _question(self, example: Example) -> Question:
        candidates: Sequence[str] = ()
        if self._beliefs and self._judge.prompt.needs_shortlist:
            likeliest = self._beliefs.preferences([example]).get(example.seq, [])
            candidates = [tag for label in likeliest for tag in tags_of(label)]
        return Question(example, example.text, example.text_pair, tuple(candidates))

    def _questions(self) -> Iterator[Question]:
        """Each example is looked up again just before it is sent, since its post may have been deleted meanwhile."""
        return (self._question(each) for each in self._unpaid if self._view.examples.by_seq([each.seq]))

    def preview(self) -> JudgePreview:
        """For a dry run."""
        prompt, questions = self._judge.prompt, list(self._questions())
        tokens = sum(map(prompt.estimated_tokens, questions))
        first = prompt.messages(questions[0]) if questions else []
        return JudgePreview(self._judge.model, self._judge.url, len(questions), tokens, first)

    def run(self, reason: str, progress: Progress = no_progress) -> JudgeResult:
        """Ask, and record each answer as it comes, in one batch that has this reason."""
        view, result = self._view, JudgeResult(self._judge.model)
        recorder = AnswerRecorder(view, result.model, self._asked_as, reason)
        reused = [(each, self._paid[text_key(each)]) for each in self._chosen if text_key(each) in self._paid]
        recorder.add(reused)
        result.reused = len(reused)
        for example, label in reused:
            result.count(view, example, label, "as before")
        try:
            with closing(self._judge.ask(self._questions(), self._options.parallel)) as replies:
                for done, reply in enumerate(replies, 1):
                    self._record(reply, recorder, result)
                    tokens = result.prompt_tokens + result.completion_tokens
                    progress(f"asking {result.model}, {tokens:,} tokens", done / len(self._unpaid))
        except JudgeStoppedError as error:
            result.fault = str(error)
        result.fail_on_errors(len(self._unpaid), "requests", "check the server, and run this again to ask about those")
        result.batch = recorder.batch.number if recorder.batch else None
        return result

    def _record(self, reply: Reply, recorder: AnswerRecorder, result: JudgeResult) -> None:
        result.prompt_tokens += reply.prompt_tokens
        result.completion_tokens += reply.completion_tokens
        if reply.error:
            result.errors[reply.error] = result.errors.get(reply.error, 0) + 1
            return
        example = cast(Example, reply.key)
        recorder.add([(example, reply.label)])
        result.count(self._view, example, reply.label, str(reply.abstention))
