"""The processes that Vowpal Wabbit runs in, and the files that it reads and writes."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from labelsift.base.errors import LabelsiftError
from labelsift.base.temporary import remove_abandoned, temporary_folder

_lock = threading.Lock()
_idle: list["VwProcess"] = []
_keepers = 0


class VwProcess:
    """A child process that runs Vowpal Wabbit, with the paths of its three files."""

    def __init__(self) -> None:
        self._folder = ExitStack()
        folder = self._folder.enter_context(temporary_folder())
        self.data, self.model, self.predictions = (folder / n for n in ("data", "model", "predictions"))
        command, pipe = [sys.executable, "-P", str(Path(__file__).with_name("vw_worker.py"))], subprocess.PIPE
        # Its weights are read at random, so huge pages save a quarter of its time where glibc can ask for them.
        environment = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1", **os.environ}
        # In a session of its own it misses Ctrl-C, which is ours to handle. Windows has process groups instead.
        self._child = subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            text=True,
            env=environment,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def run(self, arguments: list[str]) -> None:
        """Run over `data` with these flags, and wait for the end."""
        source = ["--quiet", "--data", os.devnull, "--cache_file", str(self.data)]
        assert self._child.stdin and self._child.stdout
        self._child.stdin.write(json.dumps([*source, *arguments]) + "\n")
        self._child.stdin.flush()
        answer = self._child.stdout.readline()
        if failure := json.loads(answer) if answer else "its process died":
            raise LabelsiftError(f"Vowpal Wabbit failed ({failure}): check free memory, and disk space under TMPDIR")

    def close(self) -> None:
        """End the process, and remove its files."""
        with self._folder, suppress(BrokenPipeError), self._child:
            self._child.kill()


@contextmanager
def processes_kept() -> Iterator[None]:
    """Starting a process costs more than a small training, so within this block they are used again."""
    global _keepers
    with _lock:
        if not _keepers:
            remove_abandoned()
        _keepers += 1
    try:
        yield
    finally:
        with _lock:
            _keepers -= 1
            while _idle and not _keepers:
                _idle.pop().close()


@contextmanager
def vw_process() -> Iterator[VwProcess]:
    """An idle process, or a new one."""
    with processes_kept():
        with _lock:
            process = _idle.pop() if _idle else VwProcess()
        try:
            yield process
        except BaseException:
            process.close()
            raise
        # ext4 sends an overwritten file to the disk at once, while a new one can live and die in the cache.
        for file in (process.data, process.model, process.predictions):
            file.unlink(missing_ok=True)
        _idle.append(process)
