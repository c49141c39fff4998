"""Headless Chromium, which reaches nothing but loopback."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright


def chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def browser_page():
    """A page, and a list that collects its uncaught errors."""
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium(), args=[only_loopback, "--no-proxy-server"]
        )
        page, errors = browser.new_page(viewport={"width": 1700, "height": 1100}), []
        page.set_default_timeout(60_000)
        page.on("pageerror", errors.append)
        yield page, errors
        browser.close()
