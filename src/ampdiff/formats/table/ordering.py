"""Puts rows in time order. A step back is a clock that wrapped, one that restarted, or a row out of place."""

import numpy as np

from ampdiff.core.units import counted
from ampdiff.formats.capture import BLOCK_SAMPLES
from ampdiff.formats.table.clock import Clock
from ampdiff.formats.table.numbers import Doubles
from ampdiff.formats.table.spacing import need_rate
from ampdiff.formats.table.spill import Spill

_MOST_BREAKS = 10_000
_FEWEST_RESTARTS = 6
_ZONE_ROWS = 4096
_PROBE_ROWS = 256
_LOOK_ROWS = 16
#: A calendar clock that jumps this far was unset on one side of the jump.
_UNSET_S = 5 * 365 * 86400.0


def put_in_order(spill: Spill, clock: Clock) -> tuple[Spill, list[float]]:
    """Also give the times, as they now are, at which a restarted clock was joined on."""
    warnings, survey = spill.source.warnings, _Survey(spill)
    restarts_s: list[float] = []
    if not survey.backward and not (clock.absolute and survey.longest_s > _UNSET_S):
        return spill, restarts_s
    shuffled = survey.backward > 1 and survey.backward * 3 > survey.backward + survey.forward
    if shuffled and not clock.absolute and _keeps_restarting(spill.column("time", 0, _ZONE_ROWS)):
        raise need_rate(
            "The clock starts again every row or two, as that of a logger which wakes by a reset."
        )
    if not shuffled:
        if not clock.absolute and (wraps := _unwrap(spill, clock, survey.typical_s)):
            warnings.append(f"The clock wrapped round {counted(wraps, 'time')}, and was unwrapped.")
        if restarts_s := _join_restarts(spill, clock, _Survey(spill)):
            warnings.append(
                f"The clock restarted or was set {counted(len(restarts_s), 'time')}. The parts were "
                "joined end to end, with a marker at each join: the time between them is unknown."
            )
        survey = _Survey(spill)
    if survey.backward:
        warnings.append(f"Time steps backwards {counted(survey.backward, 'time')}: rows were sorted.")
        spill = _sorted(spill)
    return spill, restarts_s


def _keeps_restarting(times: Doubles) -> bool:
    """Shuffled rows fall to any time, and seldom to the same one."""
    steps = np.diff(times)
    landings = times[1:][steps < 0]
    if min(len(landings), int(np.count_nonzero(steps > 0))) < _FEWEST_RESTARTS:
        return False
    to_the_start = np.mean(landings < times.min() + np.ptp(times) / 10) > 0.8
    return bool(to_the_start or len(np.unique(landings)) * 2 <= len(landings))


class _Survey:
    """One pass over the times."""

    def __init__(self, spill: Spill) -> None:
        self._spill = spill
        self.backward = self.forward = 0
        self.longest_s = 0.0
        lows, highs, medians = [], [], []
        for first, stop in spill.ranges():
            times = spill.column("time", first - 1, stop)
            steps = np.diff(times)
            self.backward += int(np.count_nonzero(steps < 0))
            self.forward += int(np.count_nonzero(steps > 0))
            self.longest_s = max(self.longest_s, float(steps.max(initial=0)))
            if (rising := steps[:_ZONE_ROWS][steps[:_ZONE_ROWS] > 0]).size:
                medians.append(np.median(rising))
            own, zones = times[first > 0 :], np.arange(0, stop - first, _ZONE_ROWS)
            lows.append(np.minimum.reduceat(own, zones))
            highs.append(np.maximum.reduceat(own, zones))
        self.typical_s = float(np.median(medians)) if medians else self.longest_s
        self._lows, self._highs = np.concatenate(lows), np.concatenate(highs)

    def rows_between(self, low_s: float, high_s: float, first: int, stop: int) -> np.ndarray:
        """Some of the rows from `first` up to `stop` whose time is in a range."""
        zones = np.flatnonzero((self._lows <= high_s) & (self._highs >= low_s)) * _ZONE_ROWS
        found = [np.empty(0, np.int64)]
        for zone in zones[(zones < stop) & (zones + _ZONE_ROWS > first)][:64].tolist():
            times = self._spill.column("time", start := max(zone, first), min(zone + _ZONE_ROWS, stop))
            found.append(start + np.flatnonzero((times >= low_s) & (times <= high_s)))
        return np.concatenate(found)


def _unwrap(spill: Spill, clock: Clock, typical_s: float) -> int:
    wraps, offset_s, before = 0, 0.0, spill.column("time", 0, 1)
    for first, stop in spill.ranges():
        times = spill.column("time", first, stop)
        earlier = np.concatenate((before, times[:-1]))
        steps, added = times - earlier, np.zeros(len(times))
        for period_s in clock.periods_s:
            if period_s > 8 * typical_s:
                # A time of day that falls by most of a day has passed midnight, however long the pause.
                slack_s = period_s / 4 if period_s == 86400 else 3 * typical_s
                inside = np.maximum(times, earlier) < period_s + (3600 if period_s == 43200 else 0)
                added[inside & (steps < slack_s - period_s) & (steps >= -period_s)] = period_s
                # A row from before the wrap that was written after it.
                late = inside & (steps > period_s - 3 * typical_s)
                added[late & (np.cumsum(added) + offset_s > 0)] = -period_s
        before = times[-1:]
        if offset_s or added.any():
            spill.write("time", first, times + offset_s + np.cumsum(added))
            wraps, offset_s = wraps + int(np.sign(added).sum()), offset_s + float(added.sum())
    return wraps


