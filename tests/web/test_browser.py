"""The jobs, in real Chromium."""

import json
import os
import re
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from serving import serving
from support import wait_for

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
HOSTILE = '</script><img src=x onerror="window.broken=1">{{7*7}} ($&['
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Opens an address in a profile of its own. No page may throw, break its policy or ask another host."""
    pages, faults = [], []

    def open_(url, **options):
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda r: urlsplit(r.url).hostname in ("127.0.0.1", None) or faults.append(r.url))
        page.goto(url)
        return page

    yield open_
    for page in pages:
        page.close()
    assert faults == []


def asked(page):
    return page.locator(".question").get_attribute("data-id")


def press(page, key):
    """The id of the question that it answered."""
    id_ = asked(page)
    page.keyboard.press(key)
    return id_


def saved(page):
    expect(page.locator(".last")).to_contain_text("· saved")


def test_every_key_and_a_server_restart(sh, audited, visit):
    audited(sh, 300)
    given = sh.exported()
    with serving(sh) as url:
        page = visit(url)
        expect(page.locator(".side").last).to_contain_text("Similar texts")
        suggested = page.inner_text(".choice.suggested strong")
        first = press(page, "a")
        saved(page)
        assert sh.exported()[first] == suggested != given[first]
        press(page, "u")
        wait_for(lambda: sh.exported()[first] == given[first])
        ids = [press(page, key) for key in "kdmsl"]
        page.keyboard.type("r\n")
        saved(page)
        assert ids[0] == first
        assert [sh.exported().get(id_) for id_ in ids] == [given[first], None, given[ids[2]], given[ids[3]], "ru"]
        expect(page.locator(".tally")).to_contain_text("4 done in all")
    offline = [press(page, "d") for _ in range(2)]
    expect(page.locator("#unsaved")).to_contain_text("2 answers not saved yet")
    with serving(sh, port=urlsplit(url).port) as url:
        page.evaluate("key => { localStorage.secret = key }", url.partition("=")[2])
        saved(page)
        expect(page.locator("#unsaved")).to_be_hidden()
        assert not set(offline) & set(sh.exported())
        later = [press(page, "k") for _ in range(14)]
        assert len({*ids, *offline, *later}) == 21
        page.click("text=Worst first")
        expect(page.locator(".meta")).to_contain_text("most doubtful")


def test_two_reviewers_by_their_links_disagree_and_the_owner_settles(sh, audited, visit):
    audited(sh, 300)
    sh("config", "reviewers=2", "target=10")
    with serving(sh) as url:
        url = url.partition("/#")[0]
    with serving(sh, port=urlsplit(url).port, public_url=url):
        expect(visit(url).locator("main")).to_contain_text("You need a link")
        owner, guest = (
            visit(sh("links", "add", *who, "--url", url).stdout.strip()) for who in (["lead", "--owner"], ["guest"])
        )
        assert asked(owner) != asked(guest)
        assert "key" not in guest.url
        label, suggested = owner.locator(".choice strong").all_inner_texts()
        id_ = press(owner, "a")
        saved(owner)
        guest.reload()
        while asked(guest) != id_:
            press(guest, "s")
        assert guest.locator(".choice strong").all_inner_texts() == [label, suggested]
        press(guest, "k")
        saved(guest)
        guest.click("nav >> text=Settle")
        expect(guest.locator(".tie")).to_contain_text(f"lead chose {suggested}")
        assert guest.locator(".tie button").count() == 0
        owner.click("nav >> text=Settle")
        owner.get_by_role("button", name=f"Settle as {suggested}").click()
        expect(owner.locator("main")).to_contain_text("No disagreements")
        assert sh.exported()[id_] == suggested
        guest.click("nav >> text=Overview")
        expect(guest.get_by_label("Reviewed")).to_contain_text("1 of 10")
        assert guest.get_by_text("Download").count() == 0


def test_from_a_confused_pair_to_a_batch_its_undo_and_the_download(sh, audited, visit):
    audited(sh, 400)
    given = sh.exported()
    with serving(sh) as url:
        page = visit(url)
        page.click("nav >> text=Overview")
        label = page.locator(".confused .given").first.inner_text()
        suggested = page.locator(".confused .suggested").first.inner_text()
        page.locator(".confused").first.click()
        ids = [row["id"] for row in sh.rows("top", "-n", 3, "--label", label, "--suggested", suggested)]
        page.get_by_label(f"Select {ids[0]}").click()
        page.get_by_label(f"Select {ids[2]}").click(modifiers=["Shift"])
        page.click("text=Relabel…")
        page.keyboard.type(f"{suggested}\n")
        expect(page.locator(".notice")).to_contain_text("Relabelled 3 examples in batch 1")
        page.click("nav >> text=Overview")
        page.get_by_label("Format").select_option("jsonl")
        with page.expect_download() as download:
            page.click("text=Download the cleaned file")
        rows = map(json.loads, download.value.path().read_text(encoding="utf-8").splitlines())
        assert {row["id"]: row["label"] for row in rows} == given | dict.fromkeys(ids, suggested)
        page.get_by_label("Batches").get_by_text("Undo").click()
        expect(page.get_by_label("Batches")).to_contain_text("undone")
        assert sh.exported() == given
        page.click("nav >> text=Browse")
        page.get_by_label("Search").fill(ids[0])
        expect(page.locator("li.item")).to_have_count(1)
        page.click(".open")
        expect(page.locator(".history")).to_contain_text(re.compile("batch 1.*undone"))


def test_hostile_and_long_texts_among_150_labels_on_a_phone(sh, visit):
    rows = [{"id": i, "text": f"topic{i % 149} word{i % 149} {i}", "label": f"label {i % 149}"} for i in range(600)]
    text = f"مرحبا بالعالم {HOSTILE} \u202e\ud83d {'x' * 300} {'word ' * 500}"
    sh.ingest([*rows, {"id": HOSTILE, "text": text, "label": HOSTILE}])
    with serving(sh) as url:
        page = visit(url, viewport={"width": 360, "height": 700}, has_touch=True)
        expect(page.locator("main")).to_contain_text("No scores yet")
        sh("audit", "--repeats", 1, "--folds", 2)
        page.tap("text=Check again")
        page.tap("text=Worst first")
        while asked(page) != HOSTILE:
            page.tap("text=Skip")
        assert HOSTILE in page.inner_text(".question .text")
        assert page.locator(".question .text > div:dir(rtl)").count() == 1
        expect(page.locator(".choice").first).to_be_in_viewport()
        for name, part in (("Browse", "li.item"), ("Overview", ".figure"), ("Review", ".question")):
            page.tap(f"nav >> text={name}")
            page.wait_for_selector(part)
            assert page.evaluate("[document.documentElement.scrollWidth <= innerWidth, window.broken]") == [True, None]
            assert page.locator("main img").count() == 0
        id_ = asked(page)
        page.tap("text=Other label")
        expect(page.locator("dialog")).to_contain_text("150 of 150")
        page.keyboard.type("bel 73")
        page.tap("[role=option]")
        saved(page)
        assert sh.exported()[id_] == "label 73"


def test_the_picker_toggles_tags(sh, visit):
    words = {"bug": "crash error", "cost": "price fee", "late": "slow delay"}
    sets = [["bug"], ["cost"], ["bug", "late"], []] * 40
    sh.ingest(
        [{"id": i, "text": f"{[words[t] for t in tags]} {i}", "label": tags} for i, tags in enumerate(sets)], "--tags"
    )
    sh("audit", "--repeats", 1)
    with serving(sh) as url:
        page = visit(url)
        id_ = press(page, "l")
        page.keyboard.type("cos\nla\n")
        page.keyboard.press("Control+Enter")
        saved(page)
        assert sh.exported()[id_] == sorted({*sets[int(id_)]} ^ {"cost", "late"})
        page.click("nav >> text=Browse")
        page.click("text=Label…")
        page.keyboard.type("late\n")
        expect(page.locator("li.item .given")).to_have_text(
            ["bug, late"] * len(sh.rows("top", "-n", 0, "--label", "late"))
        )
        page.click("nav >> text=Overview")
        expect(page.get_by_label("Annotators and reviewers").locator("tbody tr")).to_have_count(1)
