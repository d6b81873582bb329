"""How a quantity that is typed with its unit is read."""

import re

from ampdiff.core.errors import InputError
from ampdiff.core.units import parse_quantity, unit_scale

_OHMS = "Ω|ohms?|r"


def typed_quantity(text: str, unit: str) -> float:
    """`3.3`, `3.3v` or `3300 mV`. Rounded, or the last of those would lie above a limit of 3.3."""
    # Ohms take the same prefixes as volts, and are no unit that a meter reads.
    spellings, symbol = (_OHMS, "V") if unit == "Ω" else (re.escape(unit), unit)
    # Whoever types `mhz` means megahertz, so that spelling is left to be refused.
    number = re.sub(f"(?!(?<=m)hz)(?i:{spellings})$", "", text.strip())
    try:
        # A unit such as `%` or `°C` takes no prefix.
        value = parse_quantity(number + symbol, symbol) if unit_scale(symbol) else float(number)
        return float(f"{value:.12g}")
    except (InputError, ValueError):
        hint = f"Write a number with a decimal point, such as 2.5 or '2.5 {unit}'."
        raise InputError(
            f"{text[:64]!r} is not a quantity in {unit}.", hint=hint, code="bad_arguments"
        ) from None
