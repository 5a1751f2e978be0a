"""What a row of a verdict file means."""

import pytest


@pytest.fixture
def asked(sh, audited):
    audited(sh, 200)
    return sh.rows("top", "-n", 3)


def test_accept_needs_only_an_id(sh, asked):
    sh.verdict([{"id": asked[0]["id"], "verdict": "accept"}])
    assert sh.exported()[asked[0]["id"]] == asked[0]["suggested"] != asked[0]["label"]


def test_a_question_that_was_left_alone_is_no_verdict(sh, asked):
    first, *rest = sh.rows("review", "--next", 3)
    assert "1 verdict: batch 1" in sh.verdict([first | {"verdict": "keep"}, *rest])


def test_a_verdict_on_a_text_that_was_edited_since_is_not_applied(sh, asked):
    sh.ingest([{"id": asked[0]["id"], "text": "something else", "label": asked[0]["label"]}])
    assert "has changed since" in sh.verdict([row | {"verdict": "accept"} for row in asked])
    assert [sh.exported()[row["id"]] for row in asked[:2]] == [asked[0]["label"], asked[1]["suggested"]]


def test_label_studios_flat_rows_are_a_vote_each(sh, asked):
    rows = [{"labelsift_id": asked[0]["id"], "annotator": i, "verdict": v} for i, v in enumerate(["ru", "ru", "ja"])]
    sh.verdict(rows)
    assert sh.exported()[asked[0]["id"]] == "ru"


def test_a_label_newer_than_the_audit_is_exported(sh, asked):
    sh.verdict([{"id": asked[0]["id"], "label": "fr"}], "--new-labels")
    assert sh.exported()[asked[0]["id"]] == "fr"
