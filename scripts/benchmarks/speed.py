"""Speed as ratios within one run, by the medians of runs that take turns."""

import json
import time
from statistics import median

import numpy as np

from benchmarks.common import LABELSIFT, Data, header, labelsift, line, timed
from benchmarks.ranking import peer


def two_classes(data: Data) -> list[dict]:
    return [
        row | dict.fromkeys(("label", "gold"), "heart" if row["label"] == "❤" else "other")
        for row in data.rows("emoji_100k")
    ]


def seconds(work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def against_peer(data: Data) -> None:
    header("`check`", "Seconds", "Peer", "Faster by", "MB", "Peer's MB")
    for name, rows, pairs in (
        ("emoji_100k, two classes", two_classes(data), 3),
        ("tweets_lang", data.rows("tweets_lang"), 1),
    ):
        path = data.write("speed", rows)
        runs = [(timed(*LABELSIFT, "check", path), peer(path)) for _ in range(pairs)]
        times = [median(run.seconds for run in each) for each in zip(*runs, strict=True)]
        ratio = median(theirs.seconds / ours.seconds for ours, theirs in runs)
        line(name, *(f"{took:.1f}" for took in times), f"{ratio:.1f}×", *(round(run.memory) for run in runs[0]))


def against_audit(data: Data) -> None:
    path, runs = data.write("speed", data.rows("tweets_lang")), []
    for turn in range(3):
        labelsift(store := data.work / f"night{turn}.db", "ingest", path)
        commands = ["audit"], ["nightly"], ["report", data.work / "report.html"]
        runs.append([labelsift(store, *words).seconds for words in commands])
    header("tweets_lang", "`audit`", "`nightly`", "`report`")
    line("seconds", *(f"{took:.1f}" for took in np.median(runs, 0)))
    line("in audits", *(f"{ratio:.1f}" for ratio in np.median(runs / np.array(runs)[:, :1], 0)))


def answers(data: Data) -> None:
    header(
        "100,000 examples, start-up included",
        "`top`",
        "`verdict`",
        "The next `top`, which re-ranks",
        "Re-ranking alone",
    )
    for name, rows in (("two classes", two_classes(data)), ("twenty classes", data.rows("emoji_100k"))):
        store, gold = data.work / f"{name}.db", {row["id"]: row["gold"] for row in rows}
        labelsift(store, "ingest", data.write("speed", rows))
        labelsift(store, "audit")
        top, updates = median(labelsift(store, "top").seconds for _ in range(5)), []
        for _ in range(5):
            asked = labelsift(store, "review", "--next", 40, "--format", "jsonl").rows()
            verdicts = "".join(json.dumps({"id": row["id"], "label": gold[row["id"]]}) + "\n" for row in asked)
            updates.append((labelsift(store, "verdict", "-", stdin=verdicts).seconds, labelsift(store, "top").seconds))
        verdict, renewed = np.median(updates, 0)
        line(name, *(f"{took:.2f} s" for took in (top, verdict, renewed, renewed - top)))


def run(data: Data, parts: list[str]) -> None:
    for part in (against_peer, against_audit, answers):
        if not parts or part.__name__ in parts:
            part(data)
