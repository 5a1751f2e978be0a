"""A store that many threads use at once, for as long as a server runs."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any, Self

from labelsift.labels.changes import examples_named
from labelsift.labels.tags import shown
from labelsift.labels.versions import votes_of
from labelsift.labels.view import LabelView
from labelsift.review.dealer import Dealer
from labelsift.review.explanation import history_rows
from labelsift.review.queue import Asking
from labelsift.review.team import hidden_from, scored_blind


class Desk:
    """Ranking and explaining take turns on a thread of their own, so that no verdict waits for them."""

    def __init__(self, view: LabelView) -> None:
        store = view.store
        self.name = PurePath(store.name).name
        # Tells one store from another, and not where it is.
        self.id = hashlib.sha256(store.name.encode(errors="replace")).hexdigest()[:16]
        self._reopen = store.reopen
        self._idle: list[LabelView] = []
        self._dealer = Dealer(LabelView(store.reopen()))
        self._dealing = ThreadPoolExecutor(1, "labelsift-dealer")
        self._remembered: dict[str, tuple[object, Any]] = {}
        self._making: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._dealing.submit(self._dealer.current)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._dealing.shutdown(cancel_futures=True)
        for view in (self._dealer.view, *self._idle):
            view.store.__exit__()

    @contextmanager
    def view(self) -> Iterator[LabelView]:
        """One for this thread alone."""
        try:
            view = self._idle.pop()
        except IndexError:
            view = LabelView(self._reopen())
        try:
            view.refresh()
            yield view
        finally:
            self._idle.append(view)

    def remembered(self, name: str, version: object, make: Callable[[], Any]) -> Any:
        """What is slow to make, made once for each version."""
        with self._making[name]:
            if name not in self._remembered or self._remembered[name][0] != version:
                self._remembered[name] = version, make()
            return self._remembered[name][1]

    def deal(self, asking: Asking, count: int, in_hand: Collection[str], skipped: Collection[str]) -> dict[str, Any]:
        return self._dealing.submit(self._dealer.deal, asking, count, set(in_hand), set(skipped)).result()

    def example(self, id_: str, reviewer: str) -> dict[str, Any]:
        """With its history, less the verdicts that this reviewer may yet be asked to second."""

        def described() -> dict[str, Any]:
            current, view = self._dealer.current(), self._dealer.view
            (example,), hidden = examples_named(view, [id_]), hidden_from(view, reviewer)
            (suspect,) = scored_blind(view, current, [example._replace(dropped=0)], hidden)
            blind = id_ in hidden
            return self._dealer.card(suspect) | {
                "split": example.split,
                "annotator": example.annotator,
                "votes": {annotator: shown(vote) for annotator, vote in votes_of(example).items()},
                "dropped": bool(example.dropped) and not blind,
                "blind": blind,
                "history": [] if blind else history_rows(view, id_),
            }

        return self._dealing.submit(described).result()
