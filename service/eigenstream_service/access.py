"""Who may do what. Every route but the probes and the static files depends on one of the guards here."""

import base64
import hmac
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import Depends, Request
from fastapi.openapi.models import HTTPBearer
from fastapi.security.base import SecurityBase

from eigenstream_service.problems import ForbiddenError, UnauthorizedError
from eigenstream_service.service import service_of
from eigenstream_store.tokens import Scope, Token

_ADMIN = Token("admin", frozenset({"admin"}))


class Guard(SecurityBase):
    """Lets through a caller with this scope, or with `admin`, and leaves the token for `token_of`."""

    def __init__(self, scope: Scope) -> None:
        self.model = HTTPBearer(description="A token from `eigenstream token create`.")
        self.scheme_name = "token"
        self._scope = scope

    async def __call__(self, request: Request) -> None:
        request.scope["token"] = token = await _identify(request)
        check_scope(token, self._scope)


READ, WRITE, ADMIN = Depends(Guard("read")), Depends(Guard("write")), Depends(Guard("admin"))


def token_of(request: Request) -> Token:
    token: Token = request.scope["token"]
    return token


def check_scope(token: Token, scope: Scope) -> None:
    if scope not in token.scopes and "admin" not in token.scopes:
        raise ForbiddenError(f"This needs a token with the `{scope}` scope.")


def check_prefix(token: Token, stream: str) -> None:
    if not stream.startswith(token.prefix):
        raise ForbiddenError(f'This token writes only to streams whose names start with "{token.prefix}".')


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


async def _identify(request: Request) -> Token:
    service = service_of(request)
    config, secret = service.config, _secret(request.headers.get("authorization", ""))
    if config.admin_token and hmac.compare_digest(secret.encode(), config.admin_token.encode()):
        return _ADMIN
    has_tokens, token = await service.store.tokens.look_up(secret)
    if token:
        return token
    if has_tokens or config.admin_token or not config.on_loopback:
        what = (
            "This token is not known. It may have been revoked." if secret else "This service needs a token."
        )
        raise UnauthorizedError(
            f"{what} Send `Authorization: Bearer TOKEN`; `eigenstream token create` makes one."
        )
    _check_local(request)
    return _ADMIN


def _secret(authorization: str) -> str:
    """Takes `Bearer`, Influx's `Token`, and `Basic` with the token as the password."""
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() != "basic":
        return credentials.strip()
    with suppress(ValueError):
        return base64.b64decode(credentials).decode().partition(":")[2]
    return ""


@lru_cache(64)
def _names_loopback(host_header: str) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(f"//{host_header}").hostname or "")
    return False


def _check_local(request: Request) -> None:
    """Without tokens, keep out other sites' pages, which a local browser would otherwise speak for."""
    host = request.headers.get("host", "")
    if not _names_loopback(host):  # a name that someone has pointed at this machine
        raise ForbiddenError(
            "Without tokens, the service answers only to localhost. Create one to use another name."
        )
    if request.headers.get("origin") not in (None, f"http://{host}"):
        raise ForbiddenError("Without tokens, the service does not answer pages from another origin.")
