"""Adapts a model that puts a call in its text, where no server sees it as a call."""

import json
import re
import secrets
from contextlib import suppress
from dataclasses import replace

from ampdiff.agent.model import Listener, Model, Prompt, Reply
from ampdiff.agent.transcript import Call

_OPENING = re.compile(r"\A\s*(?:```(?:json)?)?\s*")


class BareCallAdapter:
    """A reply that opens with a call's JSON is that call, and what follows is a result that the model made up.

    After other words, such JSON may be an example. A call that was already made is an echo before an answer.
    """

    def __init__(self, model: Model) -> None:
        self.name = model.name
        self._model = model

    def _reply(self, prompt: Prompt, max_tokens: int, timeout_s: float, listener: Listener) -> Reply:
        reply = self._model._reply(prompt, max_tokens, timeout_s, listener)
        if reply.calls or (call := _opening_call(reply.text)) is None:
            return reply
        is_offered = any(tool["name"] == call.tool for tool in prompt.tools)
        if is_offered and str(call) not in map(str, prompt.calls_made):
            return replace(reply, text="", calls=[call], native=None)
        return reply


def _opening_call(text: str) -> Call | None:
    with suppress(ValueError, RecursionError):
        match json.JSONDecoder(parse_constant=str).raw_decode(_OPENING.sub("", text))[0]:
            case {"name": str(tool), "arguments": dict(arguments)}:
                return Call(f"call_{secrets.token_hex(8)}", tool, arguments)
    return None
