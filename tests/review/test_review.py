import csv
import json
import random
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
from openpyxl import load_workbook

from labelsift.base.metrics import average_precision
from support import posts, wrong_ids


def answer(shell, truth, count=20, *flags):
    asked = shell.rows("review", "--next", count, *flags)
    shell.verdict([{"id": row["id"], "label": truth[row["id"]]} for row in asked], *flags)
    return asked


def test_the_queue_is_mixed_stable_and_never_asks_again(both, audited):
    truth = audited(both)
    assert both.rows("review", "--next", 20) == (first := both.rows("review", "--next", 20))
    assert Counter(row["why"] for row in first) == {"doubtful": 6, "informative": 11, "random": 3}
    asked = [row["id"] for _ in range(3) for row in answer(both, truth)]
    assert len(set(asked)) == 60
    assert not set(asked) & ({row["id"] for row in both.rows("top", "-n", 0)} | wrong_ids(both.exported(), truth))
    assert both.json("status")["precision_at"]["10"] > 0.5


def test_one_group_cannot_fill_the_queue(sh):
    rows, truth = posts()
    sh.ingest([row | {"author": "bot"} if row["label"] != truth[row["id"]] else row for row in rows])
    sh("audit", "--repeats", 1)
    authors = sh.exported("author")
    assert sum(authors[row["id"]] == "bot" for row in sh.rows("review", "--next", 20) if row["why"] != "random") == 3


def test_a_verdict_covers_copies_and_the_night_covers_later_ones(sh, audited):
    copy = {"text": "Поезд опять опоздал", "label": "en"}
    sh.ingest(
        [copy | {"id": "a"}, copy | {"id": "b", "text": "@x Поезд  опять опоздал"}, copy | {"id": "c", "label": "ja"}]
    )
    audited(sh, 300)
    sh.verdict([{"id": "a", "label": "es"}])
    assert [sh.exported()[id_] for id_ in "abc"] == ["es", "es", "ja"]
    assert "nothing new" in sh.verdict([{"id": "a", "label": "es"}])
    sh.ingest([copy | {"id": "d"}])
    assert sh.json("nightly", "--rounds", 1)["copies_covered"] == 1
    assert sh.exported()["d"] == "es"
    sh("undo", 3)
    assert [sh.exported()[id_] for id_ in "abd"] == ["en"] * 3


def test_verdicts_reveal_an_error_that_the_models_have_learnt_and_this_lasts(sh):
    """A rule has labelled every text with `refund` as billing, and so the audit sees nothing wrong."""
    rng, rows, truth = random.Random(0), [], {}
    words = {"billing": "invoice charge card price fee", "shipping": "parcel courier late box address"}
    for number in range(1_500):
        true, ruled = rng.choice(list(words)), rng.random() < 0.3
        text = rng.sample(words[true].split(), 1) + rng.sample(" ".join(words.values()).split(), 2) + [f"n{number}"]
        true = "shipping" if ruled else true
        rows.append(
            {"id": str(number), "text": " ".join(text + ["refund"] * ruled), "label": "billing" if ruled else true}
        )
        truth[str(number)] = true
    sh.ingest(rows)
    sh("audit", "--repeats", 1)
    before = sh.exported("score")
    asked = {row["id"] for _ in range(8) for row in answer(sh, truth)}
    rest = [row for row in rows if row["id"] not in asked]

    def precision(scores):
        return average_precision(
            np.array([r["label"] != truth[r["id"]] for r in rest]), np.array([scores[r["id"]] for r in rest])
        )

    assert precision(before) < 0.4
    assert precision(sh.exported("score")) > 0.8
    assert sh.rows("top", "-n", 1)[0]["text"].endswith("refund")
    sh("audit", "--repeats", 1)
    assert precision(sh.exported("score")) > 0.8


def test_a_team_judges_until_it_has_enough_verdicts_and_no_tie(both, audited):
    audited(both, 300)
    both("config", "reviewers", 2)
    row = both.rows("top", "-n", 1)[0]

    def is_asked(reviewer):
        return row["id"] in [each["id"] for each in both.rows("review", "--next", 5, "--reviewer", reviewer)]

    both.verdict([{"id": row["id"], "label": row["suggested"]}], "--reviewer", "first")
    assert (is_asked("first"), is_asked("second")) == (False, True)
    both.verdict([{"id": row["id"], "label": row["label"]}], "--reviewer", "second")
    assert (is_asked("second"), is_asked("third"), both.json("status")["open_reviews"]) == (False, True, 1)
    assert both.exported()[row["id"]] == row["label"]
    both.verdict([{"id": row["id"], "label": row["suggested"]}], "--reviewer", "third")
    assert (is_asked("fourth"), both.exported()[row["id"]]) == (False, row["suggested"])


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_the_queue_goes_to_a_spreadsheet_and_back(sh, audited, suffix):
    audited(sh, 300)
    path, words = sh.folder / f"queue.{suffix}", ["accept", "Keep", " ja ", "drop", "ambiguous", None, "en"]
    asked = sh.rows("review", "--next", 7)
    sh("review", "--next", 7, "-o", path)
    if suffix == "xlsx":
        book = load_workbook(path)
        for number, word in enumerate(words, 2):
            book.active.cell(number, 6, word)
        book.active.cell(8, 1, "lost")
        book.save(path)
    else:
        header, *rows = csv.reader(path.read_text(encoding="utf-8-sig").splitlines())
        rows[6][0] = "lost"
        with path.open("w", newline="", encoding="utf-8-sig") as file:
            csv.writer(file, delimiter=";").writerows(
                [header, *([*row[:5], word] for row, word in zip(rows, words, strict=True))]
            )
    notes = sh("verdict", path).stderr
    assert all(words in notes for words in ("line 8 was not matched", "5 verdicts", "1 left blank"))
    expected = [asked[0]["suggested"], asked[1]["label"], "ja", None, asked[4]["label"]]
    assert [sh.exported().get(row["id"]) for row in asked[:5]] == expected


def test_the_queue_goes_to_label_studio_and_back(sh, audited):
    audited(sh, 300)
    sh("review", "--next", 4, "--format", "label-studio", "-o", sh.folder / "tasks.json")
    tasks = json.loads((sh.folder / "tasks.json").read_text(encoding="utf-8"))
    config, (result,) = ElementTree.parse(sh.folder / "tasks.config.xml"), tasks[0]["predictions"][0]["result"]
    assert (config.find("Choices").get("name"), config.find("Text").get("name")) == (
        result["from_name"],
        result["to_name"],
    )
    assert result["value"]["choices"][0] in [choice.get("value") for choice in config.iter("Choice")]

    def by(person, choice, **more):
        return {"completed_by": person, "result": [result | {"value": {"choices": [choice]}}]} | more

    said = [[by(1, "ja"), by(2, "ru"), by(3, "ru")], [by(1, "[drop]")], [by(1, "ja", was_cancelled=True)], []]
    export = [
        task | {"id": 900 + i, "annotations": said[i], "predictions": [7], "drafts": [by(1, "ja")]}
        for i, task in enumerate(tasks)
    ]
    assert "2 left blank" in sh.verdict(json.dumps(export, indent=2))
    labels = [sh.exported().get(task["data"]["labelsift_id"]) for task in tasks]
    assert labels == ["ru", None, tasks[2]["data"]["current"], tasks[3]["data"]["current"]]
