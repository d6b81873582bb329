"""What tokens cost."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ampdiff.agent.settings import Endpoint
from ampdiff.agent.transcript import Usage
from ampdiff.project.settings.agent import ModelPrice

#: What the money budget charges for a model whose price is unknown: more than most hosted models cost.
ASSUMED = ModelPrice(input_usd=10, output_usd=50)
FREE = ModelPrice(input_usd=0, output_usd=0)


@dataclass(frozen=True)
class Tariff:
    #: US dollars for a request, given also how many of its input tokens were written to the cache.
    cost: Callable[[Usage, int], float]
    is_known: bool = True
    context_tokens: int | None = None


def _flat(price: ModelPrice, usage: Usage, cache_write_tokens: int) -> float:
    cached = price.input_usd if price.cached_input_usd is None else price.cached_input_usd
    fresh_tokens = usage.input_tokens - usage.cached_tokens
    return (
        fresh_tokens * price.input_usd + usage.cached_tokens * cached + usage.output_tokens * price.output_usd
    ) / 1e6


def tariff(endpoint: Endpoint | None, price: ModelPrice | None) -> Tariff:
    """The operator's price, else the published one, else an assumed one."""
    listed = endpoint and _published(endpoint)
    if price is not None:
        return Tariff(partial(_flat, price), context_tokens=listed.context_tokens if listed else None)
    return listed or Tariff(partial(_flat, ASSUMED), is_known=False)


def _published(endpoint: Endpoint) -> Tariff | None:
    import genai_prices

    def look_up(by_url: bool, usage: Usage, cache_write_tokens: int) -> genai_prices.types.PriceCalculation:
        counts = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=min(cache_write_tokens, usage.input_tokens - usage.cached_tokens),
        )
        if by_url:
            return genai_prices.calc_price(counts, endpoint.model, provider_api_url=endpoint.base_url)
        return genai_prices.calc_price(
            counts, endpoint.model, provider_id=endpoint.provider.partition("-")[0]
        )

    # A server that the table does not know may be a proxy to the provider.
    for by_url in (True, False) if endpoint.base_url else (False,):
        find = partial(look_up, by_url)
        with suppress(LookupError):
            # The table has models without prices.
            if (sample := find(Usage(1000, 1000), 0)).total_price > 0:
                return Tariff(
                    lambda usage, written: float(find(usage, written).total_price),  # noqa: B023
                    context_tokens=sample.model.context_window,
                )
    return None
