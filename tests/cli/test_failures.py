"""How a command ends when it is interrupted early, or when too much of its input is unusable."""

import signal
import subprocess
import sys

import pytest

import labelsift
from support import jsonl


def with_rejects(bad):
    """A hundred records, of which `bad` cannot be used."""
    return [{"id": n, "text": f"text {n}", "label": "ab"[n % 2]} for n in range(100 - bad)] + [{"id": "x"}] * bad


def test_ingest_fails_if_over_a_tenth_of_a_file_is_rejected(sh):
    sh("ingest", sh.file(with_rejects(10)))
    path = sh.file(with_rejects(11))
    assert "11 of 100 records were rejected" in sh.fails("ingest", path)
    assert sh.count() == 90
    sh("ingest", path, "--max-rejected", 0.11)
    with path.open() as file:
        redirected = sh.start("ingest", stdin=file)
    (piped := sh.start("ingest")).communicate(path.read_bytes())
    assert (redirected.wait(), piped.returncode) == (1, 0)


def test_so_does_the_api(sh):
    with labelsift.Dataset(sh.store) as dataset:
        for data in (with_rejects(95), sh.file(jsonl(with_rejects(95)))):
            with pytest.raises(labelsift.LabelsiftError, match="95 of 100 records were rejected"):
                dataset.ingest(data)
        with pytest.warns(UserWarning, match="95 rejected"):
            dataset.ingest(with_rejects(95), max_rejected=1)


def test_ctrl_c_while_the_command_is_being_imported_prints_nothing():
    program = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, args: event == "import" and args[0] == "numpy" and os.kill(os.getpid(), signal.SIGINT))
from labelsift.__main__ import main
main()
"""
    result = subprocess.run([sys.executable, "-c", program, "status"], capture_output=True)
    assert (result.returncode, result.stderr) == (-signal.SIGINT, b"")
