"""Adds the explanations of several rails into one for the whole device."""

from collections.abc import Sequence
from dataclasses import replace

from ampdiff.analysis.estimate import total
from ampdiff.analysis.explain import Explanation
from ampdiff.analysis.sections import Window


def combined(rails: Sequence[Explanation]) -> Explanation:
    """The rails must not feed one another, and must be explained in one quantity."""
    if len(rails) == 1:
        return rails[0]
    mean = total(rail.mean for rail in rails)
    activities = [
        replace(activity, share=activity.share * rail.mean.value / (mean.value or 1.0))
        for rail in rails
        for activity in rail.activities
    ]
    # A rail that is switched off may be meant to be; the device is dead only if every rail is.
    unfit = [rail.unfit for rail in rails if rail.unfit and not rail.flat]
    return replace(
        max(rails, key=lambda rail: rail.mean.value if rail.sample_s else -1.0),
        mean=mean,
        floor=total(rail.floor or rail.mean for rail in rails) if activities else None,
        activities=sorted(activities, key=lambda activity: -activity.share),
        profile=(),
        windows=_summed_windows(rails),
        unfit=unfit[0] if unfit else rails[0].unfit if all(rail.flat for rail in rails) else None,
        too_short=any(rail.too_short for rail in rails),
        warnings=[warning for rail in rails for warning in rail.warnings],
        shortfalls=[shortfall for rail in rails for shortfall in rail.shortfalls],
        voltage_v=rails[0].voltage_v,
        resolution=min(rail.resolution for rail in rails),
        blind_step=max(rail.blind_step for rail in rails),
    )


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
