"""relabel, undo, labels, rules"""

import re
import sys
from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from labelsift.cli import options
from labelsift.cli.terminal import note, plural, show_json, show_rows, show_table
from labelsift.errors import LabelsiftError

if TYPE_CHECKING:
    from labelsift.relabel.changes import Proposal
    from labelsift.store import Store

_PREVIEW_ROWS = 20


def _ids_from_stdin() -> list[str]:
    if sys.stdin.isatty():
        raise click.UsageError("Pipe the ids in, one a line: labelsift top --format ids | labelsift relabel --to LABEL")
    return [id_ for line in sys.stdin.buffer.read().decode("utf-8-sig", "replace").split("\n") if (id_ := line.strip())]


def _show(proposal: "Proposal", format_: str) -> None:
    from labelsift.report.status import CHANGE_FIELDS, change_row

    if format_ != "table":
        show_rows(map(change_row, proposal.changes), CHANGE_FIELDS[1:], format_)
        return
    kinds = Counter((c.previous, c.label or "(dropped)", c.reason) for c in proposal.changes).most_common()
    rows = [{"changes": count, "from": old, "to": new, "rule": rule} for (old, new, rule), count in kinds]
    show_table(rows, ["changes", "from", "to", *["rule"] * (proposal.kind == "rules")])


