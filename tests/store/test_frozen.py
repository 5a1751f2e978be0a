"""Stores of every released format, written by scripts/freeze_store.py, must keep opening whole."""

import json
import lzma
from pathlib import Path

import bson
import pytest
from pymongo import MongoClient

FROZEN = Path(__file__).parent.parent / "frozen"


@pytest.mark.parametrize("version", [1])
def test_a_frozen_store_opens_whole_and_goes_on_working(both, version):
    if both.store.startswith("mongodb"):
        with MongoClient(both.store) as client:
            for item in bson.decode_all(lzma.decompress((FROZEN / f"format-{version}.bson.xz").read_bytes())):
                client.get_default_database()[item["collection"]].insert_one(item["document"])
    else:
        Path(both.store).write_bytes(lzma.decompress((FROZEN / f"format-{version}.sqlite.xz").read_bytes()))
    expected = json.loads((FROZEN / f"format-{version}.json").read_text(encoding="utf-8"))

    rows = both.rows("export")
    assert [{name: row[name] for name in old} for row, old in zip(rows, expected["export"], strict=True)] == [
        old | {"score": pytest.approx(old["score"], abs=0.01)} for old in expected["export"]
    ]
    history = both.json("history")
    assert [(batch["kind"], batch["size"], batch["undone"]) for batch in history["batches"]] == [
        tuple(batch) for batch in expected["batches"]
    ]
    assert (len(history["runs"]), len(history["nights"])) == (2, 1)
    assert both.json("config")["reviewers"] == 2
    assert "Cyrillic" in both("rules", "show").stdout
    assert both.rows("predict", both.file("text\nдоброе утро поезд опять опоздал\n"))[0]["label"] == "ru"
    assert "1 deleted" in both.ingest([expected["deleted"]])
    both("undo", len(expected["batches"]))
    both("nightly")
    assert both.rows("top")
