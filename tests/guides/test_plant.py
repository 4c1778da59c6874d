import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from tests.support.pump import FEATURES, healthy

PAGE = "plant.md"
TAGS = [*FEATURES, "running"]
PUMPS = ["pump-001", "pump-002", "pump-003"]
TIMES = pd.date_range("2025-10-18", periods=4000, freq="5min", tz="UTC")  # clocks go back on the 26th
FAULT = slice(3020, 3080)  # of pump-003


def running(rows, seed):
    return np.c_[healthy(rows, seed), np.ones(rows)]


def write_exports():
    """Three overlapping files of pumps that stop every night, and are rough for two rows after a start."""
    tables, day = [], np.arange(len(TIMES)) % 288
    for seed, pump in enumerate(PUMPS):
        values = running(len(TIMES), seed)
        values[day >= 230] = 0
        values[day < 2, :3] *= 1.5
        values[seed + 50 :: 97, 1] = -9999
        values[FAULT, FEATURES.index("temperature")] += 8 * (pump == "pump-003")
        table = pd.DataFrame(values.round(3), TIMES.rename("time"), TAGS).assign(pump=pump)
        tables.append(table.reset_index().melt(["time", "pump"], var_name="tag"))
    lines = pd.concat(tables).sort_values(["time", "pump"], kind="stable")
    Path("exports").mkdir()
    for name, (first, last) in {"c": (0, 1500), "a": (1400, 2900), "b": (2800, 3999)}.items():
        part = lines[lines.time.between(TIMES[first], TIMES[last])]
        part = part.assign(time=part.time.dt.tz_convert("Europe/Berlin").dt.strftime("%d.%m.%Y %H:%M"))
        part.to_csv(f"exports/{name}.csv", sep=";", decimal=",", index=False)


def spell(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def test_the_guide(guide, site, pages):
    api = site.api
    write_exports()
    assert guide.take("time;").split()[0] == Path("exports/a.csv").read_text().split()[0]
    assert "pump-003: 4,000 rows" in guide.run("backtest")
    assert "temperature" in Path("plant.html").read_text()

    sending = guide.take("eigenstream send")
    for _ in range(2):
        guide.shell(sending)
        assert [api.scored(pump)["rows_accepted"] for pump in PUMPS] == [len(TIMES)] * 3
    assert api.scores("pump-001")["timestamp"] == [each.timestamp() for each in TIMES]
    (incident,) = [incident for pump in PUMPS for incident in api.incidents(pump)]
    assert (incident["stream"], incident["causes"][0]["feature"]) == ("pump-003", "temperature")
    assert FAULT.start <= incident["first_row"] < FAULT.stop
    assert pages("pump-") == []

    sent = api.json("/v1/streams/pump-001/components")
    guide.run("snapshots")
    uploaded = api.json("/v1/streams/pump-001/components")
    assert uploaded["version"] > sent["version"]
    assert np.allclose(uploaded["components"], sent["components"])

    guide.run("baseline")
    now, rows = time.time(), 12_000
    for seed, pump in enumerate(PUMPS[:2]):
        values = running(rows, 10 + seed)
        values[:, FEATURES.index("vibration")] += np.linspace(0, 4, rows) * (pump == "pump-002")
        api.feed(pump, values, TAGS, now - 7200 - 5 * np.arange(rows)[::-1], batch=4000)
    paged = pages("pump-")
    assert {each["stream"] for each in paged} == {"pump-002"}
    (drift,) = [each for each in paged if each["kind"] == "drift"]
    assert (drift["causes"][0]["feature"], drift["late"]) == ("vibration", True)

    guide.names["read_plc"] = lambda: (
        ("pump-001", dict(zip(TAGS, row, strict=True))) for row in running(20, 5)
    )
    guide.run("Sender")
    assert api.scored("pump-001")["rows_accepted"] == len(TIMES) + rows + 20

    window = guide.take("maintenance").replace("2027-03-01T06:00+01:00", spell(now - 7000))
    guide.shell(window.replace("2027-03-01T18:00+01:00", spell(now - 3000)))
    before = api.json("/v1/streams/pump-002")["rows_learned"]
    apart = api.feed("pump-002", running(600, 6) * 3, TAGS, now - 6900 + 5 * np.arange(600))
    assert apart["rows_learned"] == before

    guide.run("reset")
    renewed = running(1000, 7) + np.array([3, 0, -2, 0, 0, 0, 0])
    assert api.feed("pump-002", renewed, TAGS, now - 2900 + 2 * np.arange(1000))["state"] == "normal"
    assert api.incidents("pump-002", kind="drift")[0]["state"] == "resolved"
    assert api.scores("pump-002")["row"][0] == 0
    assert pages("pump-") == paged
