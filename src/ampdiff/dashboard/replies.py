"""Who the page is as a caller, and how it is answered: always in the usual envelope."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from ampdiff.core.errors import InputError
from ampdiff.dashboard.wording import for_page
from ampdiff.operations.envelope import Envelope, as_ampdiff_error
from ampdiff.project.context import PATIENCE_S, Caller

#: Figures that the page alone draws. They are sent unrounded.
View = dict[str, Any]

PAGE = Caller(name="dashboard", confined=True, patience_s=PATIENCE_S, audits_reads=False)
WAITING_PAGE = replace(PAGE, patience_s=None)
_HTTP_STATUS = {"ok": 200, "error": 400, "denied": 403, "unavailable": 503}


def answered(envelope: Envelope) -> Response:
    """Send what a tool would, and beside it, as `data.page`, what only the page shows."""
    sent = envelope.as_json()
    if shown := for_page(envelope.answer):
        sent["data"] = sent["data"] | {"page": shown}
    return _json(sent)


def drawn(draw: Callable[[], View]) -> Response:
    try:
        return _json({"status": "ok", "summary": "", "data": draw(), "error": None})
    except Exception as error:
        return failed(error)


def failed(error: Exception) -> Response:
    return answered(Envelope.failure(as_ampdiff_error(error)))


async def posted(request: Request) -> Any:
    try:
        return json.loads(await request.body() or "{}")
    except (ValueError, RecursionError):
        raise InputError("The request is not JSON.", code="bad_arguments") from None


def _json(envelope: dict[str, Any]) -> Response:
    text = json.dumps(envelope, allow_nan=False, separators=(",", ":"))
    return Response(text, _HTTP_STATUS[envelope["status"]], media_type="application/json")
