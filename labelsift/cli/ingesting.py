"""ingest, follow"""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from labelsift.cli import options
from labelsift.cli.terminal import log_lines_if_unattended, note, progress_bar, show_suspects
from labelsift.errors import LabelsiftError

if TYPE_CHECKING:
    from labelsift.audit.suspects import Suspect
    from labelsift.stream.ingester import Ingester

_watching = options.together(
    click.option("--watch", is_flag=True, help="Score each example as it arrives, and print the suspects."),
    click.option(
        "--threshold",
        type=click.FloatRange(0, 1),
        default=0.9,
        show_default=True,
        help="The lowest score that --watch prints.",
    ),
    options.formats("table", "jsonl", "ids"),
    click.option(
        "--rejects",
        type=click.Path(dir_okay=False),
        metavar="FILE",
        help="List every rejected record here, as JSON Lines.",
    ),
)


@contextmanager
def _stopping_on_signals() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM asks for a flush and a tally. A second does not wait."""
    stop = threading.Event()

    def asked(number: int, frame: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    before = {number: signal.signal(number, asked) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _printer(format_: str) -> Callable[[list["Suspect"]], None]:
    first = True

    def show(suspects: list["Suspect"]) -> None:
        nonlocal first
        if suspects:
            show_suspects([suspect.row() for suspect in suspects], format_, header=first)
            sys.stdout.flush()
            first = False

    return show


@contextmanager
def _ingester(flags: dict[str, Any], *, live: bool) -> Iterator["Ingester"]:
    from labelsift.report.formats import json_text
    from labelsift.stream.ingester import Ingester, Tally

    with ExitStack() as stack:
        ingester = Ingester(
            options.opened(create=True), options.read_options(flags), stack.enter_context(_stopping_on_signals())
        )

        @stack.push
        def report(failure: object, *_: object) -> None:
            if not failure or ingester.tally != Tally():
                note(str(ingester.tally) + "; it stopped when its output was closed" * (failure is BrokenPipeError))

        if flags["rejects"]:
            file = stack.enter_context(Path(flags["rejects"]).open("w", encoding="utf-8", buffering=1))
            ingester.on_reject = lambda source, line, why: file.write(
                json_text({"source": source, "line": line, "reason": why}) + "\n"
            )
        if flags["watch"]:
            from labelsift.audit.watch import Watcher

            watcher = Watcher(ingester.store, _printer(flags["format_"]), live=live, threshold=flags["threshold"])
            ingester.listeners.append(stack.enter_context(watcher))
        # A count that redraws itself would overwrite the suspects.
        if not (flags["watch"] and sys.stdout.isatty()):
            progress = stack.enter_context(progress_bar(bar=False))
            ingester.listeners.append(lambda news: progress(str(ingester.tally), 0))
        yield ingester


@click.command()
@click.argument("files", nargs=-1, type=options.FILE)
@options.reading
@_watching
def ingest(files: tuple[str, ...], **flags: Any) -> None:
    """Read files, or standard input, into the store.

    It takes JSON, CSV, TSV, xlsx, Parquet, fastText and a folder for each class, and recognises labelling
    tools' exports and the payloads of Twitter, X, Bluesky and Mastodon. Ingesting a file twice changes nothing.

    \b
    labelsift ingest tickets.csv --text subject --text body --label queue
    zcat tweets.jsonl.gz | labelsift ingest --binary en -
    """
    from labelsift.stream import sources

    if not files and sys.stdin.isatty():
        raise click.UsageError("Name a file, or pipe records in.")
    for name in files:
        if name != "-" and not Path(name).exists():
            raise LabelsiftError(f"there is no file {Path(name).absolute()}: check the path")
    with _ingester(flags, live=False) as ingester:
        sources.ingest(ingester, files or ["-"])


@click.command()
@click.argument("service", type=click.Choice(["bluesky", "mastodon"]))
@click.option("--url", help="Another Jetstream, or the Mastodon server. Its token comes from MASTODON_TOKEN.")
@click.option(
    "--silence",
    type=click.FloatRange(0, min_open=True),
    default=45.0,
    show_default=True,
    metavar="SECONDS",
    help="Reconnect after this long without a sign of life.",
)
@options.labelling
@_watching
def follow(service: str, url: str | None, silence: float, **flags: Any) -> None:
    """Store a live service's posts, labelled with their declared language, until stopped.

    \b
    labelsift follow bluesky --sample 0.1 --watch
    labelsift follow mastodon --url https://mastodon.social
    """
    from labelsift.stream.live import follow as live

    link = live.LINKS[service](url)
    log_lines_if_unattended()
    with _ingester(flags, live=True) as ingester:
        live.follow(ingester, link, silence)


COMMANDS = [ingest, follow]
