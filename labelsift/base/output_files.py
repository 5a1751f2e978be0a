"""The one way to write a file that the user has named. It destroys no data, and leaves no half-written file."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from labelsift.base.errors import LabelsiftError
from labelsift.base.temporary import temporary_folder

# SQLite keeps these beside a database, under its name.
_SIDE_FILE_ENDINGS = ("-wal", "-shm", "-journal")
_DATABASE_MARK = b"SQLite format 3\0"
_STDIN, _STDOUT, _STDERR = 0, 1, 2
_OWN_DESCRIPTORS = Path("/proc/self/fd")


@contextmanager
def output_file(
    path: str | Path, *, store: str | Path | None, inputs: Iterable[str | Path | None] = (), append: bool = False
) -> Iterator[IO[bytes]]:
    """Open `path` for writing. The file appears, whole, only when the block ends without an exception.

    `store` is the name of the command's store, if it has one. `inputs` are the files and folders that the command
    reads, with `-` for standard input. If `path` is any of them, under any name, it is refused. A file that is
    replaced keeps its permissions. A device or a pipe cannot be replaced, and is written to directly.

    `append` is for a log that is read while it grows: each write goes to the end of the file at once.
    """
    try:
        _refuse_own_data(Path(path), store, inputs)
        with _opened_in_place(Path(path), append) or _replacing(Path(path).resolve()) as file:
            yield file
    except BrokenPipeError:
        raise  # The reader has seen enough, which is no failure.
    except OSError as error:
        cause = error.strerror or " ".join(str(error).split())
        raise LabelsiftError(
            f"cannot write {Path(path).absolute()}: {cause}; check the folder, and free space there and in TMPDIR"
        ) from None


def _is_same_file(path: Path, other: Path | int) -> bool:
    """Whether both are one regular file, perhaps through a symbolic or hard link. `other` may be a descriptor."""
    try:
        found = path.stat()
        return stat.S_ISREG(found.st_mode) and os.path.samestat(found, os.stat(other))
    except OSError:
        return False


def _refuse_own_data(path: Path, store: str | Path | None, inputs: Iterable[str | Path | None]) -> None:
    target = Path(os.path.realpath(path))
    if store:
        for ending in ("", *_SIDE_FILE_ENDINGS):
            # A side file may not exist yet, so names are compared as well.
            own = Path(os.path.realpath(store) + ending)
            if target == own or _is_same_file(path, own):
                what = "a file that belongs to the store" if ending else "the store itself"
                raise LabelsiftError(f"{path} is {what}: name another file to write")
    if path.is_file() and not standard_stream_at(path):
        with suppress(PermissionError), path.open("rb") as file:
            if file.read(len(_DATABASE_MARK)) == _DATABASE_MARK:
                raise LabelsiftError(f"{path} is a database, perhaps another store: name another file to write")
    for name in filter(None, inputs):
        if name == "-":
            is_input = _is_same_file(path, _STDIN)
        elif (source := Path(name)).is_dir():
            is_input = target.is_relative_to(source.resolve()) or (
                path.exists() and any(_is_same_file(path, entry) for entry in source.rglob("*"))
            )
        else:
            is_input = _is_same_file(path, source)
        if is_input:
            raise LabelsiftError(f"{path} is part of this command's input: name another file to write")


def standard_stream_at(path: Path) -> int | None:
    """The descriptor of standard output or error, if that is redirected to this file.

    With `2>> log`, /dev/stderr is a link to the log, whose earlier lines must stay.
    """
    return next((descriptor for descriptor in (_STDOUT, _STDERR) if _is_same_file(path, descriptor)), None)


def _opened_in_place(path: Path, append: bool) -> IO[bytes] | None:
    """The file itself where it must not be replaced, and otherwise None."""
    buffering = 0 if append else -1
    if descriptor := standard_stream_at(path):
        return open(os.dup(descriptor), "wb", buffering)
    if append or (path.exists() and not path.is_file()):
        return path.open("ab" if append else "wb", buffering)
    return None


@contextmanager
def _replacing(target: Path) -> Iterator[IO[bytes]]:
    """Write a draft on the target's file system, and then rename it over the target.

    On Linux the draft has no name until it is complete, so a killed process leaves nothing. Elsewhere it lies in a
    hidden folder that only its owner can enter, and which the next write to the same place removes.
    """
    if target.exists() and not os.access(target, os.W_OK):
        raise LabelsiftError(f"{target} is read-only: name another file to write, or make it writable")
    with ExitStack() as stack:

        def new_draft_path() -> Path:
            return stack.enter_context(temporary_folder(target.parent)) / "draft"

        unnamed = _open_unnamed(target.parent)
        if not unnamed:
            draft = new_draft_path()
        with unnamed or draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if unnamed:
                # Python follows the link in /proc only if it is also given a descriptor, which it otherwise ignores.
                draft = new_draft_path()
                os.link(_OWN_DESCRIPTORS / str(file.fileno()), draft, src_dir_fd=file.fileno())
        if target.exists():
            _copy_permissions(target, draft)
        draft.replace(target)


def _open_unnamed(folder: Path) -> IO[bytes] | None:
    """A new file in `folder` that has no name yet, or None where the system has no such files."""
    if hasattr(os, "O_TMPFILE") and _OWN_DESCRIPTORS.is_dir():
        with suppress(OSError):
            return open(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _copy_permissions(old: Path, new: Path) -> None:
    """Give `new` the mode, access lists, group and owner of `old`, as far as this user may."""
    before = old.stat()
    with suppress(OSError):  # Some file systems have no permissions to set.
        shutil.copystat(old, new)
        new.touch()
    if hasattr(os, "chown"):
        for owner, group in ((-1, before.st_gid), (before.st_uid, -1)):
            with suppress(OSError):
                os.chown(new, owner, group)
    if new.stat().st_gid != before.st_gid:
        # What the old file's group was allowed must not pass to another group.
        new.chmod(stat.S_IMODE(before.st_mode) & ~stat.S_IRWXG)
