"""`follow`, against servers on loopback. After each fault the store holds every post exactly once."""

import json
import os
import random
import resource
import threading
import time

import psutil
import pytest

import clusters
import mongod
from labelsift import Dataset
from labelsift.errors import LabelsiftError, StoreUnavailableError
from labelsift.stream import ingester
from labelsift.stream.pump import pumped
from payloads import frame, skeet, sse, status, uri
from servers import Jetstream, mastodon_server, websocket_server
from support import Shell, stopped, wait_for


def events(count):
    return [skeet(number) for number in range(1, count + 1)]


def finish(shell, process, count):
    wait_for(lambda: shell.count() == count)
    notes = stopped(process)
    assert sorted(row["id"] for row in shell.rows("export")) == sorted(uri(n) for n in range(1, count + 1))
    return notes


def read_until(process, words):
    while words not in (line := process.stderr.readline().decode()):
        assert line, f"the process ended without saying {words!r}"


@pytest.mark.parametrize(("path", "filter_name"), [("/subscribe", "wantedCollections"), ("", "collections")])
def test_it_resumes_through_dropped_stalled_and_cut_connections(both, path, filter_name):
    server = Jetstream(events(150), ["drop", "stall", "cut", "busy", "slow"])
    with server.serving() as url:
        notes = finish(both, both.start("follow", "bluesky", "--url", url + path, "--silence", 1.5), 150)
    assert all(words in notes for words in ("silent for 1.5 s", "HTTP 429); trying again in 1 s", "ConsumerTooSlow"))
    assert "rejected" not in notes
    assert "cursor" not in server.requests[0]
    assert all("cursor" in query and query[filter_name] == ["app.bsky.feed.post"] for query in server.requests[1:])


def test_kill_at_random_moments_loses_nothing(both):
    server, rng = Jetstream(events(2_000), pause=0.002), random.Random(0)
    with server.serving() as url:
        for attempt in range(1, 5):
            process = both.start("follow", "bluesky", "--url", url)
            wait_for(lambda attempt=attempt: len(server.requests) >= attempt)
            time.sleep(rng.uniform(0.4, 1.1))
            process.kill()
            process.wait()
        process = both.start("follow", "bluesky", "--url", url)
        read_until(process, "connected")
        finish(both, process, 2_000)
    assert int(server.requests[-1]["cursor"][0]) > 1


def test_a_gap_that_cannot_be_filled_is_reported(sh):
    server = Jetstream(events(5))
    with server.serving() as url:
        finish(sh, sh.start("follow", "bluesky", "--url", url), 5)
        server.events, server.oldest = events(12), 10
        process = sh.start("follow", "bluesky", "--url", url)
        wait_for(lambda: sh.count() == 8)
        assert "cannot be filled" in stopped(process)


def test_mongodb_stopped_and_restarted(tmp_path):
    with mongod.running() as database, Jetstream(events(1_500), pause=0.002).serving() as url:
        shell = Shell(f"{database.url}/posts", tmp_path)
        process = shell.start("follow", "bluesky", "--url", url)
        wait_for(shell.count)
        database.stop()
        read_until(process, "retrying")
        database.start()
        assert "the store is back" in finish(shell, process, 1_500)


def test_a_full_disk_under_mongodb(tmp_path):
    """The server's own fail point gives the error of a full disk."""
    with mongod.running("--setParameter", "enableTestCommands=1") as database:
        shell = Shell(f"{database.url}/posts", tmp_path)
        with Jetstream(events(1_500), pause=0.002).serving() as url:
            process = shell.start("follow", "bluesky", "--url", url)
            wait_for(shell.count)
            full = {"failCommands": ["insert"], "errorCode": 14031}
            database.admin("configureFailPoint", "failCommand", mode="alwaysOn", data=full)
            read_until(process, "disk space")
            database.admin("configureFailPoint", "failCommand", mode="off")
            finish(shell, process, 1_500)


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs Linux's prlimit")
def test_a_full_disk_under_sqlite(sh):
    """A limit on file size makes the process's writes fail as they do on a full disk."""
    with Jetstream(events(1_500), pause=0.002).serving() as url:
        process = sh.start("follow", "bluesky", "--url", url)
        wait_for(sh.count)
        psutil.Process(process.pid).rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        read_until(process, "disk space")
        psutil.Process(process.pid).rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        finish(sh, process, 1_500)


