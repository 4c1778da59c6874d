"""The fleet map."""

import numpy as np
from playwright.sync_api import expect

from tests.support.browser import button, confirm, visiting
from tests.support.service import path_of


def test_a_new_group_shows_the_member_that_is_unlike_its_peers(browser, service, api, stream):
    random, odd = np.random.default_rng(0), f"{stream}-<i>leaking"
    usage = {f"{stream}-{number}": (10 + 5 * number, 20 + 3 * number) for number in range(15)} | {
        odd: (15, 90)
    }
    for name, level in usage.items():
        api.put(path_of(name), json={"labels": {"pool": stream}})
        api.feed(name, level + random.normal(size=(30, 2)), ["cpu", "ram"])
    with visiting(browser, service.url, expected_errors=["404"]) as page:  # a poll may meet the deletion
        page.goto("/#/groups")
        page.get_by_label("Name", exact=True).fill(stream)
        page.get_by_label("Label of its streams").fill(f"pool={stream}")
        button(page, "Create").click()
        expect(page.get_by_role("img", name="16 members")).to_be_visible()
        expect(page.locator(".scatter .name")).to_have_text([odd])
        expect(page.locator(".members tbody .name").first).to_have_text(odd)
        page.locator(".dots[data-kind=unlike]").click(force=True)
        expect(page.get_by_role("heading", level=1)).to_have_text(odd)
        page.go_back()
        confirm(page, "Delete the group")
        expect(page.get_by_role("heading", level=1)).to_have_text("Groups")
    assert api.get(f"/v1/groups/{stream}").status_code == 404
