"""An example as the pages show it: as a row in a list, or as a card with its evidence."""

from typing import TypedDict

from labelsift.belief.suspects import Suspect
from labelsift.labels.tags import shown
from labelsift.review.explanation import Explainer
from labelsift.service.pages.visit import Label

_SIMILAR_TEXTS, _SIMILAR_CHARS = 2, 300


class Row(TypedDict):
    """`seq` is the version that is shown. A verdict or an order sends it back."""

    id: str
    seq: int
    text: str
    label: Label
    suggested: Label
    score: float | None
    copies: int


class Side(TypedDict):
    """The words of a text, and the texts like it, that speak for one label."""

    label: Label
    words: list[str]
    similar: list[str]


class Card(Row):
    """`sides` has the evidence for the example's label and then for the likeliest other, or is empty."""

    sides: list[Side]


def row_of(suspect: Suspect, most_chars: int | None = None) -> Row:
    """The example's row, with its text cut to `most_chars`."""
    example = suspect.example
    return {
        "id": example.id,
        "seq": example.seq,
        "text": example.text[:most_chars],
        "label": shown(suspect.label),
        "suggested": shown(suspect.suggested),
        "score": suspect.score,
        "copies": suspect.copies,
    }


def _is_legible(gram: str, text: str) -> bool:
    """One or two letters out of a word tell a reader nothing."""
    return len(gram) > 2 or not (gram.isascii() and gram.isalpha()) or gram in text.lower().split()


def card_of(suspect: Suspect, explainer: Explainer | None) -> Card:
    """The example's card. Without an explainer, as before the first audit, it has no evidence."""
    example, label, other = suspect.example, suspect.label, suspect.alternative
    sides: list[Side] = []
    if explainer and label and other and other != label:
        words = {label: explainer.pulls(example, other, label), other: explainer.pulls(example, label, other)}
        similar = {side: [near.seq for near, _ in explainer.nearest(example, side)] for side in words}
        # The explainer keeps its texts for a whole run, and the source may have deleted one since.
        present = explainer.current.view.examples.by_seq(similar[label] + similar[other])
        for own, rival in ((label, other), (other, label)):
            telling = [word for word in words[own] if word not in words[rival] and _is_legible(word, example.text)]
            texts = [present[seq].text[:_SIMILAR_CHARS] for seq in similar[own] if seq in present]
            sides.append({"label": shown(own), "words": telling, "similar": texts[:_SIMILAR_TEXTS]})
    return {**row_of(suspect), "sides": sides}
