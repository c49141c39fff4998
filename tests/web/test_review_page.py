"""The review app in a real browser."""

import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from autopu_optuna import Project
from tests.browser import browser_page, chromium
from tests.made_up import AUTOPU, environment
from tests.programs import need
from tests.web.papers import MARKUP, Client, serving

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def page():
    need(chromium(), "Chromium")
    with browser_page() as (page, errors):
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("console", lambda said: "Security Policy" in said.text and errors.append(said.text))
        yield page
        assert errors == []


@contextmanager
def server_process(folder):
    """It is killed at the end, with no chance to tidy up."""
    command = [*AUTOPU, "review", str(folder), "--name", "kim", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment()) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def press(page, key):
    """Returns the name of the row that the key was for."""
    expect(page.locator("#card")).to_be_visible()
    name = page.inner_text("#name")
    page.keyboard.press(key)
    return name


def saved_curve(page, kind):
    with page.expect_download() as download:
        page.get_by_role("button", name=f"Save curve as {kind}").press("Enter")
    return download.value.path().read_text()


def entries(folder):
    return [(c.name, c.result, c.by, c.note) for c in Project(folder).result().history.entries]


def test_a_review_by_keyboard(page, folder):
    with serving(folder) as url:
        page.goto(url)
        page.get_by_label("Who is checking?").last.fill("kim")
        page.keyboard.press("Enter")
        first = press(page, "m")
        page.keyboard.type("not sure")
        page.keyboard.press("Enter")
        press(page, "y")
        skipped, third = press(page, "s"), press(page, "n")
        for name in (third, skipped):
            page.keyboard.press("u")
            expect(page.locator("#name")).to_have_text(name)
            expect(page.locator("#name")).to_be_focused()

        page.keyboard.press("/")
        page.keyboard.type("onerror")
        expect(page.locator("#total")).to_have_text("1 row")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("#cells")).to_contain_text(MARKUP)
        page.fill("#note", MARKUP)
        page.keyboard.press("Enter")
        press(page, "n")
        expect(page.locator("#standing")).to_contain_text(MARKUP)
        assert page.locator("img, b").count() == 0

        lee = Client(url, "lee")
        lee.check(lee.find(first), False)
        page.get_by_role("button", name="1 disagreement").click()
        expect(page.locator("#lines button")).to_contain_text([first])
        page.locator("#lines button").first.click()
        page.get_by_role("button", name="Settle as no").click()
        expect(page.locator("#tab-disputed")).to_be_hidden()

        page.set_viewport_size({"width": 320, "height": 600})
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 320
        expect(page.locator("#yes")).to_be_in_viewport()
        with page.expect_download() as download:
            page.get_by_role("button", name="Export checks").click()
        assert "P007,no" in download.value.path().read_text()
    assert entries(folder) == [
        (first, True, "kim", "not sure"),
        (third, False, "kim", ""),
        (third, None, "kim", ""),
        ("P007", False, "kim", MARKUP),
        (first, False, "lee", ""),
        (first, False, "kim", "not sure"),
    ]


def test_nothing_is_lost_or_doubled_when_the_server_is_killed(page, folder):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    with server_process(folder) as url:
        page.goto(url)
        saved = press(page, "y")
        expect(page.locator("#counts")).to_have_text("1 found in 1 check")
        page.route("**/api/check", lose_the_answer)
        unconfirmed = press(page, "y")
        expect(page.locator("#saved")).to_have_text("1 unsaved")
        page.route("**/api/check", lambda route: route.abort())
    page.unroute_all(behavior="ignoreErrors")
    unsent = press(page, "n")
    expect(page.locator("#trouble")).to_contain_text(f"{unconfirmed} (yes), {unsent} (no)")
    assert [name for name, *_ in entries(folder)] == [saved, unconfirmed]

    page.goto("about:blank")
    with serving(folder, "kim", port=urlsplit(url).port):
        page.goto(url)
        expect(page.locator("#counts")).to_have_text("2 found in 3 checks")
        expect(page.locator("#saved")).to_have_text("All saved")
        assert saved_curve(page, "CSV").split() == ["checked,found", "0,0", "1,1", "2,2", "3,2"]
        drawn = ElementTree.fromstring(saved_curve(page, "SVG")).find(".//*[@class='found']")
        assert drawn.get("d") == page.get_attribute("#curve .found", "d")
    assert [entry[:2] for entry in entries(folder)] == [
        (saved, True),
        (unconfirmed, True),
        (unsent, False),
    ]
