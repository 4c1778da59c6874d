"""Numbers and times as the page writes them."""

import pytest

from tests.support.browser import visiting

CASES = [
    ("number", [0.37012], "0.370"),
    ("number", [0.1 + 0.2], "0.3"),
    ("number", [123_456.7], "123,457"),
    ("number", [-2.5e9], "-2.5G"),
    ("number", [1e-7], "1e-7"),
    ("number", [1e300], "1e300"),
    ("number", [None], "\N{EN DASH}"),
    ("distinct", [[1000.021, 1000.074], 1], ["1,000.021", "1,000.074"]),
    ("distinct", [[8_000_000_100, 8_000_000_900]], ["8.0000001G", "8.0000009G"]),
    ("distinct", [[0, 0]], ["0", "0"]),
    ("distinct", [[None, 2.5]], ["\N{EN DASH}", "2.5"]),
    ("shortName", ['errors_total{code="500"}'], 'errors_total{code="500"}'),
    ("shortName", ['node_cpu_seconds_total{cpu="0",mode="idle"}'], "node_cpu_seconds{0,idle}"),
    ("score", [0.999], "0.99"),
    ("score", [1], "1.00"),
    ("duration", [59.6], "1 min"),
    ("duration", [3725], "1 h 2 min"),
    ("duration", [-4], "0 s"),
    ("dateTime", [1_700_000_000], "14 Nov 2023, 22:13:20"),
    ("dateTime", [1e18], "\N{EN DASH}"),
]
CALL = """async ([name, values]) =>
    (await import(document.querySelector("[href$='/format.js']").href))[name](...values)"""


@pytest.fixture(scope="module")
def page(browser, service):
    with visiting(browser, service.url) as opened:
        opened.goto("/#/nothing")
        yield opened


@pytest.mark.parametrize(("function", "values", "text"), CASES)
def test_text(page, function, values, text):
    assert page.evaluate(CALL, [function, values]) == text
