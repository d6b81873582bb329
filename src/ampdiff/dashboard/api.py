"""What the page may ask. Each answer is the usual envelope. Nothing here can reach a supply or a command."""

from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from ampdiff.agent.operations import list_transcripts
from ampdiff.agent.page import transcript_page
from ampdiff.agent.transcript import saved_transcript
from ampdiff.core.errors import InputError
from ampdiff.core.meter import Quantity
from ampdiff.core.tables import problems
from ampdiff.core.version import __version__
from ampdiff.dashboard import live, traces, uploads
from ampdiff.dashboard.doubts import doubt_in_session
from ampdiff.dashboard.import_routes import ImportRoutes
from ampdiff.dashboard.replies import PAGE, WAITING_PAGE, View, answered, drawn, failed, posted
from ampdiff.operations.catalog import built_in_operations
from ampdiff.operations.declare import Effect, Operation
from ampdiff.operations.dispatcher import Dispatcher
from ampdiff.operations.parameters import parameters_of
from ampdiff.project.context import Context
from ampdiff.project.names import unknown_name
from ampdiff.project.project import Project
from ampdiff.project.sessions import find_session
from ampdiff.store.sessions import Session
from ampdiff.store.stream import Stream

_FRAME_POLICY = (
    "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
)
#: A view is never empty, though its ends may be asked for in the wrong order.
_SHORTEST_VIEW_S = 1e-9


class _Query(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    start_s: float | None = Field(None, ge=0)
    end_s: float | None = Field(None, ge=0)
    window_s: float = Field(10, ge=0.1, le=3600)
    points: int = Field(1000, ge=10, le=4000)
    quantity: Quantity | None = None
    #: When the Live page began to watch, on the server's clock.
    since: float | None = None
    theme: Literal["auto", "light", "dark"] = "auto"


def routes(project: Project) -> list[Route]:
    def view(path: str, draw: Callable[[Project, Request], View]) -> Route:
        return Route(f"/api/{path}", lambda request: drawn(lambda: draw(project, request)))

    return [
        *(_route(project, each) for each in [*built_in_operations(), list_transcripts] if each.route),
        view("project", _project),
        view("live", _live),
        view("sessions/{session}", _facts),
        view("sessions/{session}/{rail}/trace", _trace),
        view("sessions/{session}/{rail}/figures", _figures),
        Route("/api/transcripts/{transcript}", lambda request: _transcript(project, request)),
        *ImportRoutes(project).routes,
    ]


def _route(project: Project, operation: Operation) -> Route:
    """One that only reads takes its arguments from the address. Any other is posted to, as JSON."""
    dispatcher = Dispatcher(project, WAITING_PAGE if operation.route_waits else PAGE)
    lists = {name for name, parameter in parameters_of(operation, "route").items() if parameter.is_list}

    def get(request: Request) -> Response:
        query = request.query_params
        arguments = {name: query.getlist(name) if name in lists else query[name] for name in query}
        return answered(dispatcher.perform(operation, "route", arguments | request.path_params))

    async def post(request: Request) -> Response:
        try:
            arguments = await posted(request)
        except InputError as error:
            return failed(error)
        return answered(await run_in_threadpool(dispatcher.perform, operation, "route", arguments))

    if operation.effect is Effect.READ:
        return Route(f"/api/{operation.route}", get)
    return Route(f"/api/{operation.route}", post, methods=["POST"])


def _query(request: Request) -> _Query:
    try:
        return _Query.model_validate(dict(request.query_params))
    except ValidationError as error:
        raise InputError(problems(error, [], "parameter"), code="bad_arguments") from None


def _session(project: Project, request: Request) -> Session:
    return find_session(Context(project, PAGE), request.path_params["session"])


def _stream(project: Project, request: Request) -> Stream:
    streams, rail = _session(project, request).streams, request.path_params["rail"]
    if rail not in streams:
        raise unknown_name("meter", rail, streams)
    return streams[rail]


def _project(project: Project, request: Request) -> View:
    return {"name": project.root.name, "version": __version__, "most_upload_bytes": uploads.MOST_BYTES}


def _live(project: Project, request: Request) -> View:
    asked = _query(request)
    return live.snapshot(project, asked.window_s, asked.points, asked.since)


def _facts(project: Project, request: Request) -> View:
    has_battery = False
    # A session is still shown while the configuration is broken.
    with suppress(InputError):
        has_battery = project.config.settings.battery.cell is not None
    session = _session(project, request)
    # A file that is only looked at, or a window, cannot be renamed or deleted.
    is_stored = session.folder.parent == project.store.folder and not session.suffix
    return traces.session_facts(session) | {"has_battery": has_battery, "is_stored": is_stored}


def _trace(project: Project, request: Request) -> View:
    asked, stream = _query(request), _stream(project, request)
    view = stream.window(asked.start_s, asked.end_s)
    width_s = max((asked.end_s or stream.end_s) - (asked.start_s or 0), _SHORTEST_VIEW_S) / asked.points
    picture = traces.drawing(view, asked.quantity or stream.quantity, width_s)
    return picture | {"lanes": traces.lanes(stream, view, width_s)}


def _figures(project: Project, request: Request) -> View:
    asked, stream = _query(request), _stream(project, request)
    window = stream.window(asked.start_s, asked.end_s)
    return traces.figures(window, doubt_in_session(stream, window))


def _transcript(project: Project, request: Request) -> Response:
    """The agent's own page, for a frame in ours."""
    headers = {"Content-Security-Policy": _FRAME_POLICY, "X-Frame-Options": "SAMEORIGIN"}
    try:
        transcript = saved_transcript(project, request.path_params["transcript"])
        page = transcript_page(transcript, _query(request).theme)
    except InputError as error:
        return PlainTextResponse(str(error), 404, headers)
    return HTMLResponse(page.encode(errors="replace"), headers=headers)
