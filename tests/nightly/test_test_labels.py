"""Test labels teach nothing: change them all, and nothing else moves."""

import random
import time

import pytest

from support import posts


def outcome(sh, rows, truth, *, scrambled):
    """The training rows' scores and labels after a judge, a review and two nights, and some predictions."""
    rng, labels = random.Random(0), [*sorted(set(truth.values())), "only in the test set"]
    tested = [row["id"] for row in rows if row["split"] == "test"]
    said = truth | ({id_: rng.choice(labels) for id_ in tested} if scrambled else {})
    sh.ingest([row | {"label": said[row["id"]]} if row["split"] == "test" else row for row in rows])
    sh("config", "repeats=1", "shuffles=2", "rounds=2")
    sh("audit")
    scores = sh.exported("score")
    sh("judge", "m", "--answers", sh.file([{"id": id_, "label": truth[id_]} for id_ in list(truth)[::3]]))
    sh.verdict([{"id": id_, "label": said[id_]} for id_ in list(truth)[:60]])
    for _ in range(2):
        sh("nightly", "--accept")
    new_texts = sh.file([{"id": row["id"], "text": row["text"]} for row in posts(100, seed=1)[0]])
    training = [row for row in sh.rows("export") if row["id"] not in tested]
    return [(scores[row["id"]], row["score"], row["label"]) for row in training], sh.rows("predict", new_texts)


def test_scrambling_the_test_split_moves_no_other_score_no_change_and_no_prediction(shell_on):
    rows, truth = posts(600, wrong=0.2)
    rows = [row | {"split": "train" if place % 4 else "test"} for place, row in enumerate(rows)]
    assert outcome(shell_on("sqlite"), rows, truth, scrambled=True) == outcome(
        shell_on("sqlite"), rows, truth, scrambled=False
    )


def test_retention_spares_the_test_split(sh, monkeypatch):
    sh.ingest([row | {"split": "train" if place % 4 else "test"} for place, row in enumerate(posts(200)[0])])
    later = time.time() + 3 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    sh.ingest(posts(200, seed=1)[0])
    sh("config", "repeats=1", "shuffles=2", "retention_days=1")
    assert sh.json("nightly", "--rounds", 0)["removed"] == 150
    assert len(sh.rows("export", "--where", "split=test")) == 50


def test_the_store_keeps_the_gold_rows_and_a_night_follows_their_file(sh, audited):
    audited(sh, 300)
    rows = [row | {"text": f"{row['text']}!"} for row in posts(80, seed=1, wrong=0)[0]]
    sh("config", "gold", gold := sh.file(rows[:40], "gold.jsonl"))
    assert sh.json("nightly", "--rounds", 0)["gold_rows"] == 40
    sh.file(rows, "gold.jsonl")
    night = sh.json("nightly", "--rounds", 0)
    assert (night["gold_rows"], night["model_changes"]) == (80, 0)
    predicted = [row["label"] for row in sh.rows("predict", gold)]
    accuracy = sum(label == row["label"] for label, row in zip(predicted, rows, strict=True)) / 80
    assert night["model"]["figures"]["gold_accuracy"] == sh.json("evaluate")["after"] == pytest.approx(accuracy)
    gold.unlink()
    assert len(sh.rows("predict", sh.file(rows))) == 80
    assert "gold.jsonl" in sh("nightly", "--rounds", 0).stderr
    assert sh.json("evaluate")["test_rows"] == 80
