"""Emptying SQLite's write-ahead log, so that the text of a deleted post is gone from the disk within a minute.

A delete is first written to the log. The text stays in the main file until the log is copied there, and in the log
until that is cut. SQLite does both when the last connection closes, which under `follow` or `serve` is never.
"""

import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path

EVERY_SECONDS = 10.0
# Other writers wait while an attempt does, so it gives up soon. The next attempt makes up for it.
_WAIT_SECONDS = 0.25


class LogEraser:
    """Every open store has one, so that the log is also emptied after another process that was killed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._work, name="labelsift-log-eraser", daemon=True)
        self._thread.start()

    def _work(self) -> None:
        while not self._stopped.wait(EVERY_SECONDS):
            self._erase()

    def _erase(self) -> None:
        with suppress(OSError, sqlite3.Error):
            if Path(f"{self._path}-wal").stat().st_size:
                with closing(sqlite3.connect(f"{self._path.as_uri()}?mode=rw", _WAIT_SECONDS, uri=True)) as db:
                    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def stop(self, *, erase_now: bool) -> None:
        """A connection that has written gives `erase_now`, as another program may keep the file open."""
        self._stopped.set()
        self._thread.join()
        if erase_now:
            self._erase()
