"""Gives back to a regular wake the turns that fell inside another activity's wake, and so were not seen."""

from collections.abc import Sequence

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.kinds import beat
from ampdiff.analysis.wakes import Indexes, Wakes, is_familiar


def with_hidden_turns(wakes: Wakes, kinds: Sequence[Wakes], bin_s: float) -> Wakes:
    """Add a wake for each such turn, with the usual charge, and take that from the wake that hid it."""
    wakes = wakes.copy()
    restored = []
    # The cheapest first, so that what remains of two that met is the dearer one.
    for kind in sorted(kinds, key=lambda kind: float(np.median(kind["excess"]))):
        period_s = beat(kind["start_s"]) if len(kind) >= tuning.ROUTINE_WAKES else None
        if period_s is None:
            continue
        turns = _skipped_turns(kind, period_s)
        is_other = ~np.isin(wakes["start_s"], kind["start_s"])
        hosts = _hosts(wakes, turns, _slack_s(kind, period_s, bin_s))
        is_hidden = (hosts >= 0) & is_other[hosts]
        turns, hosts = turns[is_hidden], hosts[is_hidden]
        taken = np.bincount(hosts, turns["excess"], len(wakes))
        # A retry in the turn's place leaves nothing that looks like another activity by itself.
        alone = np.sort(wakes["excess"][is_other & (taken == 0)])
        is_sum = is_familiar(wakes["excess"] - taken, alone, tuning.KINDS_APART)
        wakes["excess"] -= np.where(is_sum, taken, 0)
        restored.append(turns[is_sum[hosts]])
    joined = np.concatenate([wakes, *restored])
    return joined[np.argsort(joined["start_s"], kind="stable")]


def _skipped_turns(kind: Wakes, period_s: float) -> Wakes:
    """Make up a usual wake for each turn that is missing alone. Several in a row may be a pause."""
    intervals_s = np.diff(kind["start_s"])
    before = np.flatnonzero(np.abs(intervals_s / period_s - 2) < tuning.ON_TIME)
    turns = np.zeros(len(before), kind.dtype)
    turns["start_s"] = kind["start_s"][before] + intervals_s[before] / 2
    turns["end_s"] = turns["start_s"] + np.median(kind["end_s"] - kind["start_s"])
    turns["excess"] = np.median(kind["excess"])
    turns["peak"] = np.median(kind["peak"])
    turns["hidden"] = True
    return turns


def _slack_s(kind: Wakes, period_s: float, bin_s: float) -> float:
    """Say how far from its time a turn may have come."""
    slips_s = np.abs(np.diff(kind["start_s"]) - period_s)
    return bin_s + tuning.MISSED_DEVIATIONS * float(np.median(slips_s))


def _hosts(wakes: Wakes, turns: Wakes, slack_s: float) -> Indexes:
    """Give the place of the wake that touches each turn, or -1."""
    latest = np.searchsorted(wakes["start_s"], turns["end_s"] + slack_s) - 1
    return np.where(wakes["end_s"][latest] > turns["start_s"] - slack_s, latest, -1)
