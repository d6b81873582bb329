"""An answer as the Python API gives it, and its figures as JSON."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

_EXACT_KEYS = ("start_s", "end_s", "time_s", "duration_s", "first_s", "at_s", "worst_s")


class ExactTime(float):
    """A position in time that has no key to say so, as in a row of figures."""


@dataclass(frozen=True)
class Result:
    """A conclusion for a reader, and the figures behind it for a program."""

    summary: str
    #: Plain SI with the unit in each key; None for unknown.
    data: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    #: A picture that goes with it, as PNG.
    image: bytes | None = field(default=None, repr=False)


def plain(value: Any, key: str = "", *, rounded: bool = True) -> Any:
    """`value` as JSON: no NaN, and six significant digits if `rounded`. Counts and positions in time stay exact."""
    if isinstance(value, Mapping):
        return {str(name): plain(item, str(name), rounded=rounded) for name, item in value.items()}
    if isinstance(value, ExactTime):
        return round(float(value), 6)
    if isinstance(value, list | tuple):
        return [plain(item, key, rounded=rounded) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist(), key, rounded=rounded)
    if isinstance(value, float):
        if not math.isfinite(value):
            return None
        if not rounded:
            return value
        return round(value, 6) if key in _EXACT_KEYS else float(f"{value:.6g}")
    return value if value is None or isinstance(value, str | int) else str(value)
