"""Resources: the sessions, and each meter's last hour."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

import anyio
import mcp.types as types
from mcp.shared.exceptions import MCPError

from ampdiff.core.errors import InputError
from ampdiff.operations.dispatcher import Dispatcher
from ampdiff.operations.envelope import Envelope
from ampdiff.operations.meters import last_hour
from ampdiff.operations.sessions import list_sessions

_SESSIONS = "ampdiff://sessions"
_LAST_HOUR = "ampdiff://meters/{}/last-hour"
_JSON = "application/json"
_LISTED_SESSIONS = 20


def _meter_names(dispatcher: Dispatcher) -> list[str]:
    with suppress(InputError):
        return list(dispatcher.project.config.meters)
    return []


async def list_resources(dispatcher: Dispatcher, context: Any, params: Any) -> types.ListResourcesResult:
    sessions = await anyio.to_thread.run_sync(dispatcher.project.store.sessions)
    found = [(_SESSIONS, "sessions", "Saved and running sessions, newest first")]
    found += [
        (
            _LAST_HOUR.format(name),
            f"{name} last hour",
            f"Mean, lowest and highest of {name} over the last hour",
        )
        for name in _meter_names(dispatcher)
    ]
    found += [(f"{_SESSIONS}/{s.id}", s.label, "One session's figures") for s in sessions[:_LISTED_SESSIONS]]
    return types.ListResourcesResult(
        resources=[
            types.Resource(uri=uri, name=name, description=text, mime_type=_JSON) for uri, name, text in found
        ]
    )


async def list_templates(context: Any, params: Any) -> types.ListResourceTemplatesResult:
    template = types.ResourceTemplate(
        uri_template=f"{_SESSIONS}/{{session}}",
        name="session",
        description="One session's figures, by id",
        mime_type=_JSON,
    )
    return types.ListResourceTemplatesResult(resource_templates=[template])


def _read(dispatcher: Dispatcher, uri: str) -> Envelope | None:
    if uri == _SESSIONS:
        # A resource cannot be paged, so it is not cut.
        uncut = Dispatcher(dispatcher.project, replace(dispatcher.caller, length="whole"))
        return uncut.perform(list_sessions, "tool", {"limit": 100})
    parent, _, session = uri.rpartition("/")
    with suppress(InputError):
        if parent == _SESSIONS and dispatcher.project.store.get(session):
            return dispatcher.call("analyze_power_session", {"session": session})
    meter = next((name for name in _meter_names(dispatcher) if uri == _LAST_HOUR.format(name)), None)
    return None if meter is None else dispatcher.perform(last_hour, "tool", {"meter": meter})


async def read_resource(
    dispatcher: Dispatcher, context: Any, params: types.ReadResourceRequestParams
) -> types.ReadResourceResult:
    uri = str(params.uri)
    envelope = await anyio.to_thread.run_sync(_read, dispatcher, uri)
    if envelope is None:
        raise MCPError(code=types.INVALID_PARAMS, message="Resource not found", data={"uri": uri})
    text = json.dumps(envelope.as_json(), ensure_ascii=False)
    return types.ReadResourceResult(
        contents=[types.TextResourceContents(uri=uri, mime_type=_JSON, text=text)]
    )
