import json
from pathlib import Path

import pytest

from labelsift.store.opening import open_store
from payloads import DID, as_v2, frame, skeet, sse, status, tweet, uri
from support import jsonl


def stored(shell):
    with open_store(shell.store) as store:
        return {e.id: (e.text, e.clean, e.given) for chunk in store.examples.scan() for e in chunk}


def test_twitter_v1(both):
    entities = {"media": [{"indices": [12, 20]}], "user_mentions": [{"indices": [139, 140]}]}
    long = {"full_text": "😀 &amp;lt; xpic.ture end", "entities": entities}
    original = tweet(2, "cut…", "in", extended_tweet=long, created_at="Wed Sep 28 02:36:25 +0000 2011")
    records = [
        {"limit": {"track": 5}},
        {"delete": {"status": {"id": 4, "id_str": "4"}}},
        tweet(1, "RT @a: cut…", "fr", retweeted_status=original),
        tweet(3, "gone soon"),
        tweet(4, "deleted before it came"),
        tweet(2**62, "Cheers", "en-GB"),
        tweet(6, "no language", None),
        {"delete": {"status": {"id": 3}}},
        {"a_notice_of_the_future": {}},
    ]
    notes = both.ingest("".join(f"{len(line)}\r\n{line}\r\n\r\n" for line in map(json.dumps, records)))
    assert "4 stored, 1 deleted, 2 deletes, 2 notices (1 unlabelled)" in notes
    assert stored(both) == {
        "2": ("😀 &lt; xpic.ture end", "😀 &lt; x end", "id"),
        str(2**62): ("Cheers", "cheers", "en"),
        "6": ("no language", "no language", None),
    }
    assert {"group": "u2", "time": "2011-09-28T02:36:25Z"}.items() <= both.rows("export")[0].items()


def x_post(id_, text, chain=None, **more):
    return {"id": id_, "text": text, "lang": "iw", "author_id": "9", "edit_history_tweet_ids": chain or [id_]} | more


def test_x_v2(sh):
    retweet = {"referenced_tweets": [{"type": "retweeted", "id": "1"}]}
    note = {"note_post": {"text": "all of $IT", "entities": {"cashtags": [{"start": 7, "end": 10}]}}}
    records = [
        {
            "data": [x_post("2", "RT cut", **retweet), x_post("3", "all…", **note)],
            "includes": {"tweets": [x_post("1", "whole")]},
        },
        {"data": x_post("5", "edited", ["4", "5"]), "matching_rules": []},
        x_post("4", "first draft") | {"__twarc": {}},
        {"data": x_post("7", "doomed", ["6", "7"])},
        {"data": {"delete": {"tweet": {"id": "7"}}}},
        {"meta": {"result_count": 0}},
        {"errors": [{"title": "operational-disconnect"}]},
    ]
    assert "--label lang" in sh.ingest(records)
    assert set(sh.exported().values()) == {None}
    sh.ingest(records, "--label", "lang")
    assert stored(sh) == {
        "1": ("whole", "whole", "he"),
        "3": ("all of $IT", "all of", "he"),
        "4": ("edited", "edited", "he"),
    }


@pytest.mark.parametrize("wire", [lambda event, seq: event, as_v2], ids=["v1", "v2"])
def test_bluesky(both, wire):
    facets = [{"index": {"byteStart": 3, "byteEnd": 13}}, {"index": {"byteStart": 99, "byteEnd": None}}, "junk"]
    gone = {
        "did": "did:plc:gone",
        "time_us": skeet(9)["time_us"],
        "kind": "account",
        "account": {"active": False, "status": "deleted"},
    }
    events = [
        skeet(1, "é a.org/b... ok", facets=facets, langs=["en-US", "en"]),
        skeet(2, "two", langs=["es", "en"]),
        skeet(4, "newer", "update", rkey=3),
        skeet(3, "older"),
        skeet(5, did="did:plc:gone"),
        gone,
        skeet(6, did="did:plc:gone"),
        gone | {"did": DID, "account": {"active": False, "status": "throttled"}},
        skeet(7, operation="delete"),
        skeet(7),
    ]
    expected = {
        uri(1): ("é a.org/b... ok", "é ok", "en"),
        uri(2): ("two", "two", None),
        uri(3): ("newer", "newer", "en"),
    }
    for replay in (events, events[:5], events[6:7]):
        both.ingest([wire(event, seq) for seq, event in enumerate(replay)])
        assert stored(both) == expected
    assert both.rows("export")[1]["labels"] == ["es", "en"]


HTML = (
    '<p class="quote-inline">RE: <a href="x">link</a></p><p><span class="h-card"><a>@<span>you</span></a></span>'
    ' it&#39;s<br>at <a><span class="invisible">https://</span><span class="ellipsis">a.org</span></a></p>'
    "<p>b<b>ol</b>d</p>"
)


@pytest.mark.parametrize(
    "wire", [lambda *e: jsonl([frame(*e)]), lambda *e: ":thump\n" + sse(*e)], ids=["frames", "sse"]
)
def test_mastodon(both, wire):
    events = [
        ("update", status(1, HTML, spoiler_text="CW")),
        ("status.update", status(2, "<p>neu</p>", language="de", edited_at="2026-01-02T00:00:00.000Z")),
        ("update", status(2)),
        ("update", status(8, "", language=None, reblog=status(3))),
        ("update", status(4, visibility="direct")),
        ("filters_changed", "undefined"),
        ("update", status(5)),
        ("delete", "5"),
        ("delete", "6"),
    ]
    both.ingest("".join(wire(*event) for event in events))
    assert "0 stored, 2 deleted" in both.ingest(json.dumps([status(5), status(6)]))
    assert stored(both) == {
        "https://example.org/1": ("CW\n\n@you it's\nat https://a.org\n\nbold", "cw it's at bold", "en"),
        "https://example.org/2": ("neu", "neu", "de"),
        "https://example.org/3": ("hello", "hello", "en"),
    }


def test_a_malformed_payload_is_rejected_alone(sh):
    broken = [skeet(2) | {"commit": {"operation": "create"}}, skeet(3, langs=[{}]), skeet(4, text=["no string"])]
    assert "2 stored, 3 rejected" in sh.ingest([skeet(1), *broken, skeet(5)])


def test_deleted_text_leaves_the_file_the_history_and_the_report(sh, audited):
    sh.ingest([tweet(1, "xyzzy plugh доброе утро поезд")])
    audited(sh, 200)
    sh.verdict([{"id": "1", "label": "ru"}])
    sh.ingest([{"delete": {"status": {"id": 1}}}])
    sh("undo", 1)
    sh("report", sh.folder / "report.html")
    assert "no example has the id" in sh.fails("explain", 1)
    for path in [sh.folder / "report.html", *sh.folder.glob(f"{Path(sh.store).name}*")]:
        assert b"xyzzy" not in path.read_bytes()


def test_a_truncated_copy_never_replaces_the_whole_tweet(sh):
    cut, whole = tweet(1, "a long…", truncated=True), tweet(1, "a long story")
    sh.ingest([cut, whole, cut | {"text": "a lo…"}])
    assert sh.exported("text") == {"1": "a long story"}
