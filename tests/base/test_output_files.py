"""Every file that a command writes: what is refused, and what a failure or a kill leaves."""

import json
import os
import stat
import subprocess
import sys

import pytest

from labelsift.base.errors import LabelsiftError
from labelsift.base.output_files import output_file
from payloads import skeet
from servers import Jetstream
from support import jsonl, stopped, wait_for

GOOD = [{"id": i, "text": f"text {i}", "label": "ab"[i % 2]} for i in range(20)]
WITH_ONE_BAD = jsonl(GOOD) + "{broken\n"


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def another_name(path, kind):
    if kind == "itself":
        return path
    (os.symlink if kind == "symlink" else os.link)(path, alias := path.with_name("alias"))
    return alias


@pytest.fixture(params=["unnamed", "named"])
def either_draft(request, monkeypatch):
    if request.param == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)


@pytest.mark.parametrize("kind", ["itself", "symlink", "hard link"])
def test_no_command_writes_over_the_store(sh, kind):
    sh.ingest(GOOD)
    path = another_name(sh.folder / sh.store, kind)
    for words in (("ingest", sh.file(GOOD), "--rejects"), ("ingest", "-", "--rejects"), ("export", "-o")):
        assert "the store itself" in sh.fails(*words, path)
        for ending in ("-wal", "-shm", "-journal"):
            assert "belongs to the store" in sh.fails(*words, sh.store + ending)
    assert sh.count() == 20


@pytest.mark.parametrize("kind", ["itself", "symlink", "hard link"])
def test_rejects_never_replace_an_input(sh, kind):
    source = sh.file(WITH_ONE_BAD)
    assert "input" in sh.fails("ingest", sh.file(GOOD, "first"), source, "--rejects", another_name(source, kind))
    assert source.read_text() == WITH_ONE_BAD


def test_rejects_never_replace_a_text_in_an_ingested_folder(sh):
    (sh.folder / "data" / "a").mkdir(parents=True)
    text = sh.file("a text", "data/a/1.txt")
    os.link(text, sh.folder / "alias")
    for path in (text, sh.folder / "alias"):
        assert "input" in sh.fails("ingest", sh.folder / "data", "--rejects", path)


def test_rejects_never_replace_what_standard_input_comes_from(sh):
    source = sh.file(WITH_ONE_BAD)
    with source.open() as file:
        redirected = sh.start("ingest", "--rejects", source, stdin=file)
    piped = sh.start("ingest", "--rejects", source)
    assert b"this command's input" in redirected.communicate()[1]
    assert b"other than rejected records" in piped.communicate(source.read_bytes())[1]
    assert (redirected.returncode, piped.returncode, source.read_text()) == (1, 1, WITH_ONE_BAD)


def test_a_failed_ingest_still_lists_its_rejects(sh):
    rejects = sh.file("earlier", "rejects")
    sh.fails("ingest", sh.file(b"ARROW1"), "--encoding", "ascii", "--text", "nothing", "--rejects", rejects)
    assert rejects.read_text() == "earlier"
    sh.fails("ingest", sh.file("{broken\n", "bad.jsonl"), "--rejects", rejects)
    assert json.loads(rejects.read_text())["line"] == 1


def test_the_rejects_of_an_open_pipe_can_be_read_meanwhile(sh):
    rejects = sh.file('{"source":"earlier","line":1,"reason":"why"}\n', "rejects")
    process = sh.start("ingest", "--rejects", rejects)
    process.stdin.write((jsonl(GOOD * 20) + WITH_ONE_BAD + jsonl(GOOD)).encode())
    process.stdin.flush()
    wait_for(lambda: "stdin" in rejects.read_text())
    stopped(process)
    assert json.loads(rejects.read_text())["line"] == 421


def test_following_again_keeps_the_rejects_of_the_last_time(sh):
    rejects = sh.file(earlier := '{"source":"bluesky","line":1,"reason":"why"}\n', "rejects")
    with Jetstream([skeet(1)]).serving() as url:
        process = sh.start("follow", "bluesky", "--url", url, "--rejects", rejects)
        wait_for(sh.count)
        stopped(process)
    assert rejects.read_text() == earlier


def test_a_replaced_file_keeps_its_mode_and_links_and_a_new_one_follows_the_umask(tmp_path, either_draft):
    (usual := tmp_path / "usual").touch()
    (private := tmp_path / "private").touch(0o600)
    for path in (another_name(private, "symlink"), tmp_path / "new"):
        with output_file(path, store=None) as file:
            file.write(b"new")
    assert (private.read_text(), mode_of(private), mode_of(tmp_path / "new")) == ("new", 0o600, mode_of(usual))
    assert sorted(os.listdir(tmp_path)) == ["alias", "new", "private", "usual"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, either_draft):
    (path := tmp_path / "out").write_text("old")
    with pytest.raises(LabelsiftError, match="No space"), output_file(path, store=None) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["out"])


@pytest.mark.parametrize("setup", ["", "vars(os).pop('O_TMPFILE', None)"])
def test_a_killed_write_leaves_nothing_for_others_and_nothing_for_good(tmp_path, setup):
    (path := tmp_path / "out").write_text("old")
    program = f"""
import os
from labelsift.base.output_files import output_file
{setup}
with output_file({str(path)!r}, store=None) as file:
    file.write(bytes(100_000))
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -9
    assert path.read_text() == "old"
    assert all(mode_of(left) == 0o700 for left in tmp_path.iterdir() if left != path)
    with output_file(tmp_path / "other", store=None):
        pass
    assert sorted(os.listdir(tmp_path)) == ["other", "out"]


def test_a_log_that_standard_output_is_appended_to_keeps_its_lines(sh):
    sh.ingest(GOOD)
    with (log := sh.file("earlier\n", "log")).open("ab") as file:
        sh.start("export", "-o", "/dev/stdout", stdout=file).communicate()
    assert log.read_text().startswith('earlier\n{"id":"0"')
