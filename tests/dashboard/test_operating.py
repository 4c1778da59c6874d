"""An operator's way from the fleet to a verdict."""

import re

import numpy as np
from playwright.sync_api import expect

from tests.support.browser import START, button, confirm, feed_fault, link, view_of, visiting
from tests.support.pump import FEATURES, healthy, with_fault
from tests.support.service import path_of, wait_for


def test_from_the_fleet_to_an_incident_to_a_verdict(page, api, stream):
    api.feed(f"{stream}-a-healthy-one", healthy(300), FEATURES)
    incident = feed_fault(api, f"{stream}-broken")
    page.goto("/")
    page.get_by_role("searchbox").fill(stream)
    expect(page.locator("tbody .name")).to_have_text([f"{stream}-broken", f"{stream}-a-healthy-one"])

    page.locator("tbody").get_by_role("link", name="temperature").click()
    expect(page).to_have_url(re.compile(f"#/incidents/{incident['id']}$"))
    expect(page.get_by_role("heading", level=1)).to_have_text("temperature is higher than expected")
    expect(page.get_by_role("img", name="temperature, observed against expected")).to_be_visible()
    observed, expected = page.locator(".causes tbody tr").first.locator(".figure").all_inner_texts()
    cause = incident["causes"][0]
    np.testing.assert_allclose(
        [float(observed), float(expected)], [cause["observed"], cause["expected"]], atol=0.05
    )

    button(page, "Real fault").click()
    expect(button(page, "Real fault")).to_have_attribute("aria-pressed", "true")
    assert api.json(f"/v1/incidents/{incident['id']}")["state"] == "open"
    confirm(page, "New normal")
    expect(page.get_by_text("Declared the new normal")).to_be_visible()
    assert api.json(f"/v1/incidents/{incident['id']}")["verdict"] == "normal"


def test_the_fleet_follows_a_stream_from_warm_up_to_a_fault_and_keeps_the_focus(page, api, stream):
    values = with_fault(700, 640, 700)
    api.put(path_of(stream), json={"labels": {"simulated": "true"}})
    api.feed(stream, values[:20], FEATURES)
    page.goto(f"/#/?search={stream}")
    row = page.locator("tbody tr")
    expect(row).to_contain_text(re.compile(r"Warming up.*Simulated.*\d+% warmed up"))
    link(page, stream).focus()
    api.feed(stream, values[20:], FEATURES)
    expect(row).to_contain_text(re.compile("Anomalous.*temperature"))
    expect(row.locator(".sparkline")).to_be_visible()
    expect(link(page, stream)).to_be_focused()


def test_an_open_incident_whose_score_has_fallen_says_so(page, api, stream):
    feed_fault(api, stream)
    page.goto(view_of(stream))
    expect(page.locator(".alarm")).to_contain_text("temperature")
    expect(page.locator(".alarm")).not_to_contain_text("Calmer now")
    for row, values in enumerate(healthy(200), 700):
        if api.feed(stream, [values], FEATURES, [START + row])["score"] < 1:
            break
    expect(page.locator(".alarm")).to_contain_text("Calmer now")
    page.goto(f"/#/?search={stream}")
    expect(page.locator("tbody tr")).to_contain_text(re.compile(r"Anomalous.*Calmer now", re.DOTALL))


def test_an_event_updates_the_page_without_a_poll(page, api, stream):
    api.feed(stream, healthy(640), FEATURES)
    # Polls wait two seconds. Here they never come.
    page.add_init_script(
        "{const set = setTimeout; setTimeout = (run, ms) => set(run, ms === 2000 ? 1e9 : ms)}"
    )
    with page.expect_response("**/v1/events"):
        page.goto(f"/#/incidents?search={stream}")
    expect(page.get_by_text("No incident matches")).to_be_visible()
    api.feed(stream, with_fault(60, 0, 60, seed=1), FEATURES)
    expect(page.locator("tbody tr")).to_contain_text(re.compile("Open.*temperature"))


def test_incidents_are_filtered_by_state_kind_and_label(page, api, stream):
    api.put(path_of(stream), json={"labels": {"site": stream}})
    feed_fault(api, stream)
    page.goto("/#/incidents")
    page.get_by_placeholder("label=value").fill(f"site={stream}")
    expect(page).to_have_url(re.compile("search="))
    link(page, "Open").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_label("Kind").select_option("silence")
    page.reload()
    expect(page.get_by_text("No incident matches")).to_be_visible()
    expect(page.get_by_placeholder("label=value")).to_have_value(f"site={stream}")


