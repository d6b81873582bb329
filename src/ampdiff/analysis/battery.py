"""How long a battery lasts under a measured load: a typical case, between a poor and a good one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ampdiff.analysis.activity import Activity
from ampdiff.analysis.cells import Battery, Cell, Curve
from ampdiff.analysis.explanation import Explanation
from ampdiff.core.blocks import Floats
from ampdiff.core.notes import Amount, Note, UnanswerableError, note

_YEAR_DAYS = 365.25
#: A rail up to this far above a battery's nominal voltage is taken to run straight from it.
_HEADROOM = 1.15
_MOST_IMPLIED_CELLS = 8
#: For this long, 100 µF carries 10 mA with a volt to spare. What lasts longer comes from the cell.
_BUFFERED_S = 0.01
_SPENT = np.linspace(0, 1, 501)


class _Case(NamedTuple):
    #: Which end of the measurement's 95% interval, and of the cell's range of self-discharge.
    side: int
    capacity: float
    efficiency: float
    #: For a bare capacity, whose cut-off and chemistry are unknown.
    usable: float
    self_discharge: float


_POOR, _TYPICAL, _GOOD = (
    _Case(1, 0.85, 0.7, 0.85, 0.03),
    _Case(0, 1, 0.85, 0.95, 0.01),
    _Case(-1, 1.03, 0.95, 1, 0),
)


@dataclass(frozen=True, kw_only=True)
class Life:
    battery: str
    #: None where the battery cannot carry even the mean load.
    days: float | None
    range_days: tuple[float, float] | None
    #: What the battery itself gives, after any converter.
    current_a: float | None
    assumptions: dict[str, Note]
    warnings: Sequence[Note]
    #: Why the figures do not hold for the battery alone.
    obstacle: Note | None = None

    @property
    def needs_capacitor(self) -> bool:
        """Whether the wakes may pull even a fresh battery below its cut-off."""
        return self.obstacle is not None or (self.range_days is not None and not self.range_days[0])


def _at(curve: Curve, where: Any) -> Floats:
    return np.asarray(np.interp(where, *np.transpose(curve)))


def _held(wake: Activity, sample_s: float) -> float:
    """Give the highest level that a wake holds for longer than a board's capacitors can carry it."""
    if sample_s >= _BUFFERED_S:
        return wake.peak
    levels = []
    for profile in wake.profiles:
        later = np.interp(profile.times_s + _BUFFERED_S, profile.times_s, profile.charge)
        levels.append(float((later - profile.charge).max()) / _BUFFERED_S)
    return max(wake.level, float(np.median(levels or [0.0])))


@dataclass(frozen=True)
class _Circuit:
    """A battery, and the rails that it feeds."""

    rails: Sequence[Explanation]
    battery: Battery
    stated_cutoff_v: float | None
    stated_efficiency: float | None

    @property
    def rail_v(self) -> float:
        return max(rail.voltage_v or 0.0 for rail in self.rails)

    @property
    def in_series(self) -> int:
        cell = self.battery.cell
        if self.battery.in_series or cell is None or cell.nominal_v > 2:
            return self.battery.in_series or 1
        needed = math.ceil(self.rail_v / (cell.nominal_v * _HEADROOM))
        return needed if 1 <= needed <= _MOST_IMPLIED_CELLS else 1

    @property
    def nominal_v(self) -> float:
        """0 where it is unknown."""
        return self.battery.cell.nominal_v * self.in_series if self.battery.cell else self.rail_v

    def cutoff_v(self, cell: Cell) -> float:
        return self.stated_cutoff_v or cell.cutoff_v * self.in_series

    def converts(self, rail: Explanation) -> bool:
        """Whether a switching converter stands between the battery and this rail."""
        most_v = self.nominal_v * _HEADROOM
        if self.battery.cell:
            most_v = max(most_v, 1.02 * self.battery.cell.volts[0][1] * self.in_series)
        return self.stated_efficiency is not None or (rail.voltage_v or 0) > most_v

    def _factor(self, rail: Explanation, case: _Case) -> float:
        """From the rail's own unit to the battery's amperes, or to watts for a capacity in Wh."""
        efficiency = (self.stated_efficiency or case.efficiency) if self.converts(rail) else 1.0
        by_current, by_energy = rail.quantity == "current_a", self.battery.capacity_wh is not None
        if by_current and not by_energy and not (self.converts(rail) and self.battery.cell):
            return 1 / efficiency
        watts = rail.voltage_v if by_current else 1.0
        volts = (
            1.0 if by_energy else self.nominal_v if self.converts(rail) else rail.voltage_v or self.nominal_v
        )
        if not watts or not volts:
            if by_current:
                raise UnanswerableError(note("current_without_voltage"), note("give_voltage_or_mah"))
            raise UnanswerableError(note("power_without_voltage"), note("give_voltage_or_wh"))
        return watts / volts / efficiency

    def mean(self, case: _Case) -> float:
        return sum(
            max(rail.mean.value + case.side * rail.mean.drifting().margin(), rail.mean.value / 10)
            * self._factor(rail, case)
            for rail in self.rails
        )

    def pulse(self, case: _Case) -> float:
        """A wake's peak; but decoupling may carry that, so the other cases see only what a wake holds for a while."""

        def highest(rail: Explanation) -> float:
            levels = [wake.peak if case.side > 0 else _held(wake, rail.sample_s) for wake in rail.activities]
            return max([rail.mean.value, *levels])

        return sum(highest(rail) * self._factor(rail, case) for rail in self.rails)

    def sag_v(self, cell: Cell, current_a: float) -> Floats:
        """By the share that is spent. A smaller cell of the same kind has more resistance."""
        size = (self.battery.capacity_ah or 1.0) / (cell.capacity_ah or 1.0)
        return current_a * _at(cell.ohms, _SPENT) / size * self.in_series

    def usable(self, case: _Case, current_a: float) -> float:
        """The share of the capacity that is drawn before `current_a` pulls the battery below the cut-off."""
        if (cell := self.battery.cell) is None:
            return case.usable
        loaded_v = _at(cell.volts, _SPENT) * self.in_series - self.sag_v(cell, current_a)
        above = float(np.mean(loaded_v >= self.cutoff_v(cell)))
        size = (self.battery.capacity_ah or 1.0) / (cell.capacity_ah or 1.0)
        return min(above, float(_at(cell.yields, self.mean(case) / size)))

    def days(self, case: _Case, *, buffered: bool) -> float:
        cell, capacity = self.battery.cell, self.battery.capacity_ah or self.battery.capacity_wh or 0.0
        leak = cell.self_discharge[case.side + 1] if cell else case.self_discharge
        usable = self.usable(case, self.mean(case) if buffered else self.pulse(case))
        return usable / (self.mean(case) * 24 / (capacity * case.capacity) + leak / _YEAR_DAYS)


