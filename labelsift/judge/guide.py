"""The guide: what the task is and what each label means, in the same words for a judge and for reviewers."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from labelsift.base.errors import LabelsiftError, listing

_EXAMPLE = "`labelsift labels guide` prints a file to fill in"


@dataclass(frozen=True)
class Guide:
    """`meanings` holds only the labels that have one. `Guide()` stands for no guide."""

    task: str = ""
    meanings: Mapping[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.task or self.meanings)

    @staticmethod
    def from_toml(text: str, name: str = "the guide") -> "Guide":
        """Read a guide's file. `name` is what error messages call it.

        >>> Guide.from_toml('task = "Is it spam?"\\n[labels]\\nspam = "Unasked advertising"\\nham = ""')
        Guide(task='Is it spam?', meanings={'spam': 'Unasked advertising'})
        """
        try:
            document = tomllib.loads(text.removeprefix("\ufeff"))
        except tomllib.TOMLDecodeError as error:
            raise LabelsiftError(f"{name} is not valid TOML ({error}): {_EXAMPLE}") from None
        if unknown := sorted(document.keys() - {"task", "labels"}):
            raise LabelsiftError(f"{name} has {listing(unknown)}, but a guide has only `task` and [labels]: {_EXAMPLE}")
        task, meanings = document.get("task", ""), document.get("labels", {})
        if not isinstance(task, str) or not isinstance(meanings, dict):
            raise LabelsiftError(f"in {name}, `task` must be a text and [labels] a table: {_EXAMPLE}")
        if not_texts := [label for label, meaning in meanings.items() if not isinstance(meaning, str)]:
            raise LabelsiftError(
                f"in {name}, the meaning of {listing(not_texts)} is not a text: put each meaning in quotes,"
                " and the label too if it holds a dot"
            )
        return Guide(task.strip(), {label: meaning.strip() for label, meaning in meanings.items() if meaning.strip()})

    def to_toml(self, labels: Iterable[str] = ()) -> str:
        """The guide as a file, with an empty meaning to fill in for each of `labels` that has none."""
        lines = [
            "# What is to be decided about each text. If there is a second text, say what it is.",
            f"task = {_quoted(self.task)}",
            "",
            "# What each label means, and how to tell it from those it is confused with.",
            "[labels]",
        ]
        for label in sorted({*labels, *self.meanings}):
            lines.append(f"{_quoted(label)} = {_quoted(self.meanings.get(label, ''))}")
        return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    """A TOML string. JSON's escapes are TOML's too, but JSON leaves the delete character as it is."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
