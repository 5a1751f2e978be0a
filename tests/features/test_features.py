from itertools import pairwise
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelsift.base.cleaning import clean_text, without_spans
from labelsift.features import ngrams, reference
from labelsift.features import texts as texts_module
from labelsift.features.texts import Texts

texts = st.lists(st.text() | st.text("ab :|\0\n7é\ud83dก\u0301", max_size=40), min_size=1, max_size=8)


@given(texts)
def test_the_compiled_path_equals_the_reference(raw):
    cleaned = [clean_text(text) for text in raw]
    features = ngrams.featurize(cleaned)
    assert [features.hashes[low:high].tolist() for low, high in pairwise(features.bounds)] == [
        hashes for text in cleaned for hashes in reference.hashed(text)
    ]


@given(texts)
def test_readable_features_hold_no_syntax_and_lose_no_gram(raw):
    for text in map(clean_text, raw):
        namespaces = reference.readable_features(text).split("|")[1:]
        features = [namespace.strip(" ").split(" ")[1:] for namespace in namespaces]
        assert [len(set(each)) for each in features] == [len(each) for each in reference.grams(text)[:3]]
        assert not set("".join(namespaces)) & set(":\t\n\0")


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("Ticket #4711 again", "ticket #4711 again"),
        ("RT @some_one: Hi #Tag #2fast http://t.co/x", "rt : hi"),
        ("mail help@example.org or @me@example.social", "mail help@example.org or"),
        ("see www.example.org/a, awww.so.nice", "see awww.so.nice"),
        ("C# and it&#39;s 5 @ 3", "c# and it&#39;s 5 @ 3"),
        ("こんにちは@name さん #タグ", "こんにちは さん"),
        ("Cafe\u0301\t\n x", "café x"),
    ],
)
def test_cleaning(text, cleaned):
    assert clean_text(text) == cleaned


@given(st.text("abc", max_size=20), st.lists(st.tuples(st.integers(0, 25), st.integers(0, 25))))
def test_cutting_spans_removes_just_what_they_cover(text, spans):
    kept = "".join(c for i, c in enumerate(text) if not any(start <= i < end for start, end in spans))
    assert without_spans(text, spans).replace(" ", "") == kept


@given(texts, st.randoms(), st.booleans())
def test_texts_are_the_same_on_disk_and_in_memory_in_any_order(raw, random, hashed):
    cleaned = [clean_text(text) for text in raw] + ["é"]
    rows = random.choices(range(len(cleaned)), k=12)
    with mock.patch.multiple(texts_module, _PORTION_BYTES=50, _WINDOW_BYTES=7, _PIECE_BYTES=20):
        whole = Texts.spilled([cleaned[:2], cleaned[2:]])
        taken = (whole.hashed() if hashed else whole).take(np.array(rows))
        assert taken.to_list() == [cleaned[row] for row in rows]
        for span, piece in taken.pieces(5):
            ours, wanted = piece.features(), ngrams.featurize([cleaned[row] for row in rows[span]])
            assert (ours.hashes.tolist(), ours.bounds.tolist()) == (wanted.hashes.tolist(), wanted.bounds.tolist())
