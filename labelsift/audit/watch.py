"""The watcher: a thread that scores examples as they are stored, beside the ingester and never in its way."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from labelsift.arrays import sigmoid
from labelsift.audit.drift import DriftMonitor
from labelsift.audit.final import card_of, load_model, save_model
from labelsift.audit.models.vw import vw_process
from labelsift.audit.online import WARM_UP, OnlineScorer
from labelsift.audit.provisional import WatchState, add_provisional
from labelsift.audit.suspects import Suspect
from labelsift.chunks import chunked
from labelsift.errors import StoreUnavailableError
from labelsift.store import Example, Store
from labelsift.store.examples import BLOCK

log = logging.getLogger(__name__)

# Examples that may wait. A file's reading pauses beyond that; a socket's examples go unscored.
_WAITING_CHUNKS = 64
_CHUNK = 1_024
# A batch is judged by a model that has not learnt from any of it, so it stays small beside what is known.
_BATCH_SHARE = 0.15
_LARGEST_BATCH = 8_192
_CHECKPOINT_SECONDS = 60
_LOOK_FOR_MODEL_SECONDS = 2


class Watcher:
    def __init__(
        self, store: Store, on_suspects: Callable[[list[Suspect]], object], *, live: bool, threshold: float = 0.9
    ) -> None:
        self._origin = store
        self._on_suspects = on_suspects
        self._threshold = threshold
        self._live = live
        self._waiting: queue.Queue[list[Example] | None] = queue.Queue(_WAITING_CHUNKS)
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._failure: BaseException | None = None
        self._monitor = DriftMonitor()
        self._last_shift: str | None = None
        self._events = self._skipped = self._final_number = 0
        self._first_seq = store.examples.last_seq() + 1

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        self._put(None)
        self._thread.join()
        if self._skipped:
            log.warning("%s examples were stored unscored; the next audit scores them", f"{self._skipped:,}")
        if self._failure and kind is None:
            raise self._failure

    def _put(self, entry: list[Example] | None) -> None:
        while self._thread.is_alive():
            try:
                return self._waiting.put(entry, timeout=0.1)
            except queue.Full:
                continue
        return None

    def __call__(self, news: Sequence[Example]) -> None:
        """The ingester's listener."""
        if self._failure:
            raise self._failure
        for chunk in chunked((example for example in news if example.given), _CHUNK):
            if self._live and self._waiting.full():
                if not self._skipped:
                    log.warning("the watcher is behind the stream, and leaves examples unscored; try --sample")
                self._skipped += len(chunk)
            else:
                self._put(chunk)

    def _work(self) -> None:
        try:
            with self._origin.reopen() as store, vw_process() as process:
                binary = store.settings().binary
                scorer = OnlineScorer(process, sorted([binary, f"not_{binary}"]) if binary else ())
                self._resume(store, scorer)
                self._follow(store, scorer)
        except BaseException as error:
            self._failure = error

    def _resume(self, store: Store, scorer: OnlineScorer) -> None:
        """From the newer of the checkpoint and the nightly model, or else from the latest examples."""
        final, own = card_of(store, "final"), card_of(store, "watch")
        self._final_number = final.number if final else 0
        trained = load_model(store, "watch" if own and (not final or own.time > final.time) else "final")
        if trained:
            scorer.adopt(replace(trained, classes=[str(store.renamed(name)) for name in trained.classes]))
        for chunk in store.examples.scan(max(0, self._first_seq - BLOCK)):
            known = [e for e in chunk if e.seq < self._first_seq and store.label_of(e) and not e.dropped]
            if known:
                (scorer.remember if trained else scorer.step)(
                    [e.clean for e in known], [str(store.label_of(e)) for e in known]
                )
        if scorer.trained.examples < WARM_UP:
            log.info("the watcher stays quiet until it has learnt from %s examples", f"{WARM_UP:,}")

    def _follow(self, store: Store, scorer: OnlineScorer) -> None:
        pending: list[Example] = []
        finished, saved, looked = False, time.monotonic(), time.monotonic()
        while pending or not finished:
            size = min(_LARGEST_BATCH, max(WARM_UP // 2, int(_BATCH_SHARE * scorer.trained.examples)))
            while not finished and (not pending or (len(pending) < size and not self._waiting.empty())):
                entry = self._waiting.get()
                finished = entry is None
                pending += entry or []
            batch, pending = pending[:size], pending[size:]
            try:
                if time.monotonic() - looked > _LOOK_FOR_MODEL_SECONDS:
                    looked = time.monotonic()
                    self._take_over(store, scorer)
                if batch:
                    self._judge(store, scorer, batch)
                if self._events and ((finished and not pending) or time.monotonic() - saved > _CHECKPOINT_SECONDS):
                    saved = time.monotonic()
                    save_model(store, "watch", scorer.trained, store.examples.last_seq())
                    state = WatchState(time.time(), scorer.trained.examples, self._monitor.agreement, self._last_shift)
                    store.documents.write("store", "watch", state)
            except StoreUnavailableError:
                self._skipped += len(batch)

    def _take_over(self, store: Store, scorer: OnlineScorer) -> None:
        card = card_of(store, "final")
        if card and card.number != self._final_number and (trained := load_model(store, "final")):
            self._final_number = card.number
            store.ledger.refresh()
            scorer.adopt(trained)
            log.info("the watcher took over the nightly model, trained on %s examples", f"{card.examples:,}")

    def _judge(self, store: Store, scorer: OnlineScorer, batch: list[Example]) -> None:
        labels = [str(store.label_of(example)) for example in batch]
        judgement = scorer.step([example.clean for example in batch], labels)
        if judgement is None:
            self._events += len(batch)
            return
        for event in zip(labels, judgement.agreed.tolist(), strict=True):
            self._events += 1
            if shift := self._monitor.observe(*event):
                self._last_shift = shift
                log.warning("shift at event %d: %s", self._events, shift)
        rows = np.flatnonzero(judgement.trusted).tolist()
        scores = sigmoid(judgement.doubt).tolist()
        self._on_suspects([
            Suspect.of(store, batch[i], judgement.suggested[i], scores[i], provisional=True)
            for i in rows
            if scores[i] >= self._threshold
        ])  # fmt: skip
        seqs = np.array([batch[i].seq for i in rows], np.int64)
        add_provisional(store, seqs, judgement.doubt[rows], [judgement.suggested[i] for i in rows])
