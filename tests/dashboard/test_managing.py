"""Settings and snapshots."""

import numpy as np
from playwright.sync_api import expect

import eigenstream
from tests.support.browser import START, button, confirm, view_of, visiting
from tests.support.pump import FEATURES, healthy
from tests.support.service import path_of, wait_for


def save(page):
    with page.expect_request(lambda request: request.method == "PUT") as sent:
        button(page, "Save").click()
    return sent.value.post_data_json


def group(page, name):
    return page.get_by_role("group", name=name, exact=True)


def test_only_the_settings_that_changed_are_sent(page, api, stream):
    api.put(path_of(stream), json={"labels": {"site": "north", "old": "x"}})
    page.goto(view_of(stream, "/settings"))
    page.get_by_label("Sensitivity").fill("2.5")
    page.get_by_label("Accept after").fill("")
    page.get_by_label("Robust").uncheck()
    page.get_by_label("Detect counters").dblclick()
    button(group(page, "Labels"), "Remove").last.click()
    button(group(page, "Labels"), "Add").click()
    group(page, "Labels").get_by_label("Name").last.fill("line")
    group(page, "Labels").get_by_label("Value").last.fill("007")
    changes = {
        "sensitivity": 2.5,
        "accept_after": None,
        "robust": False,
        "labels": {"site": "north", "line": "007"},
    }
    assert save(page) == changes
    expect(button(page, "Save")).to_be_hidden()
    assert changes.items() <= api.json(path_of(stream))["settings"].items()


def test_nested_settings_are_saved_and_shown_again(browser, service, api, stream):
    api.put(path_of(stream), json={})
    with visiting(browser, service.url, timezone_id="Asia/Kolkata") as page:
        page.goto(view_of(stream, "/settings"))
        button(page, "Set up: Active when").click()
        group(page, "Active when").get_by_label("Feature").fill("1")
        group(page, "Active when").get_by_label("Min", exact=True).fill("0.5")
        button(group(page, "Maintenance"), "Add").click()
        group(page, "Maintenance").get_by_label("Start").fill("2023-11-15T03:43:20")
        group(page, "Maintenance").get_by_label("End").fill("2023-11-15T04:43:20")
        button(group(page, "Feature rules"), "Add").click()
        group(page, "Feature rules").get_by_label("Name").fill("fan_*")
        group(page, "Feature rules").get_by_label("Direction").select_option("up")
        assert save(page) == {
            "active_when": {"feature": "1", "min": 0.5},
            "maintenance": [{"start": START, "end": START + 3600}],
            "feature_rules": {"fan_*": {"direction": "up"}},
        }
        expect(button(page, "Save")).to_be_hidden()
        page.reload()
        expect(group(page, "Maintenance").get_by_label("Start")).to_have_value("2023-11-15T03:43:20")
        expect(group(page, "Feature rules").get_by_label("Direction")).to_have_value("up")


def test_a_refused_setting_is_explained_and_stays_in_the_form(browser, service, api, stream):
    before = api.put(path_of(stream), json={}).json()["settings"]
    with visiting(browser, service.url, expected_errors=["422"]) as page:
        page.goto(view_of(stream, "/settings"))
        for typed in ("1,5", "1e999"):
            page.get_by_label("Accept after").fill(typed)
            assert save(page) == {"accept_after": typed}
            expect(page.locator(".toast.bad")).to_contain_text("accept_after")
            expect(page.get_by_label("Accept after")).to_have_value(typed)
        button(page, "Discard").click()
        expect(page.get_by_label("Accept after")).to_have_value(f"{before['accept_after']:.0f}")
    assert api.json(path_of(stream))["settings"] == before


def test_a_snapshot_is_downloaded_pinned_rolled_back_to_and_uploaded(page, api, stream, tmp_path):
    def mean():
        return api.json(f"{path_of(stream)}/components")["mean"]

    api.feed(stream, healthy(200), FEATURES)
    page.goto(view_of(stream, "/snapshots"))
    oldest = page.locator("tbody tr").last
    with page.expect_download() as download:
        button(oldest, "Download").click()
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    saved = eigenstream.load(file).mean
    assert file.name == f"{stream}-1.safetensors"
    page.get_by_label("Format of downloads").select_option("json")
    with page.expect_download() as download:
        button(oldest, "Download").click()
    assert download.value.path().read_bytes() == api.get(f"{path_of(stream)}/snapshots/1/export").content
    button(oldest, "Pin").click()
    expect(oldest).to_contain_text("Pinned")

    def roll_back():
        button(oldest, "Roll back").click()
        button(page.get_by_role("dialog"), "Roll back").click()

    def upload():
        page.locator("[type=file]").set_input_files(file)
        button(page.get_by_role("dialog"), "Upload").click()

    for restore in (roll_back, upload):
        api.post(f"{path_of(stream)}/reset").raise_for_status()
        api.feed(stream, healthy(200) + 100, FEATURES)
        wait_for(lambda: mean()[0] > 100)
        restore()
        wait_for(lambda: np.allclose(mean(), saved))


def test_reset_and_deletion_ask_first(browser, service, api, stream):
    api.feed(stream, healthy(200), FEATURES)
    with visiting(browser, service.url, expected_errors=["404"]) as page:  # a poll may meet the deletion
        page.goto(view_of(stream, "/settings"))
        button(page, "Delete the stream").click()
        page.keyboard.press("Enter")  # the focus starts on Cancel
        confirm(page, "Reset the model")
        expect(page.locator(".heading .badge")).to_have_text("Warming up")
        confirm(page, "Delete the stream")
        expect(page.get_by_role("heading", level=1)).to_have_text("Fleet")
    assert api.get(path_of(stream)).status_code == 404