def test_silence_is_explained(page, api, stream):
    api.put(path_of(stream), json={"silence_after": 1})
    api.feed(stream, healthy(200), FEATURES)
    wait_for(lambda: api.incidents(stream, kind="silence"))
    page.goto(view_of(stream))
    page.get_by_role("link", name="Last row arrived").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Rows stopped arriving")


def test_names_are_text_in_every_view(page, api):
    name = "<img src=x onerror=alert(1)> 100%25 ?a=b#c&é"
    feature = '<script>alert(2)</script> {cpu="0"} a/b'
    api.put(path_of(name), json={"labels": {"<b>": "</span><img src=y>"}}).raise_for_status()
    feed_fault(api, name, ["__proto__", "constructor", "a&b=c", feature, "ä", "x"])
    page.goto("/#/?search=onerror")
    link(page, name).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    expect(link(page, "<b>=</span><img src=y>")).to_be_visible()
    button(page, "a&b=c").click()
    page.reload()
    expect(page.get_by_role("img", name="a&b=c, observed against expected")).to_be_visible()
    page.locator(".heat-map .u-over").hover(position={"x": 300, "y": 5})
    expect(page.locator(".tooltip")).to_contain_text(feature)
    link(page, "Components").click()
    expect(page.get_by_role("rowheader", name=feature)).to_be_visible()
    page.locator(".tabs").get_by_role("link", name="Incidents").click()
    page.locator("tbody").get_by_role("link", name=feature).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{feature} is higher than expected")
    assert page.locator("main img, main script, .tooltip script").count() == 0


def test_the_keyboard_reaches_an_incident_and_reads_its_chart(page, api, stream):
    feed_fault(api, stream)
    page.goto(f"/#/?search={stream}")
    for target, key in [
        (page.locator("tbody").get_by_role("link", name="temperature"), "Enter"),
        (page.get_by_role("img", name="temperature, observed"), "End"),
    ]:
        expect(target).to_be_visible()
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                break
        page.keyboard.press(key)
    page.keyboard.press("ArrowLeft")
    reading = with_fault(700, 640, 700)[698, FEATURES.index("temperature")]
    expect(page.locator(".tooltip")).to_contain_text(f"row 698Observed{reading:.1f}")


def test_every_view_fits_a_phone(browser, service, api, stream):
    name = stream + "-with-a-long-name" * 4
    incident = feed_fault(
        api, name, [f'node_{each}_seconds_total{{cpu="0",mode="idle",host="a"}}' for each in FEATURES]
    )
    views = {
        f"/#/?search={stream}": ".sparkline",
        f"/#/incidents/{incident['id']}": "canvas",
        f"/#/incidents?search={name}": ".summary",
        view_of(name): ".heat-map",
        view_of(name, "/components"): ".dots",
        view_of(name, "/snapshots"): "tbody",
        view_of(name, "/settings"): "form",
    }
    with visiting(browser, service.url, viewport={"width": 360, "height": 740}) as page:
        for view, content in views.items():
            page.goto(view)
            expect(page.locator(content).first).to_be_attached()
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, view


def test_the_theme_follows_the_system_until_one_is_chosen(browser, service):
    with visiting(browser, service.url, color_scheme="dark") as page:
        page.goto("/")
        expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 23)")
        button(page, "Use the light theme").click()
        page.reload()
        expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")


def test_links_to_nothing_say_so(browser, service):
    with visiting(browser, service.url, expected_errors=["404"]) as page:
        for view, text in {
            "/#/incidents/gone": 'There is no incident "gone"',
            "/#/streams/100%": '"100%"',
            "/#/constructor": "There is no such page",
            "/#/streams/first/toString": "no such view",
        }.items():
            page.goto(view)
            expect(page.locator("main")).to_contain_text(re.compile(f"Not found.*{re.escape(text)}"))


def test_times_are_in_the_browsers_zone(browser, service, api, stream):
    api.feed(stream, healthy(200), FEATURES, START + np.arange(200))
    with visiting(browser, service.url, timezone_id="Asia/Kolkata") as page:
        page.goto(view_of(stream))
        expect(page.get_by_text("15 Nov 2023, 03:43:20 to 15 Nov 2023, 03:46:39 GMT+5:30")).to_be_visible()
