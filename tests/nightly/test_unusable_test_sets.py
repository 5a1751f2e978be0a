"""Test sets that can measure nothing."""

from support import posts


def test_the_ingested_file_is_refused_as_gold(sh):
    rows = [*posts(60)[0], {"id": "bare", "text": "@someone", "label": "en"}]
    sh.ingest(rows)
    for command in ("evaluate", "nightly"):
        assert "leaves none to train on" in sh.fails(command, "--gold", sh.file(rows[:-1], "gold.jsonl"))
    assert sh.json("status")["last_good_night"] is None


def test_a_report_needs_no_labels_in_the_test_split(sh):
    rows = [row | {"split": "train"} for row in posts(60)[0]]
    sh.ingest([*rows, {"id": "t", "text": "yet to be labelled", "label": None, "split": "test"}], "--split", "split")
    sh("audit", "--repeats", 1)
    assert "label the test split's rows" in sh.fails("evaluate")
    sh("report", path := sh.folder / "report.html")
    assert 'id="helped"' not in path.read_text()
