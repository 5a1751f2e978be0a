"""Bringing the library's warnings to the page that caused them."""

import json
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# nginx by default refuses a response whose headers take more than 4 KB.
_HEADER_BYTES = 2_500


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._thread = threading.get_ident()
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.messages.append(record.getMessage())


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """A list that gains each warning that the calling thread logs."""
    logger, collector = logging.getLogger("labelsift"), _Collector()
    logger.addHandler(collector)
    try:
        yield collector.messages
    finally:
        logger.removeHandler(collector)


def as_header(warnings: list[str]) -> str:
    """The warnings as a JSON list in ASCII, with as many as fit in a header."""
    fitting = list(warnings)
    while len(json.dumps(fitting)) > _HEADER_BYTES:
        fitting.pop()
    if len(fitting) < len(warnings):
        fitting.append("there are more warnings in the terminal where `labelsift serve` runs")
    return json.dumps(fitting)
