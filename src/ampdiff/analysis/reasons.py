"""Picks out what explains a comparison's verdict, and what usually causes such a change."""

import math
from collections.abc import Sequence
from statistics import fmean

from ampdiff.analysis import tuning
from ampdiff.analysis.estimate import is_within
from ampdiff.analysis.families import Members, seen
from ampdiff.analysis.judgement import Change, Rule
from ampdiff.analysis.parts import Cause, Pair, Split
from ampdiff.analysis.stage_diff import How, StageChange, WakeDiff
from ampdiff.core.meter import CHARGE_UNITS, UNITS, Quantity
from ampdiff.core.notes import Amount, Note, note

_USUAL_CAUSES: dict[Cause, Note] = {
    "wake_rate": note("like_shorter_timer"),
    "new_activity": note("like_new_task"),
    "level": note("like_faster_clock"),
}
_STAGE_CAUSES: dict[How | None, Note] = {
    "longer": note("like_longer_wake"),
    "higher": note("like_higher_wake"),
    "new": note("like_new_stage"),
}
_NAMED_STAGES = 2


def headline(change: Change, basis: str, unit: str, rail: str | None = None) -> Note:
    """Gather a verdict and its figures. Name `rail` only where there are several."""
    return note(
        "verdict",
        verdict=change.verdict,
        basis=basis,
        unit=unit,
        rail=rail,
        baseline=change.baseline,
        candidate=change.candidate,
        margin=change.margin,
        change_percent=change.change_percent,
        interval_percent=change.interval_percent,
    )


def reasons(change: Change, cause: Cause | None, found: Split, quantity: Quantity, rule: Rule) -> list[Note]:
    """List the cause, and any other part that really changed."""
    if "level" in found.parts:
        return [note("steady_level_moved")] if cause else []
    notes = []
    if cause:
        share = found.parts[cause].change / change.change
        notes.append(note("main_cause", cause=cause, share=share, detail=_detail(cause, found, quantity)))
    for other, part in sorted(found.parts.items(), key=lambda item: -abs(item[1].change)):
        matters = abs(part.change) >= max(
            rule.tolerance * abs(part.baseline), tuning.MENTION_MARGINS * part.margin
        )
        if other != cause and part.is_real and matters and not _only_floor_beneath_moved(other, found):
            notes.append(note("also" if notes else "but", detail=_detail(other, found, quantity)))
    return notes


def _only_floor_beneath_moved(cause: Cause, found: Split) -> bool:
    """A wake that draws what it did adds less over a higher floor, which is no change of its own."""
    if cause != "wake_charge":
        return False
    pair = _mover(cause, found)
    old, new = pair.family.baseline, pair.family.candidate
    if not (seen(old) and seen(new)):
        return False
    return abs(_mean(new, "charge") - _mean(old, "charge")) < abs(pair.after.charge - pair.before.charge) / 2


def smaller_change(change: Change, found: Split, unit: str) -> list[Note]:
    """Mention a change that is real, though too small for a verdict, and say where it is."""
    if change.is_real or not abs(change.change) > change.margin > 0:
        return []
    along = {cause: part.change / change.change for cause, part in found.parts.items()}
    return [
        note(
            "small_change",
            change=change.change,
            margin=change.margin,
            unit=unit,
            cause=max(along, key=along.__getitem__),
        )
    ]


def too_short_to_show(found: Split, unit: str) -> list[Note]:
    """Name each regular wake that one side has, and that the other was too short or too slow to show."""
    notes = []
    for pair in found.pairs:
        if pair.rate_guessed and not pair.shared:
            in_candidate = pair.after.present
            members = pair.family.candidate if in_candidate else pair.family.baseline
            if not any(each.regular and each.is_repeated for each in seen(members)):
                continue
            period_s = 1 / (pair.after.rate if in_candidate else pair.before.rate)
            code = "baseline_cannot_show" if in_candidate else "candidate_cannot_show"
            notes.append(note(code, peak=Amount(_mean(members, "peak"), unit), period_s=period_s))
    return notes


def _mover(cause: Cause, found: Split) -> Pair:
    direction = found.parts[cause].change
    movers = [pair for pair in found.pairs if pair.shared != (cause == "new_activity")]
    movers.sort(key=lambda pair: -pair.moved(cause) * direction)
    if cause != "wake_rate":
        return movers[0]
    # A timer that changed also brings more of its dearer turns, which are activities with no period of their own.
    least = movers[0].moved(cause) * direction / tuning.ROUTINE_SWING
    timers = (pair for pair in movers if pair.moved(cause) * direction >= least and _changed_periods_s(pair))
    return next(timers, movers[0])


