from tests.support.store import anyio_backend, bare_redis, store  # noqa: F401
