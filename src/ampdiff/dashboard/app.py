"""The page's files and its API, as one application. The guard of `server.web` stands before it."""

import mimetypes
from importlib import import_module
from pathlib import Path

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ampdiff.dashboard import api, import_routes, uploads
from ampdiff.project.project import Project

LARGE_REQUESTS = {import_routes.UPLOAD_PATH: uploads.MOST_BYTES}

# Trusted Types make the browser itself refuse to turn any text into markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
    " require-trusted-types-for 'script'"
)


def dashboard_app(project: Project) -> ASGIApp:
    # The store loads this on first use, which would more than double the time of the first zoom.
    import_module("pyarrow.parquet")
    # Windows may map .js to text/plain, which a browser will not run as a module.
    mimetypes.add_type("text/javascript", ".js")
    files = StaticFiles(directory=Path(__file__).with_name("static"), html=True)
    routed = Starlette(routes=[*api.routes(project), Mount("/", files)])

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).setdefault("Content-Security-Policy", _POLICY)
            await send(message)

        await routed(scope, receive, send_with_policy)

    return app
