import csv
import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.pump import FEATURES, column, healthy, with_fault
from tests.support.service import path_of

VALUES = with_fault(3000, 2000, 2040)
TIMES = 1_700_000_000.0 + np.arange(3000)
PATH = path_of("history")


@pytest.fixture(scope="module", autouse=True)
def _history(service):
    service.api.feed("history", VALUES, FEATURES, TIMES, batch=271)


@pytest.mark.parametrize(("query", "name"), [("scores", "score"), ("rows", "rows"), ("codes", "codes")])
def test_pages_add_up_to_the_whole(api, query, name):
    whole, pages = api.json(f"{PATH}/{query}", limit=5000), [api.json(f"{PATH}/{query}", limit=700)]
    while pages[-1]["row"]:
        pages.append(api.json(f"{PATH}/{query}", from_row=pages[-1]["next_row"], limit=700))

    assert whole["row"] == [row for page in pages for row in page["row"]] == list(range(3000))
    np.testing.assert_allclose(
        column([each for page in pages for each in page[name]]), column(whole[name]), atol=1e-9
    )
    assert pages[-1]["next_row"] == 3000


def test_rows_come_back_exactly(api):
    assert api.json(f"{PATH}/rows", from_row=-5)["rows"] == VALUES[-5:].tolist()


@pytest.mark.parametrize("query", ["scores", "rows", "codes", "explanation"])
def test_a_time_range(api, query):
    page = api.json(f"{PATH}/{query}", start="2023-11-14T22:46:40Z", end=TIMES[2010] * 1000, limit=4)
    rest = api.json(f"{PATH}/{query}", start=TIMES[2000], end=TIMES[2010], from_row=page["next_row"])

    assert (page["row"], rest["row"]) == (list(range(2000, 2004)), list(range(2004, 2010)))
    assert page["timestamp"] == TIMES[2000:2004].tolist()


def test_thinning_keeps_the_peak(api):
    whole, thin = api.scores("history"), api.json(f"{PATH}/scores", points=20)

    assert len(thin["row"]) == 20
    assert np.nanmax(column(thin["score"])) == np.nanmax(column(whole["score"]))


def test_the_explanation_points_at_the_broken_sensor(api):
    page = api.json(f"{PATH}/explanation", from_row=1900, to_row=2100, points=10, top=1)

    assert page["features"] == ["temperature"]
    worst = int(np.argmax(column(page["errors"])))
    assert 2000 <= page["row"][worst] < 2040
    assert page["observed"][worst][0] - page["expected"][worst][0] > 4


def test_the_explanation_blames_nothing_while_a_machine_is_off(api):
    values, path = with_fault(1000, 900, 940), path_of("history-off")
    values[600:700] = 0
    api.put(path, json={"active_when": {"feature": "speed", "min": 1}}).raise_for_status()
    api.feed("history-off", values, FEATURES)

    assert api.json(f"{path}/explanation", points=10, top=1)["features"] == ["temperature"]
    off = api.json(f"{path}/explanation", from_row=650, limit=1, feature="speed")
    assert (off["observed"], off["expected"], off["errors"]) == ([[0]], [[None]], [[None]])


def test_codes_are_the_rows_through_the_components(api):
    model, page = api.json(f"{PATH}/components"), api.json(f"{PATH}/codes", from_row=100, limit=50)

    expected = (VALUES[100:150] - model["mean"]) / model["scale"] @ np.array(model["components"]).T
    np.testing.assert_allclose(page["codes"], expected, atol=1e-8)
    assert page["version"] == model["version"]


def test_a_long_poll_answers_when_the_row_comes(api, stream):
    api.feed(stream, healthy(200))
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(api.json, f"{path_of(stream)}/codes", from_row=200, wait=30)
        api.push(stream, healthy(1))

    assert poll.result()["row"] == [200]


def test_rows_with_different_features_share_one_table(api, stream):
    api.post(f"{path_of(stream)}/rows", json={"a": 1})
    api.post(f"{path_of(stream)}/rows", json={"b": 2, "a": 3})

    page = api.json(f"{path_of(stream)}/rows")
    assert (page["features"], page["rows"]) == (["a", "b"], [[1, None], [3, 2]])


def test_flat_formats_keep_names_as_text(api, stream):
    api.push(stream, [[-1.5, 2, np.nan]], ["=cmd()", "row", 'a,"b'], [1_700_000_000])

    records = api.json(f"{path_of(stream)}/rows", format="records")
    table = list(csv.reader(io.StringIO(api.get(f"{path_of(stream)}/rows?format=csv").text)))

    assert records == [{"row": 0, "timestamp": 1_700_000_000, "=cmd()": -1.5, "row_": 2, 'a,"b': None}]
    assert table == [
        ["row", "timestamp", "'=cmd()", "row_", 'a,"b'],
        ["0", "1700000000.0", "-1.5", "2.0", ""],
    ]


@pytest.mark.parametrize(
    "path",
    [
        *(f"{PATH}/{query}" for query in ("scores", "codes", "explanation", "components", "snapshots")),
        "/v1/incidents",
        "/v1/streams",
    ],
)
def test_csv_and_records_hold_the_same_table(api, path):
    records = api.json(path, format="records")
    table = list(csv.reader(io.StringIO(api.get(path, params={"format": "csv"}).text)))

    assert (table[0], len(table) - 1) == (list(records[0]), len(records))


@pytest.mark.parametrize("query", ["scores", "rows", "codes", "explanation", "map"])
def test_figures_in_csv_are_those_in_json(api, query):
    records = api.json(f"{PATH}/{query}", format="records", from_row=0)
    text = api.get(f"{PATH}/{query}", params={"format": "csv", "from_row": 0}).text

    assert text.count("\n") == text.count("\r\n") == len(records) + 1
    for record, cells in zip(records, list(csv.reader(io.StringIO(text)))[1:], strict=True):
        for value, cell in zip(record.values(), cells, strict=True):
            assert (
                float(cell) == value
                if type(value) is float
                else cell == ("" if value is None else str(value))
            )
