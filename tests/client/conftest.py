import pytest

from eigenstream_client import Client
from tests.support.relay import Relay


@pytest.fixture
def client(service):
    with Client(service.url) as client:
        yield client


@pytest.fixture
def relay(service):
    with Relay(service.url) as relay:
        yield relay