def _breaks(spill: Spill, clock: Clock) -> list[int]:
    """Rows at which the clock falls and stays down: one late or early row is not a break."""
    found: list[int] = []
    for first, stop in spill.ranges(1):
        times = spill.column("time", first - 2, stop + 1)
        times = np.pad(times, (int(first == 1), int(stop == spill.rows)), constant_values=np.nan)
        two_back, back, here, ahead = times[:-3], times[1:-2], times[2:-1], times[3:]
        breaks = (here <= two_back) & (here < back) & (two_back <= back) & (here <= ahead) & (ahead <= back)
        if clock.absolute:
            breaks |= np.abs(here - back) > _UNSET_S
        found += (first + np.flatnonzero(breaks)).tolist()
        if len(found) > _MOST_BREAKS:
            raise need_rate(f"The clock falls back more than {_MOST_BREAKS:,} times.")
    return found


def _rising(times: Doubles) -> Doubles:
    falls = np.flatnonzero(np.diff(times) < 0)
    return times[: falls[0] + 1] if falls.size else times


def _is_restart(spill: Spill, survey: _Survey, clock: Clock, since: int, row: int, until: int) -> bool:
    """Whether the rows from `row` go over time that those from `since` have covered. Misplaced rows fill holes."""
    after = _rising(spill.column("time", row, min(row + _LOOK_ROWS, until)))
    last_s = float(spill.column("time", row - 1, row)[0])
    if clock.absolute and abs(after[0] - last_s) > _UNSET_S:
        return True
    after = after[after <= last_s]
    covered = survey.rows_between(after[0], after[-1], since, row)
    if len(covered) >= max(2, len(after) // 2) and after[-1] > after[0]:
        return not (clock.absolute and _repeats(spill, covered, row, last_s - after[0], survey.typical_s))
    if clock.absolute or len(survey.rows_between(-np.inf, after[0], since, row)):
        return False
    # It begins before all earlier rows. That is a reboot, unless later rows lead up to those and stop there.
    opening = _rising(spill.column("time", since, min(since + _LOOK_ROWS, row)))
    leads_up = survey.rows_between(opening[0] - 3 * survey.typical_s, opening[0], row, spill.rows)
    return not len(leads_up) or len(survey.rows_between(opening[0], opening[-1], row, until)) > 1


def _repeats(spill: Spill, covered: np.ndarray, row: int, fall_s: float, typical_s: float) -> bool:
    """Whether these are the same rows again, as where two downloads overlap, and not the end of summer time."""
    earlier, again = spill.read(int(covered[0]), int(covered[0]) + 2), spill.read(row, row + 2)
    same = all(np.array_equal(earlier[name], again[name], equal_nan=True) for name in again)
    return same and abs(fall_s + typical_s - 3600) > typical_s / 2


def _join_restarts(spill: Spill, clock: Clock, survey: _Survey) -> list[float]:
    starts, breaks = [0], _breaks(spill, clock)
    for row, until in zip(breaks, [*breaks[1:], spill.rows], strict=False):
        if _is_restart(spill, survey, clock, starts[-1], row, until):
            starts.append(row)
    joins: list[float] = []
    end_s = None
    for start, stop in zip(starts, [*starts[1:], spill.rows], strict=True) if len(starts) > 1 else ():
        ranges = list(spill.ranges(start, stop))
        lowest_s = min(float(spill.column("time", *bounds).min()) for bounds in ranges)
        shift_s = 0.0 if end_s is None else end_s + survey.typical_s - lowest_s
        joins.append(lowest_s + shift_s)
        end_s = -np.inf
        for bounds in ranges:
            spill.write("time", bounds[0], times := spill.column("time", *bounds) + shift_s)
            end_s = max(end_s, float(times.max()))
    return joins[1:]


def _sorted(spill: Spill) -> Spill:
    """A stable sort on disk: sort each range of rows, then merge them one stretch of time after another."""
    probes = np.sort(
        np.concatenate([np.sort(spill.column("time", *bounds))[::_PROBE_ROWS] for bounds in spill.ranges()])
    )
    cuts = np.append(probes[:: 4 * BLOCK_SAMPLES // _PROBE_ROWS][1:], np.inf)
    edges = []
    for first, stop in spill.ranges():
        rows = spill.read(first, stop)
        order = np.argsort(rows["time"], kind="stable")
        for name, values in rows.items():
            spill.write(name, first, values[order])
        edges.append([first, *(first + np.searchsorted(rows["time"][order], cuts)).tolist()])
    merged = Spill(spill.source)
    for part in range(len(cuts)):
        pieces = [spill.read(edge[part], edge[part + 1]) for edge in edges]
        rows = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
        order = np.argsort(rows["time"], kind="stable")
        merged.append({name: values[order] for name, values in rows.items()})
    return merged
