"""Using the client from a command."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from eigenstream.errors import EigenstreamError
from eigenstream_client import AccessError, ClientError


@contextmanager
def client_errors_explained() -> Iterator[None]:
    """The client stands alone, so its errors are not the ones that the command line turns into one line."""
    logging.getLogger("httpx").setLevel(logging.WARNING)
    try:
        yield
    except AccessError as error:
        raise EigenstreamError(f"{error} Give the token with --token or EIGENSTREAM_TOKEN.") from error
    except ClientError as error:
        raise EigenstreamError(str(error)) from error