def _changed_periods_s(pair: Pair) -> tuple[float, float] | None:
    """Give both periods of a timer that changed. Its rate leaves out the turns that dearer wakes took."""
    sides = pair.family.baseline, pair.family.candidate
    if not all(seen(side) and all(each.beats_throughout for each in seen(side)) for side in sides):
        return None
    before_s, after_s = (_mean(side, "period_s") for side in sides)
    return None if is_within(1 + tuning.STEADY_PERIOD, before_s, after_s) else (before_s, after_s)


def _mean(members: Members, figure: str) -> float:
    return fmean(getattr(activity, figure) for activity in seen(members))


def _never_sleeps(found: Split) -> bool:
    """Say whether the baseline's regular wakes are all gone, or hidden under the new level."""
    had_beat = any(each.regular for pair in found.pairs for each in seen(pair.family.baseline))
    return had_beat and not any(pair.after.present for pair in found.pairs)


def _detail(cause: Cause, found: Split, quantity: Quantity) -> Note:
    unit = UNITS[quantity]
    if cause == "sleep_floor":
        return _floor_detail(found, unit)
    pair = _mover(cause, found)
    old = pair.family.baseline
    new = pair.family.candidate
    peak = Amount(_mean(old if seen(old) else new, "peak"), unit)
    if cause == "new_activity":
        return _activity_detail(pair, peak)
    if cause == "wake_rate" and (period_s := _beat_in_trains(pair)):
        counts = {"before": 60 * pair.before.rate, "after": 60 * pair.after.rate}
        return note("trains_changed", peak=peak, period_s=period_s, **counts)
    if cause == "wake_rate" or not (seen(old) and seen(new)):
        before_s, after_s = _changed_periods_s(pair) or (1 / pair.before.rate, 1 / pair.after.rate)
        return note("rate_changed", peak=peak, before_s=before_s, after_s=after_s)
    charges = {
        "before": Amount(_mean(old, "charge"), CHARGE_UNITS[quantity]),
        "after": Amount(_mean(new, "charge"), CHARGE_UNITS[quantity]),
    }
    if _lasts_differently(pair):
        lengths = {"before_s": _mean(old, "duration_s"), "after_s": _mean(new, "duration_s")}
        return note("length_changed", peak=peak, **charges, **lengths)
    if math.isclose(_mean(old, "peak"), _mean(new, "peak"), rel_tol=tuning.UNCHANGED_PEAK):
        return note("charge_changed", peak=peak, **charges)
    return note("peak_changed", peak=peak, new_peak=Amount(_mean(new, "peak"), unit), **charges)


def _beat_in_trains(pair: Pair) -> float | None:
    """Give the period of a wake that keeps it on both sides, and only pauses for more or less of the time."""
    every = seen([*pair.family.baseline, *pair.family.candidate])
    periods_s = [each.period_s for each in every if each.regular and each.period_s]
    if len(periods_s) < len(every):
        return None
    is_kept = max(periods_s) < (1 + tuning.STEADY_PERIOD) * min(periods_s)
    pauses = min(pair.before.rate, pair.after.rate) * max(periods_s) < tuning.BEAT_SHARE
    return fmean(periods_s) if is_kept and pauses else None


def _floor_detail(found: Split, unit: str) -> Note:
    floor = found.parts["sleep_floor"]
    code = "floor_rose" if floor.change > 0 else "floor_fell"
    if found.floor_steps:
        code = "floor_steps"
    if _never_sleeps(found):
        code = "no_longer_sleeps"
    return note(code, before=Amount(floor.baseline, unit), after=Amount(floor.candidate, unit))


def _activity_detail(pair: Pair, peak: Amount) -> Note:
    is_new = bool(seen(pair.family.candidate))
    members = pair.family.candidate if is_new else pair.family.baseline
    duration_s = _mean(members, "duration_s")
    if _mean(members, "count") <= 1:
        return note("new_lone_wake" if is_new else "lone_wake_gone", peak=peak, duration_s=duration_s)
    period_s = 1 / (pair.after.rate if is_new else pair.before.rate)
    return note("new_wake" if is_new else "wake_gone", peak=peak, duration_s=duration_s, period_s=period_s)


