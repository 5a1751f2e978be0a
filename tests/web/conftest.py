import shutil
import sqlite3
from contextlib import closing

import pytest

from support import Shell, posts


@pytest.fixture(scope="session")
def audited_once(tmp_path_factory):
    """300 posts in five languages, a tenth of them wrong. One of those has a copy, whose id is `copy`."""
    folder = tmp_path_factory.mktemp("audited")
    shell, (rows, truth) = Shell(folder / "posts.db", folder), posts(300)
    wrong = next(row for row in rows if row["label"] != truth[row["id"]])
    shell.ingest([*rows, wrong | {"id": "copy"}])
    shell("config", "repeats=1", "shuffles=2")
    shell("audit")
    return shell.store


@pytest.fixture
def ready(sh, audited_once):
    """A shell on its own copy of the audited posts, which is far quicker than another audit."""
    with closing(sqlite3.connect(audited_once)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    shutil.copy(audited_once, sh.store)
    return sh


@pytest.fixture(params=["sqlite", "mongo"])
def ready_on_both(request, shell_on, audited):
    if request.param == "sqlite":
        return request.getfixturevalue("ready")
    audited(shell := shell_on("mongo"), 300)
    return shell
