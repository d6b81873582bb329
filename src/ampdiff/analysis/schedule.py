"""Works out when a clock's wakes were due, where many of them were not seen."""

from dataclasses import dataclass

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.kinds import beat
from ampdiff.analysis.wakes import Mask, Wakes
from ampdiff.core.blocks import Floats


@dataclass(frozen=True)
class Schedule:
    """The turns that a kind of wake seems to skip, each as a usual wake of that kind, in time order."""

    #: Those between the first and the last that were seen.
    between: Wakes
    #: Those, and as many before and after as it ever skipped in a row.
    turns: Wakes
    #: How far from its time a turn may have come.
    slack_s: float

    def includes(self, wakes: Wakes) -> Mask:
        """Mark the wakes that came when a turn was due, with about its charge."""
        first = np.searchsorted(self.turns["start_s"], wakes["start_s"] - self.slack_s)
        stop = np.searchsorted(self.turns["start_s"], wakes["start_s"] + self.slack_s)
        is_on_time = first < stop
        excess = wakes["excess"]
        usual = self.turns["excess"][0]
        is_alike = np.maximum(excess, usual) < tuning.RIDER_LIKENESS * np.minimum(excess, usual)
        is_turn: Mask = is_on_time & is_alike
        return is_turn


def schedule_of(kind: Wakes, bin_s: float) -> Schedule | None:
    """Give None unless it keeps to a clock, and skips some turns."""
    starts_s = kind["start_s"]
    periods = _periods_between(starts_s) if len(kind) > tuning.REPEATED else None
    if periods is None or not 1 < periods.mean() <= tuning.MOST_UNSEEN_TURNS:
        return None
    period_s = float(np.median(np.diff(starts_s) / periods))
    seen = np.append(0, np.cumsum(periods))
    between_s = np.interp(np.setdiff1d(np.arange(seen[-1]), seen), seen, starts_s)
    beyond_s = period_s * np.arange(1, periods.max())
    all_s = np.concatenate((starts_s[0] - beyond_s[::-1], between_s, starts_s[-1] + beyond_s))
    slack_s = bin_s + timing_slack_s(np.diff(starts_s) - periods * period_s, bin_s)
    return Schedule(usual_wakes(kind, between_s), usual_wakes(kind, all_s), slack_s)


def _periods_between(starts_s: Floats) -> Floats | None:
    """Count each interval in the longest period of which all are multiples, or else in the beat that most keep."""
    intervals_s = np.diff(starts_s)
    shortest_s = intervals_s.min()
    # No two turns in a row need show.
    for parts in range(1, tuning.MOST_UNSEEN_TURNS + 1) if shortest_s > 0 else ():
        periods: Floats = np.round(intervals_s * parts / shortest_s)
        if np.abs(intervals_s * periods.sum() / intervals_s.sum() - periods).max() < tuning.OWN_CLOCK:
            return periods
    period_s = beat(starts_s)
    return np.maximum(np.round(intervals_s / period_s), 1) if period_s else None


def usual_wakes(kind: Wakes, starts_s: Floats) -> Wakes:
    """Make up a usual wake of the kind for each of these times."""
    turns = np.zeros(len(starts_s), kind.dtype)
    turns["start_s"] = starts_s
    turns["end_s"] = starts_s + np.median(kind["end_s"] - kind["start_s"])
    turns["excess"] = np.median(kind["excess"])
    turns["floor"] = np.median(kind["floor"])
    turns["peak"] = np.median(kind["peak"])
    turns["hidden"] = True
    return turns


def timing_slack_s(slips_s: Floats, bin_s: float) -> float:
    """Say how far from its time a turn may have come, from how far the intervals slip."""
    return bin_s + tuning.MISSED_DEVIATIONS * float(np.median(np.abs(slips_s)))
