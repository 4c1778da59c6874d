"""What needs a service of its own: tokens, no streams, little memory, and an outage."""

import os
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.browser import button, feed_fault, link, visiting
from tests.support.needs import program
from tests.support.pump import FEATURES, healthy
from tests.support.service import Service, path_of, run, wait_for

SECRET = "the-admin-token-of-these-tests"


@pytest.fixture(scope="module")
def closed(tmp_path_factory):
    folder, variables = tmp_path_factory.mktemp("dashboard"), {"EIGENSTREAM_ADMIN_TOKEN": SECRET}
    with Service(folder, "--redis-memory", 64, env=variables, token=SECRET) as running:
        yield running


@pytest.fixture(autouse=True)
def _no_streams(closed):
    for stream in closed.api.json("/v1/streams", limit=1000)["streams"]:
        closed.api.delete(path_of(stream["name"]))


def sign_in(page, secret=SECRET):
    page.get_by_label("Token").fill(secret)
    button(page, "Sign in").click()


def test_an_alerts_link_survives_signing_in(browser, closed):
    incident = feed_fault(closed.api, "pump")
    reader = run(
        "token", "create", "viewer", "--scope", "read", "--data", closed.data, check=True
    ).stdout.strip()
    with visiting(browser, closed.url, expected_errors=["401", "403"]) as page:
        urls = []
        page.on("request", lambda request: urls.append(request.url))
        page.goto(f"/#/incidents/{incident['id']}")
        for wrong in ("wrong", "wrong…"):
            sign_in(page, wrong)
            expect(page.get_by_role("alert")).to_contain_text("not known")
        with page.expect_response(lambda response: response.url.endswith("/v1/events") and response.ok):
            sign_in(page, reader)
        button(page, "Real fault").click()
        expect(page.locator(".toast.bad")).to_contain_text("admin")

        another_tab = page.context.new_page()
        another_tab.goto("/")
        expect(link(another_tab, "pump")).to_be_visible()
        button(page, "Sign out").click()
        for tab in (page, another_tab):
            expect(tab.get_by_label("Token")).to_be_visible()
        assert page.evaluate("localStorage.length + sessionStorage.length") == 0
        assert not any(reader in url for url in urls)


def test_the_line_on_the_empty_page_makes_a_stream(browser, closed):
    program("curl")
    with visiting(browser, closed.url, expected_errors=["401"]) as page:
        page.goto("/")
        sign_in(page)
        command = page.locator(".command code").inner_text()
        variables = {"PATH": os.environ["PATH"], "EIGENSTREAM_TOKEN": SECRET}
        subprocess.run(command, shell=True, check=True, capture_output=True, env=variables)
        expect(link(page, "my-server")).to_be_visible()


def test_an_incident_outlives_the_history_of_a_stream_in_a_large_fleet(browser, closed):
    api = closed.api
    incident = feed_fault(api, "pump")
    for number in range(120):  # each stream's share of the memory shrinks
        api.put(path_of(f"idle-{number:03}"), json={}).raise_for_status()

    def has_expired():
        api.feed("pump", healthy(2000), FEATURES)
        return api.json("/v1/streams/pump/scores", limit=1)["row"][0] > 2000

    wait_for(has_expired)
    with visiting(browser, closed.url, expected_errors=["401", "410"]) as page:
        page.goto(f"/#/incidents/{incident['id']}")
        sign_in(page)
        expect(page.get_by_role("img", name="temperature, observed against expected")).to_be_visible()
        link(page, "Show in the stream").click()
        expect(page.get_by_text("No rows in this range")).to_be_visible()
        link(page, "All").click()
        expect(page.locator(".heat-map")).to_be_visible()

        link(page, "Fleet").click()
        page.get_by_role("link", name=re.compile("Warming up")).click()
        for text in ("1 to 50", "51 to 100"):
            expect(page.get_by_text(text, exact=True)).to_be_visible()
            link(page, "Next").click()
        expect(page.locator("tbody tr")).to_have_count(20)


def test_a_lost_connection_is_shown_and_recovered_from(browser, closed):
    closed.api.put(path_of("before"), json={})
    with visiting(browser, closed.url, expected_errors=["401", "503", "net::ERR_"]) as page:
        page.goto("/")
        sign_in(page)
        expect(link(page, "before")).to_be_visible()
        closed.stop()
        try:
            expect(page.get_by_text("Connection lost")).to_be_visible()
            expect(link(page, "before")).to_be_visible()
        finally:
            closed.start()
        closed.api.put(path_of("after"), json={})
        expect(link(page, "after")).to_be_visible()
        expect(page.get_by_text("Connection lost")).to_be_hidden()
