"""The latest reading: smoothed, with its noise, and with a word on whether one reading can be trusted."""

import math
from array import array
from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np

from ampdiff.core.blocks import Block, Floats, durations, values
from ampdiff.core.meter import QUANTITIES, Quantity
from ampdiff.drivers.base import Reading
from ampdiff.recorder.latest import LatestReading

SMOOTHED_TICKS = 5
_TICK_S = 0.1
_SMOOTHED_AT_MOST_S = 5.5
_RECENT_TICKS = 150
_RESET_CONFIRMED_BY = 3
_ENOUGH_FOR_NOISE = 8
#: A level must stand for this many ticks, and differ by this share, to be told from a wake or from noise.
_LEVEL_TICKS = 4
_LEAST_STEP = 0.05
#: Scatter under this share of the value comes from arithmetic, not from the meter.
_ROUNDING = 1e-7
_NO_SUMS = array("d", [0, 0, math.inf, -math.inf] * len(QUANTITIES))


@dataclass
class _Tick:
    """One poll, or a tenth of a second of a stream."""

    time_s: float
    is_new: bool = True
    #: Four numbers for each quantity: weight, weighted total, lowest and highest.
    sums: "array[float]" = field(default_factory=lambda: _NO_SUMS[:])

    def add(self, quantity: Quantity, weight: float, mean: float, low: float, high: float) -> None:
        sums, at = self.sums, 4 * QUANTITIES.index(quantity)
        sums[at] += weight
        sums[at + 1] += mean * weight
        sums[at + 2], sums[at + 3] = min(sums[at + 2], low), max(sums[at + 3], high)


def _sums(table: Floats, quantity: Quantity) -> Floats:
    """The weights, totals, lows and highs of the ticks that have this quantity."""
    rows = table[:, QUANTITIES.index(quantity)]
    return rows[rows[:, 0] > 0].T


def _mean(sums: Floats) -> float | None:
    return float(sums[1].sum() / sums[0].sum()) if sums.size else None


def _repeats(reading: Reading, previous: Reading | None) -> bool:
    """Under one timestamp, an energy counter that runs on does not make the other values new."""
    if previous is not None and reading.stamp is not None:
        reading = replace(reading, energy_j=previous.energy_j)
    return reading == previous


class EnergyCounter:
    """Follows a meter's running total across resets, and across a glitch that dips and recovers."""

    def __init__(self) -> None:
        self._carried_j = self._highest_j = 0.0
        self._dip: list[float] = []

    def total(self, counter_j: float) -> float:
        if counter_j >= self._highest_j:
            self._highest_j, self._dip = counter_j, []
        else:
            self._dip.append(counter_j)
            if len(self._dip) == _RESET_CONFIRMED_BY:
                self._carried_j += self._highest_j - min(self._dip)
                self._highest_j, self._dip = counter_j, []
        return self._carried_j + self._highest_j


