"""review, verdict"""

import sys
from dataclasses import replace
from pathlib import Path

import click

from labelsift.cli import options
from labelsift.cli.terminal import note, plural, show_suspects


@click.command()
@click.option(
    "--next", "count", type=click.IntRange(1), metavar="N", help="Print the next N questions, and ask nothing."
)
@click.option(
    "--format",
    "format_",
    type=click.Choice(["table", "jsonl", "ids", "csv", "xlsx", "label-studio"]),
    help="How to print them. csv and xlsx are sheets to fill in.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False),
    metavar="FILE",
    help="Write them here. Label Studio's config goes beside it.",
)
@click.option("--random", "only_random", is_flag=True, help="Ask only about a random sample, to estimate what remains.")
@options.reviewer
def review(count: int | None, format_: str | None, output: str | None, only_random: bool, reviewer: str | None) -> None:
    """Judge doubtful labels, one key each. Every verdict re-ranks the rest.

    \b
    labelsift review
    labelsift review --next 200 -o queue.xlsx
    """
    from labelsift.relabel.changes import known_labels
    from labelsift.relabel.queue import next_questions
    from labelsift.relabel.verdicts import default_reviewer
    from labelsift.report import export, formats, label_studio

    if not count and (format_ or output or not (sys.stdin.isatty() and sys.stdout.isatty())):
        raise click.UsageError("The review screen needs a terminal. To print or save questions, give --next N.")
    store, reviewer = options.opened(), reviewer or default_reviewer()
    if not count:
        from labelsift.cli.screen import run_review

        run_review(store, reviewer, only_random)
        return
    questions = next_questions(store, count, reviewer, only_random=only_random)
    format_ = format_ or (export.format_for(output) if output else "table")
    if format_ == "table" and not output:
        show_suspects((question.row() for question in questions), format_)
        return
    if format_ in ("vw", "parquet"):
        raise click.UsageError("Questions are written as .jsonl, .csv or .xlsx.")
    if format_ in ("table", "fasttext"):
        format_ = "jsonl"
    with options.written(output, store, format_) as file:
        formats.WRITERS[format_](export.queue_table(questions, format_), file)
    if format_ in ("csv", "xlsx"):
        note("under `verdict` write a label, or keep, accept, ambiguous or drop; then run `labelsift verdict FILE`")
    elif format_ == "label-studio" and output:
        with export.replacing(config := Path(output).with_suffix(".config.xml"), store) as file:
            file.write(label_studio.labelling_config(known_labels(store)).encode())
        note(f"paste {config} into the project's labelling interface, and import {output}")
    elif format_ == "label-studio":
        note("`labelsift labels --format label-studio` prints the matching config")


@click.command()
@click.argument("file", type=options.FILE)
@options.reviewer
@options.new_labels
@options.encoding
def verdict(file: str, reviewer: str | None, new_labels: bool, encoding: str) -> None:
    """Record verdicts from JSON Lines, a filled-in sheet or a Label Studio export.

    \b
    echo '{"id": "4711", "label": "billing"}' | labelsift verdict -
    labelsift verdict queue.xlsx --reviewer support
    """
    from labelsift.relabel.verdict_files import READING, import_verdicts
    from labelsift.relabel.verdicts import default_reviewer
    from labelsift.stream.sources import records_of

    records = records_of(file, replace(READING, encoding=encoding))
    done = import_verdicts(options.opened(), records, reviewer or default_reviewer(), new_labels=new_labels)
    batches = ", ".join(f"batch {batch.number} ({plural(batch.size, 'example')})" for batch in done.batches)
    rest = f"; {done.blank:,} left blank" * bool(done.blank) + f"; {len(done.unmatched):,} not matched" * bool(
        done.unmatched
    )
    note(f"{plural(done.verdicts, 'verdict')}: {batches or 'nothing new'}{rest}")


COMMANDS = [review, verdict]
