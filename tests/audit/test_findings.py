"""Leaks, near-duplicates, outliers and overlaps, and whether the changes helped."""

import random
import shlex

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelsift.audit.findings.similarity import similarity
from labelsift.features import reference
from labelsift.features.texts import Texts
from support import posts


def distinct(count, seed=0):
    """Texts of two classes that share no phrase."""
    rng = random.Random(seed)
    letters = {"a": "abcdefghijklm", "b": "nopqrstuvwxyz"}
    words = {label: ["".join(rng.choices(each, k=6)) for _ in range(60)] for label, each in letters.items()}
    return [
        {"id": f"r{i}", "text": " ".join(rng.sample(words["ab"[i % 2]], 7)), "label": "ab"[i % 2]} for i in range(count)
    ]


def edited(text, turn):
    return [text.upper(), text[:9] + text[10:], f"well {text} thanks", text.partition(" ")[2]][turn % 4]


@given(st.text("abc é", max_size=30), st.text("abc é", max_size=30))
def test_similarity_is_the_share_of_common_trigrams(first, second):
    one, other = (set(reference.grams(text)[2]) for text in (first, second))
    expected = 2 * len(one & other) / max(1, len(one) + len(other))
    assert similarity(Texts.of([first, second]), np.array([0]), np.array([1]))[0] == pytest.approx(expected)


def test_near_duplicates_conflicts_first_and_dropping_them_leaves_one_of_each(both):
    rows = distinct(200)
    twins = [row | {"id": f"t{i}", "text": edited(row["text"], i)} for i, row in enumerate(rows[:12])]
    twins[6]["label"] = "b"
    both.ingest([*rows, *twins, rows[0] | {"id": "copy"}])
    found = both.rows("findings", "-n", 0)
    assert {(row["id"], row["other_id"]) for row in found} == {("copy", "r0"), *((f"t{i}", f"r{i}") for i in range(12))}
    assert [(row["id"], row["why"]) for row in found if row["group"] == 1] == [("t6", "labels conflict")]
    assert len(both.rows("findings", "--similarity", 1)) == 4
    assert "--kind" in both("findings", "--format", "ids", code=2).stderr
    both("relabel", "--drop", stdin=both("findings", "--kind", "near-duplicate", "--format", "ids").stdout)
    assert (set(both.exported()), both.rows("findings")) == ({row["id"] for row in rows}, [])
    both("undo", 1)
    assert both.rows("findings", "-n", 0) == found


def test_leaks_by_text_and_by_group(sh):
    rows = [row | {"split": "train" if i < 150 else "test", "author": row["id"]} for i, row in enumerate(distinct(200))]
    for i in range(8):
        rows[150 + i]["text"] = edited(rows[i]["text"], i)
    rows[160]["author"], rows[171]["text"] = "r20", rows[170]["text"]
    assert "9 leaks" in sh("check", sh.file(rows), "--repeats", 1).stderr
    sh.ingest(rows)
    found = {row["id"]: (row["other_id"], row["why"]) for row in sh.rows("findings", "--kind", "leak")}
    expected = {f"r{150 + i}": (f"r{i}", "near-duplicate" if i % 4 else "copy") for i in range(8)}
    assert found == expected | {"r160": ("r20", "shared group")}


def test_outliers_are_not_the_wrong_labels_and_overlaps_come_with_their_cure(sh):
    rows, _ = posts(900, wrong=0.05)
    odd = ["zwölf boxkämpfer jagen viktor quer", "γρήγορη καφέ αλεπού", "1234 5678 90", "kırmızı şemsiye uçtu gitti"]
    sh.ingest([row | {"label": "en us"} if row["label"] == "en" and i % 3 == 0 else row for i, row in enumerate(rows)])
    sh.ingest([{"id": f"odd{i}", "text": text, "label": "es"} for i, text in enumerate(odd)])
    assert "run `labelsift audit`" in sh.fails("findings", "--kind", "outlier")
    sh("audit", "--repeats", 1)
    assert {row["id"] for row in sh.rows("findings", "--kind", "outlier", "-n", 4)} == {f"odd{i}" for i in range(4)}
    (overlap,) = sh.rows("findings", "--kind", "overlap")
    assert overlap["why"] == "labelsift labels merge 'en us' en"
    sh(*shlex.split(overlap["why"])[1:])
    assert sh.rows("findings", "--kind", "overlap") == []


def test_evaluate_tells_a_gain_from_noise_and_from_harm(sh):
    rows, truth = posts(500, wrong=0)
    rows = [row | {"label": "en"} if row["label"] == "es" and i % 5 else row for i, row in enumerate(rows)]
    sh.ingest(rows)
    sh("config", "shuffles=2")
    assert "no test set" in sh.fails("evaluate")
    gold = sh.file([row | {"text": f"{row['text']}!"} for row in posts(200, seed=1, wrong=0)[0]], "gold")
    assert "nothing to compare" in sh("evaluate", "--gold", gold).stdout
    sh("relabel", "--drop", stdin=rows[0]["id"])
    assert sh.json("evaluate", "--gold", gold)["conclusion"] == "the gain is within noise"
    sh("relabel", "--to", "es", stdin="\n".join(id_ for id_, true in truth.items() if true == "es"))
    found = sh.json("evaluate", "--gold", gold)
    assert 0 < found["low"] < found["after"] - found["before"] < found["high"]
    assert found["macro_f1"]["low"] > 0
    assert [each["label"] for each in found["classes"] if each["after"] > each["before"]] == ["es"]
    sh("relabel", "--to", "ja", stdin="\n".join(id_ for id_, true in truth.items() if true == "en"))
    assert "done harm" in sh("evaluate", "--gold", gold).stdout


def test_a_test_split_is_named_as_unreviewed_also_in_the_report(sh, audited):
    sh.ingest([row | {"split": "test", "text": f"{row['text']}!"} for row in posts(50, seed=1)[0]])
    audited(sh, 200)
    assert "50 of the 50 test labels are unreviewed" in sh("evaluate").stdout
    sh("report", path := sh.folder / "report.html")
    assert all(words in path.read_text() for words in ("test labels are unreviewed", "Leaks: "))


def test_with_vectors_an_outlier_is_found_by_its_meaning(sh):
    topics = {"pets": "dog cat puppy kitten", "food": "soup bread pizza salad", "cars": "truck van taxi jeep"}
    rows = [
        {"text": f"{opening} the {thing} {ending}", "label": label}
        for label, things in topics.items()
        for thing in things.split()
        for opening in ("i love", "look at", "we bought", "where is")
        for ending in ("today", "again", "at home")
    ]
    sh.ingest([{"id": str(number), **row} for number, row in enumerate(rows)])
    odd = {"odd": "look at the quadratic equation again", "wrong": "look at the lorry again"}
    sh.ingest([{"id": id_, "text": text, "label": "pets"} for id_, text in odd.items()])
    sh("audit", "--repeats", 1, "--embed", "Xenova/all-MiniLM-L6-v2")
    assert [row["id"] for row in sh.rows("findings", "--kind", "outlier", "-n", 1)] == ["odd"]
