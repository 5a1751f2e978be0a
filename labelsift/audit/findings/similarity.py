"""Finding each text's most similar other, in time that grows in step with the texts.

Similarity is the share of their character 3-grams that two texts have in common (Dice). MinHash signatures are
sorted in several orders, and only neighbours are compared. The libraries take tokens one by one from Python, which
alone costs more than an audit.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from labelsift.base.arrays import Array, picked, scrambled
from labelsift.base.machine import cores
from labelsift.features.jit import compiled
from labelsift.features.ngrams import SIZE, WIDTH
from labelsift.features.reference import NAMESPACES
from labelsift.features.texts import Texts

_HASHES, _ORDERS, _MOST_THREADS = 64, 24, 4
_TRIGRAMS = NAMESPACES.index("trigrams")
# Two texts whose signatures agree in fewer places hardly ever reach a similarity of 0.6.
_LEAST_AGREEMENT = 18
_PAIRS_AT_ONCE = 4_096
_ONES, _LOW_BITS = np.uint64(0x0101010101010101), np.uint64(0x7F7F7F7F7F7F7F7F)


@compiled
def _sign(hashes: Array, bounds: Array, factors: Array, out: Array) -> None:
    least = np.empty(_HASHES, np.uint32)
    for text in range(len(out)):
        least[:] = 0xFFFFFFFF
        for feature in hashes[bounds[text * WIDTH + _TRIGRAMS] : bounds[text * WIDTH + _TRIGRAMS + 1]]:
            for i in range(_HASHES):
                least[i] = min(least[i], np.uint32(np.uint32(feature + 1) * factors[i]))
        for i in range(_HASHES):
            out[text, i] = (least[i] ^ (least[i] >> 8)) & 0xFF


def signatures(texts: Texts) -> Array:
    factors, out = (scrambled(np.arange(_HASHES), 0) | 1).astype(np.uint32), np.empty((len(texts), _HASHES), np.uint8)
    for rows, piece in texts.pieces():
        features = piece.features()
        _sign(features.hashes, features.bounds, factors, out[rows])
    return out


@compiled
def _sweep(signs: Array, order: Array, asking: Array, offered: Array, best: Array, agreement: Array) -> None:
    """Compare each asking text with the last two offered ones before it."""
    last = before_last = -1
    for text in order:
        for other in (last, before_last):
            if other >= 0 and asking[text]:
                differing = np.uint64(0)
                for i in range(_HASHES // 8):
                    # Eight places at once: the top bit of each byte that differs.
                    apart = signs[np.uint64(text), i] ^ signs[np.uint64(other), i]
                    differing += ((((apart & _LOW_BITS) + _LOW_BITS) | apart) >> np.uint64(7)) & _ONES
                same = _HASHES - np.int64((differing * _ONES) >> np.uint64(56))
                if same > agreement[text]:
                    best[text], agreement[text] = other, same
        if offered[text]:
            last, before_last = text, last


def likeliest(signs: Array, asking: Array, offered: Array) -> tuple[Array, Array]:
    """Those of the asking texts that resemble an offered one, and for each the one that seems the most alike."""

    def search(keys: Array) -> tuple[Array, Array]:
        best, agreement = np.full(len(signs), -1, np.int32), np.full(len(signs), _LEAST_AGREEMENT - 1, np.int8)
        for places in keys:
            order = np.argsort(signs.take(places, 1).view("<u8")[:, 0])
            for each in (order, order[::-1].copy()):
                _sweep(signs.view(np.uint64), each, asking, offered, best, agreement)
        return best, agreement

    rng, threads = np.random.default_rng(0), min(cores(), _MOST_THREADS)
    keys = np.array([rng.choice(_HASHES, 8, replace=False) for _ in range(_ORDERS)])
    with ThreadPoolExecutor(threads) as pool:
        partners, agreements = map(np.column_stack, zip(*pool.map(search, np.array_split(keys, threads)), strict=True))
    best = picked(partners, agreements.argmax(1))
    return np.flatnonzero(best >= 0), best[best >= 0]


@compiled
def _dice(hashes: Array, bounds: Array, out: Array) -> None:
    has = np.zeros(SIZE, np.bool_)
    for pair in range(len(out)):
        at = 2 * pair * WIDTH + _TRIGRAMS
        first, second = hashes[bounds[at] : bounds[at + 1]], hashes[bounds[at + WIDTH] : bounds[at + WIDTH + 1]]
        has[first] = True
        out[pair] = 2 * has[second].sum() / max(1, len(first) + len(second))
        has[first] = False


def similarity(texts: Texts, firsts: Array, seconds: Array) -> Array:
    out = np.zeros(len(firsts))
    for start in range(0, len(out), _PAIRS_AT_ONCE):
        pairs = slice(start, start + _PAIRS_AT_ONCE)
        features = texts.take(np.column_stack([firsts[pairs], seconds[pairs]]).ravel()).features()
        _dice(features.hashes, features.bounds, out[pairs])
    return out
