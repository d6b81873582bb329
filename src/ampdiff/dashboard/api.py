"""What the page may ask. Each answer is the usual envelope. Nothing here can reach a supply or a command."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from ampdiff.agent.operations import list_transcripts
from ampdiff.agent.page import transcript_page
from ampdiff.agent.transcript import saved_transcript
from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.core.meter import Quantity
from ampdiff.core.tables import problems
from ampdiff.core.version import __version__
from ampdiff.dashboard import live, traces
from ampdiff.operations.catalog import built_in_operations
from ampdiff.operations.declare import Effect, Operation
from ampdiff.operations.dispatcher import Dispatcher
from ampdiff.operations.envelope import Envelope, as_ampdiff_error
from ampdiff.operations.files import import_file
from ampdiff.operations.parameters import parameters_of
from ampdiff.project.context import PATIENCE_S, Caller, Context
from ampdiff.project.names import unknown_name
from ampdiff.project.project import Project
from ampdiff.project.sessions import find_session
from ampdiff.store.sessions import Session
from ampdiff.store.stream import Stream

#: Figures that the page alone draws. They are sent unrounded.
View = dict[str, Any]
Asked = TypeVar("Asked", bound=BaseModel)

IMPORT_PATH = "/api/import"
_PAGE = Caller(name="dashboard", confined=True, patience_s=PATIENCE_S, audits_reads=False)
_WAITING_PAGE = replace(_PAGE, patience_s=None)
_FRAME_POLICY = (
    "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
)
_HTTP_STATUS = {"ok": 200, "error": 400, "denied": 403, "unavailable": 503}


class _Query(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    start_s: float | None = Field(None, ge=0)
    end_s: float | None = Field(None, ge=0)
    window_s: float = Field(10, ge=0.1, le=3600)
    points: int = Field(1000, ge=10, le=4000)
    quantity: Quantity | None = None


class _Upload(BaseModel):
    name: str = Field(min_length=1, max_length=200, pattern=r"^[^/\\:\x00]*[^/\\:.\x00]$")


def routes(project: Project) -> list[Route]:
    def view(path: str, draw: Callable[[Project, Request], View]) -> Route:
        return Route(f"/api/{path}", lambda request: _respond(lambda: draw(project, request)))

    async def upload(request: Request) -> Response:
        return _response(await _import(project, request))

    return [
        *(_route(project, each) for each in [*built_in_operations(), list_transcripts] if each.route),
        view("project", _project),
        view("live", _live),
        view("sessions/{session}", _facts),
        view("sessions/{session}/{rail}/trace", _trace),
        view("sessions/{session}/{rail}/figures", _figures),
        Route("/api/transcripts/{transcript}", lambda request: _transcript(project, request)),
        Route(IMPORT_PATH, upload, methods=["POST"]),
    ]


def _route(project: Project, operation: Operation) -> Route:
    """One that only reads takes its arguments from the address. Any other is posted to, as JSON."""
    dispatcher = Dispatcher(project, _WAITING_PAGE if operation.route_waits else _PAGE)
    lists = {name for name, parameter in parameters_of(operation, "route").items() if parameter.is_list}

    def get(request: Request) -> Response:
        query = request.query_params
        arguments = {name: query.getlist(name) if name in lists else query[name] for name in query}
        return _response(dispatcher.perform(operation, "route", arguments | request.path_params))

    async def post(request: Request) -> Response:
        try:
            arguments = json.loads(await request.body() or "{}")
        except (ValueError, RecursionError):
            return _response(Envelope.failure(InputError("The request is not JSON.", code="bad_arguments")))
        return _response(await run_in_threadpool(dispatcher.perform, operation, "route", arguments))

    if operation.effect is Effect.READ:
        return Route(f"/api/{operation.route}", get)
    return Route(f"/api/{operation.route}", post, methods=["POST"])


def _respond(draw: Callable[[], View]) -> Response:
    try:
        return _json({"status": "ok", "summary": "", "data": draw(), "error": None})
    except Exception as error:
        return _response(Envelope.failure(as_ampdiff_error(error)))


def _response(envelope: Envelope) -> Response:
    return _json(envelope.as_json())


def _json(envelope: dict[str, Any]) -> Response:
    text = json.dumps(envelope, allow_nan=False, separators=(",", ":"))
    return Response(text, _HTTP_STATUS[envelope["status"]], media_type="application/json")


def _parsed(request: Request, model: type[Asked]) -> Asked:
    try:
        return model.model_validate(dict(request.query_params))
    except ValidationError as error:
        raise InputError(problems(error, [], "parameter"), code="bad_arguments") from None


def _query(request: Request) -> _Query:
    return _parsed(request, _Query)


def _session(project: Project, request: Request) -> Session:
    return find_session(Context(project, _PAGE), request.path_params["session"])


def _stream(project: Project, request: Request) -> Stream:
    streams, rail = _session(project, request).streams, request.path_params["rail"]
    if rail not in streams:
        raise unknown_name("meter", rail, streams)
    return streams[rail]


def _project(project: Project, request: Request) -> View:
    return {"name": project.root.name, "version": __version__}


def _live(project: Project, request: Request) -> View:
    asked = _query(request)
    return live.snapshot(project, asked.window_s, asked.points)


def _facts(project: Project, request: Request) -> View:
    has_battery = False
    # A session is still shown while the configuration is broken.
    with suppress(InputError):
        has_battery = project.config.settings.battery.cell is not None
    return traces.session_facts(_session(project, request)) | {"has_battery": has_battery}


def _trace(project: Project, request: Request) -> View:
    asked, stream = _query(request), _stream(project, request)
    view = stream.window(asked.start_s, asked.end_s)
    width_s = max((asked.end_s or stream.end_s) - (asked.start_s or 0), 1e-9) / asked.points
    drawn = traces.drawing(view, asked.quantity or stream.quantity, width_s)
    return drawn | {"lanes": traces.lanes(stream, view, width_s)}


def _figures(project: Project, request: Request) -> View:
    asked = _query(request)
    return traces.figures(_stream(project, request).window(asked.start_s, asked.end_s))


def _transcript(project: Project, request: Request) -> Response:
    """The agent's own page, for a frame in ours."""
    headers = {"Content-Security-Policy": _FRAME_POLICY, "X-Frame-Options": "SAMEORIGIN"}
    try:
        page = transcript_page(saved_transcript(project, request.path_params["transcript"]))
    except InputError as error:
        return PlainTextResponse(str(error), 404, headers)
    return HTMLResponse(page.encode(errors="replace"), headers=headers)


async def _import(project: Project, request: Request) -> Envelope:
    """The body is the file. It is kept only until it has been read."""
    query = request.query_params
    arguments = {"columns": query.getlist("column"), "units": query.getlist("unit")}
    options = {name: query.get(name) for name in ("rate_hz", "voltage_v")}
    # The path is our own, and may lie in the user's folder rather than the project.
    dispatcher = Dispatcher(project, replace(_WAITING_PAGE, confined=False))
    try:
        name = _parsed(request, _Upload).name
        with TemporaryDirectory(prefix="upload-", dir=project.make_data_folder()) as folder:
            with (path := Path(folder, name)).open("wb") as file:
                async for piece in request.stream():
                    await run_in_threadpool(file.write, piece)
            return await run_in_threadpool(
                dispatcher.perform, import_file, "route", {"path": path, **arguments, **options}
            )
    except (AmpdiffError, OSError) as error:
        return Envelope.failure(as_ampdiff_error(error))
