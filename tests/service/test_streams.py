import pytest

from tests.support.pump import FEATURES, healthy, with_fault
from tests.support.service import path_of, wait_for


def names(api, **params):
    return [each["name"] for each in api.json("/v1/streams", **params)["streams"]]


def test_warm_up_is_reported(api, stream):
    early = api.feed(stream, healthy(10), FEATURES)
    late = api.feed(stream, healthy(100), FEATURES)

    assert (early["state"], early["score"], 0 < early["warm_up_progress"] < 1) == ("warming_up", None, True)
    assert (late["state"], late["warm_up_progress"], late["features"]) == ("normal", 1, FEATURES)


def test_settings_are_merged(api, stream):
    api.put(path_of(stream), content='{"n_components": 2}').raise_for_status()  # as `curl -d` sends it
    found = api.put(path_of(stream), json={"labels": {"site": "north"}}).json()

    assert (found["settings"]["n_components"], found["labels"]) == (2, {"site": "north"})
    api.feed(stream, healthy(300))
    assert len(api.json(f"{path_of(stream)}/components")["components"]) == 2


def test_the_settings_that_are_read_can_be_sent_back(api, stream):
    settings = api.put(path_of(stream), json={}).json()["settings"]
    assert api.put(path_of(stream), json=settings).json()["settings"] == settings


@pytest.mark.parametrize("settings", [{"n_compnents": 2}, {"n_components": -1}, {"labels": {"a": 1}}, [1]])
def test_bad_settings_are_refused(api, stream, settings):
    response = api.put(path_of(stream), json=settings)

    assert (response.status_code, response.headers["content-type"]) == (422, "application/problem+json")
    assert api.get(path_of(stream)).status_code == 404


@pytest.mark.parametrize("name", ["{1}:meta:*", "<b>é 泵</b>".replace("/", ""), "a%2Fb?c#d", "x" * 200])
def test_any_text_is_a_name(api, name):
    assert api.feed(name, [[1.0]])["name"] == name
    assert name in names(api, search=name)
    api.delete(path_of(name)).raise_for_status()


@pytest.mark.parametrize("name", ["a/b", "a\nb", "x" * 201])
def test_unfit_names_are_refused(api, name):
    assert api.push(name, [[1.0]]).status_code in (404, 422)


@pytest.mark.parametrize("order", ["name", "worst"])
def test_listing_in_pages(api, stream, order):
    expected = [f"{stream}-{number:02}" for number in range(25)]
    api.post("/v1/rows", json={"batches": [{"stream": name, "rows": [{"x": 1}]} for name in expected]})

    pages = [api.json("/v1/streams", search=stream, limit=10, order=order)]
    while pages[-1]["next"]:
        pages.append(api.json("/v1/streams", search=stream, limit=10, order=order, cursor=pages[-1]["next"]))

    assert [each["name"] for page in pages for each in page["streams"]] == expected
    assert len(pages) == 3


def test_the_worst_come_first_and_filters_apply(api, stream):
    for name, values in {"a": healthy(5), "b": healthy(600), "c": with_fault(600, 570, 600)}.items():
        api.put(f"{path_of(stream)}-{name}", json={"labels": {"test": stream, "last": str(name == "c")}})
        api.feed(f"{stream}-{name}", values)

    assert names(api, label=f"test={stream}", order="worst") == [f"{stream}-{name}" for name in "cba"]
    assert names(api, label=[f"test={stream}", "last=False"], state="normal") == [f"{stream}-b"]


def test_deletion_takes_everything(api, stream):
    api.feed(stream, with_fault(600, 570, 600))
    (incident,) = api.incidents(stream)

    assert api.delete(path_of(stream)).status_code == 204

    assert {api.get(path).status_code for path in (path_of(stream), f"/v1/incidents/{incident['id']}")} == {
        404
    }
    again = api.feed(stream, healthy(3))
    assert (again["rows_scored"], again["state"], again["version"]) == (3, "warming_up", None)


def test_rules_reach_present_and_future_streams(api, stream):
    window = {"start": 100.0, "end": 200.0}
    rule = {
        "pattern": f"{stream}-*",
        "labels": {"role": "web"},
        "settings": {"n_components": 2, "maintenance": [window]},
    }
    api.put(
        f"{path_of(stream)}-old", json={"labels": {"role": "web"}, "maintenance": [{"start": 1, "end": 2}]}
    )
    api.put(f"{path_of(stream)}-other", json={"labels": {"role": "db"}})

    assert api.put(f"/v1/rules/{stream}", json=rule).json() == {"streams_changed": 1}
    new = api.put(f"{path_of(stream)}-new", json={"labels": {"role": "web"}, "n_components": 3}).json()

    old = api.json(f"{path_of(stream)}-old")["settings"]
    assert (old["n_components"], len(old["maintenance"])) == (2, 2)
    assert (new["settings"]["n_components"], len(new["settings"]["maintenance"])) == (3, 1)
    assert api.delete(f"/v1/rules/{stream}").json() == {"streams_changed": 2}
    assert api.json(f"{path_of(stream)}-old")["settings"]["n_components"] != 2


def test_a_rule_starts_new_hosts_warm(api, stream):
    version = api.feed(stream, healthy(1000), FEATURES)["version"]
    settings = {"start_from": {"stream": stream, "version": version}}
    api.put(f"/v1/rules/{stream}", json={"pattern": f"{stream}-*", "settings": settings}).raise_for_status()

    api.delete(path_of(stream))
    first = api.push(f"{stream}-new", healthy(1, seed=1), FEATURES, params={"wait": True}).json()

    assert first["score"][0] < 1
    api.delete(f"/v1/rules/{stream}")


def test_a_stream_expires_without_paging(api, stream):
    api.put(path_of(stream), json={"expire_after": 1})
    api.push(stream, healthy(5))

    wait_for(lambda: api.get(path_of(stream)).status_code == 404)
    assert api.incidents(stream) == []
