"""Asks the person behind an MCP host, through elicitation."""

from typing import Any

import anyio
import mcp.types as types
from mcp.server import ServerRequestContext
from mcp.shared.exceptions import MCPError

from ampdiff.operations.dispatcher import Approver, Dispatcher

#: From this version on a server cannot send requests: it returns its question, and the client calls again.
_STATELESS_SINCE = "2026-07-28"
_KEY = "approval"
_FORM = {"type": "object", "properties": {"ok": {"type": "boolean", "title": "Approve"}}, "required": ["ok"]}


def _can_ask(context: ServerRequestContext[Any, Any]) -> bool:
    capabilities = context.session.client_capabilities
    elicitation = capabilities.elicitation if capabilities else None
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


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
    agreed = (
        isinstance(answer, types.ElicitResult)
        and answer.action == "accept"
        and (answer.content or {}).get("ok") is True
    )
    return lambda name, approval: agreed and approval.question == question
