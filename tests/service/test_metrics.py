import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.pump import FEATURES, healthy, with_fault
from tests.support.service import Api, Service, path_of, wait_for


def scrape(api):
    families = text_string_to_metric_families(api.get("/metrics").raise_for_status().text)
    return [sample for family in families for sample in family.samples]


def value(samples, name, **labels):
    (found,) = (
        each.value
        for each in samples
        if each.name == f"eigenstream_{name}" and labels.items() <= each.labels.items()
    )
    return found


def test_a_stream_is_charted(api):
    name = 'pump "7" \\ {a}'
    api.put(path_of(name), json={"labels": {"site name": 'a"\nb'}})
    found = api.feed(name, with_fault(600, 570, 600), FEATURES)

    samples, model = scrape(api), api.json(f"{path_of(name)}/components")
    assert value(samples, "stream_open_incidents", stream=name) == 1
    assert (
        value(samples, "stream_peak_score", stream=name)
        >= value(samples, "stream_score", stream=name)
        == found["score"]
    )
    assert value(samples, "stream_info", stream=name, label_site_name='a"\nb') == 1
    assert (
        value(samples, "stream_explained_variance_ratio", stream=name, component="0")
        == model["explained_variance_ratio"][0]
    )
    code = api.json(f"{path_of(name)}/codes", from_row=-1)["codes"][0][0]
    assert abs(value(samples, "stream_code", stream=name, component="0") - code) < 1e-9


def test_totals_are_right_across_processes_and_limits_hold(tmp_path):
    with Service(tmp_path, "--apis", 2, "--workers", 2, "--max-series", 20) as service:
        for number in range(12):  # a connection each, so that both processes get some
            Api(service.url).feed(f"s{number}", healthy(150))
            httpx.post(f"{service.url}/v1/streams/s0/rows", content="broken")

        def counted():
            samples = scrape(service.api)
            refused = [each.value for each in samples if each.name == "eigenstream_rows_refused_total"]
            latencies = [
                each.value for each in samples if each.name == "eigenstream_scoring_latency_seconds_count"
            ]
            return refused == latencies == [12] and value(samples, "workers") == 2 and samples

        samples = wait_for(counted)

    assert value(samples, "rows_accepted_total") == value(samples, "rows_scored_total") == 1800
    assert (
        value(samples, "queue_rows")
        == value(samples, "queue_bytes")
        == value(samples, "queue_age_seconds")
        == 0
    )
    assert value(samples, "request_latency_seconds_count", route="push_rows") == 24
    assert 0 < sum("stream" in each.labels for each in samples) <= 20
    assert value(samples, "streams_omitted") == 7
