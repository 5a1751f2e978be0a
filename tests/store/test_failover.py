"""A replica set with MongoDB's default election times."""

import pytest

import clusters
from labelsift.store.mongo import MongoBackend
from labelsift.store.opening import open_store
from payloads import skeet, uri
from support import Shell, posts, wait_for

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def servers():
    flags = "--setParameter", "enableTestCommands=1"
    with clusters.replica_set("default", 3, *flags, quick_elections=False) as members:
        yield members


@pytest.mark.parametrize("command", ["ingest", "audit", "nightly"])
def test_a_job_survives_the_death_of_the_primary(servers, tmp_path, monkeypatch, command):
    shell = Shell(clusters.address(servers, "default", command), tmp_path)
    shell.ingest(posts(200)[0])
    shell("config", "repeats=1", "shuffles=2", "rounds=1")
    old, put, killed = wait_for(lambda: clusters.primary(servers)), MongoBackend.put, []

    def dying(*arguments):
        killed.append(killed or old.stop())
        put(*arguments)

    monkeypatch.setattr(MongoBackend, "put", dying)
    shell(command, *[shell.file(posts(200, seed=1)[0])] * (command == "ingest"))
    old.start()
    assert killed
    assert shell.count() == (400 if command == "ingest" else 200)
    with open_store(shell.store) as store:
        assert len((store.nights if command == "nightly" else store.runs).history()) == (command != "ingest")
    wait_for(lambda: old.admin("hello")["secondary"])


def test_lagging_secondaries_are_never_read(servers, tmp_path):
    primary = wait_for(lambda: clusters.primary(servers))
    lagging = next(server for server in servers if server is not primary)
    shell = Shell(f"{clusters.address(servers, 'default', 'lag')}&readPreference=secondaryPreferred", tmp_path)
    shell.ingest([skeet(1)])
    lagging.admin("configureFailPoint", "stopReplProducer", mode="alwaysOn")
    for number in range(2, 20, 2):
        shell.ingest([skeet(number), skeet(number + 1, None, "delete", rkey=number)])
        assert list(shell.exported()) == [uri(1)]
    lagging.admin("configureFailPoint", "stopReplProducer", mode="off")
