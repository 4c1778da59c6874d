"""A stream's charts and components."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import START, button, feed_fault, link, view_of
from tests.support.pump import FEATURES, healthy, with_fault
from tests.support.service import path_of, wait_for

REDNESS = """(canvas, [across, down]) => {
    const area = canvas.parentElement.querySelector(".u-over");
    const x = area.offsetLeft + across * area.offsetWidth, y = area.offsetTop + down * area.offsetHeight;
    const [red, , blue] = canvas.getContext("2d").getImageData(x, y, 1, 1).data;
    return red - blue;
}"""


def row_at(page, key, chart="Score against"):
    """The row that a chart's first or last point stands for."""
    page.keyboard.press("Shift")  # so that the focus counts as the keyboard's
    page.get_by_role("img", name=chart).press(key)
    return int(re.search(r"row ([\d,]+)", page.locator(".tooltip header").inner_text())[1].replace(",", ""))


def test_the_heat_map_is_hot_where_the_fault_is(page, api, stream):
    feed_fault(api, stream)
    page.goto(view_of(stream))
    expect(page.locator(".bands button").first).to_have_text("temperature")
    canvas = page.locator(".heat-map canvas")
    wait_for(lambda: canvas.evaluate(REDNESS, [0.96, 0.08]) > 100)
    assert canvas.evaluate(REDNESS, [0.5, 0.08]) < 50
    page.locator(".heat-map .u-over").click(position={"x": 100, "y": 30})
    second = page.locator(".bands button").nth(1)
    expect(page.get_by_role("img", name=f"{second.inner_text()}, observed against expected")).to_be_visible()


def test_dragging_zooms_and_back_undoes_it(page, api, stream):
    api.feed(stream, healthy(1001), FEATURES, START + np.arange(1001))
    page.goto(view_of(stream))
    area = page.locator(".u-over").first
    width = wait_for(lambda: area.bounding_box()["width"])
    area.drag_to(
        area, source_position={"x": 0.2 * width, "y": 40}, target_position={"x": 0.6 * width, "y": 40}
    )
    first, last = map(
        int, wait_for(lambda: re.search(r"from=(\d+)&to=(\d+)", page.evaluate("location.hash"))).groups()
    )
    assert (first, last) == (pytest.approx(200, abs=3), pytest.approx(600, abs=3))
    wait_for(lambda: (row_at(page, "Home"), row_at(page, "End")) == (first, last))
    page.go_back()
    wait_for(lambda: row_at(page, "End") == 1000)
    link(page, "15m").click()
    wait_for(lambda: row_at(page, "Home") == 100)


def test_a_short_fault_survives_in_a_long_range(page, api, stream):
    api.feed(stream, with_fault(8000, 3000, 3020), FEATURES, batch=4000)
    peak = max(score or 0 for score in api.scores(stream)["score"])
    page.goto(view_of(stream))
    expect(page.locator(".aside .score").last).not_to_have_class("score over")
    link(page, "All").click()
    expect(page.locator(".aside .score.over")).to_be_visible()
    assert float(page.locator(".aside .score.over").inner_text()) == pytest.approx(peak, rel=0.01)
    expect(page.locator(".bands button").first).to_have_text("temperature")


def test_any_feature_of_a_wide_stream_can_be_shown(page, api, stream):
    api.feed(stream, np.random.default_rng(0).normal(size=(200, 40)))
    page.goto(view_of(stream))
    expect(page.locator(".bands button")).to_have_count(14)
    hidden = min({f"x{n}" for n in range(40)} - set(page.locator(".bands button").all_inner_texts()))
    page.get_by_role("combobox", name="Feature").select_option(hidden)
    expect(page.get_by_role("img", name=f"{hidden}, observed against expected")).to_be_visible()


