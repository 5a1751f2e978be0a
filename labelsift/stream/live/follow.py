"""Following a live service into the store: resuming, reconnecting and backing off."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime

from labelsift.errors import LabelsiftError
from labelsift.store import Example, Position
from labelsift.stream.decoder import Decoder
from labelsift.stream.events import Numbered
from labelsift.stream.ingester import Ingester, Tally
from labelsift.stream.live.jetstream import JetstreamLink
from labelsift.stream.live.link import Link, LinkDownError
from labelsift.stream.live.mastodon import MastodonLink
from labelsift.stream.pump import StoppedError, pumped
from labelsift.times import from_iso, iso_time

log = logging.getLogger(__name__)

LINKS: dict[str, Callable[[str | None], Link]] = {"bluesky": JetstreamLink, "mastodon": MastodonLink}
# Three of Mastodon's heartbeats, which come every 15 s.
SILENCE_SECONDS = 45.0
# What is read ahead while the store is slow or down: some minutes of Bluesky's posts.
_MESSAGES_AHEAD = 10_000
# A connection that lasted this long, or that brought news, was a success, and the back-off starts over.
_STEADY_SECONDS = 30


def _asked_wait(header: str | None) -> float | None:
    """Seconds that a Retry-After or X-RateLimit-Reset header asks for."""
    readings: list[Callable[[str], float]] = [
        float,
        lambda text: from_iso(text) - time.time(),
        lambda text: parsedate_to_datetime(text).timestamp() - time.time(),
    ]
    for reading in readings:
        with suppress(ValueError):
            return max(0.0, min(reading(header or ""), 3_600))
    return None


def backoff(error: LinkDownError, failures: int) -> float:
    """Seconds to wait after the n-th failure in a row: what the server asks, or longer each time.

    >>> [backoff(LinkDownError("", status), 3) for status in (0, 503, 429)]
    [1.0, 4.0, 240.0]
    """
    if (asked := _asked_wait(error.retry_after)) is not None:
        return max(asked, 0.25)
    first, cap = (60.0, 320.0) if error.status == 429 else (1.0, 320.0) if error.status else (0.25, 16.0)
    return min(first * 2.0 ** min(failures - 1, 12), cap)


def follow_link(ingester: Ingester, link: Link, silence: float = SILENCE_SECONDS) -> Tally:
    """Ingest until the ingester is told to stop. The cursor is saved only after the posts before it."""
    store, key, source = ingester.store, f"{link.service} {link.host}", link.service
    position = store.positions.get(key)
    decoder = Decoder(ingester.options, source, server=link.host)
    count = failures = 0

    def save(news: Sequence[Example]) -> None:
        if position:
            store.positions.put({key: position})

    def records() -> Iterator[Numbered]:
        nonlocal position, count
        cursor = position.cursor if position else None
        messages = pumped(link.messages(cursor, silence), _MESSAGES_AHEAD, ingester.tick, ingester.stop)
        next(messages)
        log.info("connected to %s", link.host)
        if position and not link.replays:
            log.warning("%s has no replay: the gap since %s cannot be filled", link.host, iso_time(position.time))
        for message in messages:
            count += 1
            yield count, message
            # The ingester has taken the message by now, so the next flush covers it.
            after = link.cursor_after(message) if isinstance(message, dict) else None
            cursor = after or cursor
            position = Position(cursor, time.time())

    ingester.patience = math.inf
    ingester.listeners.append(save)
    while not ingester.stop.is_set():
        started, stored = time.monotonic(), ingester.tally.stored
        try:
            try:
                ingester.take(decoder.decode(records()), source)
            finally:
                ingester.flush()
        except StoppedError:
            break
        except LinkDownError as error:
            if 300 <= error.status < 500 and error.status not in (408, 429):
                raise LabelsiftError(f"{link.host} refused the request ({error}): check --url") from None
            steady = ingester.tally.stored > stored or time.monotonic() - started > _STEADY_SECONDS
            failures = 1 if steady else failures + 1
            wait = backoff(error, failures)
            log.warning("no link to %s (%s); trying again in %.3g s", link.host, error, wait)
            ingester.stop.wait(wait)
    return ingester.tally
