import uuid

import pytest
from hypothesis import settings

import clusters
import mongod
from labelsift.models.vw_processes import processes_kept
from support import Shell, posts

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

ON_CLUSTERS = [pytest.param(kind, marks=pytest.mark.cluster) for kind in ("replica set", "sharded")]


@pytest.fixture(scope="session", autouse=True)
def warm_workers():
    with processes_kept():
        yield


@pytest.fixture(scope="session")
def mongo():
    with mongod.running() as server:
        yield server


@pytest.fixture(scope="session")
def replicas():
    with clusters.replica_set("set", 3) as servers:
        yield servers


@pytest.fixture(scope="session")
def router():
    with clusters.sharded() as server:
        yield server


@pytest.fixture
def shell_on(request, tmp_path):
    """Makes a `Shell` on a new store of a kind."""
    shells = []

    def make(kind):
        name = f"test{uuid.uuid4().hex}"
        if kind == "sqlite":
            store = tmp_path / f"{name}.db"
        elif kind == "replica set":
            store = clusters.address(request.getfixturevalue("replicas"), "set", name)
        elif kind == "sharded":
            clusters.shard(request.getfixturevalue("router"), name)
            store = f"{request.getfixturevalue('router').url}/{name}"
        else:
            store = f"{request.getfixturevalue('mongo').url}/{name}"
        shells.append(Shell(store, tmp_path))
        return shells[-1]

    yield make
    for process in (process for shell in shells for process in shell.started):
        process.kill()
        process.wait()


@pytest.fixture
def sh(shell_on):
    return shell_on("sqlite")


@pytest.fixture(params=["sqlite", "mongo"])
def both(request, shell_on):
    return shell_on(request.param)


@pytest.fixture(params=["sqlite", "mongo", *ON_CLUSTERS])
def every(request, shell_on):
    return shell_on(request.param)


@pytest.fixture
def audited():
    """Fills a shell's store with synthetic posts, a tenth of them wrong, and audits it. Gives the truth."""

    def fill(shell, count=800, **options):
        rows, truth = posts(count, **options)
        shell.ingest(rows)
        shell("config", "repeats=1", "shuffles=2")
        shell("audit")
        return truth

    return fill
