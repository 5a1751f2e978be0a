"""Importing this runs a night, so that a process which is forked afterwards starts at once with its own work."""

import tempfile
from importlib import import_module
from pathlib import Path

from support import Shell, posts

for _module in ("labelsift.store.mongo", "labelsift.stream.live.websocket", "psutil"):
    import_module(_module)
with tempfile.TemporaryDirectory() as _folder:
    _shell = Shell(Path(_folder, "warm.db"), Path(_folder))
    _shell.ingest(posts(200)[0])
    _shell("config", "repeats=1", "shuffles=2")
    _shell("nightly", "--rounds", 1)
