"""Asks the person behind an MCP host, through elicitation."""

from typing import Any

import anyio
import mcp.types as types
from mcp.server import ServerRequestContext
from mcp.shared.exceptions import MCPError

from ampdiff.operations.dispatcher import Approver, Dispatcher
from ampdiff.project.consent import pending_trust
from ampdiff.project.project import Project

#: From this version on a server cannot send requests: it returns its question, and the client calls again.
_STATELESS_SINCE = "2026-07-28"
_KEY = "approval"
_FORM = {"type": "object", "properties": {"ok": {"type": "boolean", "title": "Approve"}}, "required": ["ok"]}


def _can_ask(context: ServerRequestContext[Any, Any]) -> bool:
    capabilities = context.session.client_capabilities
    elicitation = capabilities.elicitation if capabilities else None
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


async def _ask(
    context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams, question: str
) -> bool | types.InputRequiredResult | None:
    """Whether the person agreed, or the question to send back. None if the host failed to ask."""
    if context.protocol_version >= _STATELESS_SINCE:
        # The SDK seals the state and binds it to this call, so an answer counts only for what was asked.
        answer = (params.input_responses or {}).get(_KEY) if params.request_state == question else None
        if answer is None:
            form = types.ElicitRequestFormParams(message=question, requested_schema=_FORM)
            return types.InputRequiredResult(
                input_requests={_KEY: types.ElicitRequest(params=form)}, request_state=question
            )
    else:
        try:
            answer = await context.session.elicit_form(question, _FORM, context.request_id)
        except MCPError:
            return None
    return (
        isinstance(answer, types.ElicitResult)
        and answer.action == "accept"
        and (answer.content or {}).get("ok") is True
    )


async def obtain(
    dispatcher: Dispatcher, context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
) -> Approver | types.InputRequiredResult | None:
    """The person's decision, or the question to send back. None where nobody need be, or can be, asked."""
    if not _can_ask(context):
        return None
    pending = await anyio.to_thread.run_sync(dispatcher.pending_approval, params.name, params.arguments or {})
    if pending is None:
        return None
    question = pending.question
    agreed = await _ask(context, params, question)
    if not isinstance(agreed, bool):
        return agreed
    return lambda name, approval: agreed and approval.question == question


class TrustAsker:
    """Asks for trust after a call was refused for want of it. A person who said no is not asked the same again."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._declined: set[str] = set()

    async def obtain(
        self, context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
    ) -> bool | types.InputRequiredResult:
        """Whether the project has just been trusted, or the question to send back."""
        request = await anyio.to_thread.run_sync(pending_trust, self._project) if _can_ask(context) else None
        if request is None or request.question in self._declined:
            return False
        agreed = await _ask(context, params, request.question)
        if agreed is True:
            await anyio.to_thread.run_sync(request.accept)
        elif agreed is False:
            self._declined.add(request.question)
        return False if agreed is None else agreed
