"""What is known about the instrument behind a trace."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

from ampdiff.core.files import known_fields

Quantity = Literal["current_a", "voltage_v", "power_w"]
QUANTITIES: tuple[Quantity, ...] = ("current_a", "voltage_v", "power_w")
UNITS: dict[Quantity, str] = {"current_a": "A", "voltage_v": "V", "power_w": "W"}
#: The unit of each quantity's integral over time.
CHARGE_UNITS: dict[Quantity, str] = {"current_a": "C", "power_w": "J"}

OutputState = Literal["on", "off", "unknown"]


@dataclass(frozen=True, kw_only=True)
class MeterInfo:
    """What a meter, or a file, measures and how finely."""

    model: str
    #: What it measures itself. Power is left out where it is only current times voltage.
    quantities: tuple[Quantity, ...]
    rate_hz: float | None = None
    #: The finest step that it can show, in its lowest range.
    resolution_a: float | None = None
    resolution_w: float | None = None
    #: On mains, current times voltage is not power.
    mains: bool = False
    digital_lines: int = 0
    simulated: bool = False
    #: Caveats to repeat in every answer about this meter.
    warnings: tuple[str, ...] = ()
    #: Provenance as JSON values: serial number, calibration, filters. The analysis heeds two:
    #: `zero_below_a`, under which a current was stored as 0, and `running_average`.
    details: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def _from_json(cls, stored: dict[str, Any]) -> Self:
        known = known_fields(cls, stored)
        known |= {key: tuple(known[key]) for key in ("quantities", "warnings")}
        return cls(**known)
