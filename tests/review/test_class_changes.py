import pytest

import labelsift
from support import posts, wrong_ids


@pytest.fixture
def merged(sh):
    """A store in which the two commonest true labels are both called `mixed`. Gives those two, and the truth."""
    rows, truth = posts(900, wrong=0)
    parts = sorted(set(truth.values()), key=list(truth.values()).count)[-2:]
    rows = [row | {"label": "mixed" if row["label"] in parts else row["label"]} for row in rows]
    sh.ingest(rows[:800])
    sh("config", "repeats=1", "shuffles=2")
    return parts, truth, rows[800:]


def answer_next(sh, truth, count):
    asked = sh.rows("review", "--next", count)
    sh.verdict([{"id": row["id"], "label": truth[row["id"]]} for row in asked])
    return asked


def test_a_split_asks_about_its_rows_first_and_assigns_the_rest_as_one_batch(sh, merged):
    parts, truth, _ = merged
    size = sh.json("labels")["mixed"]
    assert "16 or more verdicts" in sh("labels", "split", "mixed", *parts).stderr
    assert "assigned" not in sh("labels", "split", "mixed", *parts).stderr
    assert {(row["label"], row["suggested"]) for row in answer_next(sh, truth, 20)} == {("mixed", None)}
    assert {row["suggested"] for row in sh.rows("review", "--next", 10)} <= set(parts)
    assert {row["suggested"] for row in sh.rows("review", "--next", 5, "--suggested", parts[0])} == {parts[0]}
    reviewed = sh.exported()
    assert "would assign" in sh("labels", "split", "mixed", *parts, "--dry-run").stderr and sh.exported() == reviewed
    with labelsift.Dataset(sh.store) as data:
        done = data.split_label("mixed", *parts)
    assert done["waiting"] == sh.json("labels").get("mixed", 0)
    assert len(wrong_ids(sh.exported(), truth)) < 0.1 * size
    sh("undo", done["assigned_by"])
    assert sh.exported() == reviewed
    sh("nightly")
    assert sh.exported() == reviewed


def test_nights_assign_arrivals_and_never_suggest_or_predict_the_retired_label(sh, merged):
    parts, truth, later = merged
    sh("nightly")
    sh("labels", "split", "mixed", *parts)
    texts = "\n".join(row["text"].replace("\n", " ") for row in later)
    assert "mixed" not in sh("predict", "--lines", "-", stdin=texts).stdout
    answer_next(sh, truth, 20)
    sh("nightly")
    sh.ingest(later)
    sh("nightly")
    assert len(wrong_ids(sh.exported(), truth)) < 45
    assert "mixed" not in sh.exported("suggested").values()
    assert "mixed" not in sh("predict", "--lines", "-", stdin=texts).stdout
    assert "retired" in sh.fails("relabel", "--to", "mixed", stdin=later[0]["id"])


def test_rows_that_people_gave_the_retired_label_wait_like_the_others(sh, merged):
    parts, truth, _ = merged
    sh("audit")
    kept, ordered = [id_ for id_, label in sh.exported().items() if label == "mixed"][:2]
    sh.verdict([{"id": kept, "label": "mixed"}], "--reviewer", "first")
    sh("relabel", "--to", "mixed", stdin=ordered)
    sh("labels", "split", "mixed", *parts)
    assert {kept, ordered} <= {row["id"] for row in sh.rows("top", "-n", 0, "--label", "mixed")}
    sh.verdict([{"id": id_, "label": truth[id_]} for id_ in (kept, ordered)], "--reviewer", "second")
    assert not {kept, ordered} & wrong_ids(sh.exported(), truth)


def test_a_retired_label_waits_for_review_until_that_is_undone(sh, audited):
    audited(sh)
    counts = sh.json("labels")
    rare, common = min(counts, key=counts.get), max(counts, key=counts.get)
    assert {row["label"] for row in sh.rows("review", "--next", 5, "--label", common, "--reviewer", "a")} == {common}
    assert f"{counts[rare]} examples are left" in sh("labels", "retire", rare).stderr
    asked = sh.rows("review", "--next", 10, "--reviewer", "b")
    assert all(row["label"] == rare != row["suggested"] for row in asked)
    sh("nightly")
    assert sh.json("labels")[rare] <= counts[rare] and rare not in sh.exported("suggested").values()
    sh("undo", 2)
    assert rare in sh.exported("suggested").values()
    assert "two new labels" in sh("labels", "split", rare, "other", code=2).stderr


def test_a_split_does_not_turn_earlier_answers_into_mistakes(sh, merged):
    parts, truth, _ = merged
    sh("judge", "m", "--answers", sh.file([{"id": id_, "label": label} for id_, label in sh.exported().items()]))
    sh("labels", "split", "mixed", *parts)
    answer_next(sh, truth, 20)
    sh("nightly")
    assert next(row["accuracy"] for row in sh.json("annotators") if row["name"] == "m") > 0.95
