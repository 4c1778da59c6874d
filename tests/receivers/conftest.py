import pytest

from tests.support.service import Service, run
from tests.support.store import anyio_backend, bare_redis, store  # noqa: F401

ADMIN_SECRET = "the-admin-token-of-these-tests"


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """A service that asks for tokens, as the docs assume. `token` may write."""
    folder, env = tmp_path_factory.mktemp("guarded"), {"EIGENSTREAM_ADMIN_TOKEN": ADMIN_SECRET}
    with Service(folder, env=env, token=ADMIN_SECRET) as service:
        service.token = run(
            "token", "create", "sender", "--scope", "write", "--data", service.data, check=True
        ).stdout.strip()
        service.api.feed("first", [[1.0]])  # the worker is up
        yield service
    assert "Traceback" not in service.log.read_text()
