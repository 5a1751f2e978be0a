"""The review screen."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.rule import Rule
from rich.text import Text

from labelsift.belief.sampling import stopped_paying
from labelsift.cli.keys import ESCAPE, keyboard
from labelsift.cli.terminal import console, note, plural, safe
from labelsift.labels.tags import is_tag_set, spelt_out, tag_set, tags_of
from labelsift.review.explanation import Explainer
from labelsift.review.queue import Asking, Question
from labelsift.review.session import ReviewSession
from labelsift.store.records import Action

_WHY = {
    "doubtful": "among the most doubtful",
    "informative": "the model is unsure, and will learn from your answer",
    "random": "drawn at random, to estimate what remains",
    "second opinion": "a second opinion; the first is hidden from you",
}
_KEYS = {
    "k": "keep",
    "a": "accept",
    "l": "other label",
    "m": "ambiguous",
    "d": "drop",
    "s": "skip",
    "b": "back",
    "q": "quit",
}
# The lines of the screen that are not the example's text.
_OTHER_LINES = 17
_MATCHES_SHOWN = 8
_QUESTIONS_AT_ONCE = 10
# After a pause, the questions that wait may have gone to another reviewer. Fetching again renews the claim on them.
_REFETCH_SECONDS = 60


def _fact(name: str, value: str, style: str = "") -> Text:
    return Text.assemble((f"  {name:<11}", "dim"), (safe(value), style), no_wrap=True, overflow="ellipsis")


def _text(out: Console, text: str) -> RenderableType:
    """On lines of its own, with no frame, so a terminal can lay out wide and right-to-left scripts."""
    room = max(3, out.height - _OTHER_LINES)
    lines = list(
        Text("\n".join(safe(line) for line in text[: room * out.width].split("\n")), "bold").wrap(out, out.width - 4)
    )
    return Padding(
        Group(*lines[:room], *[Text("…", "dim")] * (len(lines) > room or len(text) > room * out.width)), (1, 2)
    )


@dataclass(frozen=True)
class _Step:
    """A question that the reviewer has answered or skipped."""

    question: Question
    # The verdict's batch, or None for a skip.
    batch: int | None
    corrected: bool = False


def _tally(steps: Sequence[_Step]) -> tuple[int, int]:
    """How many verdicts were saved, and how many of them corrected a label."""
    verdicts = [step for step in steps if step.batch]
    return len(verdicts), sum(step.corrected for step in verdicts)


def _header(reviewer: str, steps: Sequence[_Step]) -> RenderableType:
    verdicts, wrong = _tally(steps)
    rate = f", {wrong} wrong, hit rate {wrong / verdicts:.0%}" if verdicts else ""
    return Rule(Text(f"{safe(reviewer)}: {verdicts} reviewed{rate}"), align="left", style="dim")


def _advice(steps: Sequence[_Step]) -> RenderableType:
    hits = [step.corrected for step in steps if step.batch and step.question.why in ("doubtful", "informative")]
    advice = "\n  Few of the last 20 doubts were right: further review has stopped paying."
    return Text(advice if stopped_paying(hits) else "", "bold magenta")


def _facts(explainer: Explainer, question: Question) -> tuple[list[RenderableType], str | None]:
    """What is known of the example, and the label that `accept` would give it."""
    suspect = question.suspect
    example, label = suspect.example, str(suspect.label)
    other, signals = explainer.signals(example, suspect.alternative)
    doubted = suspect.suggested != label
    lines = [_fact("label", spelt_out(label), "bold yellow")]
    if other:
        score = "" if suspect.score is None else f"   (score {suspect.score:.2f})"
        lines.append(
            _fact("suggested" if doubted else "next best", spelt_out(other) + score, "bold green" if doubted else "")
        )
        lines.append(
            _fact(
                "models",
                ", ".join(f"{each['model']} {each['p_alternative']:.0%}" for each in signals)
                + f" for {spelt_out(other)}",
            )
        )
        if pulls := explainer.pulls(example, label, other):
            lines.append(_fact("because of", "  ".join(f"'{gram}'" for gram in pulls)))
        lines += [_fact("it is like", near.text[:200]) for near, _ in explainer.nearest(example, other)[:1]]
    lines.append(_fact("asked as", _WHY[question.why]))
    copies = f", and {suspect.copies - 1:,} more with this text and label" if suspect.copies > 1 else ""
    return [*lines, _fact("id", example.id + copies)], other


def _draw(out: Console, *parts: RenderableType) -> None:
    with out:  # One write, so the screen does not flicker.
        out.clear()
        out.print(Group(*parts))


def _pick(out: Console, read: Callable[[], str], labels: list[str], above: list[RenderableType]) -> str | None:
    """Narrow the labels by typing."""
    typed, cursor = "", 0
    while True:
        words = typed.casefold().split()
        matches = [label for label in labels if all(word in label.casefold() for word in words)]
        matches.sort(
            key=lambda label: (label.casefold() != typed.casefold(), not label.casefold().startswith(typed.casefold()))
        )
        cursor = max(0, min(cursor, len(matches) - 1))
        first = max(0, cursor - _MATCHES_SHOWN + 1)
        shown = [
            Text(f"  {'>' if i == cursor else ' '} {safe(label)}", "reverse" if i == cursor else "", no_wrap=True)
            for i, label in enumerate(matches[first : first + _MATCHES_SHOWN], first)
        ]
        hint = Text(
            f"  {len(matches)} of {len(labels)} labels: type to narrow, arrows to move, Enter to choose, Esc to cancel",
            "dim",
        )
        _draw(out, *above, Text(f"  label: {safe(typed)}_"), *shown, hint)
        key = read()
        if key == ESCAPE:
            return None
        if key in ("\n", "\r") and matches:
            return matches[cursor]
        if key in ("up", "down", "\t"):
            cursor += -1 if key == "up" else 1
        elif key in ("\x7f", "\b"):
            typed, cursor = typed[:-1], 0
        elif len(key) == 1 and key.isprintable():
            typed, cursor = typed + key, 0


def _with_pick(label: str | None, picked: str) -> str:
    """Picking a tag adds it, or takes it away."""
    return tag_set(set(tags_of(label)) ^ {picked}) if is_tag_set(label) else picked


class _Screen:
    """One reviewer's terminal: the questions that wait, and the steps that `back` undoes."""

    def __init__(self, session: ReviewSession, asking: Asking) -> None:
        self._session, self._asking = session, asking
        self._waiting: list[Question] = []
        self._fetched_at = 0.0
        self.steps: list[_Step] = []

    def question(self) -> Question | None:
        """The question to show, or None when there is nothing left to ask."""
        if not self._waiting:
            skipped = {step.question.suspect.example.id for step in self.steps if not step.batch}
            recent = [step.question.suspect.example for step in self.steps[-_QUESTIONS_AT_ONCE:]]
            self._waiting = self._session.questions(self._asking, _QUESTIONS_AT_ONCE, skipped=skipped, recent=recent)
            self._fetched_at = time.monotonic()
        return self._waiting[0] if self._waiting else None

    def _answer(self, action: Action, label: str | None = None) -> None:
        question = self._waiting.pop(0)
        suspect = question.suspect
        batch = self._session.answer(self._asking.reviewer, suspect.example.seq, suspect.label, action, label)
        self.steps.append(_Step(question, batch, corrected=action == "label" and label != suspect.label))
        if time.monotonic() - self._fetched_at > _REFETCH_SECONDS:
            self._waiting.clear()

    def _back(self) -> None:
        step = self.steps.pop()
        if step.batch:
            self._session.retract(self._asking.reviewer, step.batch)
        self._waiting.insert(0, step.question)

    def run(self, out: Console, read: Callable[[], str]) -> None:
        """Ask until the reviewer quits or nothing is left. Each verdict is saved before the next question shows."""
        keys = Text.assemble(*(part for key, name in _KEYS.items() for part in ((f"  {key}", "bold cyan"), f" {name}")))
        while question := self.question():
            above = [_header(self._asking.reviewer, self.steps), _text(out, question.suspect.example.text)]
            with self._session.explainer() as explainer:
                facts, other = _facts(explainer, question)
            _draw(out, *above, *facts, _advice(self.steps), Rule(style="dim"), keys)
            match read().lower():
                case "k":
                    self._answer("label", question.suspect.label)
                case "a" if other:
                    self._answer("label", other)
                case "l":
                    with self._session.view() as view:
                        labels = view.known_labels()
                    if label := _pick(out, read, labels, above):
                        self._answer("label", _with_pick(question.suspect.label, label))
                case "m":
                    self._answer("ambiguous")
                case "d":
                    self._answer("drop")
                case "s":
                    self.steps.append(_Step(self._waiting.pop(0), batch=None))
                case "b" | "left" if self.steps:
                    self._back()
                case "q":
                    return


def run_review(session: ReviewSession, asking: Asking) -> None:
    """Show the review screen, and afterwards say what was saved."""
    out, screen = console(), _Screen(session, asking)
    with suppress(KeyboardInterrupt, EOFError), keyboard() as read, out.screen():
        screen.run(out, read)
    verdicts, wrong = _tally(screen.steps)
    done = "" if screen.question() else "; there is nothing left to ask"
    note(f"{plural(verdicts, 'verdict')} saved, {plural(wrong, 'label')} corrected{done}")
