"""Adds the explanations of several rails into one for the whole device."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ampdiff.analysis.estimate import total
from ampdiff.analysis.explanation import Explanation, Startup
from ampdiff.analysis.sections import Window


def combined(rails: Sequence[Explanation]) -> Explanation:
    """The rails must not feed one another, and must be explained in one quantity."""
    if len(rails) == 1:
        return rails[0]
    mean = total(rail.mean for rail in rails)
    rest = total(rail.rest for rail in rails)
    # A rail that is switched off may be meant to be; the device is dead only if every rail is.
    unfit = [rail.unfit for rail in rails if rail.unfit and not rail.flat]
    # The story is told by the rail that has one, or else by the largest.
    leader = max(
        rails,
        key=lambda rail: (bool(rail.others or rail.startup), rail.mean.value if rail.sample_s else -1.0),
    )
    charges = [math.fsum(episode.charge for episode in rail.episodes) for rail in rails]
    whole = math.fsum(charges) or 1.0
    activities = [
        activity
        for rail, charge in zip(rails, charges, strict=True)
        for activity in _as_share_of(rail, charge / whole).activities
    ]
    return replace(
        leader,
        share=math.fsum(rail.share * charge for rail, charge in zip(rails, charges, strict=True)) / whole,
        startup=_summed_startup(rails, whole),
        others=[
            _as_share_of(other, charge / whole)
            for rail, charge in zip(rails, charges, strict=True)
            for other in rail.others
        ],
        blackout_s=max(rail.blackout_s for rail in rails),
        mean=mean,
        floor=rest if activities else None,
        held=rest if any(rail.held for rail in rails) else None,
        activities=sorted(activities, key=lambda activity: -activity.share),
        profile=(),
        windows=_summed_windows(rails),
        unfit=unfit[0] if unfit else rails[0].unfit if all(rail.flat for rail in rails) else None,
        off_may_be_sleep=any(rail.off_may_be_sleep for rail in rails),
        too_short=any(rail.too_short for rail in rails),
        is_unsettled=any(rail.is_unsettled for rail in rails),
        warnings=[warning for rail in rails for warning in rail.warnings],
        shortfalls=[shortfall for rail in rails for shortfall in rail.shortfalls],
        voltage_v=rails[0].voltage_v,
        resolution=min(rail.resolution for rail in rails),
        blind_step=max(rail.blind_step for rail in rails),
    )


def _as_share_of(found: Explanation, share: float) -> Explanation:
    """Scale its shares, where its rail takes this share of all the charge."""
    activities = [replace(activity, share=activity.share * share) for activity in found.activities]
    return replace(found, share=found.share * share, activities=activities)


def _summed_startup(rails: Sequence[Explanation], whole_charge: float) -> Startup | None:
    startups = [rail.startup for rail in rails if rail.startup]
    if not startups:
        return None
    charge = math.fsum(startup.charge for startup in startups)
    return Startup(max(startup.end_s for startup in startups), charge, charge / whole_charge)


def summed(windows: Sequence[Window]) -> Window:
    """One window, as each of the rails saw it."""

    def added(figures: list[float | None]) -> float | None:
        return None if None in figures else sum(filter(None, figures))

    return replace(
        windows[0],
        coverage=min(window.coverage for window in windows),
        charge_c=added([window.charge_c for window in windows]),
        energy_j=added([window.energy_j for window in windows]),
    )


def _summed_windows(rails: Sequence[Explanation]) -> list[Window]:
    if len({tuple(window.label for window in rail.windows) for rail in rails}) > 1:
        return []
    return [summed(same) for same in zip(*(rail.windows for rail in rails), strict=True)]
