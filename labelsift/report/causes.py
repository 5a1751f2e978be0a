"""Where the errors cluster."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from labelsift.base.errors import LabelsiftError, listing
from labelsift.base.times import iso_time
from labelsift.belief.beliefs import Beliefs
from labelsift.belief.suspects import Suspect
from labelsift.labels.tags import shown, spelt_out
from labelsift.labels.view import LabelView
from labelsift.report.summaries import wrong_summary
from labelsift.review.ranking import all_scored
from labelsift.review.wrong_labels import wrong_labels

# Only the latest arrivals are counted, which bounds time and memory.
_MOST_EXAMPLES = 500_000
# A kept field with more values than this is a text or an id, unless the user names it.
_MOST_VALUES = 1_000
_SHOWN = 10


def _error(view: LabelView, suspect: Suspect) -> tuple[str | None, float]:
    """The label that the example may have deserved in place of its given one, and the chance of that."""
    example = suspect.example
    if suspect.label != view.given(example):
        return suspect.label, 1
    return suspect.alternative, 0 if example.reviewed or suspect.provisional else suspect.score or 0


def _aspects(suspect: Suspect, fields: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    example = suspect.example
    yield "group", example.group
    yield "source", example.source
    yield "day", str(iso_time(example.time or example.arrived))[:10]
    for name, value in json.loads(example.fields or "{}").items():
        if (name in fields or not fields) and value not in (None, "") and not isinstance(value, dict | list):
            yield f"field {name}", str(value)[:100]


def _evidence(errors: float, examples: int, rate: float) -> float:
    """The log of how much likelier the errors are at their own rate than at the store's. Two of two is little."""
    own = min(errors / examples, 1 - 1e-9)
    return errors * math.log(own / rate) + (examples - errors) * math.log((1 - own) / (1 - rate)) if own > rate else 0


def _clusters(totals: Counter[str], errors: Mapping[str, float]) -> list[dict[str, Any]]:
    """The values with more errors than chance would give any of so many, the best evidenced first."""
    rate = max(sum(errors.values()) / totals.total(), 1e-9)
    evidence = {value: _evidence(errors[value], totals[value], rate) for value in errors}
    worst = sorted((v for v in errors if evidence[v] > math.log(len(totals))), key=lambda v: (-evidence[v], v))
    return [
        {
            "value": value,
            "errors": round(errors[value]),
            "examples": totals[value],
            "rate": errors[value] / totals[value],
        }
        for value in worst[:_SHOWN]
    ]


def causes_of(current: Beliefs, fields: Sequence[str] = ()) -> dict[str, Any]:
    """Errors are among the given labels: one that has been corrected counts 1, and an open one its score."""
    view = current.view
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    errors: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    pairs: dict[tuple[str | None, str | None], float] = defaultdict(float)
    given: Counter[str | None] = Counter()
    by_text: Counter[tuple[int, str | None]] = Counter()
    too_varied, corrected = set(), 0
    for suspect in all_scored(view, current, view.examples.first_seq_of_latest(_MOST_EXAMPLES)):
        if not (label := view.given(suspect.example)):
            continue
        true, chance = _error(view, suspect)
        given[label] += 1
        by_text[suspect.example.text_hash, suspect.label] += 1
        pairs[label, true] += chance
        corrected += suspect.label != label
        for aspect, value in _aspects(suspect, fields):
            if value is not None and aspect not in too_varied:
                totals[aspect][value] += 1
                errors[aspect][value] += chance
                if len(totals[aspect]) > _MOST_VALUES and aspect.startswith("field ") and not fields:
                    too_varied.add(aspect)
    if missing := [name for name in fields if f"field {name}" not in totals]:
        raise LabelsiftError(f"no example has the kept field {listing(missing)}: ingest it with --keep")
    clusters = {aspect: _clusters(totals[aspect], errors[aspect]) for aspect in totals if aspect not in too_varied}
    return {
        "wrong_labels": wrong_summary(wrong_labels(view, current)),
        "examples": given.total(),
        "errors": round(sum(pairs.values())),
        "corrected": corrected,
        "pairs": [
            {"label": shown(label), "suggested": shown(true), "errors": round(count), "rate": count / given[label]}
            for (label, true), count in Counter(pairs).most_common(_SHOWN)
            if round(count)
        ],
        "by": {aspect: rows for aspect, rows in clusters.items() if rows or aspect.removeprefix("field ") in fields},
        **_conflicts(view, by_text),
    }


def _conflicts(view: LabelView, by_text: Counter[tuple[int, str | None]]) -> dict[str, Any]:
    spread = Counter(text_hash for text_hash, _ in by_text if text_hash)
    labels: dict[int, Counter[str | None]] = defaultdict(Counter)
    for (text_hash, label), count in by_text.items():
        if spread[text_hash] > 1:
            labels[text_hash][label] = count
    worst = sorted(labels, key=lambda key: (max(labels[key].values()) - labels[key].total(), key))[:_SHOWN]
    first = {e.text_hash: e for e in sorted(view.examples.find("text_hash", worst), reverse=True)}
    rows = [
        {
            "id": first[k].id,
            "text": first[k].text,
            "labels": {spelt_out(name) or None: n for name, n in labels[k].most_common()},
        }
        for k in worst
        if k in first
    ]
    return {"conflicting_texts": len(labels), "conflicts": rows}
