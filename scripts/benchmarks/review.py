"""A simulated reviewer who answers from gold: what the verdicts teach, and how near the scores are to chances."""

import random
from functools import partial
from statistics import fmean

import numpy as np

from benchmarks.common import Data, average_precision, header, line, two_at_once, without_gold
from labelsift import Dataset


def answer(dataset: Dataset, rows: list[dict], slips: float = 0, count: int = 200) -> list[str]:
    """Twenty questions at a time and their verdicts, of which `slips` are another label. Returns the ids asked."""
    gold, asked, rng = {row["id"]: row["gold"] for row in rows}, [], random.Random(0)

    def said(true: str) -> str:
        return rng.choice(sorted(set(gold.values()) - {true})) if rng.random() < slips else true

    for _ in range(count // 20):
        ids = dataset.review(20)["id"].tolist()
        dataset.verdict([{"id": id_, "label": said(gold[id_])} for id_ in ids], new_labels=True)
        asked += ids
    return asked


def calibration_error(rows: list[dict], scores: dict[str, float]) -> float:
    """Over ten bins."""
    chances = np.array([scores[row["id"]] for row in rows])
    gaps = chances - [row["label"] != row["gold"] for row in rows]
    return float(np.abs(np.bincount(np.minimum(10 * chances, 9).astype(int), gaps)).sum() / len(rows))


def _learning(data: Data, name: str) -> list[float]:
    rows = data.rows(name)
    with Dataset(data.work / f"{name}.db") as dataset:

        def scores() -> dict[str, float]:
            return dict(dataset.to_frame()[["id", "score"]].to_numpy())

        dataset.ingest(without_gold(rows))
        dataset.audit(jobs=1)
        before, asked = scores(), answer(dataset, rows)
        covered, after = {*asked, *dataset.to_frame(changes=True)["id"]}, scores()
    rest = [row for row in rows if row["id"] not in covered]
    return [figure(rest, each) for figure in (average_precision, calibration_error) for each in (before, after)]


def _votes(data: Data) -> None:
    rows = data.rows("offence_votes")
    with Dataset(data.work / "votes.db") as dataset:
        dataset.ingest(without_gold(rows))
        dataset.audit()
        frame = dataset.to_frame()
    gold = frame["id"].map({row["id"]: row["gold"] for row in rows})
    header("offence_votes", "The majority", "`suggested`")
    line("wrong", *(f"{(frame[name] != gold).mean():.1%}" for name in ("label", "suggested")))


def run(data: Data, names: list[str]) -> None:
    header("Set", "AP at first", "After 200 verdicts", "Calibration error at first", "After 200 verdicts")
    table = list(two_at_once(partial(_learning, data), sets := names or data.noisy()))
    for name, row in zip(sets, table, strict=True):
        line(name, *row)
    line("mean", *map(fmean, zip(*table, strict=True)))
    if not names:
        _votes(data)
