"""evaluate, annotators"""

from typing import Any

import click

from labelsift.cli import options
from labelsift.cli.terminal import note, plural, progress_bar, say, show_json, show_table
from labelsift.labels.tags import spelt_out
from labelsift.report.people import PEOPLE_FIELDS
from labelsift.service import auditing, measuring


@click.command()
@click.option(
    "--gold", type=click.Path(), metavar="FILE", help="The test file.  [default: as stored, or the test split]"
)
@options.formats("table", "json")
def evaluate(gold: str | None, format_: str) -> None:
    """Tell whether the changes have helped, by training on the given and on the current labels.

    \b
    labelsift evaluate --gold test.csv
    """
    with progress_bar() as progress:
        found = auditing.evaluate(options.opened(), gold, progress)
    if format_ == "json":
        show_json(found)
        return
    say(f"on the {plural(found['test_rows'], 'row')} of the {found['test']}, {found['conclusion']}")
    figures = [{"figure": "accuracy"} | found, {"figure": "macro-F1"} | found["macro_f1"]]
    rows = [each | {"95% interval": f"{each['low']:+.3f} to {each['high']:+.3f}"} for each in figures]
    show_table(rows, ["figure", "before", "after", "gain", "95% interval"])
    show_table(found["classes"], ["examples", "before", "after", "label"], title="Accuracy by class")
    if isinstance(found["classes"][0]["label"], list):
        say("with tags, each set of tags is a class: a row is right only if all of its tags are")
    if found["caveat"]:
        say(found["caveat"])


@click.command()
@options.formats("table", "json")
def annotators(format_: str) -> None:
    """List each annotator's and reviewer's count, estimated accuracy and usual confusion.

    \b
    labelsift annotators
    """
    people = measuring.annotators(options.opened())
    if format_ == "json":
        show_json(people)
    elif not people:
        note("there are no annotators or reviewers yet: name the annotators' column with `ingest --annotator`")
    else:
        show_table((row | {"confusion": _confusion(row["confusion"])} for row in people), PEOPLE_FIELDS)
        note("accuracy is an estimate, from the audit's models and from where people's labels overlap")


def _confusion(usual: dict[str, Any] | None) -> str | None:
    if not usual:
        return None
    return f"says {spelt_out(usual['label'])} for {spelt_out(usual['suggested'])} (about {usual['count']:,})"


COMMANDS = [evaluate, annotators]
