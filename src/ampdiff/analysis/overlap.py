"""Gives back to a regular wake the turns that fell inside another activity's wake, and so were not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.kinds import beat
from ampdiff.analysis.schedule import schedule_of, timing_slack_s, usual_wakes
from ampdiff.analysis.wakes import Indexes, Mask, Wakes, count_alike, is_familiar
from ampdiff.core.blocks import Floats


@dataclass(frozen=True)
class _Hidden:
    """Turns that were due during other wakes, and the place of each one's host."""

    turns: Wakes
    hosts: Indexes

    def taken(self, wakes: Wakes) -> Floats:
        """Give the charge that they add to each wake."""
        return np.bincount(self.hosts, self.turns["excess"], len(wakes)).astype(np.float64)


def with_hidden_turns(wakes: Wakes, kinds: Sequence[Wakes], bin_s: float) -> Wakes:
    """Add a wake for each such turn, with the usual charge, and take that from the wake that hid it."""
    wakes = wakes.copy()
    restored = []
    # The cheapest first, so that what remains of two that met is the dearer one.
    for kind in sorted(kinds, key=lambda kind: float(np.median(kind["excess"]))):
        if len(kind) < tuning.ROUTINE_WAKES:
            continue
        is_other = ~np.isin(wakes["start_s"], kind["start_s"])
        hidden = _often_hidden(wakes, is_other, kind, bin_s) or _seldom_hidden(wakes, is_other, kind, bin_s)
        if hidden is None:
            continue
        taken = hidden.taken(wakes)
        is_sum = _are_sums(wakes, is_other, taken, float(np.median(np.diff(kind["start_s"]))))
        wakes["excess"] -= np.where(is_sum, taken, 0)
        wakes["host"] |= is_sum & (taken > 0)
        restored.append(hidden.turns[is_sum[hidden.hosts]])
    joined = np.concatenate([wakes, *restored])
    return joined[np.argsort(joined["start_s"], kind="stable")]


def _are_sums(wakes: Wakes, is_other: Mask, taken: Floats, period_s: float) -> Mask:
    """Tell two wakes that met from a retry in the turn's place, whose rest looks like no other activity by itself."""
    rest = wakes["excess"] - taken
    alone = count_alike(rest, np.sort(rest[is_other & (taken == 0)]), tuning.KINDS_APART)
    met = count_alike(rest, np.sort(rest[taken > 0]), tuning.KINDS_APART)
    # A brief wake on a timer of its own meets every second turn at most.
    is_brief = (wakes["end_s"] - wakes["start_s"]) * tuning.ROUTINE_SWING < period_s
    is_sum: Mask = (alone >= tuning.REPEATED) & ~(is_brief & (met > 2 * alone))
    return is_sum


def _seldom_hidden(wakes: Wakes, is_other: Mask, kind: Wakes, bin_s: float) -> _Hidden | None:
    """Find the turns that are missing alone from a beat. Several in a row may be a pause."""
    starts_s = kind["start_s"]
    if (period_s := beat(starts_s)) is None:
        return None
    intervals_s = np.diff(starts_s)
    before = np.flatnonzero(np.abs(intervals_s / period_s - 2) < tuning.ON_TIME)
    turns = usual_wakes(kind, starts_s[before] + intervals_s[before] / 2)
    return _in_hosts(wakes, is_other, turns, timing_slack_s(intervals_s - period_s, bin_s))


def _often_hidden(wakes: Wakes, is_other: Mask, kind: Wakes, bin_s: float) -> _Hidden | None:
    """Find the turns of a clock that shows only between long wakes, if those wakes cost that much more."""
    if (schedule := schedule_of(kind, bin_s)) is None:
        return None
    hidden = _in_hosts(wakes, is_other, schedule.between, schedule.slack_s)
    if len(hidden.turns) < max(tuning.PERIOD_FIT * len(schedule.between), tuning.REPEATED):
        return None
    if not _evens_out(wakes["excess"][is_other], hidden.taken(wakes)[is_other]):
        return None
    return _in_hosts(wakes, is_other, schedule.turns, schedule.slack_s)


def _evens_out(excess: Floats, taken: Floats) -> bool:
    """Say whether the hosts are more like their peers without that charge. A wake that waits for them adds none."""
    rest = excess - taken
    is_peer = is_familiar(rest, np.sort(rest[taken > 0]), tuning.KINDS_APART)
    return bool(is_peer.any() and rest[is_peer].std() < excess[is_peer].std())


def _in_hosts(wakes: Wakes, is_other: Mask, turns: Wakes, slack_s: float) -> _Hidden:
    """Keep the turns that another activity's wake touches."""
    latest = np.searchsorted(wakes["start_s"], turns["end_s"] + slack_s) - 1
    is_hidden = (latest >= 0) & is_other[latest] & (wakes["end_s"][latest] > turns["start_s"] - slack_s)
    return _Hidden(turns[is_hidden], latest[is_hidden])
