"""What to ask a reviewer next."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from labelsift.arrays import Array, scrambled
from labelsift.audit import SUSPECT_FIELDS, Suspect
from labelsift.errors import LabelsiftError
from labelsift.labels import Judged, LabelView, Where, judged
from labelsift.review.ranking import open_examples, ranked_parts, scored
from labelsift.review.rescoring import CurrentScores
from labelsift.review.sampling import random_examples
from labelsift.store import Example

Why = Literal["doubtful", "informative", "random", "second opinion"]
QUESTION_FIELDS = (*SUSPECT_FIELDS, "why")

_WHYS: dict[str, Why] = {"d": "doubtful", "i": "informative", "r": "random"}
# Of 20 questions, 6 are the most doubtful, 11 informative and 3 random. More doubtful ones would find
# more errors at once, and teach the ranking of the rest less.
_MIX = "didiridiidiridiidiri"


@dataclass(frozen=True)
class Question:
    suspect: Suspect
    why: Why

    def row(self) -> dict[str, Any]:
        return self.suspect.row() | {"why": self.why}


def _by_information(ranked: Array, seed: int) -> Array:
    """A random order that favours the scores near one half. The very nearest alone would all be alike."""
    doubt = ranked["doubt"].astype(np.float64)
    log_variance = -np.logaddexp(0, doubt) - np.logaddexp(0, -doubt)
    uniform = ((scrambled(ranked["id_hash"], seed) >> np.uint64(12)) + 0.5) / 2**52
    return ranked[np.argsort(np.log(-np.log(uniform)) - 2 * log_variance, kind="stable")]


def _second_opinions(view: LabelView, said: Mapping[str, Judged], reviewer: str) -> Iterator[Example]:
    wanted = view.store.settings.get().reviewers
    open_ = [each for each in said.values() if each.is_open(wanted) and reviewer not in each.reviewers]
    examples = view.examples.by_id(each.id for each in open_)
    return (e for each in open_ if (e := examples.get(each.id)) and e.text_hash == each.text_hash)


@dataclass(frozen=True)
class Asking:
    """Who is asked, and about what."""

    reviewer: str
    only_random: bool = False
    where: Where = field(default_factory=Where)

    def __post_init__(self) -> None:
        if self.only_random and self.where:
            raise LabelsiftError("a random sample is of the whole store: give --random or --where, and not both")

    def why(self, turn: int) -> Why:
        why = _WHYS["r" if self.only_random else _MIX[turn % len(_MIX)]]
        return "informative" if self.where and why == "random" else why


def next_questions(
    current: CurrentScores,
    count: int,
    asking: Asking,
    *,
    skipped: Collection[str] = (),
    recent: Collection[Example] = (),
) -> list[Question]:
    """The same questions until a verdict is given. None is one that this reviewer has answered.

    The `recent` questions count toward the cap on each group.
    """
    view, reviewer, only_random = current.view, asking.reviewer, asking.only_random
    settings, said = view.store.settings.get(), judged(view)
    mine = [each for each in said.values() if reviewer in each.reviewers]
    asked = {(each.text_hash or each.id, each.in_question) for each in mine}
    answered = {(each.id, each.text_hash) for each in mine}
    whys = [asking.why(len(mine) + turn) for turn in range(count)]
    chosen: list[tuple[Example, Why]] = []
    groups: Counter[str | None] = Counter(example.group for example in recent)
    cap = settings.group_cap * -(-count // len(_MIX))

    def take(examples: Iterator[Example], why: Why, capped: bool) -> bool:
        for example in examples:
            key = view.copy_key(example)
            # A random draw is asked even if its copy was: to skip it would bias the sample.
            if (
                (key in asked and why != "random")
                or (example.id, example.text_hash) in answered
                or example.id in skipped
                or not asking.where.admits(example)
            ):
                continue
            if not (capped and example.group and groups[example.group] >= cap):
                asked.add(key)
                answered.add((example.id, example.text_hash))
                groups[example.group] += 1
                chosen.append((example, why))
                return True
        return False

    opinions = _second_opinions(view, said, reviewer)
    while len(chosen) < count and not only_random and take(opinions, "second opinion", capped=False):
        whys.pop()
    ranked = current.ranked
    sources = {
        "doubtful": (example for example, _ in open_examples(view, ranked)),
        "informative": (e for e, _ in open_examples(view, _by_information(ranked, settings.seed + len(said)))),
        "random": iter(
            random_examples(view, whys.count("random"), {*skipped, *(each.id for each in mine if not each.action)})
        ),
    }
    for why in whys:
        take(sources[why], why, capped=why != "random")
    # A source ran dry: a small store is nearly done, or has only a few groups.
    rest = (example for rows in ranked_parts(current) for example, _ in open_examples(view, rows))
    while len(chosen) < count and not only_random and take(rest, "doubtful", capped=len(groups) > count // cap):
        pass
    found = scored(view, current, [example for example, _ in chosen])
    return [Question(suspect, why) for suspect, (_, why) in zip(found, chosen, strict=True)]
