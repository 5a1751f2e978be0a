"""The model trained on all current labels, which `predict` uses and a watcher takes over."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any, Literal

import numpy as np

from labelsift.arrays import Array, picked, softmax
from labelsift.audit.auditor import require_auditable
from labelsift.audit.blend import pooled
from labelsift.audit.corpus import Corpus, load_corpus, load_some
from labelsift.audit.folds import training_order
from labelsift.audit.models.ngram import NgramModel
from labelsift.audit.models.vw import VwProcess, vw_process
from labelsift.audit.probabilities import Probabilities
from labelsift.audit.texts import Texts
from labelsift.chunks import chunked
from labelsift.store import Example, Store
from labelsift.store.examples import BLOCK

Purpose = Literal["final", "watch"]
PREDICTION_FIELDS = ("id", "text", "label", "probability")


@dataclass(frozen=True)
class Card:
    number: int
    time: float
    classes: list[str]
    examples: int
    last_seq: int
    vowpalwabbit: str


@dataclass(frozen=True)
class Trained:
    """The model may have more slots than there are classes, for labels that are yet to come."""

    model: NgramModel
    classes: list[str]
    examples: int

    @staticmethod
    def empty(classes: Sequence[str], *, closed: bool) -> "Trained":
        """`closed` promises that no other label will come. Vowpal Wabbit cannot add a class later."""
        slots = len(classes) if closed else len(classes) + max(2, len(classes) // 4)
        return Trained(NgramModel.empty(max(2, slots)), list(classes), 0)

    def learn(self, process: VwProcess, texts: Texts, labels: Array) -> "Trained":
        return Trained(self.model.learn(process, texts, labels), self.classes, self.examples + len(texts))

    def learn_corpus(self, process: VwProcess, corpus: Corpus, seed: int) -> "Trained":
        order = training_order(corpus, seed)
        return self.learn(process, corpus.texts.take(order), corpus.with_classes(self.classes).current[order])

    def signals(self, process: VwProcess, texts: Texts, labels: Array) -> dict[str, Probabilities]:
        signals = self.model.predict(process, texts, labels)
        for p in signals.values():
            p.logs[p.classes >= len(self.classes)] = -30
        return signals

    def classify(self, process: VwProcess, texts: Texts) -> tuple[Array, Array]:
        """Each text's most probable class, and its probability."""
        p = pooled(self.signals(process, texts, np.zeros(len(texts), np.int16)))
        return p.best, picked(softmax(p.logs), p.logs.argmax(1))


def card_of(store: Store, purpose: Purpose) -> Card | None:
    return store.documents.read("model", purpose, Card)


def save_model(store: Store, purpose: Purpose, trained: Trained, last_seq: int) -> None:
    """Two places take turns, so the model that the card names is whole at every moment."""
    before = card_of(store, purpose)
    number = before.number + 1 if before else 1
    store.backend.discard(f"{purpose} model {number % 2}")
    store.documents.write_blob(f"{purpose} model {number % 2}", str(number), trained.model.to_bytes())
    card = Card(number, time.time(), trained.classes, trained.examples, last_seq, version("vowpalwabbit"))
    store.documents.write("model", purpose, card)


def load_model(store: Store, purpose: Purpose) -> Trained | None:
    card = card_of(store, purpose)
    data = card and store.documents.read_blob(f"{purpose} model {card.number % 2}", str(card.number))
    return Trained(NgramModel.from_bytes(data), card.classes, card.examples) if card and data else None


def _without(corpus: Corpus, text_hashes: Array) -> Corpus:
    return corpus.take(~np.isin(corpus.text_hashes, text_hashes)) if len(text_hashes) else corpus


def train_final(store: Store, held_out: Array) -> Trained:
    """Train on every labelled example whose text is not held out, and save the model."""
    last_seq, settings = store.examples.last_seq(), store.settings()
    corpus = _without(load_corpus(store), held_out)
    require_auditable(corpus, 2)
    trained = Trained.empty(corpus.classes, closed=bool(settings.binary))
    with vw_process() as process:
        trained = trained.learn_corpus(process, corpus, settings.seed)
    save_model(store, "final", trained, last_seq)
    return trained


def update_final(store: Store, held_out: Array, changed: Array) -> None:
    """Go on training the saved model on what has arrived since, and on the examples that were changed."""
    card, trained, last_seq = card_of(store, "final"), load_model(store, "final"), store.examples.last_seq()
    if card and trained:
        parts = [load_corpus(store, start=card.last_seq + 1), load_some(store, changed[changed <= card.last_seq])]
        if all(set(part.classes) <= set(trained.classes) for part in parts):
            with vw_process() as process:
                for part in parts:
                    trained = trained.learn_corpus(process, _without(part, held_out), store.settings().seed)
            save_model(store, "final", replace(trained, examples=card.examples + len(parts[0])), last_seq)
            return
    train_final(store, held_out)


def predict(store: Store, examples: Iterable[Example]) -> Iterator[dict[str, Any]]:
    """Label texts with the newest model. A store that no nightly job has seen gets one trained now."""
    trained = load_model(store, "final") or train_final(store, np.zeros(0, np.int64))
    with vw_process() as process:
        for chunk in chunked(examples, BLOCK):
            best, confidence = trained.classify(process, Texts.of([example.clean for example in chunk]))
            for example, label, probability in zip(chunk, best.tolist(), confidence.tolist(), strict=True):
                name = store.renamed(trained.classes[label])
                yield {"id": example.id, "text": example.text, "label": name, "probability": round(probability, 6)}
