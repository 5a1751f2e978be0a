"""Which splits make a test set."""

import re

_TEST_SPLITS = re.compile(
    r"(test(ing)?|val(id(ation)?)?|dev(elopment)?|eval(uation)?|h[eo]ld[ _-]?out)([ _.-].*|\d*)", re.I
)


def is_test_split(split: str | None) -> bool:
    """Whether the rows of this split are for measuring, and not for training.

    >>> [is_test_split(split) for split in ("Test", "dev", "validation_matched", "train", "devices", None)]
    [True, True, True, False, False, False]
    """
    return bool(split and _TEST_SPLITS.fullmatch(split))
