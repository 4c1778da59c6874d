import os
import re

import pytest
from hypothesis import settings

from tests.support.service import Service

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One `eigenstream up` for all tests that neither break it nor need it empty."""
    with Service(tmp_path_factory.mktemp("service")) as running:
        running.api.feed("first", [[1.0]])  # the worker is up
        yield running
    assert "Traceback" not in running.log.read_text()


@pytest.fixture
def api(service):
    return service.api


@pytest.fixture
def stream(request):
    """A stream name of this test's own."""
    return re.sub(r"\W+", "-", f"{request.path.stem}-{request.node.name}", flags=re.ASCII)[:180]
