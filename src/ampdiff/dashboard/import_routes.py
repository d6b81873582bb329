"""Importing from the page: send a file, try ways to read it, and then keep it or give it up."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, replace

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.dashboard.import_form import read_options, try_reading, without_flags
from ampdiff.dashboard.replies import WAITING_PAGE, answered, drawn, failed, posted
from ampdiff.dashboard.uploads import Uploads
from ampdiff.operations.dispatcher import Dispatcher
from ampdiff.operations.files import import_file
from ampdiff.project.project import Project

UPLOAD_PATH = "/api/uploads"

_Fields = dict[str, str]


class ImportRoutes:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._uploads = Uploads(project)
        steps = {"try": self._try, "import": self._import, "discard": self._discard}
        self.routes = [
            Route(UPLOAD_PATH, self._receive, methods=["POST"]),
            *(_step_route(name, step) for name, step in steps.items()),
        ]

    async def _receive(self, request: Request) -> Response:
        """The body is the file."""
        pieces = request.stream()
        try:
            upload = await self._uploads.receive(request.query_params.get("name", ""), pieces)
        except (AmpdiffError, OSError) as error:
            # A browser that is still sending takes an early answer for a broken connection.
            async for _ in pieces:
                pass
            return failed(error)
        return drawn(lambda: {"upload": upload.id})

    def _try(self, upload_id: str, fields: _Fields) -> Response:
        return drawn(lambda: try_reading(self._uploads.find(upload_id), fields))

    def _import(self, upload_id: str, fields: _Fields) -> Response:
        upload = self._uploads.find(upload_id)
        arguments = asdict(read_options(fields)) | {"path": upload.path, "name": fields.get("name") or None}
        # The path is our own, and may lie in the user's folder rather than the project.
        caller = replace(WAITING_PAGE, confined=False, progress=lambda _: nullcontext(upload.check_wanted))
        with upload.reading():
            envelope = Dispatcher(self._project, caller).perform(import_file, "method", arguments)
        if isinstance(error := envelope.exception, InputError):
            raise InputError(without_flags(error), code=error.code)
        if envelope.status == "ok":
            self._uploads.discard(upload_id)
        return answered(envelope)

    def _discard(self, upload_id: str, fields: _Fields) -> Response:
        self._uploads.discard(upload_id)
        return drawn(dict)


def _step_route(name: str, step: Callable[[str, _Fields], Response]) -> Route:
    async def post(request: Request) -> Response:
        try:
            fields = await posted(request)
            if not isinstance(fields, dict) or not all(isinstance(text, str) for text in fields.values()):
                raise InputError("The fields are not an object of texts.", code="bad_arguments")
            return await run_in_threadpool(step, request.path_params["upload"], fields)
        except AmpdiffError as error:
            return failed(error)

    return Route(f"{UPLOAD_PATH}/{{upload}}/{name}", post, methods=["POST"])
