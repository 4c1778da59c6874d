"""A real browser on the dashboard, and streams for it to show."""

from contextlib import contextmanager
from urllib.parse import quote

import numpy as np
from playwright.sync_api import expect, sync_playwright

from tests.support.needs import program
from tests.support.pump import FEATURES, with_fault
from tests.support.service import wait_for

TIMEOUT_MS = 60_000
START = 1_700_000_000  # 14 Nov 2023, 22:13:20 UTC

expect.set_options(timeout=TIMEOUT_MS)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium", "chromium-browser", "google-chrome")
        )
        yield browser
        browser.close()


@contextmanager
def visiting(browser, url, expected_errors=(), **options):
    """A page that fails the test on an exception or a console error, which is where a broken policy shows."""
    options = {"viewport": {"width": 1280, "height": 900}, "timezone_id": "UTC", **options}
    with browser.new_context(base_url=url, **options) as context:
        context.set_default_timeout(TIMEOUT_MS)
        errors, requests = [], []
        context.on("weberror", lambda error: errors.append(str(error.error)))
        context.on("console", lambda message: message.type == "error" and errors.append(message.text))
        context.on("request", lambda request: requests.append(request.url))
        yield context.new_page()
        assert [error for error in errors if not any(text in error for text in expected_errors)] == []
        assert [each for each in requests if not each.removeprefix("blob:").startswith(url)] == []


def view_of(stream, rest=""):
    return f"/#/streams/{quote(stream, safe='')}{rest}"


def feed_fault(api, stream, features=FEATURES):
    """700 rows a second apart, whose temperature is 8 too high from row 640 on. Returns the open incident."""
    api.feed(stream, with_fault(700, 640, 700), features, START + np.arange(700))
    return wait_for(lambda: api.incidents(stream, state="open"))[-1]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def confirm(page, name):
    button(page, name).first.click()
    button(page.get_by_role("dialog"), name).click()
