"""Evidence against a label that no model can give: the text is in a script that no class covers.

A model must choose among the classes that exist, so it learns that Thai texts are `en` if they are all labelled so.
"""

import numpy as np

from labelsift.base.arrays import Array
from labelsift.belief.corpus import Corpus
from labelsift.labels.rules.files import DEFAULT_SHARE
from labelsift.labels.rules.missing_classes import MissingClass, main_scripts, missing_classes

_BYTES_AT_ONCE, _ROWS_AT_ONCE = 3_000_000, 100_000


def missing_classes_of(corpus: Corpus, teaching: Array | None = None) -> list[MissingClass]:
    """The classes that `corpus.labels` lack. Only the rows that `teaching` marks decide that; by default, all do."""
    scripts = np.zeros(len(corpus), np.int16)
    for rows in corpus.texts.spans(_BYTES_AT_ONCE, _ROWS_AT_ONCE):
        texts = corpus.texts.take(rows)
        ascii_letters, others = texts.letter_counts()
        # Most texts are mostly ASCII, and are spared the search for their script.
        places = np.flatnonzero((others >= 3) & (others >= DEFAULT_SHARE * (ascii_letters + others)))
        scripts[rows.start + places] = main_scripts(texts.take(places).to_list())
    return missing_classes(scripts, corpus.labels, corpus.classes, teaching)


def in_missing_class(corpus: Corpus, teaching: Array | None = None) -> Array:
    """For each row, whether it is written in a script that is foreign to its label and that no class covers."""
    marked = np.zeros(len(corpus), bool)
    for missing in missing_classes_of(corpus, teaching):
        marked[missing.rows] = True
    return marked
