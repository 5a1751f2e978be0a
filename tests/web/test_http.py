"""The guards and the routes, over plain HTTP."""

import socket
from pathlib import Path
from urllib.parse import urlsplit

from labelsift.web.routes import ROUTES
from serving import Caller, serving
from support import posts, stopped


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_one_command_leads_from_a_file_to_questions(sh):
    file = sh.file(posts(200)[0])
    server = sh.start("serve", file, "--port", 0)
    url = server.stdout.readline().decode().strip()
    assert len(Caller(url)("questions", count=3)["cards"]) == 3
    own = Caller(url).client.post("/api/export", json={"format": "as-input"})
    assert own.text == sh("export", "--as-input").stdout
    assert "give another --host or --port" in sh.fails("serve", "--port", urlsplit(url).port)
    assert "200 stored" in stopped(server)
    with serving(sh, file):
        assert len(sh.json("history")["runs"]) == 1
    assert "no file" in sh.fails("serve", "missing.csv")
    assert "no path" in sh.fails("serve", "--public-url", "https://labels.example/path")


def test_on_loopback_it_refuses_other_names_sites_and_bad_requests(sh, audited):
    audited(sh, 200)
    with serving(sh) as url:
        ask = Caller(url)
        order = {"ids": ["1000000"], "drop": True}
        for headers in (
            {"Host": "other.example"}, {"Host": "localhost.other.example"}, {"Origin": "https://other.example"},
            {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "cross-site"},
        ):  # fmt: skip
            assert ask.status("relabel", headers, **order) == 403, headers
        assert ask.status("relabel", {"Content-Type": "text/plain"}, **order) == 415
        assert ask.status("relabel", {"X-Store": "another"}, **order) == 503
        assert ask.client.get("/api/relabel").status_code == 405
        with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as raw:
            raw.sendall(b"POST /api/browse HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2000000\r\n\r\n")
            assert b" 413 " in raw.recv(100)
        for route, body in (
            ("verdict", {"seq": 1, "shown": "en", "action": "label", "label": "unknown"}),
            ("verdict", {"seq": 1, "shown": "en", "action": "label"}),
            ("verdict", {"seq": 2**70, "shown": "en", "action": "drop"}),
            ("relabel", {"ids": ["1000000"]}), ("relabel", {"ids": [{"$ne": 1}], "drop": True}),
            ("example", {"id": "none"}), ("undo", {"batch": 9}), ("browse", {"split": "none"}),
            ("browse", {"finding": "none"}),
        ):  # fmt: skip
            assert ask.status(route, **body) == 400, body
        assert ask.status("verdict", seq=999, shown="en", action="drop") == 409
        assert sh.json("history")["batches"] == []
        page = ask.client.get("/")
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
        assert page.headers["Referrer-Policy"] == "no-referrer"


def test_behind_a_proxy_each_reviewer_needs_a_link_and_only_the_owner_changes_much(both, audited, caplog):
    audited(both, 200)
    public, port = "https://labels.example", free_port()
    links = [both("links", "add", *who, "--url", public).stdout.strip() for who in (["lead", "--owner"], ["guest"])]
    with serving(both, port=port, public_url=public):
        owner, guest, nobody, guesser = (
            Caller(f"http://127.0.0.1:{port}", "lead", link) for link in (*links, "", "key=guess")
        )
        assert {each.status(route) for route in ROUTES for each in (nobody, guesser)} == {401}
        assert guest.status("session", {"Host": "labels.example", "Origin": public, "X-Forwarded-For": "::1"}) == 200
        assert (guest("session")["name"], guest("session")["owner"]) == ("guest", False)
        card, owners = guest("questions")["cards"][0], owner("questions")["cards"][0]
        own, others = guest.answer(card, "ja"), owner.answer(owners, "ja")
        assert guest.answer(card, "ja") == own
        assert [guest.status(route) for route in ("relabel", "undo", "export")] == [403] * 3
        assert (guest.status("retract", batch=others), guest.status("retract", batch=own)) == (400, 200)
        assert owner.client.post("/api/export", json={"format": "jsonl"}).text == both("export").stdout
        both("links", "revoke", "guest")
        assert (guest.status("session"), owner.status("session")) == (401, 200)
    assert [(row["name"], row["owner"]) for row in both.json("links")] == [("lead", True)]
    assert "has no link" in both.fails("links", "revoke", "guest")
    stored = b"".join(path.read_bytes() for path in Path(both.folder).glob("*.db*"))
    assert not any(link.partition("=")[2].encode() in stored + caplog.text.encode() for link in links)


def test_on_loopback_too_nothing_is_answered_without_a_key_of_this_run(sh):
    sh.ingest(posts(20)[0])
    with serving(sh) as earlier:
        assert Caller(earlier)("session")["owner"]
    with serving(sh) as url:
        strangers = [Caller(url, link=link) for link in ("", "key=guess", earlier)]
        assert {stranger.status(route) for route in ROUTES for stranger in strangers} == {401}


def test_nothing_betrays_a_first_verdict_and_new_runs_and_names_are_taken_up(sh, audited):
    audited(sh, 200)
    sh("config", "reviewers", 2)
    with serving(sh) as url:
        first, second = Caller(url, "first"), Caller(url, "второй")
        (card,) = first("questions", count=1)["cards"]
        before = second("example", id=card["id"])
        first.answer(card, card["suggested"])
        assert second("questions", count=1)["cards"] == [card | {"why": "second opinion"}]
        assert second("example", id=card["id"]) == before | {"blind": True}
        assert [step["by"] for step in first("example", id=card["id"])["history"]] == ["first"]
        sh("labels", "rename", card["label"], "renamed")
        assert second("questions", count=1)["cards"][0]["label"] == "renamed"
        first("relabel", ids=[card["id"]], to="renamed", settling=True)
        assert second.status("verdict", seq=card["seq"], shown="renamed", action="drop") == 409
        sh.ingest([{"id": "new", "text": "поезд опять опоздал сегодня утром", "label": "ja"}])
        sh("audit")
        assert "new" in first("questions", count=60, mode="worst")["ids"]


def test_browsing_by_split_annotator_and_finding(sh):
    rows = [row | {"annotator": f"model-{i % 2}", "split": "train"} for i, row in enumerate(posts(200)[0])]
    sh.ingest([*rows, rows[0] | {"id": "leaked", "split": "test"}])
    sh("audit", "--repeats", 1)
    with serving(sh) as url:
        ask = Caller(url)

        def ids(**query):
            return [row["id"] for row in ask("browse", **query)["rows"]]

        top = [row["id"] for row in sh.rows("top", "-n", 100, "--where", "annotator=model-1")]
        assert ids(annotator="model-1") + ids(annotator="model-1", start=50) == top
        assert (ask("session")["splits"], ask("annotators")) == (["test", "train"], sh.json("annotators"))
        for kind in ("leak", "near-duplicate", "outlier", "overlap"):
            found = [row["id"] for row in sh.rows("findings", "--kind", kind, "-n", 0) if row["id"]]
            assert ids(finding=kind) == list(dict.fromkeys(found))[:50]
        (leak,) = ids(finding="leak")
        ask("relabel", ids=[leak], drop=True)
        assert ids(finding="leak") == []
