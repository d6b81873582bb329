"""The few figures of one run by which a bench's history judges it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import fmean

from ampdiff.analysis import tuning
from ampdiff.analysis.by_episodes import EPISODE_BASES, EPISODE_CHARGE_BASES, STARTUP_BASES
from ampdiff.analysis.by_retries import TYPICAL_BASES
from ampdiff.analysis.by_routine import WAKE_BASES, holds_one_wake, lone_wake_charge
from ampdiff.analysis.by_windows import WINDOW_BASES, paces_itself
from ampdiff.analysis.comparison import FLOOR_BASES, MEAN_BASES
from ampdiff.analysis.cycles import shows_only_sleep, slowest_cycle_s
from ampdiff.analysis.explanation import Explanation
from ampdiff.analysis.retries import set_retries_apart
from ampdiff.analysis.sections import by_label
from ampdiff.core.meter import CHARGE_UNITS, UNITS, Quantity


@dataclass(frozen=True)
class Part:
    """One figure that can make a verdict."""

    basis: str
    unit: str
    rail: str | None = None
    #: Whether a run without it cannot be judged against runs that have it.
    is_needed: bool = True

    @property
    def is_level(self) -> bool:
        return self.unit in UNITS.values()


@dataclass(frozen=True, kw_only=True)
class Figures:
    quantity: Quantity
    #: The weightiest first. Their values are positive.
    parts: list[tuple[Part, float]]
    mean: float
    mean_error: float
    #: How far its level wandered within the run, as a share of the mean.
    wander: float
    #: The floor, or the level of a steady load.
    rest: float
    sleeps: bool
    startup: float | None
    startup_share: float
    #: Of the costliest activity.
    wake_rate: float
    wake_charge: float
    voltage_v: float | None
    routine_s: float
    cycle_s: float | None
    only_sleeps: bool
    keeps_waking: bool
    #: No verdict may rest on it.
    is_unfit: bool
    #: The same, as if its routine were the higher floor on which it ends.
    ending: "Figures | None" = None

    def value(self, part: Part) -> float | None:
        return next((value for own, value in self.parts if own == part), None)


def figures_of(run: Explanation, rails: Mapping[str, Explanation]) -> Figures:
    """`run` is the total, and `rails` are all that were measured."""
    parts = [*_main_parts(run)]
    if run.startup:
        parts.append((Part(STARTUP_BASES[run.quantity], CHARGE_UNITS[run.quantity]), run.startup.charge))
    if others := [kind for kind in run.others if kind.share >= tuning.LARGE_PART]:
        level = fmean([kind.mean.value for kind in others], [kind.routine_s for kind in others])
        charge = level * math.fsum(kind.routine_s for kind in others)
        by_charge = Part(EPISODE_CHARGE_BASES[run.quantity], CHARGE_UNITS[run.quantity], is_needed=False)
        parts.append((by_charge, charge))
        parts.append((Part(EPISODE_BASES[run.quantity], UNITS[run.quantity], is_needed=False), level))
    for name, rail in rails.items() if len(rails) > 1 else ():
        if not rail.unfit:
            parts.append((Part(MEAN_BASES[rail.quantity], UNITS[rail.quantity], name), rail.mean.value))
    main = run.activities[0] if run.activities else None
    return Figures(
        quantity=run.quantity,
        parts=[(part, value) for part, value in parts if value > 0],
        mean=run.mean.value,
        mean_error=run.mean.error,
        wander=run.mean.wander / abs(run.mean.value or 1.0),
        rest=run.rest.value,
        sleeps=run.sleep is not None,
        startup=run.startup.charge if run.startup else None,
        startup_share=run.startup.share if run.startup else 0.0,
        wake_rate=main.rate.value if main else 0.0,
        wake_charge=main.excess.value if main else 0.0,
        voltage_v=run.voltage_v,
        routine_s=run.routine_s,
        cycle_s=slowest_cycle_s(run),
        only_sleeps=shows_only_sleep(run),
        keeps_waking=slowest_cycle_s(run) is not None and not all(each.stopped for each in run.activities),
        is_unfit=bool(run.unfit or run.blackout_s),
        ending=_ending(run, rails),
    )


def _ending(run: Explanation, rails: Mapping[str, Explanation]) -> Figures | None:
    last = run.raised_ending
    if last is None or last.mean.value <= run.mean.value or len(rails) > 1:
        return None
    return figures_of(replace(last, startup=run.startup, unfit=run.unfit), rails)


def _main_parts(run: Explanation) -> list[tuple[Part, float]]:
    """Choose as a comparison does: marked work, else a lone wake and the floor, else the average."""
    unit = UNITS[run.quantity]
    if windows := [each for each in run.windows if each.coverage >= tuning.LEAST_COVERAGE]:
        cost = "energy_j" if all(each.energy_j is not None for each in windows) else "charge_c"
        is_counted = all(each.operations for each in windows)
        costs = (
            fmean(getattr(each, cost) / (each.operations if is_counted else 1) for each in alike)
            for alike in by_label(windows).values()
        )
        return [(Part(*WINDOW_BASES[cost, is_counted]), math.fsum(costs)), *_beside_marked_work(run)]
    if holds_one_wake(run) and not shows_only_sleep(run):
        wake = Part(WAKE_BASES[run.quantity], CHARGE_UNITS[run.quantity])
        return [(wake, lone_wake_charge(run).value), (Part(FLOOR_BASES[run.quantity], unit), run.rest.value)]
    parts = [(Part(MEAN_BASES[run.quantity], unit), run.mean.value)]
    if not shows_only_sleep(run) and (retries := set_retries_apart(run)):
        parts.append((Part(TYPICAL_BASES[run.quantity], unit, is_needed=False), retries.typical.mean.value))
    return parts


def _beside_marked_work(run: Explanation) -> list[tuple[Part, float]]:
    unit = UNITS[run.quantity]
    if paces_itself(run):
        return [(Part(MEAN_BASES[run.quantity], unit, is_needed=False), run.mean.value)]
    return [(Part(FLOOR_BASES[run.quantity], unit, is_needed=False), run.floor.value)] if run.floor else []
