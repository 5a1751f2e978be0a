"""What every backend must do."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from labelsift import LabelsiftError
from labelsift.store import Author, Change, Example, open_store, versions
from labelsift.store.backend import Update
from labelsift.store.examples import BLOCK
from labelsift.store.lock import exclusive
from labelsift.store.vectors import cache_vectors, cached_vectors
from labelsift.strings import stable_hash


@pytest.fixture
def store(every):
    with open_store(every.store, create=True) as opened:
        yield opened


def add(store, *rows):
    """Each row is (id, text, label) and perhaps an edit time."""
    first = store.documents.reserve("seq", len(rows))
    examples = [
        Example(first + i, id_, text, "x", stable_hash(text), label, arrived=time.time(), edited=next(iter(rest), None))
        for i, (id_, text, label, *rest) in enumerate(rows)
    ]
    return dict(+versions.add_versions(store, examples)[0])


def one(store, id_):
    return store.examples.by_id([id_])[id_]


def change(store, id_, label, author=Author.PERSON, reviewer=None):
    example, kind = one(store, id_), "verdict" if reviewer else "relabel"
    line = Change(0, id_, "label" if label else "drop", label, example.given, example.text_hash, example.given)
    return store.ledger.record(kind, author, [line], reviewer=reviewer)


def test_an_example_comes_back_as_it_went_in(store):
    example = Example(1, "$a.b", "nul\0 \ud83d 😀", "c", 2**63 - 1, "$l.1", "g", 1.5, 2.5, "s", '{"$x.y": 1}', 3.0)
    assert store.examples.insert([example, example._replace(seq=2, text="again")]) == [1]
    for key in ("seq", "id", "text_hash"):
        assert store.examples.find(key, [getattr(example, key)]) == [example]
    assert list(store.examples.scan()) == [[example]]


def test_an_update_needs_the_version_it_read(store):
    add(store, ("a", "text", "x"))
    assert store.backend.update([Update("a", 99, {"given": "y"}), Update("a", 1, {"group": "g"})]) == 1
    assert (one(store, "a").given, one(store, "a").group) == ("x", "g")


def test_documents_swap_only_from_what_is_there(store):
    backend = store.backend
    assert backend.swap("kind", "key", None, b"1")
    assert not backend.swap("kind", "key", None, b"2")
    assert not backend.swap("kind", "key", b"0", b"2")
    assert backend.swap("kind", "key", b"1", b"2")
    backend.put("kind 2", {"key": b"other"})
    assert backend.get("kind") == {"key": b"2"}
    backend.discard("kind")
    assert (backend.get("kind"), backend.get("kind 2", ["key", "none"])) == ({}, {"key": b"other"})


def test_a_blob_may_exceed_a_mongodb_document(store):
    data = bytes(range(256)) * 70_000
    store.documents.write_blob("kind", "name", data)
    assert store.documents.read_blob("kind", "name") == data


def test_concurrent_writers_never_share_a_number(store):
    def reserve(_):
        with store.reopen() as own:
            return [own.documents.reserve("n") for _ in range(10)]

    with ThreadPoolExecutor(3) as pool:
        assert sorted(n for numbers in pool.map(reserve, range(3)) for n in numbers) == list(range(1, 31))


def test_arrival_picks_the_version_and_a_replay_changes_nothing(store):
    assert add(store, ("a", "one", "x"), ("a", "two", "x")) == {"stored": 1, "updated": 1}
    assert add(store, ("a", "one", "x"), ("a", "two", "x")) == {"already_there": 2}
    assert one(store, "a").text == "two"


def test_the_edit_time_picks_the_version_in_any_order(store):
    add(store, ("a", "second", "x", 2.0), ("a", "first", "x", 1.0))
    assert one(store, "a").text == "second"
    add(store, ("a", "third", "x", 3.0), ("a", "second", "x", 4.0))
    assert one(store, "a").text == "second"


def test_a_delete_blanks_the_example_and_keeps_it_out(store):
    add(store, ("at://u/1", "secret", "x"), ("at://uu/1", "other", "x"), ("b", "aliased", "x"))
    cache_vectors(store, "model", {stable_hash("secret"): b"v", stable_hash("other"): b"w"})
    versions.add_aliases(store, {"local": "b"})
    versions.delete(store, ["early", "local"], ["at://u/"])
    assert add(store, ("at://u/1", "secret", "x"), ("early", "late", "x")) == {"deleted": 2}
    assert store.counts().labels == {"x": 1}
    assert store.examples.by_id(["at://u/1"], deleted=True)["at://u/1"].text == ""
    assert list(cached_vectors(store, "model", [stable_hash("secret"), stable_hash("other")]).values()) == [b"w"]


def test_counts_follow_writes_in_every_block(store):
    add(store, ("a", "1", "x"), ("b", "2", None))
    store.documents.reserve("seq", 3 * BLOCK)
    add(store, ("c", "3", "x"), ("d", "4", "x"))
    assert (store.counts().labels, store.counts().unlabelled) == ({"x": 3}, 1)
    add(store, ("a", "1", "y"))
    change(store, "c", None)
    change(store, "b", "z")
    counts = store.counts()
    assert (counts.labels, counts.unlabelled, counts.dropped) == ({"x": 1, "y": 1, "z": 1}, 0, 1)


def test_a_person_outranks_a_rule_and_a_rule_a_model_and_each_can_be_undone(store):
    add(store, ("a", "text", "given"))
    batches = [change(store, "a", author.name, author) for author in (Author.PERSON, Author.RULE, Author.MODEL)]
    for batch, expected in zip(batches, ("PERSON", "RULE", "MODEL"), strict=True):
        assert (store.label_of(one(store, "a")), one(store, "a").given) == (expected, "given")
        store.ledger.undo(batch)
    assert store.label_of(one(store, "a")) == "given"


def test_the_majority_decides_and_a_tie_stays_open(store):
    add(store, ("a", "text", "given"))
    seen = []
    for reviewer, label in (("r1", "x"), ("r2", "y"), ("r3", "y"), ("r2", "x")):
        change(store, "a", label, reviewer=reviewer)
        seen.append((store.label_of(one(store, "a")), one(store, "a").reviewed))
    assert seen == [("x", 1), ("given", 0), ("y", 1), ("x", 1)]


def test_a_correction_outlives_new_versions_until_both_text_and_label_change(store):
    add(store, ("a", "text", "given"))
    change(store, "a", "right", reviewer="r")
    seen = []
    for text, label in (("text", "other"), ("edited", "given"), ("rewritten", "new")):
        add(store, ("a", text, label))
        seen.append((store.label_of(one(store, "a")), one(store, "a").reviewed))
    assert seen == [("right", 1), ("right", 0), ("new", 0)]


@pytest.mark.parametrize(("dies_in", "label"), [("documents.write", "given"), ("ledger.settle", "new")])
def test_a_batch_is_whole_or_absent_after_a_crash(store, monkeypatch, dies_in, label):
    add(store, ("a", "text", "given"))
    part, method = dies_in.split(".")
    monkeypatch.setattr(getattr(store, part), method, lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        change(store, "a", "new")
    with store.reopen() as later:
        assert later.counts().labels == {label: 1}
        assert len(later.ledger.batches) == (label == "new")


def test_a_newer_format_is_refused(store):
    store.documents.write("store", "format", 99)
    with pytest.raises(LabelsiftError, match=r"format 99.*upgrade labelsift"):
        store.reopen()


def test_one_job_at_a_time_holds_the_lease(store):
    with exclusive(store, "nightly"), pytest.raises(LabelsiftError, match="`labelsift nightly` is already running"):
        exclusive(store, "audit").__enter__()
    with exclusive(store, "audit"):
        assert store.documents.read("store", "lease", dict)["job"] == "audit"
