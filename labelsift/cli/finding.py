"""findings, evaluate, annotators"""

from itertools import groupby
from operator import itemgetter
from typing import Any

import click

from labelsift import service
from labelsift.audit import DEFAULT_SIMILARITY, FINDING_FIELDS, KINDS
from labelsift.cli import options
from labelsift.cli.terminal import note, plural, progress_bar, say, show_json, show_rows, show_table
from labelsift.labels import spelt_out
from labelsift.report import PEOPLE_FIELDS

_COLUMNS = {
    "leak": ["score", "why", "id", "other_id", "text"],
    "near-duplicate": ["group", "score", "label", "other_label", "id", "other_id", "text"],
    "outlier": ["score", "label", "id", "text"],
    "overlap": ["score", "label", "other_label", "why"],
}


@click.command()
@click.option("--kind", "kinds", multiple=True, type=click.Choice(KINDS), help="Only these.  [default: all]")
@click.option(
    "--similarity",
    type=float,
    default=DEFAULT_SIMILARITY,
    show_default=True,
    metavar="SHARE",
    help="The share of their character 3-grams that near-duplicates have in common.",
)
@options.count
@options.formats("table", "jsonl", "json", "csv", "ids")
def findings(kinds: tuple[str, ...], similarity: float, count: int, format_: str) -> None:
    """List leaks, near-duplicates, outliers, and classes that overlap.

    \b
    labelsift findings
    labelsift findings --kind near-duplicate -n 0 --format ids | labelsift relabel --drop
    """
    if format_ == "ids" and (not kinds or "overlap" in kinds):
        raise click.UsageError("--format ids needs --kind leak, near-duplicate or outlier.")
    rows = service.findings(options.opened(), kinds, count, similarity)
    if format_ == "json":
        show_json(list(rows))
    elif format_ != "table":
        show_rows(rows, FINDING_FIELDS, format_)
    else:
        for kind, alike in groupby(rows, itemgetter("kind")):
            paired = (
                row | {"text": " ≈ ".join(text[:140] for text in (row["text"], row["other_text"]) if text)}
                for row in alike
            )
            show_table(paired, _COLUMNS[kind], title=f"{kind.capitalize()}s")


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
        found = service.evaluate(options.opened(), gold, progress)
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
    people = service.annotators(options.opened())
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


COMMANDS = [findings, evaluate, annotators]
