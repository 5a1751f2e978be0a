"""Speed as ratios within one run. Each time is the best of several, since a shared machine only ever adds."""

import json
import time

import numpy as np
from vowpalwabbit import Workspace

from benchmarks.common import LABELSIFT, Data, average_precision, fastest, header, labelsift, line, timed
from benchmarks.ranking import check, peer, precision_of
from labelsift.features import ngrams, reference
from labelsift.features.texts import Texts
from labelsift.models.contract import Rows
from labelsift.models.vw import VwModel
from labelsift.stream.cleaning import clean_text


def two_classes(data: Data) -> list[dict]:
    return [
        row | dict.fromkeys(("label", "gold"), "heart" if row["label"] == "❤" else "other")
        for row in data.rows("emoji_100k")
    ]


def seconds(work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def features(data: Data) -> None:
    texts = [row["text"] for row in data.rows("emoji_100k")[:20_000]]

    def compiled() -> bytes:
        hashed = ngrams.featurize([clean_text(text) for text in texts])
        return bytes(ngrams.training_lines(hashed, ["1"], np.zeros(len(texts))))

    plain = seconds(lambda: "".join(reference.training_line("1", clean_text(text)) for text in texts).encode())
    readable = seconds(lambda: "".join(reference.readable_features(clean_text(text)) for text in texts).encode())
    fast = min(seconds(compiled) for _ in range(4))
    header("Text to Vowpal Wabbit's bytes, 20,000 tweets", "Seconds", "Against the compiled path")
    for name, took in (("compiled", fast), ("plain reference", plain), ("plain, unhashed characters only", readable)):
        line(name, took, f"{took / fast:.0f}×")


def floor(data: Data, rows: list[dict]) -> float:
    """Vowpal Wabbit's own time for an audit's two passes of training and one of predicting, over a ready file."""
    classes, labels = np.unique([row["label"] for row in rows], return_inverse=True)
    model, path = VwModel(len(classes)), data.work / "ready.vw"
    with path.open("wb") as file:
        for hashed, some in Rows(Texts.of([clean_text(row["text"]) for row in rows]), labels, 1).features:
            file.write(ngrams.training_lines(hashed, model.heads(), some))
    common = ["--quiet", "--data", str(path), *model.arguments()]
    steps = [[], [], ["--testonly", "--predictions", str(data.work / "predictions")]]
    return min(seconds(lambda: [Workspace(arg_list=common + step).finish() for step in steps]) for _ in range(3))


def against_peer(data: Data) -> None:
    header("`check`", "Seconds", "Peer", "Faster by", "MB", "Peer's MB", "Against the floor", "AP", "Peer's AP")
    for name, rows, peer_runs in (
        ("emoji_100k, two classes", two_classes(data), 3),
        ("tweets_lang", data.rows("tweets_lang"), 1),
    ):
        path, ours, theirs = data.write("speed", rows), [], []
        for _ in range(peer_runs):
            ours += [timed(*LABELSIFT, "check", path) for _ in range(2)]
            theirs.append(peer(path))
        best, other = fastest([*ours, timed(*LABELSIFT, "check", path)]), fastest(theirs)
        noisy = any(row["label"] != row["gold"] for row in rows)
        scores = {row["id"]: row["score"] for row in other.rows()}
        line(
            name, f"{best.seconds:.1f}", f"{other.seconds:.1f}", f"{other.seconds / best.seconds:.1f}×",
            round(best.memory), round(other.memory), f"{best.seconds / floor(data, rows):.1f}×",
            *([precision_of(rows, check(path)), average_precision(rows, scores)] if noisy else ["", ""]),
        )  # fmt: skip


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
        top, updates = fastest(labelsift(store, "top") for _ in range(5)), []
        for _ in range(5):
            asked = labelsift(store, "review", "--next", 40, "--format", "jsonl").rows()
            verdicts = "".join(json.dumps({"id": row["id"], "label": gold[row["id"]]}) + "\n" for row in asked)
            updates.append((labelsift(store, "verdict", "-", stdin=verdicts).seconds, labelsift(store, "top").seconds))
        verdict, renewed = np.min(updates, 0)
        line(name, *(f"{took:.2f} s" for took in (top.seconds, verdict, renewed, renewed - top.seconds)))


def run(data: Data, parts: list[str]) -> None:
    for part in (features, against_peer, answers):
        if not parts or part.__name__ in parts:
            part(data)
