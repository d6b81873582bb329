"""The `[check]` table of `ampdiff.toml`: what counts as a change."""

import re
from typing import Annotated

from pydantic import BeforeValidator

from ampdiff.core.errors import InputError
from ampdiff.core.notes import Amount
from ampdiff.core.tables import Section
from ampdiff.core.units import parse_quantity

PERCENT = "%"


def parse_effect(typed: object) -> Amount:
    """Read `0.1 mA`, `5 mW`, `2%`, or a bare number of percent."""
    text = str(typed).strip()
    if (percent := re.fullmatch(r"(\d{1,3}(\.\d{0,12})?|\.\d{1,12})\s*%?", text)) and float(
        percent[1]
    ) <= 100:
        return Amount(float(percent[1]), PERCENT)
    try:
        unit = "W" if text.endswith("W") else "A"
        return Amount(parse_quantity(text, unit), unit)
    except InputError:
        hint = "Write up to 100%, such as 2%, or a current or a power, such as 0.1mA."
        raise InputError(
            f"{text[:64]!r} is not the size of a change.", hint=hint, code="bad_arguments"
        ) from None


def _effect(value: object) -> str:
    try:
        parse_effect(value)
    except InputError:
        raise ValueError('write a percentage, a current or a power, such as "2%" or "0.1 mA"') from None
    return str(value)


def _tolerance(value: object) -> float:
    size = parse_effect(_effect(value))
    if size.unit != PERCENT or not size.value:
        raise ValueError('write a percentage above 0, such as "5%"')
    return size.value


class CheckSettings(Section):
    min_effect: Annotated[str, BeforeValidator(_effect)] | None = None
    #: In percent.
    tolerance: Annotated[float, BeforeValidator(_tolerance)] | None = None
