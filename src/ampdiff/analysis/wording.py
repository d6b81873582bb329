"""Small turns of phrase that the explanations share."""

from ampdiff.core.meter import Quantity

CHARGE_UNITS: dict[Quantity, str] = {"current_a": "C", "power_w": "J"}


def percent(share: float, *, signed: bool = False) -> str:
    """Two digits or so: `34%`, `2.6%`, `0.04%`."""
    size = abs(share) * 100
    decimals = 2 if 0 < size < 0.095 else 1 if size < 9.95 or 99 < size < 99.95 else 0
    return f"{share * 100:{'+' if signed else ''}.{decimals}f}%"
