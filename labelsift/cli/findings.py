"""findings"""

from itertools import groupby
from operator import itemgetter

import click

from labelsift.audit.findings.duplicates import DEFAULT_SIMILARITY
from labelsift.audit.findings.listing import FINDING_FIELDS, KINDS
from labelsift.cli import options
from labelsift.cli.checking import check
from labelsift.cli.terminal import show_json, show_rows, show_table
from labelsift.service.findings import list_findings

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
    rows = list_findings(options.opened(), kinds, count, similarity)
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


COMMANDS = [check, findings]
