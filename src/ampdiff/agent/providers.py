"""Real models. The only module that knows the model library, and it is imported on use."""

import json
import os
import queue
import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from anyio.from_thread import start_blocking_portal
from pydantic import ValidationError
from pydantic_ai import exceptions, messages, models
from pydantic_ai.direct import model_request_stream
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from ampdiff.agent.bare_calls import call_schema
from ampdiff.agent.model import Listener, ModelFailure, Prompt, Reply
from ampdiff.agent.settings import Endpoint
from ampdiff.agent.transcript import Call, Event, Step, Usage

# How llama.cpp, vLLM, LM Studio and Qwen word an overflow, which the library does not know.
_OVERFLOW = re.compile(r"context[ _](size|length|window)|range of input length", re.IGNORECASE)
_LONGEST_ERROR = 400
#: What a server says to a request that it cannot take.
_REFUSALS = (400, 422)

#: The settings of a request that can require a call.
Means = Literal["response_format", "tool_choice"]


class RemoteModel:
    def __init__(self, endpoint: Endpoint) -> None:
        self.name = f"{endpoint.provider}:{endpoint.model}"
        self._endpoint = endpoint
        # The best comes first, and one that the server refuses is dropped. Under `tool_choice`, llama.cpp allows
        # any text before the call and some servers ignore it, but a schema is enforced by a grammar.
        self._means: list[Means] = ["tool_choice"]
        if _speaks_chat(endpoint):
            self._means.insert(0, "response_format")

    def _reply(self, prompt: Prompt, max_tokens: int, timeout_s: float, listener: Listener) -> Reply:
        """The request runs on a thread of its own, so that Ctrl-C, the deadline and `listener` stay on this one."""
        deadline = time.monotonic() + timeout_s
        events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        means = self._means[0] if prompt.must_call and self._means else None
        with start_blocking_portal() as portal:
            request = portal.start_task_soon(self._request, prompt, means, max_tokens, timeout_s, events.put)
            request.add_done_callback(lambda _: events.put(None))
            while time.monotonic() < deadline:
                with suppress(queue.Empty):
                    if (event := events.get(timeout=0.1)) is None:
                        break
                    listener(event)
            else:
                raise TimeoutError
        try:
            response = request.result()
        except exceptions.ModelEmptyResponseError:
            return Reply()
        except Exception as error:
            failure = self._failure(error)
            if means and failure.kind != "overflow" and _refuses(means, error):
                self._means.remove(means)
                return self._reply(prompt, max_tokens, deadline - time.monotonic(), listener)
            raise failure from None
        if response.finish_reason == "content_filter":
            raise ModelFailure("lasting", "The provider's content filter stopped the reply.")
        if response.finish_reason == "error" or (
            response.state == "incomplete" and not response.finish_reason
        ):
            raise ModelFailure("passing", "The reply broke off before its end.")
        return _as_reply(response)

    async def _request(
        self,
        prompt: Prompt,
        means: Means | None,
        max_tokens: int,
        timeout_s: float,
        emit: Callable[[Event], None],
    ) -> messages.ModelResponse:
        # `tool_choice` takes any tool that is offered, while a schema can be narrower than the offer.
        offered = prompt.allowed_tools if means == "tool_choice" else prompt.tools
        tools = [
            ToolDefinition(
                name=tool["name"],
                description=tool["description"],
                parameters_json_schema=tool["parameters"],
                strict=False,
            )
            for tool in offered
        ]
        settings = ModelSettings(max_tokens=max_tokens, max_retries=0, timeout=timeout_s + 1)
        if self._endpoint.provider == "anthropic":
            settings["cache"] = True
        if self._endpoint.temperature is not None:
            settings["temperature"] = self._endpoint.temperature
        if prompt.one_call:
            settings["parallel_tool_calls"] = False
        if means == "response_format":
            schema = {"name": "tool_call", "schema": call_schema(prompt.allowed_tools)}
            settings["extra_body"] = {"response_format": {"type": "json_schema", "json_schema": schema}}
        # This becomes `tool_choice`, except for a model that the library knows to refuse it.
        parameters = models.ModelRequestParameters(
            function_tools=tools, allow_text_output=means != "tool_choice"
        )
        async with (
            _connect(self._endpoint) as model,
            model_request_stream(
                model, _as_messages(prompt), model_settings=settings, model_request_parameters=parameters
            ) as stream,
        ):
            async for change in stream:
                if (event := _as_event(change)) and event.text:
                    emit(event)
            return stream.get()

    def _failure(self, error: Exception) -> ModelFailure:
        status = getattr(error, "status_code", None)
        body = getattr(error, "body", None)
        while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
            body = inner
        detail = " ".join(self._endpoint.hide_key(str(body or getattr(error, "message", error))).split())
        said = (
            f"{f'HTTP {status}' if status else type(error).__name__}: {detail[:_LONGEST_ERROR].rstrip('.')}."
        )
        if isinstance(error, exceptions.ModelContextWindowExceededError) or _OVERFLOW.search(detail):
            return ModelFailure("overflow", said)
        if isinstance(error, exceptions.ModelQuotaExceededError):
            return ModelFailure("lasting", f"{said} Check the account's credit.")
        if status in (401, 403):
            return ModelFailure("lasting", f"{said} Check the key in {self._endpoint.key_variable}.")
        if status and status < 500 and status not in (408, 409, 429):
            return ModelFailure("lasting", f"{said} Check the model's name and the base URL.")
        if isinstance(error, exceptions.ModelConnectionError):
            said += " Check the base URL, and that the server is running."
        passing = isinstance(error, exceptions.ModelAPIError)
        return ModelFailure("passing" if passing else "lasting", said, getattr(error, "retry_after", None))