class LiveReading:
    def __init__(self) -> None:
        self._ticks: deque[_Tick] = deque(maxlen=_RECENT_TICKS)
        self._previous: Reading | None = None
        self._stale: str | None = None
        self._missing: str | None = None
        self._latest_s = self._stuck_s = 0.0
        self._standing_w: float | None = None
        self._figures: LatestReading | None = None
        self._counter = EnergyCounter()
        self._counted_j: float | None = None
        self._integrated_j = 0.0
        self._integrated_since_s: float | None = None

    def clear(self) -> None:
        """What came before no longer describes the load."""
        self._ticks.clear()

    def add_reading(self, time_s: float, reading: Reading, assumed_v: float | None, *, mains: bool) -> None:
        if reading.stale or reading.missing or self._stale or self._missing:
            self.clear()
        tick = _Tick(time_s, is_new=not _repeats(reading, self._previous))
        voltage_v = assumed_v if reading.voltage_v is None else reading.voltage_v
        power_w = reading.power_w
        if power_w is None and not mains and voltage_v is not None and reading.current_a is not None:
            power_w = voltage_v * reading.current_a
        for quantity, value in zip(QUANTITIES, (reading.current_a, voltage_v, power_w), strict=True):
            if value is not None and math.isfinite(value):
                tick.add(quantity, 1.0, value, value, value)
        if reading.energy_j is not None and math.isfinite(reading.energy_j):
            self._counted_j = self._counter.total(reading.energy_j)
        if self._ticks and self._standing_w is not None:
            self._integrate(self._latest_s, self._standing_w * (time_s - self._latest_s))
        self._standing_w = power_w if power_w is not None and math.isfinite(power_w) else None
        self._stuck_s = 0.0 if tick.is_new else self._stuck_s + time_s - self._latest_s
        self._previous, self._stale, self._latest_s = reading, reading.stale, time_s
        self._missing, self._figures = reading.missing, None
        self._ticks.append(tick)

    def add_block(self, block: Block, *, mains: bool) -> None:
        if not self._ticks or block.start_s - self._ticks[-1].time_s >= _TICK_S * 0.9:
            self._ticks.append(_Tick(block.start_s))
        for quantity in QUANTITIES:
            samples = values(block, quantity, mains=mains)
            if samples is None or not (valid := np.isfinite(samples)).any():
                continue
            samples = samples if valid.all() else samples[valid]
            if block.interval_s is None:
                weights = durations(block)[valid]
                seconds, mean = float(weights.sum()), float(np.average(samples, weights=weights))
            else:
                seconds, mean = len(samples) * block.interval_s, float(samples.mean(dtype=np.float64))
            self._ticks[-1].add(quantity, seconds, mean, float(samples.min()), float(samples.max()))
            if quantity == "power_w":
                self._integrate(block.start_s, mean * seconds)
        self._latest_s, self._stuck_s, self._standing_w, self._figures = block.end_s, 0.0, None, None

    def _integrate(self, since_s: float, energy_j: float) -> None:
        self._integrated_j += energy_j
        if self._integrated_since_s is None:
            self._integrated_since_s = since_s

    def snapshot(self, epoch: float, *, mains: bool) -> LatestReading | None:
        if not self._ticks:
            return None
        self._figures = self._figures or self._work_out(mains=mains)
        since_s = None if self._counted_j is not None else self._integrated_since_s
        stamped = self._previous is not None and self._previous.stamp is not None
        return replace(
            self._figures,
            time=epoch + self._latest_s,
            energy_j=self._counted_j if since_s is None else self._integrated_j,
            energy_since=None if since_s is None else epoch + since_s,
            stamp_stuck_s=self._stuck_s if stamped else 0.0,
            stale=self._stale,
            missing=self._missing,
        )

    def _work_out(self, *, mains: bool) -> LatestReading:
        ticks = list(self._ticks)
        table = np.frombuffer(b"".join([tick.sums for tick in ticks])).reshape(-1, len(QUANTITIES), 4)
        new = np.array([tick.is_new for tick in ticks])
        first = len(ticks) - sum(
            ticks[-1].time_s - tick.time_s <= _SMOOTHED_AT_MOST_S for tick in ticks[-SMOOTHED_TICKS:]
        )
        has_current, _, has_power = table[first:, :, 0].sum(axis=0)
        quantity: Quantity = "power_w" if (mains or not has_current) and has_power else "current_a"
        recent = _sums(table, quantity)
        steady, step = slice(None), None
        if recent.shape[1] == len(ticks) and (at := _step_at(recent)):
            # The ticks on either side of a step may hold part of each level.
            first = max(first, at + 1)
            steady = slice(at + 1, None) if new[at + 1 :].sum() >= _ENOUGH_FOR_NOISE else slice(at - 1)
            step = {"from": _mean(recent[:, : at - 1]) or 0.0, "age_s": self._latest_s - ticks[at].time_s}
        evidence = table[steady][new[steady]]
        noise = _noise(_sums(evidence, quantity))
        weights, totals = table[first:, :, :2].sum(axis=0).T.tolist()
        means = [total / weight if weight else None for total, weight in zip(totals, weights, strict=True)]
        current_a, voltage_v, power_w = means
        return LatestReading(
            current_a=current_a,
            voltage_v=voltage_v,
            power_w=power_w,
            noise_a=noise if quantity == "current_a" else _noise(_sums(evidence, "current_a")),
            quantity=quantity,
            noise=noise,
            noise_ticks=len(evidence),
            ticks=len(ticks),
            repeated=len(ticks) >= SMOOTHED_TICKS and not new[-SMOOTHED_TICKS:].any(),
            recent_s=self._latest_s - ticks[0].time_s,
            recent_mean=_mean(recent),
            recent_peak=float(recent[3].max()) if recent.size else None,
            step=step,
            bursty=step is None and _is_bursty(recent),
        )


def _noise(sums: Floats) -> float | None:
    """The scatter of one tick, from successive differences, so that drift or a single step does not count."""
    levels = sums[1] / sums[0]
    if len(levels) < 3:
        return None
    squares = (levels[1:] - levels[:-1]) ** 2
    total, largest, count = float(squares.sum()), float(squares.max()), len(squares)
    if count >= _ENOUGH_FOR_NOISE and largest > 20 * (total - largest) / (count - 1) > 0:
        total, count = total - largest, count - 1
    noise = math.sqrt(total / count / 2)
    return noise if noise > _ROUNDING * abs(levels[-1]) else 0.0


def _step_at(sums: Floats) -> int | None:
    """The first tick of a new level, where the load went once from one steady level to another."""
    levels = sums[1] / sums[0]
    if len(levels) < 2 * _LEVEL_TICKS:
        return None
    at = int(np.abs(levels[1:] - levels[:-1]).argmax()) + 1
    # A step inside a tick makes two differences, of which the larger is at least half of it.
    is_large = abs(levels[at] - levels[at - 1]) > _LEAST_STEP / 2 * abs(levels[at])
    if not is_large or not _LEVEL_TICKS < at <= len(levels) - _LEVEL_TICKS:
        return None
    before, after = levels[: at - 1], levels[at + 1 :]
    least = max(8 * before.std(), 8 * after.std(), _LEAST_STEP * abs(after.mean()))
    if abs(after.mean() - before.mean()) <= least:
        return None
    # Neither level may have wakes of its own, nor the step a spike.
    spiked = sums[3, at - 1 : at + 1].max() > 1.5 * max(sums[3, : at - 1].max(), sums[3, at + 1 :].max())
    return None if spiked or _is_bursty(sums[:, : at - 1]) or _is_bursty(sums[:, at + 1 :]) else at


def _is_bursty(sums: Floats) -> bool:
    if (mean := _mean(sums)) is None:
        return False
    low, high = sums[2].min(), sums[3].max()
    swings = np.std(sums[1] / sums[0]) > 0.2 * abs(mean)
    is_noise_around_zero = low < -0.2 * high
    # Noise reaches as far below the mean as above it; wakes reach only up.
    return bool((swings and not is_noise_around_zero) or high - mean > max(0.5 * abs(mean), 3 * (mean - low)))