def _lasts_differently(pair: Pair) -> bool:
    """Whether its length, more than its height, changed its charge."""
    if not (seen(pair.family.baseline) and seen(pair.family.candidate)):
        return False
    longer = _mean(pair.family.candidate, "duration_s") / _mean(pair.family.baseline, "duration_s") - 1
    return longer / (pair.after.charge / pair.before.charge - 1 or 1.0) > 0.5


def usual_cause(cause: Cause | None, change: Change, found: Split, wakes: Sequence[WakeDiff]) -> Note | None:
    if cause is None or change.verdict != "worse":
        return None
    if cause == "sleep_floor":
        if _never_sleeps(found):
            return note("like_busy_loop")
        return floor_cause(found.parts[cause])
    if cause == "wake_rate" and _beat_in_trains(_mover(cause, found)):
        return note("like_longer_trains")
    if cause == "wake_charge":
        whole = "like_longer_wake" if _lasts_differently(_mover(cause, found)) else "like_higher_wake"
        has_stages = any(len(wake.stages) > 1 for wake in wakes[:1])
        return stage_cause(wakes) if has_stages else note(whole)
    return _USUAL_CAUSES[cause]


def floor_cause(floor: Change) -> Note:
    return note("like_leak" if floor.change < tuning.LEAK_A else "like_peripheral_on")


def changed_stages(wakes: Sequence[WakeDiff], quantity: Quantity) -> list[Note]:
    """Say which stages differ, and that the rest do not."""
    notes = []
    for wake in wakes:
        changed = wake.changed
        if len(wake.stages) == 1 or not changed:
            continue
        peak = Amount(wake.activity.peak, UNITS[quantity]) if len(wakes) > 1 else None
        told = [_stage_note(stage, quantity, peak) for stage in changed[:_NAMED_STAGES]]
        if len(changed) > _NAMED_STAGES:
            told.append(note("more_stages_differ", count=len(changed) - _NAMED_STAGES))
        if wake.is_lone and not _is_one_plain_change(changed):
            told.append(note("stage_may_be_chance"))
        elif len(changed) <= _NAMED_STAGES and len(changed) < len(wake.stages):
            rest = [stage for stage in wake.stages if not stage.how]
            is_settled = all(stage.verdict == "same" for stage in rest)
            told.append(note("other_stages_same" if is_settled else "no_other_stage_differs"))
        notes.append(note("stages_changed", stages=tuple(told)))
    return notes


def _is_one_plain_change(changed: Sequence[StageChange]) -> bool:
    """Between lone wakes, stages that come, go or change together may only have been cut elsewhere."""
    return len(changed) == 1 and changed[0].is_real and changed[0].how not in ("new", "gone")


def _stage_note(stage: StageChange, quantity: Quantity, peak: Amount | None) -> Note:
    shown = stage.before or stage.after
    assert shown is not None
    new = stage.after or shown
    return note(
        "stage_changed",
        how=stage.how,
        wake_peak=peak,
        label=new.label or shown.label,
        offset_s=new.offset_s,
        level=Amount(shown.level, UNITS[quantity]),
        new_level=Amount(new.level, UNITS[quantity]),
        duration_s=shown.duration_s,
        new_duration_s=new.duration_s,
        change=Amount(stage.change, CHARGE_UNITS[quantity]),
        margin=stage.margin,
    )


def stage_cause(wakes: Sequence[WakeDiff]) -> Note | None:
    """Name the usual cause of what happened to the stage that rose most. With none, nothing is guessed."""
    for wake in wakes:
        for stage in wake.changed:
            if stage.change > 0 and stage.how in _STAGE_CAUSES:
                return _STAGE_CAUSES["longer" if _has_longer_pulses(stage, wake) else stage.how]
    return None


def _has_longer_pulses(stage: StageChange, wake: WakeDiff) -> bool:
    """A train of packets also rises where each lasts longer in its slot."""
    if not (stage.how == "higher" and stage.before and stage.after):
        return False
    duty, swing = wake.before.pulses(stage.before)
    new_duty, _ = wake.after.pulses(stage.after)
    return (new_duty - duty) * swing > (stage.after.level - stage.before.level) / 2


def time_and_draw(energy: Change, time: Change) -> list[Note]:
    """Say whether marked work changed in cost through its length or its draw."""
    if not (energy.is_real and energy.baseline > 0):
        return []
    stretch = time.candidate / time.baseline
    draw = energy.candidate / energy.baseline / stretch - 1
    return [
        note("time_and_draw", before_s=time.baseline, after_s=time.candidate, longer=stretch - 1, draw=draw)
    ]
