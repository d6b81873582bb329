"""Battery life of a session, and the days that a change won or lost."""

from collections.abc import Sequence
from dataclasses import replace

from ampdiff.analysis import tuning
from ampdiff.analysis.battery import Life, estimate_life
from ampdiff.analysis.comparison import Comparison
from ampdiff.analysis.estimate import total
from ampdiff.analysis.explanation import Explanation
from ampdiff.answers.battery import BatteryLife, Lifetime
from ampdiff.answers.comparison import BatteryChange
from ampdiff.core.errors import InputError
from ampdiff.core.meter import UNITS
from ampdiff.core.notes import Amount, Note, UnanswerableError, error_note, note, verbatim
from ampdiff.findings.caveats import labels_of
from ampdiff.findings.totals import adds_currents, all_explained, top_traces
from ampdiff.findings.what_if import suppose
from ampdiff.project.project import Project
from ampdiff.project.settings.battery import BatterySettings, parse_battery
from ampdiff.store.sessions import Session
from ampdiff.text.notes import input_error, say


def chosen_battery(project: Project, cell: str | None = None, **stated: float | None) -> BatterySettings:
    """Give the project's `[battery]`, under whatever the caller states."""
    if cell is not None:
        parse_battery(cell)
    given = {key: value for key, value in (stated | {"cell": cell}).items() if value is not None}
    return project.config.settings.battery.model_copy(update=given)


def battery_life(
    session: Session,
    battery: BatterySettings,
    *,
    meter: str | None = None,
    what_if: Sequence[str] = (),
    deadline: float | None = None,
) -> BatteryLife:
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
        raise InputError(f"{session.label}: {say(unfit[0])}", hint=hint, code="unfit")
    measured = _battery_life(session, rails, battery)
    if not what_if:
        return measured
    if len({rail.quantity for rail in rails}) > 1 or not adds_currents(
        list(top_traces(session, meter).values())
    ):
        rails = all_explained(top_traces(session, meter).values(), deadline, "power_w")
    supposed, has_unknown_peak = suppose(rails, what_if)
    life = _battery_life(session, supposed, battery)
    figures = {key: getattr(measured, key) for key in Lifetime.key_types()}
    caveats = (*life.caveats, note("added_peak_unknown")) if has_unknown_peak else life.caveats
    return replace(life, what_if=tuple(what_if), as_measured=Lifetime(**figures), caveats=caveats)


def _battery_life(session: Session, routines: Sequence[Explanation], battery: BatterySettings) -> BatteryLife:
    rails = [_over_all_episodes(rail) for rail in routines]
    life = _life(rails, battery)
    caveats = list(life.warnings)
    for rail in rails:
        caveats += [*rail.caveats, *verbatim(rail.info.warnings)]
    caveats += [
        note("episodes_as_seen", routine=Amount(rail.mean.value, UNITS[rail.quantity]))
        for rail in routines
        if _does_much_else(rail)
    ]
    labels = labels_of(session.streams.values())
    if "assumed" in labels:
        caveats.append(note("voltage_assumed"))
    return BatteryLife(
        session=session.id,
        battery=life.battery,
        life_days=life.days,
        range_days=life.range_days,
        battery_current_a=life.current_a,
        assumptions=life.assumptions,
        draws=tuple(Amount(rail.mean.value, UNITS[rail.quantity]) for rail in rails),
        obstacle=life.obstacle,
        too_short=any(rail.too_short or rail.off_may_be_sleep for rail in rails),
        caveats=(*caveats, *verbatim(session.manifest.warnings)),
        labels=labels,
    )


def battery_change(
    found: Comparison, baseline: Session, candidate: Session, battery: BatterySettings, meter: str | None
) -> tuple[BatteryChange | None, Note | None]:
    """Give the days that a change won or lost, and the note that says so or says why there are none."""
    if found.verdict == "inconclusive":
        return None, note("days_need_verdict")
    if not found.judges_mean:
        return None, note("days_need_mean")
    try:
        old_rails = _drawing_rails(baseline, meter, None)
        new_rails = _drawing_rails(candidate, meter, None)
        if any(map(_does_much_else, [*old_rails, *new_rails])):
            return None, note("days_need_one_routine")
        sides = (
            _rescaled(old_rails, found.baseline, found.unit),
            _rescaled(new_rails, found.candidate, found.unit),
        )
        # A capacitor on one side alone would make the heavier load last longer.
        buffered = any(_life(rails, battery).needs_capacitor for rails in sides)
        before, after = (_life(rails, battery, has_capacitor=buffered) for rails in sides)
    except InputError as error:
        return None, note("no_battery_life", error=error_note(error))
    if before.days is None or after.days is None:
        return None, after.obstacle or before.obstacle
    change = BatteryChange(
        cell=after.battery,
        baseline_days=before.days,
        candidate_days=after.days,
        change_days=after.days - before.days,
    )
    return change, note(
        "battery_days",
        battery=after.battery,
        meter=meter,
        old=before.days,
        new=after.days,
        is_real=found.is_real,
        buffered=buffered,
    )


def _does_much_else(rail: Explanation) -> bool:
    return sum(other.share for other in rail.others) >= tuning.LARGE_PART


def _over_all_episodes(rail: Explanation) -> Explanation:
    """Weigh each way of running by its time. The routine alone is the quietest, and would promise too much."""
    kinds = [rail, *rail.others]
    running_s = sum(kind.routine_s for kind in kinds)
    if not rail.others or not running_s:
        return rail
    return replace(
        rail,
        mean=total(kind.mean.scaled(kind.routine_s / running_s) for kind in kinds),
        activities=[activity for _, activity in rail.every_activity],
    )


def _life(rails: Sequence[Explanation], battery: BatterySettings, *, has_capacitor: bool = False) -> Life:
    named = parse_battery(battery.cell or "")
    try:
        return estimate_life(
            rails,
            named,
            cutoff_v=battery.cutoff_v,
            efficiency=battery.efficiency,
            has_capacitor=has_capacitor,
        )
    except UnanswerableError as error:
        raise input_error(error) from None


def _drawing_rails(session: Session, meter: str | None, deadline: float | None) -> list[Explanation]:
    """Explain the rails that the battery feeds itself."""
    return all_explained(top_traces(session, meter).values(), deadline)


def _rescaled(rails: Sequence[Explanation], mean: float, unit: str) -> list[Explanation]:
    """Scale one run's rails to the total that the comparison found over all the runs of its side."""
    summed = sum(
        rail.mean.value * (1 if UNITS[rail.quantity] == unit else rail.voltage_v or 1) for rail in rails
    )
    return [replace(rail, mean=rail.mean.scaled(mean / summed if summed else 0)) for rail in rails]
