import sqlite3

import pytest

import mongod
from support import Shell


def test_only_ingest_creates_a_store(both):
    for command in ("top", "audit", "status", "export", "nightly"):
        assert f"there is no store at {both.store}" in both.fails(command)


def test_other_files_are_left_alone(sh, tmp_path):
    data = sh.file("text,label\na,b\n", "data.csv")
    assert "not a labelsift store" in Shell(data, tmp_path).fails("ingest", data)
    assert data.read_text() == "text,label\na,b\n"
    sqlite3.connect(sh.store).execute("CREATE TABLE mine (x)")
    assert "another program's data" in sh.fails("ingest", data)


@pytest.mark.parametrize(
    ("path", "cause"), [("/db?authSource=hunter2", "check that the server runs"), ("", "DATABASE")]
)
def test_a_bad_address_is_named_without_its_password(tmp_path, path, cause):
    port = mongod.free_port()
    message = Shell(f"mongodb://user:hunter2@127.0.0.1:{port}{path}", tmp_path).fails("status")
    assert f"127.0.0.1:{port}" in message
    assert cause in message
    assert "hunter2" not in message


def test_a_refused_password_is_named_and_not_shown(mongo, tmp_path):
    message = Shell(f"mongodb://user:hunter2@{mongo.host}/db", tmp_path).fails("status")
    assert "refused access" in message
    assert "hunter2" not in message


def test_settings_are_checked_and_stored(both):
    both.ingest("text,label\na,b\n")
    both("config", "rounds", 2)
    both("config", "retention-days=30", "policy=flip")
    assert {"rounds": 2, "retention_days": 30, "policy": "flip"}.items() <= both.json("config").items()
    assert "folds of an audit" in both.fails("config", "folds", 1)
    assert "the settings are" in both.fails("config", "colour", "red")
    both("config", "rounds", "none")
    assert both.json("config", "rounds") == {"rounds": 5}
