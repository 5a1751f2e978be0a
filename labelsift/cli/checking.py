"""check"""

from contextlib import ExitStack
from itertools import islice
from typing import Any

import click

from labelsift.cli import options
from labelsift.cli.auditing import LIST_FORMATS, describe_run
from labelsift.cli.terminal import note, progress_bar, show_suspects
from labelsift.service import checking
from labelsift.service.findings import findings_text


@click.command()
@click.argument("file", type=options.FILE)
@options.count
@options.formats(*LIST_FORMATS)
@options.reading
@options.detector
@options.modelling
def check(file: str, count: int, format_: str, **flags: Any) -> None:
    """List a file's most doubtful labels, leaving nothing behind.

    \b
    labelsift check tickets.csv -n 50
    """

    asked = options.audit_options(flags)
    with ExitStack() as stack:
        with progress_bar() as progress:
            found = stack.enter_context(checking.check(file, options.read_options(flags), asked, progress))
        describe_run(found.run, found.wrong, note)
        note(f"other findings: {findings_text(found.findings.counts())}; `findings` lists them from a store")
        show_suspects((each.row() for each in islice(found.suspects, count or None)), format_)


COMMANDS = [check]
