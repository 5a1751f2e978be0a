"""Label Studio's tasks, and the labelling config that matches them.

Label Studio accepts a prediction only if it names a control of the project's config. So examples that came from a
project go back under that project's names, and all others under the names of a config of our own.
"""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import IO, Any

from labelsift.base.errors import listing
from labelsift.labels.names import label_name
from labelsift.labels.tags import spelt_out
from labelsift.report.formats import Companion, Questions, Table, json_text, write_lines
from labelsift.review.verdict_files import AMBIGUOUS, DROP
from labelsift.stream.options import TASK_ID
from labelsift.stream.shape import Shape
from labelsift.stream.tools import label_studio as reader

log = logging.getLogger(__name__)

Row = Mapping[str, Any]

# The first line of each config that labelsift writes, by which it knows one that it may replace.
_SIGNATURE = "<!-- Written by labelsift. -->\n"
# The reader joins the levels of a taxonomy into one label with this.
_LEVEL_SEPARATOR = " > "


@dataclass(frozen=True)
class _Control:
    """The tag of a labelling config that takes the label."""

    name: str
    # The name of the tag that shows the text.
    to_name: str
    # `choices`, `taxonomy` or `rating`.
    kind: str = "choices"

    def result(self, labels: Sequence[str]) -> dict[str, Any] | None:
        """An answer to this control, or None if the control cannot hold these labels."""
        value: Any = list(labels)
        if self.kind == "taxonomy":
            value = [label.split(_LEVEL_SEPARATOR) for label in labels]
        elif self.kind == "rating":
            if len(labels) != 1 or not labels[0].isdecimal():
                return None
            value = int(labels[0])
        return {"from_name": self.name, "to_name": self.to_name, "type": self.kind, "value": {self.kind: value}}

    def xml(self, labels: Sequence[str], *, tags: bool) -> list[str]:
        """Its lines in a labelling config."""
        names = f'name="{escape(self.name)}" toName="{escape(self.to_name)}"'
        if self.kind == "rating":
            highest = max((int(label) for label in labels if label.isdecimal()), default=5)
            return [f'<Rating {names} maxRating="{highest}"/>']
        if self.kind == "taxonomy":
            paths = [label.split(_LEVEL_SEPARATOR) for label in labels]
            return [f"<Taxonomy {names}>", *_choice_tags(paths), "</Taxonomy>"]
        opening = f'<Choices {names} choice="{"multiple" if tags else "single"}" showInline="true">'
        return [opening, *_choice_tags([[label] for label in labels]), "</Choices>"]


_OWN_CONTROL = _Control("verdict", "text")


def _choice_tags(paths: Sequence[Sequence[str]]) -> list[str]:
    """A tag for each first level of these paths, with the later levels inside it."""
    below: dict[str, list[Sequence[str]]] = {}
    for first, *rest in paths:
        below.setdefault(first, []).extend([rest] if rest else [])
    lines = []
    for value, inner in below.items():
        opening = f'<Choice value="{escape(value)}"'
        lines += [f"{opening}>", *_choice_tags(inner), "</Choice>"] if inner else [f"{opening}/>"]
    return [f"  {line}" for line in lines]


def _config(lines: Iterable[str]) -> str:
    return _SIGNATURE + "<View>\n" + "".join(f"  {line}\n" for line in lines) + "</View>\n"


def labelling_config(labels: Sequence[str], *, tags: bool, pairs: bool) -> str:
    """Our own config, in which a reviewer chooses a label, or finds the text ambiguous, or drops it."""
    texts = [f'<Text name="{name}" value="${name}"/>' for name in (("text", "text_pair") if pairs else ("text",))]
    control = _OWN_CONTROL.xml([*labels, AMBIGUOUS, DROP], tags=tags)
    return _config([*texts, '<Header value="Current label: $current"/>', *control])


def _own_data(row: Row, *, pairs: bool) -> dict[str, Any]:
    """A task's data for our own config, which needs every key that it shows."""
    rest = {name: value for name, value in row.items() if name not in ("id", "label")}
    pair = {"text_pair": row.get("text_pair") or ""} if pairs else {}
    return {TASK_ID: row["id"], "current": spelt_out(row["label"]), **rest, **pair}


