import io

import numpy as np
import pandas as pd
import pytest

from tests.support.service import wait_for

PAGE = "fleet.md"
FEATURES = ["cpu", "ram"]
LOADS = {"idle": [4] * 5, "saturated": [95] * 4, "busy": np.linspace(35, 65, 29)}


def server(random, load):
    cpu = np.clip(load + random.normal(0, 2, len(load)), 0, 100)
    return np.c_[cpu, 15 + 0.7 * cpu + random.normal(0, 1.5, len(load))]


def test_the_guide(guide, site, pages, capsys):
    api, random = site.api, np.random.default_rng(0)
    guide.run("web-001/rows")
    guide.run("expire_after")
    api.feed("web-001", server(random, 50 + 45 * np.sin(np.arange(500) / 7)), FEATURES)
    guide.run("start_from")

    kinds = [(kind, load) for kind, loads in LOADS.items() for load in loads]
    hosts = {f"web-{number:03}": each for number, each in enumerate(kinds, 2)}
    for host, (_, load) in hosts.items():
        api.push(host, server(random, np.full(60, load)), FEATURES).raise_for_status()
    api.push("web-040", server(random, np.full(60, 25)) + np.array([0, 48]), FEATURES)
    for host in [*hosts, "web-040"]:
        assert api.scored(host)["labels"] == {"role": "web"}
        assert api.scores(host)["score"][0] is not None
    assert [(each["stream"], each["labels"]) for each in pages("web-")] == [("web-040", {"role": "web"})]

    guide.run("groups/web")
    wait_for(lambda: api.json("/v1/groups/web")["version"])
    table = pd.read_csv(io.StringIO(guide.run("components")))
    shown = pd.read_csv(io.StringIO(guide.take("loading")))
    assert list(table) == list(shown)
    assert table.select_dtypes("number").values == pytest.approx(
        shown.select_dtypes("number").values, abs=0.8
    )
    guide.run("members")
    assert capsys.readouterr().out.split() == guide.take("idle").split()
    for kind in ("idle", "saturated"):
        assert set(guide.names[kind].index) == {host for host in hosts if hosts[host][0] == kind}

    learned = api.json("/v1/groups/web/components")
    api.put(
        "/v1/rules/z-hurry", json={"labels": {"role": "web"}, "settings": {"expire_after": 1}}
    ).raise_for_status()
    wait_for(lambda: not api.json("/v1/streams", label="role=web")["streams"])
    assert len(pages("web-")) == 1
    assert api.json("/v1/groups/web/components") == learned
    api.delete("/v1/rules/z-hurry")
    assert api.push("web-041", server(random, np.full(1, 50)), FEATURES).is_success
    assert api.scored("web-041")["state"] == "normal"