def _preview(store: "Store", proposal: "Proposal") -> None:
    shown = proposal.changes[:: max(1, len(proposal.changes) // _PREVIEW_ROWS)][: 2 * _PREVIEW_ROWS]
    examples = store.examples.by_id(change.id for change in shown)
    rows = [
        {"from": c.previous, "to": c.label, "id": c.id, "text": examples[c.id].text} for c in shown if c.id in examples
    ]
    show_table(rows, ["from", "to", "id", "text"], title=f"{len(rows)} of {len(proposal.changes):,}")


@click.command()
@click.option("--to", metavar="LABEL", help="Give this label to the ids on standard input.")
@click.option("--drop", is_flag=True, help="Drop the ids on standard input.")
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="N",
    help="Take the model's word for the N most doubtful, and their copies.",
)
@click.option("--rules", type=options.FILE, metavar="FILE", help="Apply a rules file.")
@click.option("--copies", is_flag=True, help="With --to or --drop: also the examples' copies.")
@click.option("--reason", default="", help="What `history` will say of the batch.")
@options.filtering
@options.new_labels
@options.dry_run
@options.formats("table", "jsonl", "csv", "ids")
def relabel(
    to: str | None, drop: bool, top: int | None, rules: str | None, dry_run: bool, format_: str, **flags: Any
) -> None:
    """Change or drop labels, as one batch that can be undone.

    \b
    labelsift top --label en --suggested ja --format ids | labelsift relabel --to ja --copies
    labelsift relabel --top 100 --dry-run
    """
    from dataclasses import replace

    from labelsift.relabel import changes
    from labelsift.relabel.models_word import models_word
    from labelsift.relabel.rules import apply_file

    if (to is not None) + drop + (top is not None) + (rules is not None) != 1:
        raise click.UsageError("Give exactly one of --to, --drop, --top and --rules.")
    if not top and (flags["label"] or flags["suggested"] or flags["since"]):
        raise click.UsageError("--label, --suggested and --since go with --top.")
    ids = [] if top or rules else _ids_from_stdin()
    store = options.opened()
    if top:
        proposal = models_word(store, top, options.filter_of(flags))
    elif rules:
        proposal = apply_file(store, rules, new_labels=flags["new_labels"])
    else:
        label = None if drop else changes.checked_label(to)
        proposal = changes.by_hand(store, ids, label, copies=flags["copies"], new_labels=flags["new_labels"])
    batch = None if dry_run else replace(proposal, reason=flags["reason"] or proposal.reason).commit(store)
    _show(proposal, format_)
    if batch:
        note(f"batch {batch.number}: {plural(batch.size, 'change')}; `labelsift undo {batch.number}` takes it back")
    elif proposal.changes:
        if format_ == "table":
            _preview(store, proposal)
        note(f"dry run: {plural(len(proposal.changes), 'change')} would be made")
    else:
        note("nothing to change")


@click.command()
@click.argument("batch")
@options.dry_run
def undo(batch: str, dry_run: bool) -> None:
    """Take back a batch, or a range of them. No job will make those changes again.

    \b
    labelsift undo 12
    labelsift undo 12-40
    """
    from labelsift.relabel import changes

    if not (span := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", batch)) or int(span[2] or span[1]) < int(span[1]):
        raise click.BadParameter("give a number, or a range such as 12-40", param_hint="BATCH")
    store, first, last = options.opened(), int(span[1]), int(span[2] or span[1])
    numbers = sorted({first, last, *(number for number in store.ledger.batches if first < number < last)})
    for each in changes.undo(store, numbers, dry_run=dry_run):
        what = each.reason or f"verdicts of {each.reviewer}"
        size = "renaming" if each.renames else f"{plural(each.size, 'change')},"
        note(f"{'would undo' if dry_run else 'undid'} batch {each.number}: {size} {what}")


@click.group(invoke_without_command=True)
@options.formats("table", "json", "label-studio")
@click.pass_context
def labels(ctx: click.Context, format_: str) -> None:
    """List the labels, or rename and merge them.

    \b
    labelsift labels
    labelsift labels merge biling Billing billing
    """
    if ctx.invoked_subcommand:
        return
    store = options.opened()
    counts = store.counts().labels
    if format_ == "json":
        show_json(counts)
    elif format_ == "label-studio":
        from labelsift.report.label_studio import labelling_config

        sys.stdout.buffer.write(labelling_config(list(counts)).encode())
    else:
        earlier = {
            name: ", ".join(old for old, new in store.ledger.renames.items() if new == name != old) for name in counts
        }
        rows = [
            {"examples": n, "share": n / sum(counts.values()), "label": name, "also_for": earlier[name]}
            for name, n in counts.items()
        ]
        show_table(rows, ["examples", "share", "label", *["also_for"] * any(earlier.values())])


def _rename(old: tuple[str, ...], new: str, *, merge: bool, dry_run: bool) -> None:
    from labelsift.relabel.changes import checked_label, rename_labels

    store, names, new = options.opened(), [checked_label(name) for name in old], checked_label(new)
    moved = sum(store.counts().labels.get(name, 0) for name in set(names) - {new})
    batch = rename_labels(store, names, new, merge=merge, dry_run=dry_run)
    done = f"batch {batch.number}" if batch else "dry run"
    note(f"{done}: {new!r} takes {plural(moved, 'example')}, and any that arrive under the old name")


@labels.command()
@click.argument("old")
@click.argument("new")
@options.dry_run
def rename(old: str, new: str, dry_run: bool) -> None:
    """Give a label another name."""
    _rename((old,), new, merge=False, dry_run=dry_run)


@labels.command()
@click.argument("old", nargs=-1, required=True)
@click.argument("into")
@options.dry_run
def merge(old: tuple[str, ...], into: str, dry_run: bool) -> None:
    """Merge labels into the one named last."""
    _rename(old, into, merge=True, dry_run=dry_run)


@click.group()
def rules() -> None:
    """Suggest rules, and keep them for the nightly job.

    \b
    labelsift rules suggest > rules.toml
    labelsift rules save rules.toml
    """


@rules.command()
def suggest() -> None:
    """Print a rules file for the scripts that are foreign to a label."""
    from labelsift.relabel.rule_suggestions import suggest_rules

    sys.stdout.buffer.write(suggest_rules(options.opened()).encode())


@rules.command()
@click.argument("file", type=options.FILE)
@options.new_labels
def save(file: str, new_labels: bool) -> None:
    """Keep a file's rules in the store, in place of any others."""
    from labelsift.relabel.rule_files import read_rules
    from labelsift.relabel.rules import save_rules

    if not (found := read_rules(file)):
        raise LabelsiftError(f"{file} holds no rule: add one, or run `labelsift rules clear`")
    save_rules(options.opened(), found, new_labels=new_labels)
    note(f"{plural(len(found), 'rule')} saved for `labelsift nightly`")


@rules.command()
def show() -> None:
    """Print the saved rules."""
    from labelsift.relabel.rule_files import as_toml
    from labelsift.relabel.rules import saved_rules

    sys.stdout.buffer.write(
        ("\n".join(map(as_toml, saved_rules(options.opened()))) or "# No rules are saved.\n").encode()
    )


@rules.command()
def clear() -> None:
    """Forget the saved rules. Their changes stay until they are undone."""
    from labelsift.relabel.rules import save_rules

    save_rules(options.opened(), [])


COMMANDS = [relabel, undo, labels, rules]
