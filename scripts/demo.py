"""The main job on the synthetic sample, in a store that is removed afterwards."""

import argparse
import subprocess
import sys
import tempfile
from contextlib import ExitStack

import mongod
import synthetic

parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
parser.add_argument("--mongo", action="store_true", help="use a real MongoDB server, started for the purpose")
arguments = parser.parse_args()

with ExitStack() as stack:
    if arguments.mongo:
        store = f"{stack.enter_context(mongod.running()).url}/demo"
    else:
        store = f"{stack.enter_context(tempfile.TemporaryDirectory())}/demo.db"
    print(f"The sample is synthetic: made-up posts in five languages, a tenth mislabelled. The store is {store}")
    for command in ("ingest --binary en -", "audit", "top -n 20"):
        print(f"\n$ labelsift {command}", flush=True)
        piped = synthetic.sample() if command.startswith("ingest") else ""
        program = [sys.executable, "-m", "labelsift", "--store", store, *command.split()]
        subprocess.run(program, input=piped, text=True, check=True)
