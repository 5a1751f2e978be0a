"""Reading verdicts from JSON Lines, a filled-in spreadsheet or a Label Studio export."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from labelsift.errors import BadRecordError, LabelsiftError
from labelsift.labels import (
    LabelView,
    Verdict,
    label_name,
    name_of,
    record_batch,
    require_known_labels,
    verdicts_proposal,
)
from labelsift.review.claims import claims_on
from labelsift.review.ranking import scored
from labelsift.review.rescoring import current_scores
from labelsift.store import Batch, Example
from labelsift.stream import Numbered, ReadOptions, Record, lookup

log = logging.getLogger(__name__)

# The choices beside the labels in a labelling tool. The brackets keep them apart from any real label.
AMBIGUOUS, DROP = "[ambiguous]", "[drop]"
# The key in a Label Studio task's data that holds our id: the tool renumbers its own.
TASK_ID = "labelsift_id"
# A table's header is the row that names an id, and a label or a verdict.
VERDICT_READING = ReadOptions(text=("verdict",))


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
    # A row as `top` or `review` printed it has the label that was shown under `label`.
    shown = lookup(record, "current") or (lookup(record, "label") if "given_label" in record else None)
    if word := label_name(lookup(record, "verdict")):
        yield _Answer(id_, word, reviewer, (shown, lookup(record, "suggested")), text)
    elif word := label_name(lookup(record, "label")):
        yield _Answer(id_, word, reviewer, text=text, echoed="why" in record)


def _unguarded(cell: str) -> str:
    """A spreadsheet that we wrote has an apostrophe before what would look like a formula."""
    return cell[1:] if cell[:1] == "'" and cell[1:2] in ("=", "+", "-", "@") else cell


def _was_edited(example: Example, shown: Any) -> bool:
    """By letters and digits alone, since a spreadsheet alters the rest."""
    if not example.seen or not isinstance(shown, str):
        return False
    return list(filter(str.isalnum, shown)) != list(filter(str.isalnum, example.text))


def _verdict(example: Example, answer: _Answer, labels: set[str], label: str | None, suggested: str | None) -> Verdict:
    """`label` and `suggested` are what the reviewer saw, unless the answer says otherwise."""
    label = _unguarded(label_name(answer.shown and answer.shown[0]) or "") or label
    if _was_edited(example, answer.text):
        raise BadRecordError(f"the text of {example.id!r} has changed since: review it again")
    word = answer.word if answer.word in labels else _unguarded(answer.word)
    keyword = word.lower() if word not in labels and (answer.shown or word in (AMBIGUOUS, DROP)) else ""
    if keyword.strip("[]") == "ambiguous":
        return Verdict(example, "ambiguous", None, label)
    if keyword.strip("[]") == "drop":
        return Verdict(example, "drop", None, label)
    if answer.shown and keyword in ("keep", "accept"):
        meant = label if keyword == "keep" else label_name(answer.shown[1]) or suggested
        if not meant:
            raise BadRecordError(f"it says {keyword}, and there is no such label: name one")
        word = _unguarded(meant)
    return Verdict(example, "label", word, label)


def import_verdicts(view: LabelView, records: Iterable[Numbered], reviewer: str, *, new_labels: bool) -> Imported:
    """A batch for each reviewer. An unknown label stops everything; a row with an unknown id is reported."""
    answers, unmatched, blank, has_verdicts = [], [], 0, False
    for line, row in records:
        try:
            if isinstance(row, BadRecordError):
                raise row
            found = list(_answers(row)) if isinstance(row, dict) else []
            answers += [(line, answer) for answer in found]
            blank += not found
            has_verdicts |= isinstance(row, dict) and "verdict" in row
        except (BadRecordError, AttributeError, TypeError) as error:
            unmatched.append((line, str(error) if isinstance(error, BadRecordError) else "it is no whole task"))
    examples = view.examples.by_id(id_ for _, a in answers if a.id for id_ in (a.id, _unguarded(a.id)))
    claims = claims_on(view, examples.values(), reviewer)
    accepted = [
        e for _, a in answers if a.word.lower() == "accept" and (e := examples.get(a.id or "")) and e.id not in claims
    ]
    seen = {
        s.example.id: (s.label, s.suggested) for s in scored(view, current_scores(view) if accepted else None, accepted)
    }
    seen |= {id_: (view.name(each.label), view.name(each.suggested)) for id_, each in claims.items()}
    labels, by_reviewer = set(view.known_labels()), defaultdict(list)
    for line, answer in answers:
        try:
            example = examples.get(answer.id or "") or examples.get(_unguarded(answer.id or ""))
            if not example:
                raise BadRecordError(f"no example has the id {answer.id!r}" if answer.id else "it has no id")
            label, suggested = seen.get(example.id) or (view.label(example), None)
            if has_verdicts and answer.echoed and answer.word == label:
                blank += 1
                continue
            verdict = _verdict(example, answer, labels, label, suggested)
            by_reviewer[answer.reviewer or reviewer].append(verdict)
        except BadRecordError as error:
            unmatched.append((line, str(error)))
    for line, why in sorted(unmatched):
        log.warning("line %d was not matched: %s", line, why)
    if not by_reviewer and (unmatched or blank):
        raise LabelsiftError("no verdict could be read: each row needs an example's `id`, and a `label` or a `verdict`")
    if not new_labels:
        require_known_labels(view, [v.label for verdicts in by_reviewer.values() for v in verdicts if v.label])
    batches = [record_batch(view, verdicts_proposal(view, verdicts, name)) for name, verdicts in by_reviewer.items()]
    return Imported([b for b in batches if b], sum(map(len, by_reviewer.values())), blank, sorted(unmatched))
