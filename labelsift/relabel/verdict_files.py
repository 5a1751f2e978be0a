"""Reading verdicts from JSON Lines, a filled-in spreadsheet or a Label Studio export."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from labelsift.audit.runs import latest_scores
from labelsift.errors import BadRecordError, LabelsiftError
from labelsift.labels.names import label_name, name_of
from labelsift.relabel.beliefs import Beliefs
from labelsift.relabel.changes import known_labels, require_known_labels
from labelsift.relabel.ranking import scored
from labelsift.relabel.verdicts import Verdict, record_verdicts
from labelsift.store import Batch, Example, Store
from labelsift.stream.columns import lookup
from labelsift.stream.events import Numbered, Record
from labelsift.stream.options import ReadOptions

log = logging.getLogger(__name__)

# The choices beside the labels in a labelling tool. The brackets keep them apart from any real label.
AMBIGUOUS, DROP = "[ambiguous]", "[drop]"
# The key in a Label Studio task's data that holds our id: the tool renumbers its own.
TASK_ID = "labelsift_id"
# A table's header is the row that names an id, and a label or a verdict.
READING = ReadOptions(text=("verdict",))


class _Answer(NamedTuple):
    id: str | None
    word: str
    reviewer: str | None
    # What `keep` and `accept` mean in this row; None where words are only ever labels.
    shown: tuple[Any, Any] | None = None
    text: Any = None
    # Whether the word is the `label` of a question as `review` printed it, which may have been left as it was.
    echoed: bool = False


@dataclass(frozen=True)
class Imported:
    batches: list[Batch]
    verdicts: int
    blank: int
    # (line, why)
    unmatched: list[tuple[int, str]]


def _annotator(who: Any) -> str | None:
    name = who.get("email") or who.get("id") if isinstance(who, dict) else who
    return None if name is None else f"label-studio:{name}"


def _task_answers(task: Record) -> Iterator[_Answer]:
    id_ = name_of(task["data"].get(TASK_ID, task["data"].get("id")), "id")
    for annotation in task.get("annotations") or task.get("completions") or ():
        if annotation.get("was_cancelled") or annotation.get("skipped"):
            continue
        choices = [c for item in annotation.get("result") or () for c in item.get("value", {}).get("choices", ())]
        if len(choices) > 1:
            raise BadRecordError("an annotation has several choices")
        who = annotation.get("completed_by")
        for choice in choices:
            yield _Answer(id_, label_name(choice) or "", _annotator(who), text=task["data"].get("text"))


def _answers(record: Record) -> Iterator[_Answer]:
    if isinstance(record.get("data"), dict):
        yield from _task_answers(record)
        return
    id_ = name_of(record.get(TASK_ID, lookup(record, "id")), "id")
    reviewer, text = name_of(lookup(record, "reviewer"), "reviewer"), lookup(record, "text")
    if TASK_ID in record:  # Label Studio's flat exports.
        reviewer = reviewer or _annotator(record.get("annotator"))
    if word := label_name(lookup(record, "verdict")):
        yield _Answer(id_, word, reviewer, (lookup(record, "current"), lookup(record, "suggested")), text)
    elif word := label_name(lookup(record, "label")):
        yield _Answer(id_, word, reviewer, text=text, echoed="why" in record)


def _unguarded(cell: str) -> str:
    """A spreadsheet that we wrote has an apostrophe before what would look like a formula."""
    return cell[1:] if cell[:1] == "'" and cell[1:2] in ("=", "+", "-", "@") else cell


def _suggestions(store: Store, examples: Sequence[Example]) -> dict[str, str | None]:
    if not examples or not (scores := latest_scores(store)):
        return {}
    beliefs = Beliefs(scores)
    found = scored(beliefs, examples, beliefs.rows(np.unique([example.seq for example in examples])))
    return {suspect.example.id: suspect.suggested for suspect in found.values()}


def _was_edited(example: Example, shown: Any) -> bool:
    """By letters and digits alone, since a spreadsheet alters the rest."""
    if not example.seen or not isinstance(shown, str):
        return False
    return list(filter(str.isalnum, shown)) != list(filter(str.isalnum, example.text))


def _verdict(store: Store, example: Example, answer: _Answer, labels: set[str], suggested: str | None) -> Verdict:
    if _was_edited(example, answer.text):
        raise BadRecordError(f"the text of {example.id!r} has changed since: review it again")
    word = answer.word if answer.word in labels else _unguarded(answer.word)
    keyword = word.lower() if word not in labels and (answer.shown or word in (AMBIGUOUS, DROP)) else ""
    if keyword.strip("[]") == "ambiguous":
        return Verdict(example, "ambiguous")
    if keyword.strip("[]") == "drop":
        return Verdict(example, "drop")
    if answer.shown and keyword in ("keep", "accept"):
        now = suggested if keyword == "accept" else store.label_of(example)
        meant = label_name(answer.shown[keyword == "accept"]) or now
        if not meant:
            raise BadRecordError(f"it says {keyword}, and there is no such label: name one")
        word = _unguarded(meant)
    return Verdict(example, "label", word)


def import_verdicts(store: Store, records: Iterable[Numbered], reviewer: str, *, new_labels: bool) -> Imported:
    """A batch for each reviewer. An unknown label stops everything; a row with an unknown id is reported."""
    answers, unmatched, blank, has_verdicts = [], [], 0, False
    for line, record in records:
        try:
            if isinstance(record, BadRecordError):
                raise record
            found = list(_answers(record)) if isinstance(record, dict) else []
            answers += [(line, answer) for answer in found]
            blank += not found
            has_verdicts |= isinstance(record, dict) and "verdict" in record
        except (BadRecordError, AttributeError, TypeError) as error:
            unmatched.append((line, str(error) if isinstance(error, BadRecordError) else "it is no whole task"))
    examples = store.examples.by_id(id_ for _, a in answers if a.id for id_ in (a.id, _unguarded(a.id)))
    accepted = [e for _, a in answers if a.word.lower() == "accept" and (e := examples.get(a.id or ""))]
    suggested = _suggestions(store, accepted)
    labels, by_reviewer = set(known_labels(store)), defaultdict(list)
    for line, answer in answers:
        try:
            example = examples.get(answer.id or "") or examples.get(_unguarded(answer.id or ""))
            if not example:
                raise BadRecordError(f"no example has the id {answer.id!r}" if answer.id else "it has no id")
            if has_verdicts and answer.echoed and answer.word == store.label_of(example):
                blank += 1
                continue
            verdict = _verdict(store, example, answer, labels, suggested.get(example.id))
            by_reviewer[answer.reviewer or reviewer].append(verdict)
        except BadRecordError as error:
            unmatched.append((line, str(error)))
    for line, why in sorted(unmatched):
        log.warning("line %d was not matched: %s", line, why)
    if not by_reviewer and (unmatched or blank):
        raise LabelsiftError("no verdict could be read: each row needs an example's `id`, and a `label` or a `verdict`")
    if not new_labels:
        require_known_labels(store, [v.label for verdicts in by_reviewer.values() for v in verdicts if v.label])
    batches = [record_verdicts(store, verdicts, name, new_labels=True) for name, verdicts in by_reviewer.items()]
    return Imported([b for b in batches if b], sum(map(len, by_reviewer.values())), blank, sorted(unmatched))
