"""What every HTTP request must pass: a known Host and Origin, the token, and a size limit."""

import hmac
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ampdiff.core.units import format_si
from ampdiff.server import login

MOST_REQUEST_BYTES = 4_000_000
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")

_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::([0-9]{1,5}))?")
_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_SAFE_HEADERS = {"X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY", "Cache-Control": "no-store"}


class Authority(NamedTuple):
    """Both parts are empty for text that is no `NAME[:PORT]`."""

    name: str
    port: str

    @classmethod
    def of(cls, text: str) -> "Authority":
        match = _AUTHORITY.fullmatch(text.lower())
        name, port = (match[1] or match[2], match[3] or "") if match else ("", "")
        return cls("localhost" if name in LOOPBACK_NAMES else name, port)


class Guard:
    """ASGI middleware.

    `own_names` are this machine's, and `allowed_hosts` those that the operator gave. With `browser`, a page asks
    for the token and a cookie then stands for it. `large_requests` maps a path to its own limit in bytes.
    """

    def __init__(
        self,
        app: ASGIApp,
        token: str,
        *,
        own_names: Collection[str] = (),
        allowed_hosts: Collection[str] = (),
        browser: bool = False,
        large_requests: Mapping[str, int] | None = None,
    ) -> None:
        self._app, self._token, self._browser = app, token, browser
        self._allowed_hosts = set(allowed_hosts) - {"localhost"}
        self._names = {"localhost", *own_names, *allowed_hosts}
        self._large_requests = large_requests or {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SAFE_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        limit = self._large_requests.get(scope["path"], MOST_REQUEST_BYTES)
        answer = self._check_address(request) or self._check_token(request) or _check_length(request, limit)
        if answer:
            return await answer(scope, receive, send_safely)
        return await _call_with_limit(self._app, limit, scope, receive, send_safely)

    def _check_address(self, request: Request) -> Response | None:
        """A web page can make a browser call us, but only under its own name or with its own Origin."""
        host = Authority.of(",".join(request.headers.getlist("host")))
        dialled_address = (request.scope.get("server") or [None])[0]
        if host.name not in self._names and host.name != dialled_address:
            hint = f" If that name is meant, restart it with --allow-host {host.name}." if host.name else ""
            return PlainTextResponse(f"This server does not answer to that Host.{hint}\n", 421)
        for text in request.headers.getlist("origin"):
            origin = Authority.of(re.sub("^https?://", "", text))
            if origin != host and origin.name not in self._allowed_hosts:
                return PlainTextResponse("Pages from another Origin may not call this server.\n", 403)
        return None

    def _check_token(self, request: Request) -> Response | None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        has_token = scheme.lower() == "bearer" and hmac.compare_digest(
            given.strip().encode("latin-1"), self._token.encode()
        )
        at_login = self._browser and request.scope["path"] == login.PATH
        if at_login and has_token:
            return login.grant(request, self._token)
        if not at_login and (has_token or (self._browser and login.is_signed_in(request, self._token))):
            return None
        if self._browser and request.method == "GET" and "text/html" in request.headers.get("accept", ""):
            return login.page(200 if at_login else 401, _CHALLENGE)
        message = "Send the server's token as `Authorization: Bearer TOKEN`.\n"
        return PlainTextResponse(message, 401, _CHALLENGE)


def _too_large(limit: int) -> Response:
    return PlainTextResponse(f"A request here holds at most {format_si(limit, 'B', digits=2)}.\n", 413)


def _check_length(request: Request, limit: int) -> Response | None:
    return _too_large(limit) if int(request.headers.get("content-length", 0)) > limit else None


async def _call_with_limit(app: ASGIApp, limit: int, scope: Scope, receive: Receive, send: Send) -> None:
    """Counts the body as it streams by. Past the limit, the application is told that the client has left."""
    received, answering = 0, False

    async def receive_counted() -> Message:
        nonlocal received
        if received <= limit:
            message = await receive()
            received += len(message.get("body", b""))
            if received <= limit:
                return message
        return {"type": "http.disconnect"}

    async def send_unless_refused(message: Message) -> None:
        nonlocal answering
        if answering or received <= limit:
            answering = True
            await send(message)

    with suppress(ClientDisconnect):
        await app(scope, receive_counted, send_unless_refused)
    if received > limit and not answering:
        await _too_large(limit)(scope, receive, send)
