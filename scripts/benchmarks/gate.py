"""`check --against` on seeded changes: do wrong labels fail, and do right rows pass?

Each change is audited once. The table's other thresholds are read off the scores of that one audit.
"""

import random
from typing import NamedTuple

from benchmarks.common import Data, header, line, two_at_once, without_gold
from labelsift.audit.gate.audited import STRONG_DOUBT_IF_ADDED, STRONG_DOUBT_IF_RELABELLED
from labelsift.audit.gate.faults import Fault
from labelsift.audit.options import AuditOptions
from labelsift.service.gating import check_change
from labelsift.stream.options import ReadOptions

SETS = ("banking_clean", "news_clean")
CHANGES, WRONG_ROWS, RIGHT_ROWS = 20, 10, 50
THRESHOLDS = (0.5, 0.8, 0.9, 0.95, 0.99, 0.995, 0.999)
FLIPPED, ADDED_WRONG, ADDED_RIGHT = "10 labels flipped", "10 wrong rows added", "50 right rows added"
# The threshold that applies by default to each kind of change.
DEFAULTS = {FLIPPED: STRONG_DOUBT_IF_RELABELLED, ADDED_RIGHT: STRONG_DOUBT_IF_ADDED, ADDED_WRONG: STRONG_DOUBT_IF_ADDED}


class Trial(NamedTuple):
    data: Data
    name: str
    kind: str
    seed: int


def _versions(rows: list[dict], kind: str, seed: int) -> tuple[list[dict], list[dict]]:
    """The new file's rows and the old one's."""
    rng, labels = random.Random(seed), sorted({row["label"] for row in rows})
    chosen = set(rng.sample(range(len(rows)), RIGHT_ROWS if kind == ADDED_RIGHT else WRONG_ROWS))
    new = list(rows)
    for place in sorted(chosen) if kind != ADDED_RIGHT else ():
        new[place] = rows[place] | {"label": rng.choice([label for label in labels if label != rows[place]["label"]])}
    return new, rows if kind == FLIPPED else [row for place, row in enumerate(rows) if place not in chosen]


def _faults(trial: Trial) -> list[Fault]:
    new, old = _versions(without_gold(trial.data.rows(trial.name)), trial.kind, trial.seed)
    options = AuditOptions(jobs=1)
    return check_change(lambda: new, lambda: old, ReadOptions(), options, min_score=min(THRESHOLDS)).faults


def _fails(faults: list[Fault], kind: str, threshold: float) -> bool:
    """A flip whose text does not look like its old label needs the score of an added row."""

    def stands(fault: Fault) -> bool:
        as_if_added = kind == FLIPPED and not fault.why.endswith("which it was before")
        return fault.kind != "doubt" or fault.score >= (STRONG_DOUBT_IF_ADDED if as_if_added else threshold)

    return any(map(stands, faults))


def run(data: Data, parts: list[str]) -> None:
    """`parts` may name sets, and give a smaller number of changes."""
    changes = next((int(part) for part in parts if part.isdigit()), CHANGES)
    header("Set", f"{changes} changes, each with", "Fail by default", *(f"At {each}" for each in THRESHOLDS))
    for name in [name for name in SETS if name in parts] or SETS:
        for kind, default in DEFAULTS.items():
            found = list(two_at_once(_faults, [Trial(data, name, kind, seed) for seed in range(changes)]))
            line(name, kind, *(sum(_fails(each, kind, least) for each in found) for least in (default, *THRESHOLDS)))