def _refuses(means: Means, error: Exception) -> bool:
    """Some servers cannot require a call. A refusal of a schema has no fixed words."""
    if not isinstance(error, exceptions.ModelHTTPError):
        return False
    return means in str(error.body) or (means == "response_format" and error.status_code in _REFUSALS)


def _speaks_chat(endpoint: Endpoint) -> bool:
    return endpoint.provider == "openai" and endpoint.base_url is not None


def _connect(endpoint: Endpoint) -> models.Model[Any]:
    """Each vendor's library takes a second to import, so only the one in use is."""
    key, url = os.environ.get(endpoint.key_variable, "").strip() or "none", endpoint.base_url
    if endpoint.provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        # Its library adds /v1 itself.
        provider = AnthropicProvider(api_key=key, base_url=url and url.rstrip("/").removesuffix("/v1"))
        return AnthropicModel(endpoint.model, provider=provider)
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    if url is None or not _speaks_chat(endpoint):
        return OpenAIResponsesModel(endpoint.model, provider=OpenAIProvider(api_key=key, base_url=url))
    # Ollama and DeepSeek ignore `max_completion_tokens`, and OpenAI's reasoning models refuse `max_tokens`.
    is_openais = bool(re.match(r"gpt-\d|o\d", endpoint.model))
    profile = OpenAIModelProfile(
        openai_chat_supports_max_completion_tokens=is_openais,
        openai_chat_streaming_requires_finish_reason=True,
    )
    server = OpenAICompatibleProvider("compatible", base_url=url, api_key=key, profile=profile)
    return OpenAIChatModel(endpoint.model, provider=server)


def _as_messages(prompt: Prompt) -> list[messages.ModelMessage]:
    history: list[messages.ModelMessage] = []
    pending: list[messages.ModelRequestPart] = [messages.SystemPromptPart(prompt.instructions)]
    for entry in prompt.history:
        if isinstance(entry, str):
            pending.append(messages.UserPromptPart(entry))
            continue
        if entry.text or entry.calls:
            history += [messages.ModelRequest(parts=pending), _as_response(entry)]
            pending = [messages.ToolReturnPart(c.tool, entry.result_of(c), c.id) for c in entry.calls]
        if entry.feedback:
            pending.append(messages.UserPromptPart(entry.feedback))
    return [*history, messages.ModelRequest(parts=pending)]


def _as_response(step: Step) -> messages.ModelMessage:
    with suppress(ValidationError):  # a scripted step, or one that another version of the library stored
        return messages.ModelMessagesTypeAdapter.validate_python([step.native])[0]
    text = [messages.TextPart(step.text)] if step.text else []
    calls = [messages.ToolCallPart(call.tool, call.arguments, call.id) for call in step.calls]
    return messages.ModelResponse(parts=[*text, *calls])


def _as_event(change: messages.ModelResponseStreamEvent) -> Event | None:
    match change:
        case messages.PartStartEvent(part=messages.TextPart(content=text)):
            return Event("text", text)
        case messages.PartDeltaEvent(delta=messages.TextPartDelta(content_delta=text)):
            return Event("text", text)
        case messages.PartStartEvent(part=messages.ThinkingPart(content=text)):
            return Event("reasoning", text)
        case messages.PartDeltaEvent(delta=messages.ThinkingPartDelta(content_delta=thought)):
            return Event("reasoning", thought or "")
    return None


def _arguments(call: messages.ToolCallPart) -> dict[str, Any] | str:
    with suppress(ValueError, AssertionError):
        arguments = call.args_as_dict(raise_if_invalid=True)
        # NaN parses, but could not be stored as JSON.
        json.dumps(arguments, allow_nan=False)
        return arguments
    return call.args if isinstance(call.args, str) else json.dumps(call.args)


def _as_reply(response: messages.ModelResponse) -> Reply:
    used = response.usage
    usage = Usage(used.input_tokens, used.output_tokens, used.cache_read_tokens)
    return Reply(
        text=response.text or "",
        reasoning=response.thinking or "",
        calls=[Call(call.tool_call_id, call.tool_name, _arguments(call)) for call in response.tool_calls],
        usage=usage if usage.input_tokens > 0 and usage.output_tokens > 0 else None,
        cache_write_tokens=used.cache_write_tokens,
        cut_off=response.finish_reason == "length",
        native=messages.ModelMessagesTypeAdapter.dump_python([response], mode="json")[0],
    )
