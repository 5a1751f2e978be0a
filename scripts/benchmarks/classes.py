"""Rare classes, and splitting a class in two."""

import random
from collections import Counter
from functools import partial
from statistics import fmean

import labelsift
from benchmarks.common import Data, column, header, line, two_at_once, without_gold

RARE = {"news_clean": "Business", "hausa_crowd": "negative", "portuguese_crowd": "positive"}
RARE_ROWS, ALL_ROWS, SEEDS = 50, 2_000, 3
# Intents that are easily confused.
ALIKE_INTENTS = [
    ("card_arrival", "card_delivery_estimate"),
    ("declined_card_payment", "declined_transfer"),
    ("exchange_rate", "exchange_charge"),
    ("lost_or_stolen_card", "lost_or_stolen_phone"),
    ("pending_top_up", "top_up_failed"),
    ("request_refund", "Refund_not_showing_up"),
]
RANDOM_PAIRS, VERDICTS = 6, 30


def _doubted_of_a_rare_class(data: Data, case: tuple[str, int]) -> tuple[int, int]:
    """How many of its rows, all of them right, score above one half, and how many are among the top 20."""
    (name, seed), rare = case, RARE[case[0]]
    rng, rows = random.Random(seed), [row | {"label": row["gold"]} for row in data.rows(name)]
    own, others = ([row for row in rows if (row["label"] == rare) == is_rare] for is_rare in (True, False))
    chosen = rng.sample(own, RARE_ROWS) + rng.sample(others, ALL_ROWS - RARE_ROWS)
    ranked = labelsift.check(without_gold(chosen), jobs=1)
    is_rare = ranked["label"] == rare
    return int((is_rare & (ranked["score"] > 0.5)).sum()), int(is_rare[:20].sum())


def rare(data: Data) -> None:
    header("50 right labels among 2,000", "Score above 0.5", "Among the top 20")
    results = two_at_once(partial(_doubted_of_a_rare_class, data), [(n, s) for n in RARE for s in range(SEEDS)])
    for name, label in RARE.items():
        counts = zip(*(next(results) for _ in range(SEEDS)), strict=True)
        line(f"{name}, {label}", *(", ".join(map(str, each)) for each in counts))


def _placed(data: Data, pair: tuple[str, str]) -> list[float]:
    """The shares of a merged class's rows that end rightly placed, wrongly placed, and waiting."""
    rows = data.rows("banking_clean")
    gold = {row["id"]: row["gold"] for row in rows if row["gold"] in pair}
    with labelsift.Dataset(data.work / f"{'+'.join(pair)}.db") as dataset:
        dataset.ingest(without_gold(row | {"label": "merged"} if row["id"] in gold else row for row in rows))
        dataset.audit(jobs=1)
        dataset.split_label("merged", *pair)
        for _ in range(VERDICTS // 10):
            dataset.verdict([{"id": id_, "label": gold[id_]} for id_ in dataset.review(10)["id"]])
        dataset.split_label("merged", *pair)
        labels = column(dataset, "label")
    fates = Counter("waiting" if labels[id_] == "merged" else labels[id_] == true for id_, true in gold.items())
    return [fates[fate] / len(gold) for fate in (True, False, "waiting")]


def split(data: Data) -> None:
    intents = sorted({row["gold"] for row in data.rows("banking_clean")})
    drawn = random.Random(0).sample(intents, 2 * RANDOM_PAIRS)
    header(
        f"Two merged intents, after {VERDICTS} verdicts", "Placed rightly", "Worst pair", "Wrongly", "Left for review"
    )
    for name, pairs in (("alike", ALIKE_INTENTS), ("random", list(zip(drawn[::2], drawn[1::2], strict=True)))):
        right, wrong, waiting = zip(*two_at_once(partial(_placed, data), pairs), strict=True)
        line(
            f"{len(pairs)} {name} pairs",
            *(f"{x:.1%}" for x in (fmean(right), min(right), fmean(wrong), fmean(waiting))),
        )


def run(data: Data, parts: list[str]) -> None:
    for part in (rare, split):
        if not parts or part.__name__ in parts:
            part(data)
