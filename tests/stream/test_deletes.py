"""What a service takes back, and gives again."""

import random

import pytest

from labelsift.store.opening import open_store
from payloads import DID, account, as_v2, skeet, tweet, uri

WIRES = pytest.mark.parametrize("wire", [lambda event, seq: event, as_v2], ids=["v1", "v2"])


def send(shell, events, wire=as_v2):
    notes = shell.ingest([wire(event, seq) for seq, event in enumerate(events, 1)])
    return notes, shell.exported("text")


@WIRES
def test_an_edit_by_delete_and_create_is_kept_through_any_replay(both, wire):
    first, delete, second = skeet(1, "first"), skeet(2, None, "delete", rkey=1), skeet(3, "second", rkey=1)
    for events in ([first, delete, second], [delete], [first], [first, delete, second]):
        assert send(both, events, wire)[1] == {uri(1): "second"}
    assert send(both, [skeet(4, None, "delete", rkey=1), second, first], wire)[1] == {}


def test_the_halves_of_an_edit_may_share_a_time(sh):
    events = [skeet(1, "first"), skeet(2, None, "delete", rkey=1), skeet(2, "second", rkey=1)]
    for part in (events[:2], events[1:], events, events[1:2]):
        texts = send(sh, part)[1]
    assert texts == {uri(1): "second"}


def test_a_post_dated_far_ahead_can_still_be_deleted(sh):
    ahead = [skeet(1) | {"time_us": 4 * 10**15}, skeet(2) | {"time_us": 10**400}]
    assert "2 stored" in sh.ingest(ahead)
    assert send(sh, [skeet(3, None, "delete", rkey=1), skeet(4, None, "delete", rkey=2)])[1] == {}


@pytest.mark.parametrize("status", ["takendown", "deactivated", "suspended"])
def test_an_inactive_accounts_posts_are_withheld_until_it_returns(both, status):
    send(both, [skeet(1), skeet(2), skeet(3, "other", did="did:plc:other", langs=["de"])])
    both.verdict([{"id": uri(1), "label": "de"}])
    notes, texts = send(both, [account(4, status), skeet(5), skeet(6, None, "delete", rkey=2), skeet(1)])
    assert (list(texts.values()), both.count()) == (["other"], 1)
    assert "0 stored, 2 deleted, 2 deletes" in notes
    assert "no example has the id" in both.fails("explain", uri(1))
    send(both, [account(7), account(4, status)])
    assert both.exported() == {uri(1): "de", uri(5): "en", uri(3, "did:plc:other"): "de"}


def test_an_audits_suspects_leave_with_their_account(sh, audited):
    send(sh, [skeet(1, "доброе утро поезд опять опоздал xyzzy")])
    audited(sh, 200)
    assert uri(1) in sh("top", "-n", 50, "--format", "ids").stdout
    send(sh, [account(2, "takendown")])
    sh("report", sh.folder / "report.html")
    shown = [sh(*words).stdout for words in (["top", "-n", 200], ["review", "--next", 50], ["causes"], ["export"])]
    assert "xyzzy" not in "".join(shown) + (sh.folder / "report.html").read_text()


def test_sync_voids_what_came_before_and_a_deleted_account_may_start_again(both):
    events = [skeet(1), skeet(2), account(3, kind="sync"), skeet(3, "again", rkey=2), skeet(0, rkey=9)]
    for _ in range(2):
        assert send(both, events)[1] == {uri(2): "again"}
    for _ in range(2):
        assert send(both, [*events, account(5, "deleted"), account(6), skeet(7, "new")])[1] == {uri(7): "new"}


@pytest.mark.parametrize("seed", range(8))
def test_any_history_ends_the_same_however_it_is_cut_and_replayed(sh, seed):
    rng, events, posts, shown = random.Random(seed), [], {}, True
    for number in range(1, 41):
        key, roll = rng.randrange(1, 6), rng.random()
        if roll < 0.15:
            shown = not shown
            events.append(account(number, None if shown else "takendown"))
        elif roll < 0.2:
            events.append(account(number, kind="sync"))
            posts.clear()
        elif uri(key) in posts and roll < 0.7:
            events.append(skeet(number, None, "delete", rkey=key))
            del posts[uri(key)]
        else:
            events.append(skeet(number, f"text {number}", "update" if uri(key) in posts else "create", rkey=key))
            posts[uri(key)] = f"text {number}"
    for end in [*sorted(rng.sample(range(1, 40), 3)), 40]:
        send(sh, events[:end])
    start = rng.randrange(35)
    assert send(sh, events[start : start + 5])[1] == (posts if shown else {})
    assert send(sh, [account(50)])[1] == posts


@pytest.mark.parametrize("flags", [[], ["--group", "lang"], ["--id-prefix", "x-"]])
def test_an_x_user_delete_removes_the_accounts_posts_and_no_others(both, flags):
    def post(id_, author, **more):
        return {"data": {"id": id_, "text": f"post {id_}", "lang": "en", "author_id": author} | more}

    def news(kind, day):
        return {"data": {kind: {"user": {"id": "9"}, "event_at": f"2026-01-0{day}T00:00:00.000+00:00"}}}

    both.ingest([{"id": "50", "text": "a row", "label": "en", "group": "9"}])
    for records in ([post("1", "9"), post("2", "8")], [news("user_delete", 1)], [post("3", "9")]):
        both.ingest(records, *flags)
    assert sorted(both.exported("text").values()) == ["a row", "post 2"]
    both.ingest([news("user_undelete", 2), post("1", "9"), post("4", "9", created_at="2026-01-03T00:00:00Z")], *flags)
    assert sorted(both.exported("text").values()) == ["a row", "post 2", "post 4"]


@pytest.mark.parametrize("flags", [(), ("--group", "user.lang")])
def test_a_v1_user_delete_removes_earlier_posts_and_bars_later_ones(sh, flags):
    gone, late = (tweet(number, "gone", user={"id_str": "7", "lang": "en"}) for number in (1, 3))
    sh.ingest([gone, tweet(2, "stays"), {"user_delete": {"id": 7, "timestamp_ms": "1432228153548"}}, late], *flags)
    assert sh.exported("text") == {"2": "stays"}


def test_blanks_and_withheld_posts_go_after_tombstone_days(both, audited):
    audited(both, 100)
    send(both, [skeet(1), skeet(2, None, "delete"), account(3, "takendown")])
    both("config", "tombstone_days", 1e-9)
    both("nightly", "--rounds", 1)
    with open_store(both.store) as store:
        assert store.examples.ids_under(f"at://{DID}/") == []
