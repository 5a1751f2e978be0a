"""Annotators and reviewers."""

import random
from statistics import fmean

import pytest

from support import posts

LANGUAGES = ["en", "es", "id", "ja", "ru"]


def test_a_careless_annotator_is_named_and_outvoted(both):
    rows, truth = posts(400, wrong=0)
    rng, votes = random.Random(0), []
    for row in rows:
        careless = "ja" if row["label"] != "ja" and rng.random() < 0.5 else row["label"]
        votes += [row | {"annotator": "model-a"}, row | {"annotator": "model-b", "label": careless}]
    blank = {"id": "blank", "text": "", "author": "nobody"}
    both.ingest(
        [*votes, blank | {"annotator": "model-a", "label": "ru"}, blank | {"annotator": "model-b", "label": "ja"}]
    )
    assert [(row["labels"], row["accuracy"]) for row in both.json("annotators")] == [(401, None)] * 2
    both("audit", "--repeats", 1)
    worst, best = both.json("annotators")
    assert (worst["name"], worst["confusion"]["label"], worst["confusion"]["suggested"]) == ("model-b", "ja", "en")
    assert worst["accuracy"] == pytest.approx(fmean(v["label"] == truth[v["id"]] for v in votes[1::2]), abs=0.02)
    assert best["accuracy"] > 0.98
    assert both.exported("suggested") == truth | {"blank": "ru"}


def test_a_reviewers_slips_are_estimated(sh, audited):
    truth, rng = audited(sh, 400), random.Random(0)
    for name, rate, ids in (("careful", 0, list(truth)[:100]), ("hasty", 0.3, list(truth)[80:180])):
        said = {id_: rng.choice(LANGUAGES) if rng.random() < rate else truth[id_] for id_ in ids}
        sh.verdict([{"id": id_, "label": label} for id_, label in said.items()], "--reviewer", name)
    found = {row["name"]: row["accuracy"] for row in sh.json("annotators")}
    assert found["careful"] > 0.97
    assert found["hasty"] == pytest.approx(fmean(label == truth[id_] for id_, label in said.items()), abs=0.08)
