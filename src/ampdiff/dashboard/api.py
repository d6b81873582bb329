"""What the page may ask. Each answer is the usual envelope. Nothing here can reach a supply or a command."""

import json
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from ampdiff.agent.page import transcript_page
from ampdiff.agent.transcript import list_transcripts, saved_transcript
from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.core.meter import Quantity
from ampdiff.core.result import Result
from ampdiff.core.tables import problems
from ampdiff.core.version import __version__
from ampdiff.dashboard import live, records, traces
from ampdiff.findings import analyzing, comparing
from ampdiff.findings.battery import battery_life
from ampdiff.findings.explanations import deadline_for
from ampdiff.formats.capture import ReadOptions
from ampdiff.lab.history import recent_commits
from ampdiff.operations.audit import record_call
from ampdiff.operations.dispatcher import Dispatcher
from ampdiff.operations.envelope import Envelope, as_ampdiff_error
from ampdiff.project import importing, sessions
from ampdiff.project.project import Project, unknown_name
from ampdiff.store.sessions import Session
from ampdiff.store.stream import Stream

#: Figures for drawing come as a dict, which is sent unrounded.
Answer = Result | dict[str, Any]
Asked = TypeVar("Asked", bound=BaseModel)

IMPORT_PATH = "/api/import"
_CALLER = "dashboard"
_BUTTONS = {"start": "start_power_logging", "mark": "mark_power_event", "stop": "stop_power_logging"}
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
    limit: int = Field(50, ge=1, le=100_000)


class _Upload(BaseModel):
    name: str = Field(min_length=1, max_length=200, pattern=r"^[^/\\:\x00]*[^/\\:.\x00]$")
    rate_hz: float | None = None
    voltage_v: float | None = None


def routes(project: Project) -> list[Route]:
    def get(path: str, answer: Callable[[Project, Request], Answer]) -> Route:
        return Route(f"/api/{path}", lambda request: _respond(lambda: answer(project, request)))

    def post(path: str, act: Callable[[Project, Request], Awaitable[Envelope]]) -> Route:
        async def endpoint(request: Request) -> Response:
            return _response(await act(project, request))

        return Route(path, endpoint, methods=["POST"])

    return [
        get("project", _project),
        get("live", _live),
        get("sessions", lambda project, request: records.session_list(project, _query(request).limit)),
        get("sessions/{session}", lambda project, request: traces.session_facts(_session(project, request))),
        get("sessions/{session}/analysis", _analysis),
        get("sessions/{session}/battery", _battery),
        get("sessions/{session}/{rail}/trace", _trace),
        get("sessions/{session}/{rail}/figures", _figures),
        get("compare", _compare),
        get("transcripts", lambda project, request: list_transcripts(project, _query(request).limit)),
        Route("/api/transcripts/{transcript}", lambda request: _transcript(project, request)),
        get("commits", _commits),
        get("jobs", lambda project, request: records.job_list(project, _query(request).limit)),
        post(IMPORT_PATH, _import),
        *(post(f"/api/{button}", partial(_press, tool)) for button, tool in _BUTTONS.items()),
    ]


def _respond(operation: Callable[[], Answer]) -> Response:
    try:
        answer = operation()
        return _response(Envelope.of(answer) if isinstance(answer, Result) else Envelope("ok", "", answer))
    except Exception as error:
        return _response(Envelope.failure(as_ampdiff_error(error)))


def _response(envelope: Envelope) -> Response:
    text = json.dumps(envelope.as_json(), allow_nan=False, separators=(",", ":"))
    return Response(text, _HTTP_STATUS[envelope.status], media_type="application/json")


def _parsed(request: Request, model: type[Asked]) -> Asked:
    try:
        return model.model_validate(dict(request.query_params))
    except ValidationError as error:
        raise InputError(problems(error, [], "parameter"), code="bad_arguments") from None


def _query(request: Request) -> _Query:
    return _parsed(request, _Query)


def _session(project: Project, request: Request) -> Session:
    return sessions.find_session(project, request.path_params["session"])


def _stream(project: Project, request: Request) -> Stream:
    streams, rail = _session(project, request).streams, request.path_params["rail"]
    if rail not in streams:
        raise unknown_name("meter", rail, streams)
    return streams[rail]


def _project(project: Project, request: Request) -> Answer:
    return {"name": project.root.name, "version": __version__}


def _live(project: Project, request: Request) -> Answer:
    asked = _query(request)
    return live.snapshot(project, asked.window_s, asked.points)


def _analysis(project: Project, request: Request) -> Answer:
    return analyzing.analyze_session(
        _session(project, request), everything=True, deadline=deadline_for(project)
    )


def _battery(project: Project, request: Request) -> Answer:
    if (battery := project.config.settings.battery).cell is None:
        return {}
    return battery_life(_session(project, request), battery, deadline=deadline_for(project))


def _trace(project: Project, request: Request) -> Answer:
    asked, stream = _query(request), _stream(project, request)
    view = stream.window(asked.start_s, asked.end_s)
    width_s = max((asked.end_s or stream.end_s) - (asked.start_s or 0), 1e-9) / asked.points
    drawn = traces.drawing(view, asked.quantity or stream.quantity, width_s)
    return drawn | {"lanes": traces.lanes(stream, view, width_s)}


def _figures(project: Project, request: Request) -> Answer:
    asked = _query(request)
    return traces.figures(_stream(project, request).window(asked.start_s, asked.end_s))


def _compare(project: Project, request: Request) -> Answer:
    return comparing.compare(project, *map(request.query_params.getlist, ("baseline", "candidate")))


def _commits(project: Project, request: Request) -> Answer:
    return recent_commits(_patient(project), _query(request).limit)


def _patient(project: Project) -> Project:
    """For a call that, like a person's, waits for its whole answer."""
    return Project(project.config_path)


def _transcript(project: Project, request: Request) -> Response:
    """The agent's own page, for a frame in ours."""
    headers = {"Content-Security-Policy": _FRAME_POLICY, "X-Frame-Options": "SAMEORIGIN"}
    try:
        page = transcript_page(saved_transcript(project, request.path_params["transcript"]))
    except InputError as error:
        return PlainTextResponse(str(error), 404, headers)
    return HTMLResponse(page.encode(errors="replace"), headers=headers)


async def _press(tool: str, project: Project, request: Request) -> Envelope:
    try:
        arguments = json.loads(await request.body() or "{}")
    except (ValueError, RecursionError):
        return Envelope.failure(InputError("The request is not JSON.", code="bad_arguments"))
    return await run_in_threadpool(Dispatcher(project, caller=_CALLER).call, tool, arguments)


async def _import(project: Project, request: Request) -> Envelope:
    """The body is the file. It is kept only until it has been read."""
    try:
        asked, listed = _parsed(request, _Upload), request.query_params.getlist
        options = ReadOptions.typed(listed("column"), listed("unit"), asked.rate_hz, asked.voltage_v)
        with TemporaryDirectory(prefix="upload-", dir=project.make_data_folder()) as folder:
            with (path := Path(folder, asked.name)).open("wb") as file:
                async for piece in request.stream():
                    await run_in_threadpool(file.write, piece)
            envelope = Envelope.of(
                await run_in_threadpool(importing.import_file, _patient(project), str(path), options=options)
            )
    except (AmpdiffError, OSError) as error:
        envelope = Envelope.failure(as_ampdiff_error(error))
    record_call(project, _CALLER, "import_power_trace", dict(request.query_params), envelope, None)
    return envelope
