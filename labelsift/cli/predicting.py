"""predict"""

import io
import sys
from typing import Any

import click

from labelsift.cli import options
from labelsift.cli.terminal import note, progress_bar, show_table, standard_output
from labelsift.models.model_file import read_model
from labelsift.nightly.published_model import published_predictor
from labelsift.report.export import FORMATS
from labelsift.report.formats import Table
from labelsift.service import predicting
from labelsift.service.predicting import MOST_RUNNERS_UP, PredictOptions, Row


@click.command()
@click.argument("file", type=options.FILE, default="-")
@click.option("--model", metavar="FILE", help="Use this file from `export --model`, and no store.")
@click.option("--lines", is_flag=True, help="The input is plain text. Each line is answered as soon as it comes.")
@click.option("--top", type=click.IntRange(1, MOST_RUNNERS_UP), metavar="K", help="Also list the K likeliest labels.")
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    default=0.0,
    metavar="P",
    help="Give no label below this probability.",
)
@options.formats("jsonl", "csv", "table")
@options.text_fields
def predict(
    file: str, model: str | None, lines: bool, top: int | None, min_confidence: float, format_: str, **flags: Any
) -> None:
    """Label new texts with the store's newest model, or with a model file.

    \b
    labelsift predict new.csv
    labelsift predict new.csv --model tickets.model --top 3
    echo "my card has not arrived" | labelsift predict --lines
    """

    read = options.read_options(flags | {"input_format": "lines" if lines else flags["input_format"]})
    asked, fields = PredictOptions(top, min_confidence), None
    with progress_bar(beside_output=True) as progress:
        predictor = read_model(model) if model else published_predictor(options.opened())
        for rows in predicting.predict(predictor, file, read, asked, progress):
            is_first = fields is None
            fields = fields or asked.fields(pairs=any("text_pair" in row for row in rows))
            _show(rows, fields, format_, header=is_first)
    if fields is None:
        note("no text was found" + ("" if lines else "; for plain text, one example a line, give --lines"))
        _show([], asked.fields(), format_, header=True)


def _show(rows: list[Row], fields: list[str], format_: str, *, header: bool) -> None:
    """Print one group of answers at once, since the program that wrote the texts may be waiting for them."""
    if format_ == "table":
        show_table(rows, sorted(fields, key=lambda name: name.startswith("text")), header=header)
    else:
        written = io.BytesIO()
        FORMATS[format_].write(Table.of(rows, fields), written)
        data = written.getvalue()
        standard_output().write(data.partition(b"\n")[2] if format_ == "csv" and not header else data)
    sys.stdout.flush()


COMMANDS = [predict]
