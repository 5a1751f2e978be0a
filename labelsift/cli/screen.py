"""The review screen."""

from collections.abc import Callable
from contextlib import suppress

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.rule import Rule
from rich.text import Text

from labelsift.cli.keys import ESCAPE, keyboard
from labelsift.cli.terminal import console, note, plural, safe
from labelsift.labels.tags import is_tag_set, spelt_out, tag_set, tags_of
from labelsift.review.queue import Question
from labelsift.review.sitting import Sitting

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


def _header(sitting: Sitting) -> RenderableType:
    verdicts, wrong = sitting.tally
    rate = f", {wrong} wrong, hit rate {wrong / verdicts:.0%}" if verdicts else ""
    return Rule(Text(f"{safe(sitting.asking.reviewer)}: {verdicts} reviewed{rate}"), align="left", style="dim")


def _facts(sitting: Sitting, question: Question) -> tuple[list[RenderableType], str | None]:
    """What is known of the example, and the label that `accept` would give it."""
    suspect, explainer = question.suspect, sitting.explainer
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


def _ask(out: Console, read: Callable[[], str], sitting: Sitting) -> None:
    keys = Text.assemble(*(part for key, name in _KEYS.items() for part in ((f"  {key}", "bold cyan"), f" {name}")))
    while question := sitting.question():
        above = [_header(sitting), _text(out, question.suspect.example.text)]
        facts, other = _facts(sitting, question)
        advice = "\n  Few of the last 20 doubts were right: further review has stopped paying." * sitting.stopped_paying
        _draw(out, *above, *facts, Text(advice, "bold magenta"), Rule(style="dim"), keys)
        match read().lower():
            case "k":
                sitting.answer("label", question.suspect.label)
            case "a" if other:
                sitting.answer("label", other)
            case "l":
                if label := _pick(out, read, sitting.labels(), above):
                    sitting.answer("label", _with_pick(question.suspect.label, label))
            case "m":
                sitting.answer("ambiguous")
            case "d":
                sitting.answer("drop")
            case "s":
                sitting.skip()
            case "b" | "left":
                sitting.back()
            case "q":
                return


def run_review(sitting: Sitting) -> None:
    out = console()
    with suppress(KeyboardInterrupt, EOFError), keyboard() as read, out.screen():
        _ask(out, read, sitting)
    verdicts, wrong = sitting.tally
    done = "" if sitting.question() else "; there is nothing left to ask"
    note(f"{plural(verdicts, 'verdict')} saved, {plural(wrong, 'label')} corrected{done}")
