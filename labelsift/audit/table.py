"""The table of a run: a row for each example, with all that is needed to score it again."""

from collections.abc import Mapping, Sequence

import numpy as np

from labelsift.arrays import Array, logit, scrambled
from labelsift.audit.blend import Blend
from labelsift.audit.corpus import Corpus
from labelsift.audit.posterior import posterior
from labelsift.models import Probabilities, candidates, pooled, with_class

_ROWS_AT_ONCE = 100_000


def _row_type(kept: int, signals: int) -> np.dtype[np.void]:
    """Part of the store's format."""
    return np.dtype([
        ("seq", "<i8"), ("id_hash", "<i8"), ("text_hash", "<i8"), ("group_hash", "<i8"),
        ("barred", "<i4"),  # The folds of the last split that did not train on the example.
        ("copies", "<i4"),  # Counting itself.
        ("supported", "?"),
        ("label", "<i2"),  # Current at the time of the run.
        ("suggested", "<i2"),
        ("doubt", "<f4"),  # The log-odds of the score.
        ("classes", "<i2", (kept,)),  # First the label that the models were taught.
        ("evidence", "<f4", (kept,)),
        ("signals", "<f2", (signals, kept)),  # Each model's log-probabilities.
    ])  # fmt: skip


def copy_keys(text_hashes: Array, labels: Array, id_hashes: Array) -> Array:
    """Equal for copies, and only for them."""
    return scrambled(np.where(text_hashes != 0, text_hashes, id_hashes), 0) + labels.astype(np.uint64)


def _copies(corpus: Corpus) -> Array:
    keys = copy_keys(corpus.text_hashes, corpus.current, corpus.id_hashes)
    _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts.astype(np.int32)[which]


def _other_class_doubt(logs: Sequence[Array]) -> Array:
    """The log-odds of the likeliest other class by the model that is least sure, twice over if all agree."""
    odds = logit(np.exp(np.min(logs, 0)[:, 1:].max(1)))
    result: Array = odds + np.maximum(odds, 0)
    return result


def build_table(
    corpus: Corpus, signals: Mapping[str, Probabilities], blend: Blend, barred: Array, supported: Array, tiny: Array
) -> Array:
    """Rows in the corpus's order, scored by the default ranking. `tiny` has the numbers of the tiny classes."""
    votes, copies = (
        corpus.placed_votes(),
        _copies(corpus),
    )  # Before the table exists: counting takes as much memory again.
    table = np.zeros(len(corpus), _row_type(next(iter(signals.values())).classes.shape[1], len(signals)))
    table["seq"], table["id_hash"], table["text_hash"] = corpus.seqs, corpus.id_hashes, corpus.text_hashes
    table["group_hash"] = corpus.group_hashes
    table["barred"], table["supported"], table["label"], table["copies"] = barred, supported, corpus.current, copies
    for start in range(0, len(table), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        part, some = table[rows], {name: signal.take(rows) for name, signal in signals.items()}
        classes = candidates(list(some.values()))
        classes = with_class(with_class(classes, corpus.given[rows], -1), corpus.current[rows], -2)
        logs = {name: signal.at(classes) for name, signal in some.items()}
        evidence = blend.evidence(classes, logs, votes.within(rows))
        # The models cannot recognise a class that they have hardly seen, so its absence from their answer says
        # nothing. Such a label is doubted as far as the text is clearly of one other class.
        few = np.flatnonzero(~part["supported"] | np.isin(classes[:, 0], tiny))
        doubt = posterior(classes[few], evidence[few], blend.noise, classes[few, 0]).doubt(classes[few, 0])
        excess = doubt - _other_class_doubt([each[few] for each in logs.values()])
        evidence[few, 0] += np.where(part["supported"][few], np.maximum(excess, 0), excess)
        belief = posterior(classes, evidence, blend.noise, classes[:, 0])
        part["classes"], part["evidence"], part["signals"] = (classes, evidence, np.stack(list(logs.values()), 1))
        part["doubt"] = belief.doubt(part["label"])
        part["suggested"] = belief.best
    return table


def consensus(table: Array, models: Sequence[str], size: int) -> Probabilities:
    """The models' plain pooled probabilities, for examples with their current labels."""
    parts = []
    for start in range(0, len(table), _ROWS_AT_ONCE):
        part = table[start : start + _ROWS_AT_ONCE]
        logs = part["signals"].astype(np.float32)
        signals = {name: Probabilities(part["classes"], logs[:, i], size) for i, name in enumerate(models)}
        parts.append(pooled(signals).led_by(part["label"]))
    return Probabilities.joined(parts)


def by_rank(table: Array) -> Array:
    """Positions, most doubtful first. Ties go by a hash of the id, so arrival has no say."""
    return np.lexsort((table["id_hash"], -table["doubt"]))
