"""What a row of a verdict file means."""

import re
from pathlib import Path

import pytest
from openpyxl import load_workbook

from exports import EXPORTS, TEXTS, table

CASES = Path(__file__).parent.parent / "stream" / "cases"


@pytest.fixture
def asked(sh, audited):
    audited(sh, 200)
    return sh.rows("top", "-n", 3)


def test_accept_needs_only_an_id(sh, asked):
    sh.verdict([{"id": asked[0]["id"], "verdict": "accept"}])
    assert sh.exported()[asked[0]["id"]] == asked[0]["suggested"] != asked[0]["label"]


def test_a_question_that_was_left_alone_is_no_verdict(sh, asked):
    first, *rest = sh.rows("review", "--next", 3)
    assert "1 verdict: batch 2" in sh.verdict([first | {"verdict": "keep"}, *rest])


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


def judged(sh):
    return {batch["reviewer"]: batch["size"] for batch in sh.json("history")["batches"] if batch["kind"] != "ingest"}


def tickets(numbers, label=None):
    return table([{"id": i, "text": f"ticket {n}", "label": label or "xy"[n % 2]} for i, n in enumerate(numbers)])


@pytest.mark.parametrize("numbers", [[3, 2, 1, 0], [0, 1, 2, 3, 5, 4], [10, 11, 2]])
def test_renumbered_ids_change_nothing(sh, numbers):
    sh.ingest(tickets(range(6)))
    path = sh.file(tickets(numbers, "x"))
    assert "another tool's" in sh.fails("verdict", path)
    assert not judged(sh)
    sh("verdict", path, "--id", "none")
    assert {int(id_) for id_, label in sh.exported().items() if label == "x"} == {0, 2, 4, *numbers} - {10, 11}


def test_one_retyped_text_spoils_only_its_row(sh):
    sh.ingest(tickets(range(4)))
    assert "line 5 was not matched" in sh.verdict(tickets([0, 1, 2, 99], "x").replace("1,ticket 1", "1.0,Ticket  1!"))
    assert list(sh.exported().values()) == ["x", "x", "x", "y"]


@pytest.mark.parametrize("tool", EXPORTS)
def test_each_tools_annotators_are_reviewers(sh, tool):
    sh.ingest([{"text": text, "label": "other"} for text in TEXTS])
    sh.verdict(EXPORTS[tool], "--id", "none", "--new-labels")
    assert {name.removeprefix("label-studio:"): size for name, size in judged(sh).items()} == {"1": 2, "2": 1}
    assert list(sh.exported().values()) == ["other", "delivery", "other"]


@pytest.mark.parametrize(
    ("name", "flags", "count"),
    [
        ("headerless.csv", ("--no-header", "--text", 3, "--label", 1), 24),
        ("mongoexport.jsonl", (), 24),
        ("prodigy_binary.jsonl", (), 15),
        ("rasa_nlu.yml", (), 24),
        ("folders", (), 8),
        ("votes_long.csv", (), 72),
        ("doccano_ann_b.jsonl", (), 24),
    ],
)
def test_what_can_be_ingested_can_be_verdicts(sh, name, flags, count):
    sh("ingest", CASES / name.replace("_b.", "_a."), *flags)
    assert f"{count} verdicts" in sh("verdict", CASES / name, *flags).stderr


def test_the_changes_of_one_store_can_be_read_into_another(sh, shell_on):
    other = shell_on("sqlite")
    for each in (sh, other):
        each.ingest(tickets(range(4)))
    sh.verdict([{"id": 0, "label": "y"}, {"id": 1, "verdict": "drop"}])
    other.verdict(sh("export", "--changes").stdout)
    assert other.exported() == sh.exported() == {"0": "y", "2": "x", "3": "y"}


def test_a_sheet_forgives_slips_and_lists_the_rest_by_row(sh, asked):
    sh("review", "--next", 8, "--reviewer", "first", "-o", path := sh.folder / "queue.xlsx")
    book = load_workbook(path)
    sheet, (rule,) = book.active, book.active.data_validations.dataValidation
    assert (str(rule.sqref), rule.formula1) == ("F2:F9", "answers!$A$1:$A$9")
    assert {"keep", "ja"} <= {row[0] for row in book["answers"].values}
    assert sheet["B2"].alignment.wrap_text and "Under verdict" in sheet["J1"].value
    other = next(label for label in ("ja", "ru") if label != sheet["C6"].value)
    cells = {"F2": " JA ", "F3": "Keep. ", "F4": "acept", "F5": "ja/ru", "C6": other, "J7": "drop", "G8": "ru"}
    for cell, value in cells.items():
        sheet[cell] = value
    book.save(path)
    notes = sh("verdict", path).stderr
    assert re.findall(r"line (\d+) was not", notes) == list("45678")
    assert all(words in notes for words in ("did you mean 'accept'", "under 'current'", "2 verdicts", "1 left blank"))
    assert (sh.exported()[sheet["A2"].value], list(judged(sh))) == ("ja", ["first"])
    sh("verdict", path, "--reviewer", "second")
    assert list(judged(sh)) == ["first", "second"]


def test_a_letter_or_a_shrug_is_not_called_a_new_label(sh):
    sh.ingest([{"id": str(n), "text": f"text {n}", "label": "en"} for n in range(4)])
    notes = sh("verdict", sh.file("id,verdict\n0,keep\n1,k\n2,Skip\n3,?\n", "sheet.csv")).stderr
    assert "did you mean 'keep'" in notes
    assert notes.count("leave the cell blank") == 2
    assert "--new-labels" not in notes


@pytest.mark.parametrize("column", ["corrected_label", "New Label", "label_fixed", "correction"])
def test_corrections_beside_the_old_labels_are_not_read_as_keeps(sh, column):
    sh.ingest([{"id": "1", "text": "one", "label": "x"}, {"id": "2", "text": "two", "label": "y"}])
    path = sh.file(f"id,text,label,{column}\n1,one,x,y\n2,two,y,\n", "sheet.csv")
    assert f"{column!r}: name one with --label" in sh.fails("verdict", path)
    assert "1 left blank" in sh("verdict", path, "--label", column).stderr
    assert sh.exported() == {"1": "y", "2": "y"}


def test_rows_that_contradict_each_other_are_named_and_neither_is_taken(sh):
    sh.ingest(tickets(range(4)))
    clash = [{"id": 0, "label": "y"}, {"id": 0, "verdict": "drop"}]
    assert "line 1: line 2 says otherwise of '0'" in sh.fails("verdict", sh.file(clash))
    said = sh.verdict([*clash, {"id": 1, "label": "x"}, {"id": 1, "label": "X"}])
    assert "line 2 was not matched: line 1 says otherwise of '0'" in said
    assert sh.exported() == {"0": "x", "1": "x", "2": "x", "3": "y"}
