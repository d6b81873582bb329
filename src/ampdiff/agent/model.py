"""What the loop needs of a model."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from ampdiff.agent.transcript import Call, Event, Step, Usage

# Tokenizers give 3 to 4 bytes a token for English, JSON and Chinese, so this errs on the high side.
_BYTES_PER_TOKEN = 3
_FRAME_TOKENS = 8

Listener = Callable[[Event], None]


def estimate_tokens(*texts: object) -> int:
    size = sum(len(str(text).encode(errors="replace")) for text in texts)
    return math.ceil(size / _BYTES_PER_TOKEN)


@dataclass(frozen=True)
class Prompt:
    instructions: str
    #: Each has `name`, `description` and `parameters`.
    tools: list[dict[str, Any]]
    #: The user's questions and the model's steps, in order.
    history: list[str | Step]
    #: For the present question.
    calls_made: list[Call] = field(default_factory=list)
    #: Both are asked of the server, through the API's own settings. Some servers ignore them.
    must_call: bool = False
    one_call: bool = False
    #: Tools that a required call may not be. They stay in `tools`, so that a server's prompt cache holds.
    barred: frozenset[str] = frozenset()

    @property
    def allowed_tools(self) -> list[dict[str, Any]]:
        return [tool for tool in self.tools if tool["name"] not in self.barred]

    def estimate(self) -> int:
        texts: list[object] = [self.instructions, json.dumps(self.tools, ensure_ascii=False)]
        replied = 0
        for entry in self.history:
            if isinstance(entry, str):
                texts.append(entry)
            else:
                texts += [entry.feedback, *(call.id + entry.result_of(call) for call in entry.calls)]
                # Reasoning that is hidden from us goes back to the model too, and only the count tells of it.
                replied += max(
                    entry.usage.output_tokens, estimate_tokens(entry.reasoning, entry.text, *entry.calls)
                )
        return estimate_tokens(*texts) + replied + _FRAME_TOKENS * len(texts)


@dataclass(frozen=True)
class Reply:
    text: str = ""
    reasoning: str = ""
    calls: list[Call] = field(default_factory=list)
    #: None if the server reported none.
    usage: Usage | None = None
    #: Input tokens written to the provider's cache, which can cost more.
    cache_write_tokens: int = 0
    cut_off: bool = False
    native: Any = None


class ModelFailure(Exception):
    def __init__(
        self,
        kind: Literal["passing", "overflow", "lasting"],
        message: str,
        retry_after_s: float | None = None,
    ) -> None:
        super().__init__(message)
        self.kind, self.retry_after_s = kind, retry_after_s


class Model(Protocol):
    name: str

    def _reply(self, prompt: Prompt, max_tokens: int, timeout_s: float, listener: Listener) -> Reply:
        """One request, never retried. Raises `ModelFailure`, or `TimeoutError` after `timeout_s`."""
