"""findings"""

from itertools import groupby
from operator import itemgetter

import click

from labelsift.audit.findings.duplicates import DEFAULT_SIMILARITY
from labelsift.audit.findings.listing import FINDING_FIELDS, KINDS, Finding
from labelsift.cli import options
from labelsift.cli.terminal import show_json, show_rows, show_table
from labelsift.service.findings import list_findings, plural_of

_COLUMNS = {
    "leak": ["score", "why", "id", "other_id", "text"],
    "conflict": ["score", "label", "other_label", "id", "other_id", "text"],
    "near-duplicate": ["group", "score", "label", "id", "other_id", "text"],
    "outlier": ["score", "label", "id", "text"],
    "overlap": ["score", "label", "other_label", "why"],
    "missing-class": ["label", "other_label", "why"],
}
_KINDS_WITH_IDS = {"leak", "near-duplicate", "outlier"}
_TEXT_CHARS = 140


def _both_texts(finding: Finding) -> str:
    return " ≈ ".join(text[:_TEXT_CHARS] for text in (finding["text"], finding["other_text"]) if text)


def _require_ids(kinds: tuple[str, ...]) -> None:
    """A list of ids is for piping into a bulk change, which no conflict should get unread."""
    if "conflict" in kinds:
        raise click.UsageError(
            "Conflicts are for review, and have no --format ids: either row may be the right one. Write them out with"
            " --format csv, correct the `label` column, and give that file to `labelsift verdict`."
        )
    if not kinds or not _KINDS_WITH_IDS.issuperset(kinds):
        raise click.UsageError("--format ids needs --kind leak, near-duplicate or outlier.")


@click.command()
@click.option("--kind", "kinds", multiple=True, type=click.Choice(KINDS), help="Only these.  [default: all]")
@click.option(
    "--similarity",
    type=float,
    default=DEFAULT_SIMILARITY,
    show_default=True,
    metavar="SHARE",
    help="The share of their character 3-grams that alike texts have in common.",
)
@options.count
@options.formats("table", "jsonl", "json", "csv", "ids")
def findings(kinds: tuple[str, ...], similarity: float, count: int, format_: str) -> None:
    """List leaks, conflicts, near-duplicates, outliers, and faults of the classes.

    \b
    labelsift findings
    labelsift findings --kind conflict
    labelsift findings --kind near-duplicate -n 0 --format ids | labelsift relabel --drop
    """
    if format_ == "ids":
        _require_ids(kinds)
    rows = list_findings(options.opened(), kinds, count, similarity)
    if format_ == "json":
        show_json(list(rows))
    elif format_ != "table":
        show_rows(rows, FINDING_FIELDS, format_)
    else:
        for kind, alike in groupby(rows, itemgetter("kind")):
            paired = ({**row, "text": _both_texts(row)} for row in alike)
            show_table(paired, _COLUMNS[kind], title=plural_of(kind).capitalize())


COMMANDS = [findings]
