"""An example as the pages show it: as a row in a list, or as a card with its evidence."""

import re
from typing import TypedDict

from labelsift.belief.suspects import Suspect
from labelsift.labels.tags import shown, tags_of
from labelsift.review.explanation import Explainer
from labelsift.service.pages.visit import Label

_SIMILAR_TEXTS, _SIMILAR_CHARS = 2, 300
_LIKELY_LABELS = 6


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
    # The labels or tags that the picker lists first.
    likely: list[str]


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
    """Pieces of English words, such as "e c", tell a reader nothing. In other scripts a piece can show the language."""
    if not gram.isascii():
        return " " not in gram
    is_whole = re.search(rf"(?<!\w){re.escape(gram)}(?!\w)", text, re.IGNORECASE)
    return bool(is_whole) and any(character.isalnum() for character in gram)


def _likely_labels(suspect: Suspect, explainer: Explainer) -> list[str]:
    """By a learner that has not seen the example's own verdict, which may be hidden."""
    chances = explainer.current.chances([suspect.example], blind=True).get(suspect.example.seq, {})
    labels = sorted(chances, key=lambda label: -chances[label])
    return list(dict.fromkeys(tag for label in labels for tag in tags_of(label)))[:_LIKELY_LABELS]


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
    return {**row_of(suspect), "sides": sides, "likely": _likely_labels(suspect, explainer) if explainer else []}
