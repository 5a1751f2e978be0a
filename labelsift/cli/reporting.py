"""status, history, causes, report, export"""

from itertools import groupby
from typing import Any

import click

from labelsift.cli import options
from labelsift.cli.terminal import note, plural, say, show_json, show_rows, show_table

_LABELS_SHOWN = 12
_TRACKED = {
    "agreement": "agreement",
    "verdict_accuracy": "on_verdicts",
    "gold_accuracy": "on_gold",
    "gold_macro_f1": "gold_F1",
}


def _age(seconds: int | None) -> str:
    if seconds is None:
        return "never"
    units = ((172_800, 86_400, "day"), (7_200, 3_600, "hour"), (120, 60, "minute"))
    return (
        next(
            (plural(seconds // size, name) for least, size, name in units if seconds >= least),
            plural(seconds, "second"),
        )
        + " ago"
    )


@click.command()
@options.formats("table", "json")
def status(format_: str) -> None:
    """Show counts, how many wrong labels remain, and when things last happened.

    \b
    labelsift status --format json
    """
    from labelsift.report import status as report

    state = report.status(options.opened())
    if format_ == "json":
        show_json(state)
        return
    labels, run, left, watch = (list(state["labels"].items()), state["run"], state["wrong_remaining"], state["watch"])
    more = f", and {len(labels) - _LABELS_SHOWN} more" if len(labels) > _LABELS_SHOWN else ""
    facts = {
        "store": state["store"],
        "examples": f"{state['examples']:,} ({state['unlabelled']:,} unlabelled), and {state['dropped']:,} dropped",
        "labels": ", ".join(f"{name} {count:,}" for name, count in labels[:_LABELS_SHOWN]) + more,
        "last event": _age(state["last_event_age_seconds"]),
        "last good night": _age(state["last_good_night_age_seconds"]),
        "last audit": "never" if not run else (
            f"{run['time']}: {run['examples']:,} examples, out-of-fold agreement {run['agreement']:.1%},"
            f" about {run['estimated_wrong']:,} wrong by the model's estimate"
        ),
        "changes": state["automatic_changes"] and f"{state['automatic_changes']:,} by rules and models",
        "reviewed": f"{state['reviewed']:,}, of which {state['open_reviews']:,} await another reviewer",
        "precision": ", ".join(f"{share:.0%} at {n}" for n, share in state["precision_at"].items()),
        "wrong labels left": "unknown until 10 random examples are judged by `review --random`" if not left else (
            f"about {left['remaining']:,} (95% interval {left['low']:,} to {left['high']:,}),"
            f" from {left['sample']:,} random verdicts"
        ),
        "watcher": watch and watch["agreement"] is not None and (
            f"{watch['time']}: rolling agreement {watch['agreement']:.1%}; last shift: {watch['last_shift'] or 'none'}"
        ),
    }  # fmt: skip
    show_table(
        [{"name": name, "value": value} for name, value in facts.items() if value], ["name", "value"], header=False
    )


def _joined(batches: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A sitting at the review screen is a batch for each key, and is shown as one line."""
    rows = []
    for _, alike in groupby(
        batches, lambda batch: (batch["reviewer"], batch["undone"]) if batch["reviewer"] else batch["number"]
    ):
        first, *rest = alike
        numbers = f"{first['number']}-{rest[-1]['number']}" if rest else str(first["number"])
        rows.append(
            first
            | {"batch": numbers, "by": first["reviewer"] or first["by"], "size": sum(b["size"] for b in [first, *rest])}
        )
    return rows


def _round_row(night: dict[str, Any], each: dict[str, Any]) -> dict[str, Any]:
    row = each | {
        "night": night["number"],
        "round": each["number"],
        "note": each["undone"] and f"undone: {each['undone']}",
    }
    for name, figure in each["figures"].items():
        p_value = "" if figure["p_value"] is None else f" p={figure['p_value']:.2f}"
        row[_TRACKED.get(name, name)] = f"{figure['mean']:.3f} ±{figure['spread']:.3f}{p_value}"
    return row


@click.command()
@click.argument("batch", type=int, required=False)
@click.option(
    "-n",
    "count",
    type=click.IntRange(0),
    default=20,
    show_default=True,
    help="The latest rows of each table; 0 for all.",
)
@options.formats("table", "json")
def history(batch: int | None, count: int, format_: str) -> None:
    """List runs, batches and the nights' tracked figures, or the changes of one batch.

    \b
    labelsift history
    labelsift history 12
    """
    from labelsift.report import status as report

    store = options.opened()
    past: Any = report.history(store) if batch is None else report.batch_changes(store, batch)
    if format_ == "json":
        show_json(past)
    elif batch is not None:
        show_rows(past, report.CHANGE_FIELDS, "table")
    elif not any(past.values()):
        note("nothing has been audited or changed yet")
    else:
        runs = [run | {"run": run["number"], "models": ", ".join(run["models"])} for run in past["runs"]]
        rounds = [_round_row(night, each) for night in past["nights"] for each in night["rounds"]]
        tracked = [column for column in _TRACKED.values() if any(column in row for row in rounds)]
        for title, rows, columns in (
            ("Runs", runs, ["run", "time", "examples", "agreement", "estimated_wrong", "detector", "models"]),
            ("Batches", _joined(past["batches"]), ["batch", "time", "kind", "by", "size", "undone", "reason"]),
            ("Nights", rounds, ["night", "round", "batch", "relabelled", "dropped", *tracked, "note"]),
        ):
            if rows:
                show_table(rows[-count:], columns, title=title)
        if rounds:
            say("Agreement is with the current labels, and rises by construction. p is Welch's, between rounds.")


@click.command()
@click.option(
    "--by", "fields", multiple=True, metavar="FIELD", help="A kept field to count by.  [default: all with few values]"
)
@options.formats("table", "json")
def causes(fields: tuple[str, ...], format_: str) -> None:
    """Show where errors cluster: by pair of labels, group, source, kept field and day.

    \b
    labelsift causes --by annotator
    """
    from labelsift.report import causes as report

    found = report.causes(options.opened(), fields)
    if format_ == "json":
        show_json(found)
        return
    say(f"{found['errors']:,} of {found['examples']:,} given labels were corrected or score above 0.5")
    show_table(found["pairs"], ["errors", "rate", "label", "suggested"], title="By pair of labels")
    for aspect, rows in found["by"].items():
        show_table(rows, ["errors", "examples", "rate", "value"], title=f"By {aspect}")
    if found["conflicts"]:
        rows = [
            row | {"labels": ", ".join(f"{name} {n}" for name, n in row["labels"].items())}
            for row in found["conflicts"]
        ]
        show_table(
            rows,
            ["labels", "id", "text"],
            title=f"{plural(found['conflicting_texts'], 'text')} with conflicting labels",
        )


@click.command()
@click.argument("file", type=click.Path(dir_okay=False))
def report(file: str) -> None:
    """Write one HTML page, which works offline.

    \b
    labelsift report report.html
    """
    from labelsift.report.page import write_report

    write_report(options.opened(), file)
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
def export(format_: str | None, output: str | None, changes: bool) -> None:
    """Write the data set with its current labels and kept fields.

    \b
    labelsift export -o clean.parquet
    labelsift export --changes --format csv
    """
    from labelsift.report.export import export_table, format_for
    from labelsift.report.formats import WRITERS

    store, format_ = options.opened(), format_ or format_for(output)
    with options.written(output, store, format_) as file:
        WRITERS[format_](export_table(store, changes=changes), file)


COMMANDS = [status, history, causes, report, export]
