"""The test set: examples that only a person may change, and texts that no tracked or final model may learn."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from labelsift.base.arrays import Array
from labelsift.labels.view import LabelView
from labelsift.store.records import Example, Role

_TEST_SPLITS = re.compile(
    r"(test(ing)?|val(id(ation)?)?|dev(elopment)?|eval(uation)?|h[eo]ld[ _-]?out)([ _.-].*|\d*)", re.I
)


def is_test_split(split: str | None) -> bool:
    """
    >>> [is_test_split(split) for split in ("Test", "dev", "validation_matched", "train", "devices", None)]
    [True, True, True, False, False, False]
    """
    return bool(split and _TEST_SPLITS.fullmatch(split))


@dataclass(frozen=True)
class HeldOutSet:
    view: LabelView
    # Of the gold file's texts.
    gold_hashes: frozenset[int]

    def may_change(self, example: Example, *, over: Role) -> bool:
        """Whether a rule or model may change the example, if it overrules nobody above `over`."""
        return not (example.dropped or example.decided_by > over or self.holds(example))

    def holds(self, example: Example) -> bool:
        return is_test_split(example.split) or example.text_hash in self.gold_hashes

    def keeps_out(self, seqs: Array, text_hashes: Array) -> Array:
        """Which of these examples no tracked or final model may learn: its own, and their copies."""
        out: Array = np.isin(seqs, self.split_seqs) | np.isin(text_hashes, self.text_hashes)
        return out

    @cached_property
    def split_seqs(self) -> Array:
        examples = self.view.examples
        blocks = [
            block for block, counts in examples.block_counts().items() if any(is_test_split(c[3]) for c in counts)
        ]
        rows = chain.from_iterable(examples.block(block, ["seq", "split"]) for block in sorted(blocks))
        return np.array([seq for seq, split in rows if is_test_split(split)], np.int64)

    @cached_property
    def seqs(self) -> Array:
        """Of the examples that it holds."""
        gold = [seq for (seq,) in self.view.examples.columns_of("text_hash", self.gold_hashes, ["seq"])]
        return np.union1d(self.split_seqs, np.array(gold, np.int64))

    @cached_property
    def text_hashes(self) -> Array:
        split = [key for (key,) in self.view.examples.columns_of("seq", self.split_seqs.tolist(), ["text_hash"]) if key]
        return np.unique(np.array([*split, *self.gold_hashes], np.int64))
