"""What to ask a reviewer next."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from labelsift.arrays import Array, scrambled
from labelsift.audit.runs import require_scores
from labelsift.audit.suspects import FIELDS, Suspect
from labelsift.relabel.beliefs import Beliefs
from labelsift.relabel.ranking import open_examples, ranked_shortlist, scored
from labelsift.relabel.sampling import random_examples
from labelsift.relabel.verdicts import Judged, judged
from labelsift.store import Example, Store

Why = Literal["doubtful", "informative", "random", "second opinion"]
QUESTION_FIELDS = (*FIELDS, "why")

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


def _second_opinions(store: Store, said: Mapping[str, Judged], reviewer: str) -> Iterator[Example]:
    wanted = store.settings().reviewers
    open_ = [
        each
        for each in said.values()
        if each.shown and reviewer not in each.reviewers and (each.action is None or len(each.reviewers) < wanted)
    ]
    examples = store.examples.by_id(each.id for each in open_)
    return (e for each in open_ if (e := examples.get(each.id)) and e.text_hash == each.first.text_hash)


def next_questions(
    store: Store,
    count: int,
    reviewer: str,
    *,
    only_random: bool = False,
    skipped: Collection[str] = (),
    recent: Collection[Example] = (),
) -> list[Question]:
    """The same questions until a verdict is given. None is one that this reviewer has answered.

    The `recent` questions count toward the cap on each group.
    """
    settings, said = store.settings(), judged(store)
    beliefs = Beliefs(require_scores(store))
    mine = [each.first for each in said.values() if reviewer in each.reviewers]
    asked = {(change.text_hash or change.id, store.renamed(change.previous)) for change in mine}
    answered = {(change.id, change.text_hash) for change in mine}
    whys = [_WHYS["r" if only_random else _MIX[(len(mine) + i) % len(_MIX)]] for i in range(count)]
    chosen: list[tuple[Example, Why]] = []
    groups: Counter[str | None] = Counter(example.group for example in recent)
    cap = settings.group_cap * -(-count // len(_MIX))

    def take(examples: Iterator[Example], why: Why, capped: bool) -> bool:
        for example in examples:
            key = (example.text_hash or example.id, store.label_of(example))
            # A random draw is asked even if its copy was: to skip it would bias the sample.
            if (
                (key in asked and why != "random")
                or (example.id, example.text_hash) in answered
                or example.id in skipped
            ):
                continue
            if not (capped and example.group and groups[example.group] >= cap):
                asked.add(key)
                answered.add((example.id, example.text_hash))
                groups[example.group] += 1
                chosen.append((example, why))
                return True
        return False

    opinions = _second_opinions(store, said, reviewer)
    while len(chosen) < count and not only_random and take(opinions, "second opinion", capped=False):
        whys.pop()
    ranked = ranked_shortlist(beliefs)
    sources = {
        "doubtful": (example for example, _ in open_examples(store, ranked)),
        "informative": (e for e, _ in open_examples(store, _by_information(ranked, settings.seed + len(said)))),
        "random": iter(random_examples(store, whys.count("random"), {*said, *skipped})),
    }
    for why in whys:
        take(sources[why], why, capped=why != "random")
    # A source ran dry: a small store is nearly done, or has only a few groups.
    rest = (example for example, _ in open_examples(store, ranked))
    while len(chosen) < count and not only_random and take(rest, "doubtful", capped=len(groups) > count // cap):
        pass
    examples = [example for example, _ in chosen]
    found = scored(beliefs, examples, beliefs.rows(np.array([example.seq for example in examples], np.int64)))
    return [Question(found.get(e.seq) or Suspect.of(store, e, None, None), why) for e, why in chosen]