@dataclass(frozen=True)
class _Project:
    """The Label Studio project that a store's examples came from, as far as its exports show it."""

    control: _Control
    # Where the text stands in a task's data, or the fields that it was joined from. Each may be a dotted path.
    text_keys: tuple[str, ...]
    pair_key: str | None
    # The key of the user's own id in a task's data, if there was one, and what `--id-prefix` put before it.
    id_key: str | None = field(default=None, compare=False)
    id_prefix: str = field(default="", compare=False)
    # Each label that was used in the project, as the project spells it.
    spellings: Mapping[str, str] = field(default_factory=dict, compare=False)

    def data(self, row: Row, own_fields: Sequence[str]) -> dict[str, Any]:
        """A task's data as the project had it, with the example's id added. `own_fields` are those of an export."""
        data: dict[str, Any] = {TASK_ID: row["id"]}
        for name, value in row.items():
            if name.removeprefix("source_") in own_fields:
                if name not in own_fields:  # A kept field, which an export renames to make room for its own.
                    data[name.removeprefix("source_")] = value
            elif name not in ("votes", "text_pair"):
                data[name] = value
        if self.id_key:
            data.setdefault(self.id_key, row["id"].removeprefix(self.id_prefix))
        if len(self.text_keys) == 1:  # Fields that were joined are among the kept ones.
            _put(data, self.text_keys[0], row["text"])
        if self.pair_key:
            _put(data, self.pair_key, row.get("text_pair") or "")
        return data

    def spelt(self, labels: Iterable[str]) -> list[str]:
        """These labels as the project's choices have them, such as `True` for `true`."""
        return [self.spellings.get(label, label) for label in labels]

    def config(self, labels: Sequence[str], *, tags: bool) -> str:
        """A plain config under the project's names, for a new project."""
        keys = [*self.text_keys, self.pair_key] if self.pair_key else self.text_keys
        names = [self.control.to_name, *(f"{self.control.to_name}_{number}" for number in range(2, len(keys) + 1))]
        texts = [f'<Text name="{escape(name)}" value="${escape(key)}"/>' for name, key in zip(names, keys, strict=True)]
        return _config([*texts, *self.control.xml(self.spelt(labels), tags=tags)])


def _put(data: dict[str, Any], path: str, value: str) -> None:
    """Set a key, or a dotted path into an object that `data` has."""
    first, _, rest = path.partition(".")
    if rest and isinstance(data.get(first), dict):
        _put(data[first], rest, value)
    else:
        data[path] = value


def _project_of(sources: Sequence[Shape]) -> _Project | None:
    """The one project that these sources were exported from, if there is one. It warns of what it cannot know."""
    exports = [(shape, shape.roles) for shape in sources if shape.writer == reader.NAME and shape.roles]
    # Only the full JSON says which tag a control belongs to, and what kind it is.
    known = {roles.label: shape.control for shape, roles in exports if shape.control}
    spellings = {str(label_name(choice)): choice for shape, _ in exports for choice in shape.choices}
    projects = set()
    for shape, roles in exports:
        if roles.label and roles.label != _OWN_CONTROL.name:
            about = known.get(roles.label, {"to_name": roles.text[0], "type": "choices"})
            control = _Control(roles.label, about["to_name"], about["type"])
            # In a flat export, `id` is the task's number and no part of its data.
            id_key = roles.id if roles.label in known else None
            projects.add(_Project(control, roles.text, roles.text_pair, id_key, shape.id_prefix, spellings))
    if len(projects) > 1:
        log.warning("the examples come from Label Studio projects with different names, so they need a new project")
    if len(projects) != 1:
        return None
    project = projects.pop()
    if project.control.name not in known:
        log.warning(
            'the export that was read does not describe its control, which is taken for <Choices name="%s"'
            ' toName="%s">; if the project has another, ingest its full JSON export',
            project.control.name, project.control.to_name,
        )  # fmt: skip
    return project


def _as_list(label: str | list[str] | None) -> list[str]:
    return label if isinstance(label, list) else [] if label is None else [label]


def _task(data: Row, control: _Control, labels: Sequence[str], score: float | None) -> dict[str, Any]:
    """A task in which `labels` are already chosen."""
    result = control.result(labels) if labels else None
    prediction = {"model_version": "labelsift", "result": [result]} | ({} if score is None else {"score": score})
    return {"data": data, "predictions": [prediction] if result else []}


def _write_array(tasks: Iterable[Row], file: IO[bytes]) -> None:
    file.write(b"[")
    write_lines((("," if number else "") + "\n" + json_text(task) for number, task in enumerate(tasks)), file)
    file.write(b"\n]\n")


def _as_companion(config: str) -> Companion:
    return Companion("labelling config", ".config.xml", config, _SIGNATURE)


def write_tasks(table: Table, file: IO[bytes]) -> Companion:
    """Each example's current label is its task's prediction, whose score is the chance that the label is right."""
    project = _project_of(table.sources)
    pairs = not project and any(item.row.get("text_pair") for item in table.items())

    def task(row: Row) -> dict[str, Any]:
        labels = _as_list(row["label"])
        confidence = None if row.get("score") is None else round(1 - row["score"], 6)
        if project:
            return _task(project.data(row, table.fields), project.control, project.spelt(labels), confidence)
        return _task(_own_data(row, pairs=pairs), _OWN_CONTROL, labels, confidence)

    _write_array((task(item.row) for item in table.items()), file)
    if not project:
        return _as_companion(labelling_config(table.labels, tags=table.tags, pairs=pairs))
    if project.spellings and (new := [label for label in table.labels if label not in project.spellings]):
        log.warning("the project's export never used %s: make sure that its config has each as a choice", listing(new))
    return _as_companion(project.config(table.labels, tags=table.tags))


def write_questions(questions: Questions, file: IO[bytes]) -> Companion:
    """The suggestion is each task's prediction, and the doubt its score, by which a reviewer can sort the tasks."""
    pairs = questions.have_pairs

    def task(row: Row) -> dict[str, Any]:
        suggestion = row["label"] if row.get("suggested") is None else row["suggested"]
        return _task(_own_data(row, pairs=pairs), _OWN_CONTROL, _as_list(suggestion), row.get("score"))

    _write_array(map(task, questions.rows), file)
    return _as_companion(labelling_config(questions.labels, tags=questions.tags, pairs=pairs))
