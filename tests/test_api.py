import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest

import labelsift
from payloads import skeet
from servers import Jetstream
from support import posts, wait_for

ROWS, TRUTH = posts(400)


def test_a_frame_in_and_a_ranked_frame_out_that_joins_back(capfd):
    frame = pd.DataFrame(
        {"Body": [row["text"] for row in ROWS], "class": pd.Categorical([row["label"] for row in ROWS])}
    )
    frame.index = frame.index * 3 + 1
    frame.loc[1, "class"], frame.loc[4, "Body"] = np.nan, None
    before = frame.copy()
    with pytest.warns(UserWarning, match="1 without a label"):
        ranked = labelsift.check(frame, repeats=1)
    assert ranked.columns.tolist() == [
        "id",
        "text",
        "label",
        "given_label",
        "suggested",
        "score",
        "copies",
        "supported",
    ]
    assert sorted(ranked.index) == frame.index[1:].tolist()
    assert ranked["score"].is_monotonic_decreasing
    assert frame.join(ranked).loc[ranked.index[:10]].eval("Body == text and label != suggested").all()
    assert ranked.attrs["tally"]["unlabelled"] == 1
    assert frame.equals(before)
    assert capfd.readouterr() == ("", "")


def test_it_ranks_as_the_command_does(sh):
    scores = labelsift.check(pd.DataFrame(ROWS)).set_index("id")["score"]
    assert all(scores[row["id"]] == row["score"] for row in sh.rows("check", sh.file(ROWS), "-n", 0))


def test_mistakes_are_named():
    with pytest.raises(labelsift.LabelsiftError, match="unique"):
        labelsift.check(pd.DataFrame(ROWS + ROWS[:1]))
    with pytest.raises(labelsift.LabelsiftError, match="no detector 'best'"):
        labelsift.check(ROWS, detector="best")
    with pytest.raises(TypeError, match="colour"):
        labelsift.check(ROWS, colour="red")


def test_a_script_with_no_main_guard_works_under_spawn(tmp_path):
    pd.DataFrame(ROWS).to_csv(tmp_path / "rows.csv", index=False)
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing, labelsift\n"
        "multiprocessing.set_start_method('spawn')\n"
        "print(len(labelsift.check('rows.csv', jobs=2, repeats=1)))\n"
    )
    assert subprocess.check_output([sys.executable, script], cwd=tmp_path) == b"400\n"


def test_a_dataset_from_ingest_to_export(both):
    with labelsift.Dataset(both.store) as dataset:
        assert dataset.ingest(pd.DataFrame(ROWS))["stored"] == 400
        dataset.config(repeats=1, shuffles=2)
        assert dataset.audit()["examples"] == 400
        asked = dataset.review(5)
        assert dataset.verdict(asked.assign(label=asked["id"].map(TRUTH)))["verdicts"] == 5
        changes = dataset.relabel(top=3)
        assert dataset.explain(changes["id"][0])["history"][0]["by"] == "model"
        dataset.undo(changes["batch"][0])
        assert set(dataset.top(3)["id"]) == set(changes["id"])
        assert dataset.nightly(rounds=1)["model_changes"] == 12
        assert dataset.predict(["el tren llegó tarde"])["label"].tolist() == ["es"]
        assert dataset.to_frame()["label"].value_counts().to_dict() == dataset.status()["labels"]


def test_follow_stops_when_told(sh):
    stop = threading.Event()
    threading.Thread(target=lambda: wait_for(lambda: sh.count() == 2) and stop.set()).start()
    with Jetstream([skeet(1), skeet(2)]).serving() as url, labelsift.Dataset(sh.store) as dataset:
        assert dataset.follow("bluesky", url=url, stop=stop)["stored"] == 2