@pytest.mark.parametrize("times", [None, START - np.arange(300)], ids=["none", "falling"])
def test_rows_without_usable_times_are_drawn_by_number(page, api, stream, times):
    api.feed(stream, healthy(300), FEATURES, times)
    page.goto(view_of(stream))
    assert (row_at(page, "Home"), row_at(page, "ArrowRight"), row_at(page, "End")) == (0, 1, 299)


def test_readings_of_any_size_are_drawn_with_room_for_their_labels(page, api, stream):
    values = healthy(200) * [1e-3, 1e9, 1e-200, 0, 1e-14, 1] + [101_325, 0, 0, 0, 1, 0]
    values[-1, -1] = 1e300
    api.feed(stream, values, FEATURES, START + np.arange(200))
    for feature in reversed(FEATURES):
        page.goto(view_of(stream, f"?feature={feature}"))
        assert row_at(page, "End", chart=f"{feature}, observed") == 199
    area = page.get_by_role("img", name="flow, observed").locator(".u-over")
    assert area.evaluate("area => area.offsetLeft") > 70  # as "101,325.024" needs
    link(page, "Components").click()
    expect(page.get_by_role("img", name="200 rows")).to_be_visible()


def test_the_first_row_shows_before_anything_is_learned(page, api, stream):
    api.feed(stream, [[0.31, float("nan")]], ["cpu", "ram"])
    page.goto(view_of(stream))
    assert row_at(page, "End", chart="cpu") == 0
    expect(page.locator(".tooltip")).to_contain_text("Observed0.31")
    link(page, "Components").click()
    expect(page.get_by_text("Nothing learned yet")).to_be_visible()


def test_components_are_those_of_the_chosen_snapshot(page, api, stream):
    api.feed(stream, healthy(100, seed=5), FEATURES)
    api.post(f"{path_of(stream)}/reset").raise_for_status()
    feed_fault(api, stream)
    page.goto(view_of(stream, "/components"))
    anomalous = sum(api.scores(stream)["anomalous"])
    expect(page.get_by_role("img", name=f"800 rows, of which {anomalous} are anomalous")).to_be_visible()
    snapshots = api.json(f"{path_of(stream)}/snapshots")["snapshots"]
    for version in (snapshots[0]["version"], snapshots[-1]["version"]):
        page.get_by_role("combobox", name="Snapshot").select_option(str(version))
        learned = api.json(f"{path_of(stream)}/components", version=version)
        cells = page.locator(".loadings tr", has_text="pressure").locator("td")
        expect(cells).to_have_text([f"{component[1]:.2f}" for component in learned["components"]])
        expect(page.locator(".column b").first).to_have_text(f"{learned['explained_variance_ratio'][0]:.0%}")


def test_the_map_offers_each_model_and_tsne(page, api, stream):
    models = {"ica": {}, "cca": {"left": ["absent"]}, "tsne": {"max_rows": 100}}
    api.put(path_of(stream), json={"models": models}).raise_for_status()
    api.feed(stream, healthy(400), FEATURES)
    page.goto(view_of(stream, "/components"))
    expect(page.locator(".notice")).to_contain_text(re.compile("CCA is missing.*absent"))
    for model in ("Autoencoder", "ICA", "t-SNE"):
        page.get_by_role("combobox", name="Model").select_option(label=model)
        expect(page.locator(".scatter")).to_contain_text(f"{model} 1")
    page.locator(".dots[data-kind=latest]").click(force=True)
    expect(page).to_have_url(re.compile(r"from=\d+&to=\d+"))
    expect(button(page, "Zoom in")).to_be_visible()


def test_long_names_that_differ_at_the_end_can_be_told_apart(page, api, stream):
    feed_fault(api, stream, [f'node_cpu_seconds_total{{cpu="0",mode="{each}"}}' for each in FEATURES])
    page.goto(view_of(stream))
    name = page.locator(".bands bdi").first
    expect(name).to_have_text("node_cpu_seconds{0,temperature}")
    assert name.evaluate("element => element.scrollWidth <= element.clientWidth")
