"""The `labelsift` command. Commands parse, call the service and print."""

import gc
import logging
import os
import signal
import sys
from typing import Any

import click

from labelsift import __version__
from labelsift.cli import auditing, changing, ingesting, reporting, reviewing, scheduled
from labelsift.cli.terminal import safe, show_notes
from labelsift.errors import LabelsiftError, UsageError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
            return result
        except UsageError as error:
            raise click.UsageError(safe(str(error))) from None
        except LabelsiftError as error:
            raise click.ClickException(safe(str(error))) from None
        except BrokenPipeError:
            # Python flushes standard output once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)
        except OSError as error:
            where = f" ({error.filename})" if error.filename else ""
            raise click.ClickException(
                f"{error.strerror}{where}: check paths, and free space there and in TMPDIR"
            ) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option(
    "--store",
    envvar="LABELSIFT_STORE",
    default="labelsift.db",
    metavar="PATH|URL",
    help="A SQLite file, or mongodb://HOST/DATABASE. Also LABELSIFT_STORE.  [default: labelsift.db]",
)
@click.version_option(__version__, prog_name="labelsift", message="%(prog)s %(version)s")
@click.pass_context
def cli(ctx: click.Context, store: str) -> None:
    """Find, review and fix the wrong labels in a growing set of short texts.

    \b
    labelsift check tickets.csv
    labelsift ingest tickets.csv && labelsift audit && labelsift review
    """
    ctx.obj = store
    ctx.with_resource(show_notes())


@cli.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands and flags in a shell.

    \b
    eval "$(labelsift completion bash)"
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(cli, {}, "labelsift", "_LABELSIFT_COMPLETE").source())


for _module in (ingesting, auditing, reviewing, changing, scheduled, reporting):
    for _command in _module.COMMANDS:
        cli.add_command(_command)


def main() -> None:
    # Leaving by an exception removes temporary files and frees the store's lease.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Batches hold many small records and no cycles, so frequent collections only waste time.
    gc.set_threshold(200_000)
    # Dask would add pages of tracebacks to our one line about a lost scheduler.
    logging.getLogger("distributed.client").disabled = True
    try:
        cli(prog_name="labelsift")
    except SystemExit as end:
        # The store is closed by now, yet pymongo's exit handler would wait half a second for a sleeping thread.
        if "pymongo" in sys.modules and end.code == 0:
            sys.stdout.flush()
            os._exit(0)
        raise
