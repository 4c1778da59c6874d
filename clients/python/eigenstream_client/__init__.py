"""The Python client: `Client` for the whole HTTP API, and `Sender` for devices."""

from eigenstream_client import replies
from eigenstream_client.client import Client
from eigenstream_client.errors import (
    AccessError,
    ClientError,
    ExpiredError,
    InvalidInputError,
    NotFoundError,
    RefusedError,
    SpoolError,
    UnavailableError,
)
from eigenstream_client.sender import Sender

__all__ = [
    "AccessError",
    "Client",
    "ClientError",
    "ExpiredError",
    "InvalidInputError",
    "NotFoundError",
    "RefusedError",
    "Sender",
    "SpoolError",
    "UnavailableError",
    "replies",
]
