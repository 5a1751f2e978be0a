"""Real MongoDB servers on loopback, for the demo, the tests and the benchmarks.

`mongod` comes from PATH, or else is installed from conda-forge into .tools/. Running this file does that.
"""

import asyncio
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pymongo import MongoClient
from pymongo.errors import PyMongoError

PREFIX = Path(__file__).resolve().parent.parent / ".tools" / "mongodb"


async def _install() -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], ["mongodb"], virtual_packages=VirtualPackage.detect())
    await install(records, PREFIX, show_progress=False)


def program(name: str) -> str:
    if found := shutil.which(name) or shutil.which(name, path=PREFIX / "bin"):
        return found
    print(f"installing MongoDB from conda-forge into {PREFIX}", file=sys.stderr)
    asyncio.run(_install())
    return str(PREFIX / "bin" / name)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """It can be stopped and started again, on the same port and data."""

    def __init__(self, folder: Path, name: str, flags: tuple[str, ...]) -> None:
        self.port = free_port()
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"mongodb://{self.host}"
        self._log = folder / "log"
        self._command = [program(name), "--bind_ip", "127.0.0.1", "--port", str(self.port), "--nounixsocket", *flags]
        if name == "mongod":
            self._command += ["--dbpath", str(folder), "--wiredTigerCacheSizeGB", "0.5"]

    def start(self) -> None:
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log)
        deadline = time.monotonic() + 90
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.admin("ping")
                return
            except PyMongoError:
                time.sleep(0.1)
        self.stop()
        raise RuntimeError(f"{self._command[0]} did not start:\n{self._log.read_text()[-2000:]}")

    def admin(self, *command, **arguments):
        with MongoClient(self.url, directConnection=True, serverSelectionTimeoutMS=500) as client:
            return client.admin.command(*command, **arguments)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


@contextmanager
def running(*flags: str, name: str = "mongod") -> Iterator[Server]:
    with tempfile.TemporaryDirectory(prefix="labelsift-mongo-") as folder:
        server = Server(Path(folder), name, flags)
        server.start()
        try:
            yield server
        finally:
            server.stop()


if __name__ == "__main__":
    program("mongod")