@pytest.mark.cluster
def test_ingestion_survives_a_primary_stepping_down(shell_on, replicas):
    shell = shell_on("replica set")
    with Jetstream(events(4_000), pause=0.002).serving() as url:
        process = shell.start("follow", "bluesky", "--url", url)
        wait_for(shell.count)
        old = clusters.primary(replicas)
        old.admin("replSetStepDown", 30, secondaryCatchUpPeriodSecs=10)
        assert shell.count() < 4_000
        finish(shell, process, 4_000)
    assert clusters.primary(replicas) is not old


def test_reading_ahead_is_bounded():
    source = iter(range(1_000))
    items = pumped(source, 10, lambda: None, threading.Event())
    assert next(items) == 0
    time.sleep(0.3)
    assert next(source) <= 13


def with_token(token):
    return {"env": os.environ | {"MASTODON_TOKEN": token}}


def test_mastodon_events_survive_a_cut_and_the_gap_is_reported(both):
    cut = b'event: update\ndata: {"content": "\xc3'
    connections = [
        (sse("update", status(1)) + sse("update", status(2))).encode() + cut,
        (sse("delete", "1") + sse("update", status(3)) + sse("update", status(4))).encode(),
    ]
    with mastodon_server(connections, "s3cret") as url:
        process = both.start("follow", "mastodon", "--url", url, **with_token("s3cret"))
        wait_for(lambda: both.count() == 3)
        notes = stopped(process)
    assert sorted(both.exported()) == [f"https://example.org/{number}" for number in (2, 3, 4)]
    assert "cannot be filled" in notes
    assert "4 stored, 1 deletes, 1 rejected" in notes


def test_a_quiet_mastodon_websocket_that_answers_pings_is_kept(sh):
    seen = []

    def handler(connection):
        seen.append((connection.request.path, connection.request.headers["Authorization"]))
        time.sleep(2.5)
        connection.send(json.dumps(frame("update", status(1))))

    with websocket_server(handler) as url:
        process = sh.start("follow", "mastodon", "--url", url, "--silence", 1, **with_token("s3cret"))
        wait_for(sh.count)
        stopped(process)
    assert seen == [("/api/v1/streaming?stream=public", "Bearer s3cret")]


def test_a_refused_token_stops_it_and_is_not_shown(sh):
    with mastodon_server([], "right") as url:
        process = sh.start("follow", "mastodon", "--url", url, **with_token("s3cret"))
        notes = process.communicate(timeout=60)[1].decode()
    assert process.returncode == 1
    assert "refused the token: set MASTODON_TOKEN" in notes
    assert "s3cret" not in notes


def test_stopping_on_a_full_disk_leaves_the_cursor_before_the_unwritten_posts(sh, monkeypatch):
    stop, add = threading.Event(), ingester.add_arrivals

    def failing(view, arrivals):
        if view.counts().labelled:
            stop.set()
            raise StoreUnavailableError("the disk is full")
        return add(view, arrivals)

    with Jetstream(events(900), pause=0.003).serving() as url:
        with monkeypatch.context() as patch, Dataset(sh.store) as dataset, pytest.raises(LabelsiftError, match="full"):
            patch.setattr(ingester, "add_arrivals", failing)
            dataset.follow("bluesky", stop=stop, url=url)
        finish(sh, sh.start("follow", "bluesky", "--url", url), 900)


def test_the_token_follows_a_redirect_to_the_streaming_address(sh):
    with mastodon_server([sse("update", status(1)).encode()], "s3cret") as url:
        process = sh.start("follow", "mastodon", "--url", f"{url}/moved", **with_token("s3cret"))
        wait_for(sh.count)
        assert "1 stored" in stopped(process)
