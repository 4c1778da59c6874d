"""The dashboard and the rules in deploy/, against a real Prometheus that scrapes a real service."""

import json
import re
import shutil
import subprocess
from collections import Counter

import httpx
import pytest
import yaml

from tests.support.alerts import Alertmanager, Receiver, blocks
from tests.support.monitoring import Prometheus
from tests.support.needs import ROOT, program
from tests.support.pump import FEATURES, healthy, with_fault
from tests.support.service import Service, wait_for

HOSTS = 400
RULES_FILE = ROOT / "deploy/prometheus/rules.yml"
RULES = {rule["alert"]: rule for rule in yaml.safe_load(RULES_FILE.read_text())["groups"][0]["rules"]}
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboards/eigenstream.json").read_text())
QUERIES = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]
VARIABLES = {"$stream": "pump", "$__range": "3h", "$__rate_interval": "10m"}

TROUBLE = {  # for each rule: a series, its values by the minute when all is well, and when it is not
    "EigenstreamDown": ('up{job="eigenstream"}', "1x30", "0x30"),
    "EigenstreamNoWorkers": ("eigenstream_workers", "2x30", "0x30"),
    "EigenstreamFallingBehind": ("eigenstream_queue_age_seconds", "1x30", "0+60x30"),
    "EigenstreamRefusingRows": ('eigenstream_rows_refused_total{status="503"}', "5x30", "0+9x30"),
    "EigenstreamRowsFailing": ("eigenstream_rows_failed_total", "5x30", "0x20 1x10"),
    "EigenstreamStreamHeld": ('eigenstream_stream_held{stream="a"}', "1 stale", "1x30"),
    "EigenstreamMemoryNearlyFull": ("eigenstream_redis_memory_ratio", "0.75x30", "0.95x30"),
    "EigenstreamDiskLow": ("eigenstream_disk_low", "0x30", "1x30"),
    "EigenstreamAlertsStuck": ('eigenstream_alert_backlog{target="a"}', "3 1 0 " * 10, "3x30"),
    "EigenstreamAlertsDropped": ('eigenstream_alerts_total{outcome="lost"}', "0x30", "0x20 1x10"),
    "EigenstreamIncidentOpen": ('eigenstream_stream_open_incidents{stream="a"}', "0x30", "1x30"),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A pump with a fault, a refused row and an Alertmanager, under `eigenstream up`."""
    folder = tmp_path_factory.mktemp("site")
    with (
        Receiver() as pager,
        Alertmanager(folder, pager.url) as alertmanager,
        Service(folder, "--alertmanager-url", alertmanager.url) as service,
    ):
        service.api.put("/v1/streams/pump", json={"labels": {"role": "web"}}).raise_for_status()
        service.api.feed("pump", with_fault(1600, 1500, 1600), FEATURES)
        service.api.post("/v1/streams/pump/rows", json={"flow": "ERR"})
        config = blocks("grafana.md", "yaml")[0].replace(":8000", f":{service.port}")
        prometheus = Prometheus(folder, "global: {scrape_interval: 3s, evaluation_interval: 3s}\n" + config)
        shutil.copy(RULES_FILE, prometheus.folder)
        with prometheus:
            yield service, prometheus, pager
    assert "Traceback" not in service.log.read_text()


def test_up_pages_with_a_link_that_leads_to_the_incident(site):
    service, _, pager = site
    alert = wait_for(lambda: pager.paged("firing", stream="pump", role="web"))[0]
    assert alert["generatorURL"] == f"{service.url}/#/incidents/{service.api.incidents('pump')[0]['id']}"
    assert alert["annotations"]["features"].startswith("temperature")


@pytest.mark.parametrize(
    "query", [*QUERIES, {"expr": blocks("grafana.md", "promql")[0]}], ids=lambda q: q["expr"]
)
def test_every_chart_has_data_and_a_legend(site, query):
    service, prometheus, _ = site
    service.api.push("pump", with_fault(1, 0, 1), FEATURES)  # so that the last minute has a peak
    expression = re.sub(r"\$\w+", lambda match: VARIABLES[match[0]], query["expr"])
    for series in wait_for(lambda: prometheus.query(expression), what=expression):
        assert set(re.findall(r"{{(\w+)}}", query.get("legendFormat", ""))) <= series["metric"].keys()


def test_the_stream_can_be_chosen(site):
    metric, label = re.fullmatch(
        r"label_values\((\w+), (\w+)\)", DASHBOARD["templating"]["list"][1]["query"]
    ).groups()
    assert "pump" in [series["metric"][label] for series in wait_for(lambda: site[1].query(metric))]


def test_the_rules_run_on_real_metrics_and_are_quiet(site):
    service, prometheus, _ = site

    def evaluated():
        (group,) = httpx.get(f"{prometheus.url}/api/v1/rules", trust_env=False).json()["data"]["groups"]
        return [rule["name"] for rule in group["rules"] if rule["health"] == "ok"]

    wait_for(lambda: evaluated() == list(RULES) and prometheus.query("eigenstream_notifiers == 1"))
    exposed = set(re.findall(r"^# TYPE (\w+)", service.api.get("/metrics").text, re.MULTILINE))
    for rule in RULES.values():
        assert set(re.findall(r"eigenstream_\w+", rule["expr"])) <= exposed
    for name in RULES.keys() - {"EigenstreamRefusingRows"}:
        assert prometheus.query(RULES[name]["expr"]) == []


def test_each_rule_fires_on_its_trouble_and_only_then(tmp_path):
    def case(name, values, firing):
        query = f'count(ALERTS{{alertname="{name}", alertstate="firing"}}) or vector(0)'
        return {
            "name": name,
            "interval": "1m",
            "input_series": [{"series": TROUBLE[name][0], "values": values.strip()}],
            "promql_expr_test": [{"expr": query, "eval_time": "28m", "exp_samples": [{"value": firing}]}],
        }

    cases = [case(name, values, firing) for name in RULES for firing, values in enumerate(TROUBLE[name][1:])]
    (file := tmp_path / "cases.yml").write_text(yaml.dump({"rule_files": [str(RULES_FILE)], "tests": cases}))
    result = subprocess.run([program("promtool"), "test", "rules", file], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_400_hosts_are_charted_in_full_under_the_default_cap(site):
    api, rows = site[0].api, healthy(2).tolist()
    start = {"stream": "pump", "version": api.json("/v1/streams/pump")["version"]}
    settings = {"start_from": start, "labels": {"role": "db"}, "n_components": 3, "silence_after": None}
    api.put("/v1/rules/hosts", json={"pattern": "host-*", "settings": settings}).raise_for_status()
    batches = [{"stream": f"host-{n}", "features": FEATURES, "rows": rows} for n in range(HOSTS)]

    def all_charted():
        assert api.post("/v1/rows", json={"batches": batches}).status_code == 202
        api.scored(f"host-{HOSTS - 1}")
        found = Counter(
            re.findall(r'^eigenstream_stream_(\w+){[^}]*"host-', api.get("/metrics").text, re.MULTILINE)
        )
        return found["peak_score"] == HOSTS and found["loading"] == 9 * HOSTS and found

    assert wait_for(all_charted, timeout_s=240).total() == 19 * HOSTS
    assert "eigenstream_streams_omitted 0.0" in api.get("/metrics").text


def test_the_provisioning_matches_the_compose_file():
    folder = ROOT / "deploy/grafana/provisioning"
    (provider,) = yaml.safe_load((folder / "dashboards/eigenstream.yml").read_text())["providers"]
    (source,) = yaml.safe_load((folder / "datasources/prometheus.yml").read_text())["datasources"]
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert f"./deploy/grafana/dashboards:{provider['options']['path']}:ro" in services["grafana"]["volumes"]
    assert httpx.URL(source["url"]).host in services
