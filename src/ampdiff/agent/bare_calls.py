"""Calls written as JSON in a reply's text: a response format asks for one, or a model writes one unasked."""

import json
import re
import secrets
from dataclasses import replace
from typing import Any

from ampdiff.agent.model import Listener, Model, Prompt, Reply
from ampdiff.agent.transcript import Call, Event

_OPENING = re.compile(r"\A\s*(?:`{1,3}[a-z]*)?\s*")
#: Room for a closing fence. More than this after a call is a result that the model makes up.
_LONGEST_ENDING = 8


def call_schema(tools: list[dict[str, Any]]) -> dict[str, Any]:
    """Give the JSON Schema of one call of any of these tools."""
    calls = [
        {
            "type": "object",
            "properties": {
                "name": {"const": tool["name"]},
                "arguments": tool["parameters"] | {"additionalProperties": False},
            },
            "required": ["name", "arguments"],
            "additionalProperties": False,
        }
        for tool in tools
    ]
    return {"anyOf": calls}


class _RunsOn(Exception):
    """The reply goes on after its call."""


class BareCallAdapter:
    """A reply that opens with a call's JSON is that call, and is abandoned if it runs on.

    After other words, such JSON may be an example. A call that was already made, with words after it, is an echo
    before an answer.
    """

    def __init__(self, model: Model) -> None:
        self.name = model.name
        self._model = model

    def _reply(self, prompt: Prompt, max_tokens: int, timeout_s: float, listener: Listener) -> Reply:
        opening = _Opening(prompt, listener)
        try:
            reply = self._model._reply(prompt, max_tokens, timeout_s, opening.listen)
        except _RunsOn:
            reply = Reply(text=opening.held, reasoning=opening.reasoning)
        if not reply.calls and (call := _opening_call(reply.text, prompt)):
            return replace(reply, text="", calls=[call], native=None)
        opening.release()
        return reply


class _Opening:
    """Holds back the start of a streamed reply for as long as it may be a call."""

    def __init__(self, prompt: Prompt, listener: Listener) -> None:
        self.held = self.reasoning = ""
        self._prompt, self._listener = prompt, listener
        self._is_released = False

    def listen(self, event: Event) -> None:
        if event.kind == "reasoning":
            self.reasoning += event.text
        if event.kind != "text" or self._is_released:
            self._listener(event)
            return
        self.held += event.text
        if _OPENING.sub("", self.held)[:1] not in ("", "{"):
            self.release()
        elif len(_split(self.held)[1]) > _LONGEST_ENDING:
            if _opening_call(self.held, self._prompt):
                raise _RunsOn
            self.release()

    def release(self) -> None:
        if self.held and not self._is_released:
            self._is_released = True
            self._listener(Event("text", self.held))


def _split(text: str) -> tuple[Any, str]:
    """Give the JSON that a text opens with, and what follows it. Both are empty until that JSON is whole."""
    text = _OPENING.sub("", text)
    try:
        value, end = json.JSONDecoder(parse_constant=str).raw_decode(text)
    except (ValueError, RecursionError):
        return None, ""
    return value, text[end:].strip()


def _opening_call(text: str, prompt: Prompt) -> Call | None:
    match _split(text):
        case {"name": str(tool), "arguments": dict(arguments)}, rest:
            call = Call(f"call_{secrets.token_hex(8)}", tool, arguments)
            is_offered = any(each["name"] == tool for each in prompt.tools)
            is_echo = len(rest) > _LONGEST_ENDING and str(call) in map(str, prompt.calls_made)
            return call if is_offered and not is_echo else None
    return None
