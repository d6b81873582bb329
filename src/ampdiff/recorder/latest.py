"""The latest reading, as a recorder publishes it to its clients."""

from dataclasses import dataclass

from ampdiff.core.meter import Quantity


@dataclass(frozen=True, kw_only=True)
class LatestReading:
    """It crosses between processes that may differ in version, so a new field needs a default."""

    #: Unix time.
    time: float = 0.0
    current_a: float | None
    voltage_v: float | None
    power_w: float | None
    noise_a: float | None
    energy_j: float | None = None
    energy_since: float | None = None
    #: What the noise, the step and the recent figures are of.
    quantity: Quantity
    #: The scatter of one tick, and how many different ticks show it.
    noise: float | None
    noise_ticks: int
    ticks: int
    #: Whether the meter's last replies were all the same.
    repeated: bool
    recent_s: float
    recent_mean: float | None
    recent_peak: float | None
    #: Where the load went from one steady level to another: the old level as `from`, and `age_s`.
    step: dict[str, float] | None
    bursty: bool
    #: How long the meter's own timestamp has stood still.
    stamp_stuck_s: float = 0.0
    #: Why the value is old, or why there is none.
    stale: str | None = None
    missing: str | None = None

    @property
    def level(self) -> float | None:
        return self.power_w if self.quantity == "power_w" else self.current_a
