import pytest

from tests.support.browser import chromium, visiting


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: while Playwright runs, its event loop stops other tests from starting one."""
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, service):
    with visiting(browser, service.url) as opened:
        yield opened
