"""Where the errors cluster."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from labelsift.audit.metrics import wilson
from labelsift.audit.runs import require_scores
from labelsift.audit.suspects import Suspect
from labelsift.errors import LabelsiftError, listing
from labelsift.relabel.ranking import all_scored
from labelsift.store import Store
from labelsift.times import iso_time

# Only the latest arrivals are counted, which bounds time and memory.
_MOST_EXAMPLES = 500_000
# A kept field with more values than this is a text or an id, unless the user names it.
_MOST_VALUES = 1_000
_SHOWN = 10


def _probably_true(store: Store, suspect: Suspect) -> str | None:
    """The label that the example should have had, if it was not given that one."""
    doubted = not suspect.example.decided_by and (suspect.score or 0) > 0.5
    label = suspect.suggested if doubted else suspect.label
    return None if label == store.renamed(suspect.example.given) else label


def _aspects(suspect: Suspect, fields: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    example = suspect.example
    yield "group", example.group
    yield "source", example.source
    yield "day", str(iso_time(example.time or example.arrived))[:10]
    for name, value in json.loads(example.fields or "{}").items():
        if (name in fields or not fields) and value not in (None, "") and not isinstance(value, dict | list):
            yield f"field {name}", str(value)[:100]


def _clusters(totals: Counter[str], errors: Counter[str]) -> list[dict[str, Any]]:
    """By the lower bound of the rate, so that 2 errors of 2 do not outrank 80 of 100."""
    worst = sorted(errors, key=lambda value: (-wilson(errors[value], totals[value])[0], value))
    return [
        {"value": value, "errors": errors[value], "examples": totals[value], "rate": errors[value] / totals[value]}
        for value in worst
        if errors[value] > 1
    ][:_SHOWN]


def causes(store: Store, fields: Sequence[str] = ()) -> dict[str, Any]:
    """An error is a given label that has been corrected, or whose score is above one half."""
    require_scores(store)
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    errors: dict[str, Counter[str]] = defaultdict(Counter)
    pairs: Counter[tuple[str | None, str]] = Counter()
    given: Counter[str | None] = Counter()
    by_text: Counter[tuple[int, str | None]] = Counter()
    too_varied = set()
    for chunk in all_scored(store, max(0, store.examples.last_seq() - _MOST_EXAMPLES)):
        for suspect in (suspect for suspect in chunk if suspect.example.given):
            true, label = _probably_true(store, suspect), store.renamed(suspect.example.given)
            given[label] += 1
            by_text[suspect.example.text_hash, suspect.label] += 1
            pairs.update([(label, true)] if true else [])
            for aspect, value in _aspects(suspect, fields):
                if value is not None and aspect not in too_varied:
                    totals[aspect][value] += 1
                    errors[aspect].update([value] if true else [])
        too_varied |= {a for a in totals if a.startswith("field ") and not fields and len(totals[a]) > _MOST_VALUES}
    if missing := [name for name in fields if f"field {name}" not in totals]:
        raise LabelsiftError(f"no example has the kept field {listing(missing)}: ingest it with --keep")
    clusters = {
        a: _clusters(totals[a], errors[a]) for a in totals if a not in too_varied and (len(totals[a]) > 1 or fields)
    }
    return {
        "examples": given.total(),
        "errors": pairs.total(),
        "pairs": [
            {"label": label, "suggested": true, "errors": count, "rate": count / given[label]}
            for (label, true), count in pairs.most_common(_SHOWN)
        ],
        "by": {aspect: rows for aspect, rows in clusters.items() if rows},
        **_conflicts(store, by_text),
    }


def _conflicts(store: Store, by_text: Counter[tuple[int, str | None]]) -> dict[str, Any]:
    spread = Counter(text_hash for text_hash, _ in by_text if text_hash)
    labels: dict[int, Counter[str | None]] = defaultdict(Counter)
    for (text_hash, label), count in by_text.items():
        if spread[text_hash] > 1:
            labels[text_hash][label] = count
    worst = sorted(labels, key=lambda key: (max(labels[key].values()) - labels[key].total(), key))[:_SHOWN]
    shown = {e.text_hash: e for e in sorted(store.examples.find("text_hash", worst), reverse=True)}
    rows = [
        {"id": shown[k].id, "text": shown[k].text, "labels": dict(labels[k].most_common())} for k in worst if k in shown
    ]
    return {"conflicting_texts": len(labels), "conflicts": rows}
