"""Which model to use, and within which limits: the caller's choices over those of `[agent]`."""

import os
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from ampdiff.core.errors import InputError
from ampdiff.core.tables import problems
from ampdiff.project.settings.agent import AgentSettings
from ampdiff.project.settings.location import CONFIG_NAME

_KEY_VARIABLES = {
    "openai": "OPENAI_API_KEY",
    "openai-responses": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
}
#: Shorter keys are placeholders for servers that need none, and would match ordinary words.
_SHORTEST_SECRET = 8
_HOW_TO_NAME = (
    "Pass --model openai:NAME or --model anthropic:NAME, or set `model` under [agent] in"
    f" {CONFIG_NAME}. For Ollama, llama.cpp or another OpenAI-compatible server, pass --model openai:NAME"
    " --base-url http://127.0.0.1:11434/v1."
)


@dataclass(frozen=True)
class Endpoint:
    provider: str
    model: str
    base_url: str | None
    key_variable: str
    temperature: float | None

    def hide_key(self, text: str) -> str:
        key = os.environ.get(self.key_variable, "").strip()
        return text.replace(key, "[key]") if len(key) >= _SHORTEST_SECRET else text


def overridden(configured: AgentSettings, **choices: Any) -> AgentSettings:
    """What the file says about its own model or provider does not carry over to another."""
    given = {name: value for name, value in choices.items() if value is not None}
    kept = configured.model_dump()
    if configured.model and (model := given.get("model", configured.model)) != configured.model:
        kept |= {"price_per_million": None, "context_tokens": None}
        if model.partition(":")[0] != configured.model.partition(":")[0]:
            kept |= {"base_url": None, "api_key_env": None, "temperature": None}
    try:
        return AgentSettings.model_validate(kept | given)
    except ValidationError as error:
        hint = "Correct it, then try again."
        raise InputError(problems(error, [], "option"), hint=hint, code="bad_arguments") from None


def endpoint(settings: AgentSettings) -> Endpoint:
    if settings.model is None:
        raise InputError("No model is configured.", hint=_HOW_TO_NAME, code="no_model")
    provider, _, model = settings.model.partition(":")
    if provider not in _KEY_VARIABLES or not model.strip():
        message = f"{settings.model[:100]!r} is not PROVIDER:NAME with a provider that ampdiff knows."
        raise InputError(message, hint=_HOW_TO_NAME, code="no_model")
    variable = settings.api_key_env or _KEY_VARIABLES[provider]
    key = os.environ.get(variable, "").strip()
    if not key and (settings.api_key_env or not settings.base_url):
        hint = "Set it to your key for this provider. A local server needs none, but needs --base-url."
        raise InputError(f"The environment variable {variable} is not set.", hint=hint, code="no_api_key")
    if not (key.isascii() and key.isprintable()):
        hint = "Copy the key again, on one line."
        raise InputError(f"{variable} has characters that no key has.", hint=hint, code="no_api_key")
    return Endpoint(provider, model, settings.base_url, variable, settings.temperature)
