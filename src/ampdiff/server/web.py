"""Serves an application over HTTP, behind the guard and beside `/metrics`."""

import errno
import ipaddress
import os
import secrets
import socket
from collections.abc import Mapping, Sequence
from urllib.parse import quote

import uvicorn
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ampdiff.answers.setup import Serving
from ampdiff.core.errors import InputError
from ampdiff.core.notes import note
from ampdiff.project.project import Project
from ampdiff.server import login, metrics
from ampdiff.server.garbage import collect_promptly
from ampdiff.server.guard import Authority, Guard

TOKEN_VARIABLE = "AMPDIFF_TOKEN"
_SHORTEST_GOOD_TOKEN = 16
_GRACE_S = 3


class WebServer:
    """Listens from the moment that it is made, so that a client may call as soon as it knows the address."""

    def __init__(
        self, host: str, port: int, allowed_hosts: Sequence[str] = (), *, browser: bool = False
    ) -> None:
        """With `browser`, people sign in through a page, and programs still send the token."""
        self._allowed_hosts = [_host_name(text) for text in allowed_hosts]
        self._browser = browser
        given = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not (given.isascii() and given.isprintable()):
            hint = "Use letters, digits and punctuation, or unset it to have one made."
            raise InputError(f"{TOKEN_VARIABLE} has a character that HTTP cannot carry.", hint=hint)
        self._token, self._token_is_made = given or secrets.token_urlsafe(24), not given
        self._socket = _listen(host, port)
        bound, port = self._socket.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        self._is_loopback = address.is_loopback
        machine = socket.gethostname().lower()
        self._own_names = [host.lower()]
        if not address.is_loopback:
            self._own_names += [machine, f"{machine.partition('.')[0]}.local"]
        name = machine if address.is_unspecified else f"[{bound}]" if address.version == 6 else bound
        self.url = f"http://{name}:{port}"

    @property
    def sign_in_url(self) -> str:
        """Holds the token: hand it to a browser, and print it only through `announcement`."""
        return f"{self.url}{login.PATH}#token={quote(self._token, safe='')}"

    def announcement(self, path: str = "") -> Serving:
        """Name the token only if it was made here: one from the environment stays out of logs."""
        token = self._token if self._token_is_made else None
        caveats = []
        if not self._is_loopback:
            caveats.append(note("open_to_network"))
        if len(self._token) < _SHORTEST_GOOD_TOKEN:
            caveats.append(note("short_token", variable=TOKEN_VARIABLE, length=_SHORTEST_GOOD_TOKEN))
        return Serving(
            url=self.url + path,
            token=token,
            service="dashboard" if self._browser else "mcp",
            token_variable=TOKEN_VARIABLE,
            sign_in_url=self.sign_in_url if token and self._browser else None,
            caveats=tuple(caveats),
        )

    def serve(
        self, app: ASGIApp, project: Project, *, large_requests: Mapping[str, int] | None = None
    ) -> None:
        """Until Ctrl-C or SIGTERM. `large_requests` maps a path to its own size limit, in bytes."""
        guard = Guard(
            _with_metrics(app, project),
            self._token,
            own_names=self._own_names,
            allowed_hosts=self._allowed_hosts,
            browser=self._browser,
            large_requests=large_requests,
        )
        config = uvicorn.Config(
            guard,
            ws="none",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            # Longer than clients keep an idle connection, so that we never close one as they reuse it.
            timeout_keep_alive=125,
            timeout_graceful_shutdown=_GRACE_S,
        )
        project.keep_recorders()
        collect_promptly()
        with self._socket:
            uvicorn.Server(config).run([self._socket])


def _with_metrics(app: ASGIApp, project: Project) -> ASGIApp:
    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != "/metrics":
            return await app(scope, receive, send)
        is_read = scope["method"] in ("GET", "HEAD")
        response = await metrics.scrape(project) if is_read else Response(None, 405, {"Allow": "GET, HEAD"})
        return await response(scope, receive, send)

    return route


def _host_name(text: str) -> str:
    """People paste whole addresses, so a scheme and a port are dropped."""
    bare = text.rpartition("://")[2].rstrip("/")
    if name := Authority.of(bare).name or Authority.of(f"[{bare}]").name:
        return name
    hint = "Give each name or address that clients use, such as bench.example.org. There are no wildcards."
    raise InputError(f"--allow-host {text[:100]!r} is not a host name.", hint=hint, code="bad_arguments")


def _listen(host: str, port: int) -> socket.socket:
    if not (Authority.of(host).name or Authority.of(f"[{host}]").name):
        # An empty one, as from a variable that is not set, would mean every address.
        hint = "Give an address such as 127.0.0.1, or 0.0.0.0 for all."
        raise InputError(f"--host {host[:100]!r} is not an address.", hint=hint, code="bad_arguments")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            hint = "Stop the program that has it, or choose another with --port."
            raise InputError(f"Port {port} is in use on {host}.", hint=hint, code="port_in_use") from None
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "The name is unknown"
        hint = "Give one of this machine's addresses as --host, and a --port above 1023."
        raise InputError(
            f"Cannot listen on {host}:{port}. {cause}.", hint=hint, code="bad_arguments"
        ) from None
    # Accepted connections inherit this. Without it, a reply that is sent in two parts waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
