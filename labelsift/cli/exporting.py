"""The commands `report` and `export`."""

from typing import Any

import click

from labelsift.cli import options
from labelsift.cli.terminal import note, progress_bar, standard_output
from labelsift.report.export import DATA_SET_FORMATS
from labelsift.service import exporting, predicting


@click.command()
@click.argument("file", type=click.Path(dir_okay=False))
def report(file: str) -> None:
    """Write one HTML page, which works offline.

    \b
    labelsift report report.html
    """

    exporting.report(options.opened(), file)
    note(f"wrote {file}")


@click.command()
@click.option(
    "--format", "format_", type=click.Choice(list(DATA_SET_FORMATS)), help="[default: by the file's name, else jsonl]"
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True),
    metavar="FILE",
    help="[default: standard output]",
)
@click.option("--changes", is_flag=True, help="Only the examples that were relabelled or dropped, and by whom.")
@click.option(
    "--as-input", is_flag=True, help="The ingested file's own columns, order and types, with labels corrected."
)
@options.where
@click.option(
    "--model", type=click.Path(dir_okay=False), metavar="FILE", help="Write the model that `predict` uses, and no rows."
)
def export(output: str | None, model: str | None, format_: str | None, **flags: Any) -> None:
    """Write the data set with its current labels and kept fields.

    \b
    labelsift export -o clean.parquet
    labelsift export --as-input -o tickets.corrected.csv
    labelsift export --changes --format csv
    labelsift export --model tickets.model
    """
    if model:
        if output or format_ or any(flags.values()):
            raise click.UsageError("--model writes the model to its own FILE: leave out the other options.")
        predicting.export_model(options.opened(), model)
        note(f"wrote {model}")
        return
    asked, path = exporting.ExportOptions(format_, **flags), None if output == "-" else output
    with progress_bar(beside_output=not path) as progress:
        exporting.export(options.opened(), path or standard_output(), asked, progress)


COMMANDS = [report, export]