def estimate_life(
    rails: Sequence[Explanation],
    battery: Battery,
    *,
    cutoff_v: float | None = None,
    efficiency: float | None = None,
    has_capacitor: bool = False,
) -> Life:
    """`rails` are those that draw from the battery side by side. `efficiency` puts a converter before them."""
    circuit = _Circuit(rails, battery, cutoff_v, efficiency)
    if not (mean := circuit.mean(_TYPICAL)) > 0:
        raise UnanswerableError(note("draws_nothing"), note("check_the_polarity"))
    title = _title(circuit)
    obstacle = None
    buffered = not circuit.days(_TYPICAL, buffered=False)
    low, days, high = (
        circuit.days(case, buffered=buffered or has_capacitor) for case in (_POOR, _TYPICAL, _GOOD)
    )
    if buffered and battery.cell:
        obstacle = note(
            "cannot_supply_wakes" if days else "cannot_supply_mean",
            battery=title,
            load=Amount(circuit.pulse(_TYPICAL) if days else mean, "A"),
            cutoff_v=circuit.cutoff_v(battery.cell),
        )
    return Life(
        battery=title,
        days=days or None,
        range_days=(low, high) if days else None,
        current_a=None if battery.capacity_wh else mean,
        assumptions=_assumptions(circuit),
        warnings=[] if buffered else _warnings(circuit, days, low),
        obstacle=obstacle,
    )


def _capacity(battery: Battery) -> str:
    if battery.capacity_ah is None:
        return f"{battery.capacity_wh:.4g} Wh"
    return (
        f"{battery.capacity_ah * 1000:.4g} mAh"
        if battery.capacity_ah < 10
        else f"{battery.capacity_ah:.4g} Ah"
    )


def _title(circuit: _Circuit) -> str:
    battery, cell = circuit.battery, circuit.battery.cell
    if cell is None:
        return _capacity(battery)
    resized = battery.capacity_ah != cell.capacity_ah
    title = f"{_capacity(battery)} {cell.title}" if resized else cell.title
    return f"{circuit.in_series} × {title}" if circuit.in_series > 1 else title


def _regulator(circuit: _Circuit) -> Note:
    if any(map(circuit.converts, circuit.rails)):
        if circuit.stated_efficiency:
            return note("stated_converter", efficiency=circuit.stated_efficiency)
        return note("unknown_converter")
    if circuit.battery.capacity_wh or any(rail.quantity == "power_w" for rail in circuit.rails):
        return note("no_regulator")
    return note("linear_regulator")


def _assumptions(circuit: _Circuit) -> dict[str, Note]:
    battery = circuit.battery
    if (cell := battery.cell) is None:
        return {
            "capacity": note("bare_capacity", capacity=_capacity(battery)),
            "self_discharge": note("unknown_self_discharge"),
            "cutoff": note("unknown_cutoff"),
            "pulse_sag": note("unknown_sag"),
            "regulator": _regulator(circuit),
        }
    pulse_a = circuit.pulse(_POOR)
    least, _, most = cell.self_discharge
    sized = "cell_capacity" if battery.capacity_ah == cell.capacity_ah else "scaled_capacity"
    return {
        "capacity": note(sized, capacity=_capacity(battery), model=cell.model),
        "self_discharge": note("self_discharge", least_percent=least * 100, most_percent=most * 100),
        "cutoff": note("cutoff", cutoff_v=circuit.cutoff_v(cell)),
        "pulse_sag": note(
            "pulse_sag",
            sag=Amount(float(circuit.sag_v(cell, pulse_a)[len(_SPENT) // 2]), "V"),
            pulse=Amount(pulse_a, "A"),
            usable=(circuit.usable(_POOR, pulse_a), circuit.usable(_GOOD, circuit.pulse(_GOOD))),
        ),
        "regulator": _regulator(circuit),
    }


def _warnings(circuit: _Circuit, days: float, low: float) -> list[Note]:
    cell = circuit.battery.cell
    warnings = []
    years = cell.shelf_years if cell else 10
    if days > years * _YEAR_DAYS:
        warnings.append(note("beyond_shelf_life", years=years))
    pulse_a = circuit.pulse(_POOR)
    if cell and circuit.usable(_POOR, pulse_a) < 0.7 * circuit.usable(_POOR, circuit.mean(_POOR)):
        warnings.append(note("peaks_cost_capacity" if low else "peaks_may_reset", peak=Amount(pulse_a, "A")))
    if cell and cell.yields[-1][1] < 1 and circuit.mean(_TYPICAL) > cell.yields[-1][0]:
        warnings.append(note("beyond_cell_data"))
    return warnings
