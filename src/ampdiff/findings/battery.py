"""Battery life of a session, and the days that a change won or lost."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ampdiff.analysis.battery import Life, estimate_life, format_days
from ampdiff.analysis.cells import parse_battery
from ampdiff.analysis.compare import Comparison
from ampdiff.analysis.explain import Explanation
from ampdiff.core.errors import InputError
from ampdiff.core.meter import UNITS
from ampdiff.core.result import Result
from ampdiff.core.units import format_si
from ampdiff.findings.totals import all_explained, top_traces
from ampdiff.project.project import Project
from ampdiff.project.settings.config import BatterySettings
from ampdiff.store.sessions import Session

_SPELLINGS = {"self_discharge": "self-discharge", "cutoff": "cut-off", "pulse_sag": "pulse sag"}


def chosen_battery(project: Project, cell: str | None = None, **stated: float | None) -> BatterySettings:
    """The project's `[battery]`, under whatever the caller states."""
    if cell is not None:
        parse_battery(cell)
    given = {key: value for key, value in (stated | {"cell": cell}).items() if value is not None}
    return project.config.settings.battery.model_copy(update=given)


def battery_life(
    session: Session, battery: BatterySettings, *, meter: str | None = None, deadline: float | None = None
) -> Result:
    if battery.cell is None:
        hint = "Name one, such as cr2032 or 1200mAh, or set `cell` under [battery] in ampdiff.toml."
        raise InputError("No battery was given.", hint=hint, code="bad_arguments")
    rails = _drawing_rails(session, meter, deadline)
    # One rail of several may be meant to be off.
    unfit = [rail.unfit for rail in rails if rail.unfit and (not rail.flat or all(r.flat for r in rails))]
    if unfit:
        hint = (
            "No battery life can rest on that. Check the power, the wiring and the meter, and record again."
        )
        raise InputError(f"{session.label}: {unfit[0]}", hint=hint, code="unfit")
    life = _life(rails, battery)
    draws = " + ".join(format_si(rail.mean.value, UNITS[rail.quantity], digits=3) for rail in rails[:4])
    load = f"at {draws}{' + …' * (len(rails) > 4)}{' (simulated)' * any(r.info.simulated for r in rails)}"
    lines = [life.obstacle] if life.obstacle else []
    if life.days and life.range_days:
        low, high = map(format_days, life.range_days)
        low = low.removesuffix(" " + high.split()[-1])
        years = f", or {life.days / 365.25:.2g} years" * (730 < life.days < 36000)
        who = "With a capacitor that carries them" if life.obstacle else life.battery
        rough = "If the whole life is like this short capture: " * any(rail.too_short for rail in rails)
        lines.append(f"{rough}{who}: about {format_days(life.days)}{years} ({low} to {high}), {load}.")
    stated = (f"{_SPELLINGS.get(name, name)} {text}" for name, text in life.assumptions.items())
    lines.append(f"Assumed: {'; '.join(stated)}.")
    warnings = [
        *life.warnings,
        *(warning for rail in rails for warning in (*rail.warnings, *rail.info.warnings)),
    ]
    if any(stream.voltage_assumed for stream in session.streams.values()):
        warnings.append("The supply voltage is assumed, not measured.")
    warnings = list(dict.fromkeys([*warnings, *session.manifest.warnings]))[:5]
    return Result("\n".join(lines), {"session": session.id} | life.data(), warnings)


def battery_change(
    found: Comparison,
    baseline: Sequence[Session],
    candidate: Sequence[Session],
    battery: BatterySettings | None,
    meter: str | None = None,
) -> Result | None:
    """A sentence and figures to add to a comparison, if a battery is chosen."""
    if battery is None or battery.cell is None:
        return None
    if found.verdict == "inconclusive" or not found.basis.startswith("mean_"):
        lacking = (
            "a verdict" if found.verdict == "inconclusive" else "a mean draw, and this judges marked work"
        )
        return Result(f"Days of battery need {lacking}.", {"battery": None})
    try:
        before, after = (
            _life(_rescaled(_drawing_rails(session, meter, None), mean, found.unit), battery)
            for session, mean in ((baseline[-1], found.baseline), (candidate[-1], found.candidate))
        )
    except InputError as error:
        return Result(f"No battery life: {error}", {"battery": None})
    if before.days is None or after.days is None:
        return Result(str(after.obstacle or before.obstacle), {"battery": None})
    old, new, change = before.days, after.days, after.days - before.days
    text = f"about {format_days(new)} either way"
    if found.is_real:
        # Rounded at one place, so that the three add up as printed. A small change needs a third digit to show.
        places = (1 if abs(change) > 0.2 * old else 2) - math.floor(math.log10(min(old, new)))
        was, now = round(old, places), round(new, places)
        moved = f"{format_days(abs(now - was), 3)} {'won' if change > 0 else 'lost'}"
        text = f"{format_days(was, 3)} to {format_days(now, 3)}, {moved}"
    buffered = ", if a capacitor carries the wakes" * bool(before.obstacle or after.obstacle)
    figures = {"cell": after.battery, "baseline_days": old, "candidate_days": new, "change_days": change}
    alone = f" for {meter} alone" if meter else ""
    return Result(f"{after.battery}{alone}: {text}{buffered}.", {"battery": figures})


def _life(rails: Sequence[Explanation], battery: BatterySettings) -> Life:
    named = parse_battery(battery.cell or "")
    return estimate_life(rails, named, cutoff_v=battery.cutoff_v, efficiency=battery.efficiency)


def _drawing_rails(session: Session, meter: str | None, deadline: float | None) -> list[Explanation]:
    """Those that the battery feeds itself."""
    return all_explained(top_traces(session, meter).values(), deadline)


def _rescaled(rails: Sequence[Explanation], mean: float, unit: str) -> list[Explanation]:
    """One run's rails, at the total that the comparison found over all the runs of its side."""
    total = sum(
        rail.mean.value * (1 if UNITS[rail.quantity] == unit else rail.voltage_v or 1) for rail in rails
    )
    return [replace(rail, mean=rail.mean.scaled(mean / total if total else 0)) for rail in rails]
