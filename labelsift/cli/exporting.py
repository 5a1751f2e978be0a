"""report, export"""

import click

from labelsift.cli import options
from labelsift.cli.terminal import note, progress_bar
from labelsift.report.export import format_for
from labelsift.service import exporting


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
    "--format",
    "format_",
    type=click.Choice(["jsonl", "csv", "xlsx", "parquet", "vw", "fasttext", "label-studio"]),
    help="[default: by the file's name, else jsonl]",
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
def export(format_: str | None, output: str | None, changes: bool, as_input: bool, where: tuple[str, ...]) -> None:
    """Write the data set with its current labels and kept fields.

    \b
    labelsift export -o clean.parquet
    labelsift export --as-input -o tickets.corrected.csv
    labelsift export --changes --format csv
    """

    view = options.opened()
    with progress_bar(beside_output=output in (None, "-")) as progress:
        if as_input:
            own = exporting.as_input(view, output, format_=format_, changes=changes, where=where)
            exporting.write_as_input(view, own, options.output_to(output, str(own.shape.format)), progress)
        else:
            table, format_ = exporting.exported(view, changes=changes, where=where), format_ or format_for(output)
            exporting.write_table(view, table, format_, options.output_to(output, format_), progress)


COMMANDS = [report, export]
