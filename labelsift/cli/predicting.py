"""predict"""

from itertools import chain, islice
from typing import Any

import click

from labelsift.cli import options
from labelsift.cli.terminal import note, progress_bar, show_rows
from labelsift.nightly.published_model import PREDICTION_FIELDS
from labelsift.service import auditing


@click.command()
@click.argument("file", type=options.FILE, default="-")
@click.option("--lines", is_flag=True, help="The input is plain text, one example a line.")
@options.formats("jsonl", "csv", "table")
@options.text_fields
def predict(file: str, lines: bool, format_: str, **flags: Any) -> None:
    """Label new texts with the newest model.

    \b
    labelsift predict new.csv
    echo "my card has not arrived" | labelsift predict --lines
    """

    flags |= {"input_format": "lines" if lines else flags["input_format"]}
    with progress_bar(beside_output=True) as progress:
        rows = auditing.predict(options.opened(), file, options.read_options(flags), progress)
        if not (first := list(islice(rows, 1))):
            note("no text was found; for plain text, one example a line, give --lines")
        show_rows(chain(first, rows), PREDICTION_FIELDS, format_)


COMMANDS = [predict]
