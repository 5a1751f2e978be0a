"""A short run of scripts/mutate_readers.py."""

import pytest

import mutate_readers

SAMPLES = mutate_readers.samples()


@pytest.mark.parametrize("name", SAMPLES)
def test_any_bytes_give_rows_or_a_clear_error(name):
    for seed in range(25):
        mutate_readers.trial(name, *SAMPLES[name], seed)
