"""The features of a text in plain Python: the definition that the compiled path is tested against.

A text has five sets of features, called namespaces: its character 1-, 2- and 3-grams, its words, and
its pairs of neighbouring words (the first word is paired with the start of the text).

An example with two texts is stored as one, with `PAIR_SEPARATOR` between them. It has those five namespaces, made
of both texts, and a sixth, in which each word of the first text is crossed with each word of the second. That lets a
linear model learn that "rude" is negative when the second text is "service", and says nothing when it is "food".
"""

import math
from collections.abc import Iterable
from itertools import groupby, product

from labelsift.base.cleaning import PAIR_SEPARATOR

NAMESPACES = ("unigrams", "bigrams", "trigrams", "words", "pairs", "crossed")
WORDS, CROSSED = NAMESPACES.index("words"), NAMESPACES.index("crossed")
BITS = 20
MULTIPLIER = 0x9E3779B97F4A7C15
FINISHER = 0xBF58476D1CE4E5B9
# The length of each namespace as Vowpal Wabbit sees it, chosen on the seven noisy benchmark sets.
# The last was chosen on aspects_pairs, and holds when the shorter text is one word: see `feature_value`.
LENGTHS = (0.5, 0.7, 1.0, 1.0, 0.7, 3.0)

# These bound the cost of crossing: the words taken from the shorter text, and the crossed features of one example.
MOST_CROSSED_WORDS, MOST_CROSSED = 16, 512

_MASK = (1 << 64) - 1


def is_word_character(character: str) -> bool:
    """Letters, digits, and the marks that Latin, Indic and Thai letters carry."""
    return character.isalnum() or "\u0300" <= character <= "\u036f" or "\u0900" <= character <= "\u0e7f"


def split_pair(clean: str) -> str | tuple[str, str]:
    """A single text as it is, and a pair as its two texts. Tokenizers take both forms."""
    first, separator, second = clean.partition(PAIR_SEPARATOR)
    return (first, second) if separator else clean


def _words(clean: str) -> list[str]:
    return ["".join(run) for inside, run in groupby(clean, is_word_character) if inside]


def crossed_words(clean: str) -> list[tuple[str, str]]:
    """Each word of a pair's first text with each word of its second. Of long texts only the first words are taken.

    >>> crossed_words("rude staff" + PAIR_SEPARATOR + "service")
    [('rude', 'service'), ('staff', 'service')]
    """
    first, _, second = clean.partition("\t")
    first_words, second_words = _words(first), _words(second)
    of_shorter = min(len(first_words), len(second_words), MOST_CROSSED_WORDS)
    of_longer = MOST_CROSSED // max(1, of_shorter)
    if len(first_words) < len(second_words):
        return list(product(first_words[:of_shorter], second_words[:of_longer]))
    return list(product(first_words[:of_longer], second_words[:of_shorter]))


def grams(clean: str) -> list[list[str]]:
    """The distinct features of each of the first five namespaces, in order of first appearance.

    >>> grams("a ba")
    [['a', ' ', 'b'], ['a ', ' b', 'ba'], ['a b', ' ba'], ['a', 'ba'], [' a', 'a ba']]
    """
    words = _words(clean)
    namespaces = [[clean[i : i + size] for i in range(len(clean) - size + 1)] for size in (1, 2, 3)]
    namespaces += [words, [f"{first} {second}" for first, second in zip(["", *words], words, strict=False)]]
    return [list(dict.fromkeys(features)) for features in namespaces]


def _hash(namespace: int, numbers: Iterable[int]) -> int:
    state = (namespace + 1) << 32
    for number in numbers:
        state = ((state ^ number) * MULTIPLIER + 1) & _MASK
    return (((state ^ (state >> 29)) * FINISHER) & _MASK) >> (64 - BITS)


def feature_hash(namespace: int, feature: str) -> int:
    """The hash of one of the features that `grams` gives."""
    return _hash(namespace, map(ord, feature))


def hashed(clean: str) -> list[list[int]]:
    """The distinct hashes of each of the six namespaces. Two crossed words are hashed from their own hashes."""
    namespaces = [[feature_hash(number, gram) for gram in each] for number, each in enumerate(grams(clean))]
    namespaces.append([_hash(CROSSED, (feature_hash(WORDS, word) for word in two)) for two in crossed_words(clean)])
    return [list(dict.fromkeys(hashes)) for hashes in namespaces]


def feature_value(namespace: int, features: int, words: int) -> int:
    """What Vowpal Wabbit gets as the value of each of a namespace's `features`, in thousandths.

    The values give the namespace its length in `LENGTHS`. Crossed features are scaled down further by how many there
    are for each of the example's `words`. Between two long texts, such as a title and its body, nearly all of them
    are noise: at full length they took average precision on news titles and bodies from 0.63 to 0.58.
    """
    value = 999 * LENGTHS[namespace] / math.sqrt(features)
    if namespace == CROSSED:
        value *= min(1.0, words / features)
    return min(999, max(1, int(value)))


def training_line(head: str, clean: str) -> str:
    """What an audit gives to Vowpal Wabbit, in its text format: hashes, with each namespace scaled to its length."""
    parts, namespaces = [head], hashed(clean)
    for namespace, hashes in enumerate(namespaces):
        if hashes:
            value = feature_value(namespace, len(hashes), len(namespaces[WORDS]))
            parts += [f"|{'abcdef'[namespace]}:.{value:03}", *map(str, hashes)]
    # The bar keeps the line of an empty, unlabelled text from being blank.
    return " ".join(parts) + " |\n"


# Capitals are free after lower-casing, so they stand for what is syntax to Vowpal Wabbit.
_ESCAPES = str.maketrans({" ": "S", "\t": "T", ":": "C", "|": "P", "\0": "N"})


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
