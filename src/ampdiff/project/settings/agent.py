"""The `[agent]` table of `ampdiff.toml`."""

from pydantic import Field, field_validator

from ampdiff.core.tables import Section, checked_url


class ModelPrice(Section):
    """US dollars for a million tokens."""

    input_usd: float = Field(ge=0)
    output_usd: float = Field(ge=0)
    #: Default: as other input.
    cached_input_usd: float | None = Field(default=None, ge=0)


class AgentSettings(Section):
    #: PROVIDER:NAME.
    model: str | None = None
    base_url: str | None = None
    #: The environment variable that holds the key. Default: the provider's usual one.
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,47}$")
    temperature: float | None = Field(default=None, ge=0, le=2)
    context_tokens: int | None = Field(default=None, ge=1024)
    #: Whether to give the help that a small model needs. Default: if its context is 16,384 tokens or less.
    small_model: bool | None = None
    max_reply_tokens: int = Field(default=8192, ge=64)
    price_per_million: ModelPrice | None = None
    # The limits of one question.
    max_steps: int = Field(default=20, ge=1, le=1000)
    max_tokens: int = Field(default=300_000, ge=1)
    max_cost_usd: float = Field(default=2.0, ge=0)
    timeout_s: float = Field(default=3600, gt=0, le=7 * 86400)

    @field_validator("base_url")
    @classmethod
    def _is_an_address(cls, url: str | None) -> str | None:
        return None if url is None else checked_url(url, ("http", "https"), "`api_key_env`")
