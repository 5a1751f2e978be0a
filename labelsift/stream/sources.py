"""Ingesting files, standard input and rows in memory."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from labelsift.chunks import chunked
from labelsift.errors import BadRecordError, LabelsiftError, listing
from labelsift.store import Example
from labelsift.stream.clashes import ClashGuard
from labelsift.stream.decoder import Arrival, Decoder
from labelsift.stream.events import Numbered, Record
from labelsift.stream.files import file_blocks, read_records
from labelsift.stream.ingester import BATCH_ROWS, Ingester, Tally
from labelsift.stream.options import ReadOptions
from labelsift.stream.pump import StoppedError, pumped
from labelsift.stream.shape import Shape
from labelsift.strings import well_formed

log = logging.getLogger(__name__)

# A path, `-` for standard input, or a function that gives the same rows each time.
Source = str | Callable[[], Iterable[Record]]

_BLOCKS_AHEAD = 8


def source_name(source: Source) -> str:
    if not isinstance(source, str):
        return "rows"
    return "stdin" if source == "-" else well_formed(Path(source).name)


def records_of(source: Source, options: ReadOptions) -> Iterator[Numbered]:
    if isinstance(source, str):
        return read_records(file_blocks(source), Shape(source_name(source)), options)
    return enumerate(source(), 1)


def read_examples(source: Source, options: ReadOptions) -> Iterator[Example]:
    """A source's posts as examples that are in no store, numbered by their line."""
    name = source_name(source)
    for number, item in Decoder(options, name, quiet=True).decode(records_of(source, options)):
        if isinstance(item, Arrival):
            yield item.example(number)
        elif isinstance(item, BadRecordError):
            log.warning("%s, line %d, rejected: %s", name, number, item)


def _look_ahead(source: Source, guard: ClashGuard, options: ReadOptions) -> None:
    """Read a file once without storing it, so that a refusal leaves the store as it was."""
    decoded = Decoder(options, source_name(source), quiet=True).decode(records_of(source, options))
    arrivals = (item for _, item in decoded if isinstance(item, Arrival))
    # The real reading will report a damaged file, after it has stored what can be saved.
    with suppress(LabelsiftError):
        for chunk in chunked(arrivals, BATCH_ROWS // 8):
            if not any(arrival.own_id for arrival in chunk):
                break
            guard.count([arrival.example(0) for arrival in chunk])
    guard.verify()


def _ingest_one(ingester: Ingester, source: Source) -> None:
    options, name = ingester.options, source_name(source)
    live = isinstance(source, str) and (source == "-" or not Path(source).is_file())
    guard = ClashGuard(ingester.store, name) if ingester.store.examples.last_seq() and not options.update else None
    if guard and not live:
        _look_ahead(source, guard, options)
        guard = None
    ingester.guard = guard
    if isinstance(source, str):
        # A file has no trickle to keep prompt, and fuller batches rewrite the id index less often.
        tick = ingester.tick if live else lambda: None
        blocks = pumped(file_blocks(source), _BLOCKS_AHEAD, tick, ingester.stop)
        records = read_records(blocks, Shape(name), options)
    else:
        records = records_of(source, options)
    try:
        ingester.take(Decoder(options, name).decode(records), name)
    finally:
        ingester.flush()


def ingest(ingester: Ingester, sources: Iterable[Source]) -> Tally:
    """Read each source to its end, or until the ingester is told to stop."""
    with suppress(StoppedError):
        for source in sources:
            _ingest_one(ingester, source)
    tally = ingester.tally
    if tally.rejected and not (tally.stored or tally.updated or tally.already_there or tally.deletes):
        raise LabelsiftError(
            f"no record could be used ({tally.rejected:,} rejected): see the reasons given, and check"
            " --input-format and --encoding"
        )
    _advise(ingester)
    return tally


def _advise(ingester: Ingester) -> None:
    """Point out what was read as told and is probably not as meant."""
    tally, options = ingester.tally, ingester.options
    labels = ingester.store.counts().labels
    if tally.updated and tally.stored and ingester.saw_own_ids and not options.update:
        log.info(
            "%s records replaced an example with the same id; if ids are not unique here, use --id none",
            f"{tally.updated:,}",
        )
    if tally.stored and tally.unlabelled >= tally.stored and not options.unlabelled:
        log.warning("none of these examples has a label: name a field that holds one, as in --label lang")
    elif options.binary and labels and options.binary not in labels:
        log.warning("no label is %r: check --binary", options.binary)
    if blanks := [label for label in labels if label in ("NA", "N/A", "n/a", "nan", "None")]:
        log.warning("%s is taken as a label; if it means none, leave those cells empty", listing(blanks))
    joined = [
        label for label in labels if len(parts := re.split(r" ?[|;,] ?", label)) > 1 and labels.keys() >= {*parts}
    ]
    if joined:
        log.warning("%s is taken as one label; write several as a list, such as ['a', 'b']", listing(joined))
    regional = [label for label in labels if re.fullmatch(r"[a-z]{2}[-_][A-Za-z]{2}", label) and label[:2] in labels]
    if regional and options.language_tags is None:
        log.warning("%s look like language tags, which --language-tags would merge", listing(regional))
