"""The features of a text in plain Python: the definition that the compiled path is tested against.

A text has five sets of features, called namespaces: its character 1-, 2- and 3-grams, its words, and
its pairs of neighbouring words (the first word is paired with the start of the text).
"""

import math
from itertools import groupby

NAMESPACES = ("unigrams", "bigrams", "trigrams", "words", "pairs")
BITS = 20
MULTIPLIER = 0x9E3779B97F4A7C15
FINISHER = 0xBF58476D1CE4E5B9
# The length of each namespace as Vowpal Wabbit sees it, chosen on the seven noisy benchmark sets.
LENGTHS = (0.5, 0.7, 1.0, 1.0, 0.7)

_MASK = (1 << 64) - 1


def is_word_character(character: str) -> bool:
    """Letters, digits, and the marks that Latin, Indic and Thai letters carry."""
    return character.isalnum() or "\u0300" <= character <= "\u036f" or "\u0900" <= character <= "\u0e7f"


def grams(clean: str) -> list[list[str]]:
    """Each namespace's distinct features, in order of first appearance.

    >>> grams("a ba")
    [['a', ' ', 'b'], ['a ', ' b', 'ba'], ['a b', ' ba'], ['a', 'ba'], [' a', 'a ba']]
    """
    words = ["".join(run) for inside, run in groupby(clean, is_word_character) if inside]
    namespaces = [[clean[i : i + size] for i in range(len(clean) - size + 1)] for size in (1, 2, 3)]
    namespaces += [words, [f"{first} {second}" for first, second in zip(["", *words], words, strict=False)]]
    return [list(dict.fromkeys(features)) for features in namespaces]


def feature_hash(namespace: int, feature: str) -> int:
    state = (namespace + 1) << 32
    for character in feature:
        state = ((state ^ ord(character)) * MULTIPLIER + 1) & _MASK
    return (((state ^ (state >> 29)) * FINISHER) & _MASK) >> (64 - BITS)


def hashed(clean: str) -> list[list[int]]:
    return [
        list(dict.fromkeys(feature_hash(namespace, feature) for feature in features))
        for namespace, features in enumerate(grams(clean))
    ]


def training_line(head: str, clean: str) -> str:
    """What an audit gives to Vowpal Wabbit, in its text format: hashes, with each namespace scaled to its length."""
    parts = [head]
    for namespace, hashes in enumerate(hashed(clean)):
        if hashes:
            scale = max(1, int(999 * LENGTHS[namespace] / math.sqrt(len(hashes))))
            parts += [f"|{'abcde'[namespace]}:.{scale:03}", *map(str, hashes)]
    # The bar keeps the line of an empty, unlabelled text from being blank.
    return " ".join(parts) + " |\n"


# Capitals are free after lower-casing, so they stand for what is syntax to Vowpal Wabbit.
_ESCAPES = str.maketrans({" ": "S", ":": "C", "|": "P", "\0": "N"})


def readable_features(clean: str) -> str:
    """The three character namespaces, written out.

    A feature of digits alone gets a `D`, because Vowpal Wabbit reads 7, 07 and 007 as one number.

    >>> readable_features("a:7")
    '|unigrams a C D7 |bigrams aC C7 |trigrams aC7'
    """
    parts = []
    for name, features in zip(NAMESPACES, grams(clean)[:3], strict=False):
        escaped = (feature.translate(_ESCAPES) for feature in features)
        parts += [f"|{name}", *(f"D{f}" if f.isascii() and f.isdigit() else f for f in escaped)]
    return " ".join(parts)
