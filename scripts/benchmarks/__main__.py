"""Run one benchmark. Each module of this package that defines `run(data, parts)` is one."""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.common import Data

# The sources are searched, since importing every benchmark would load every peer library.
NAMES = sorted(path.stem for path in Path(__file__).parent.glob("[!_]*.py") if b"\ndef run(" in path.read_bytes())

parser = argparse.ArgumentParser(prog="scripts/benchmark")
parser.add_argument("name", choices=NAMES)
parser.add_argument("folder", type=Path, help="gzipped JSON Lines with id, text, label and gold")
parser.add_argument(
    "parts",
    nargs="*",
    help="only these sets, or the tables that these functions print; for faults a count, for serve and cluster sizes",
)
arguments = parser.parse_args()
with tempfile.TemporaryDirectory(prefix="labelsift-benchmark-") as work:
    import_module(f"benchmarks.{arguments.name}").run(Data(arguments.folder, Path(work)), arguments.parts)
