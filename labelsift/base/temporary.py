"""Temporary folders, which hold texts, and which the next job removes if their own was killed.

A job locks its folders. The system frees a lock when its process dies, so a living job's is never taken for dead.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PREFIX = "labelsift-job-"


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Raises `BlockingIOError` if another holds the folder, and `FileNotFoundError` if another has removed it."""
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        folder.stat()
        yield
    finally:
        os.close(descriptor)


def _prefix(parent: Path | None) -> str:
    """Among the user's own files, the folder is hidden."""
    return f".{_PREFIX}" if parent else _PREFIX


def remove_abandoned(parent: Path | None = None) -> None:
    """Remove the folders of killed jobs from `parent`, or from the system's temporary folder."""
    if sys.platform == "win32":  # Without locks, a killed job's folder cannot be told from a living one's.
        return
    for folder in Path(parent or tempfile.gettempdir()).glob(f"{_prefix(parent)}*"):
        with suppress(OSError), _locked(folder):
            shutil.rmtree(folder)


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    """A new folder that only this user can enter, in `parent` or in the system's temporary folder."""
    remove_abandoned(parent)
    with ExitStack() as stack:
        while True:
            folder = Path(tempfile.mkdtemp(prefix=_prefix(parent), dir=parent))
            try:
                stack.enter_context(_locked(folder))
            except (BlockingIOError, FileNotFoundError):
                continue  # Another job came by before the lock was taken, and is removing the folder.
            except (ImportError, OSError):
                pass  # Where there are no locks, nobody removes it either.
            break
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder
