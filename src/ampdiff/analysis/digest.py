"""What was unusual in a session, and when."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ampdiff.analysis.activity import Activity, Setting
from ampdiff.analysis.estimate import block_means
from ampdiff.analysis.phases import Step, floor_series, period_steps
from ampdiff.analysis.survey import Tiles
from ampdiff.analysis.wording import CHARGE_UNITS, percent
from ampdiff.core.blocks import Floats, Marker
from ampdiff.core.meter import UNITS
from ampdiff.core.units import format_duration, format_si

Kind = Literal[
    "level_shift", "period_shift", "began", "stopped", "missed", "stuck", "unusual", "gap", "drift"
]

_MOST_FINDINGS = 20
_MOST_SHIFTS = 4
#: With fewer wakes than this there is no routine to depart from.
_ROUTINE = 8
#: In less time than this, a moving level is the meter or a capacitor settling.
_SHORTEST_S = 10.0


@dataclass(frozen=True)
class Finding:
    kind: Kind
    time_s: float
    text: str
    #: Roughly the share of the session's charge that it moved or hid. The digest is sorted by it.
    weight: float


def digest(
    activities: Sequence[Activity], tiles: Tiles, floor_steps: Sequence[Step], setting: Setting
) -> list[Finding]:
    routine = [activity for activity in activities if activity.count >= _ROUTINE]
    found = [*_level_changes(tiles, floor_steps, bool(activities), setting), *_gaps(setting)]
    for activity in routine:
        sampling = activity.sampling
        elusive = sampling and sampling.single and (sampling.missed or sampling.bias > 0.1)
        doubt = ", unless it only fell between the meter's samples" if elusive else ""
        found += [
            replace(each, text=each.text + doubt) for each in _broken_beat(activity, activities, setting)
        ]
    if routine:
        found += _oddities(activities, routine, setting)
    return sorted(found, key=lambda finding: -finding.weight)[:_MOST_FINDINGS]


def _level_changes(tiles: Tiles, steps: Sequence[Step], sleeps: bool, setting: Setting) -> Iterator[Finding]:
    if setting.trace.duration_s < _SHORTEST_S:
        return
    name, unit = "the floor" if sleeps else "the level", UNITS[setting.quantity]
    charge = abs(setting.charge) or 1.0

    def moved(before: float, after: float) -> str:
        return f"from {format_si(before, unit, digits=3)} to {format_si(after, unit, digits=3)}"

    shifts = []
    for step, following in zip(steps, [*(step.time_s for step in steps[1:]), setting.end_s], strict=False):
        verb = "rose" if step.after > step.before else "fell"
        weight = 0.01 + abs(step.after - step.before) * abs(following - step.time_s) / charge
        shifts.append(
            Finding("level_shift", step.time_s, f"{name} {verb} {moved(step.before, step.after)}", weight)
        )
    shifts.sort(key=lambda shift: -shift.weight)
    if len(shifts) > _MOST_SHIFTS:
        shifts[0] = replace(shifts[0], text=f"{shifts[0].text}, one of {len(shifts)} shifts")
    yield from shifts[:_MOST_SHIFTS]
    _, levels, seconds = floor_series(tiles)
    if steps or len(levels) < 100:
        return
    means, _ = block_means(levels, seconds, 12)
    change = float(means[-1] - means[0])
    if abs(change) > max(0.05 * abs(means[0]), 4 * float(np.diff(means).std())):
        text = f"{name} drifted {moved(means[0], means[-1])} from here to the end"
        yield Finding("drift", setting.start_s, text, abs(change) * float(seconds.sum()) / 2 / charge)


def _gaps(setting: Setting) -> Iterator[Finding]:
    if lengths := [gap.end_s - gap.start_s for gap in setting.gaps]:
        longest = setting.gaps[int(np.argmax(lengths))]
        reason = textwrap.shorten(longest.reason, 90, placeholder="…").rstrip(".")
        text = f"no data for {format_duration(max(lengths))} ({reason})"
        if len(lengths) > 1:
            text += f", the longest of {len(lengths)} gaps, {format_duration(sum(lengths))} in all"
        yield Finding("gap", longest.start_s, text, sum(lengths) / setting.trace.duration_s)


def _broken_beat(activity: Activity, activities: Sequence[Activity], setting: Setting) -> Iterator[Finding]:
    name = f"the {format_si(activity.peak, UNITS[setting.quantity], digits=2)} wake"
    span_s = setting.end_s - setting.start_s
    changes = period_steps(activity.wakes, setting.bin_s)
    for step, following in zip(
        changes, [*(step.time_s for step in changes[1:]), setting.end_s], strict=False
    ):
        text = f"{name} went from every {format_duration(step.before)} to every {format_duration(step.after)}"
        extra = abs(1 / step.after - 1 / step.before) * (following - step.time_s) / activity.count
        yield Finding("period_shift", step.time_s, text, 0.01 + activity.share * extra)
    if not (activity.regular and activity.period_s):
        return
    starts, period_s = activity.wakes["start_s"], activity.period_s
    first_s, last_s, end_s = setting.seen_s(np.array([starts[0], starts[-1], setting.end_s]))
    if first_s > max(5 * period_s, end_s / 20):
        text = f"{name} began to come, every {format_duration(period_s)}"
        yield Finding("began", float(starts[0]), text, 0.01 + activity.share)
    if activity.stopped:
        text = f"{name} stopped, and did not return in the last {format_duration(end_s - last_s)}"
        yield Finding("stopped", float(starts[-1]) + period_s, text, 0.05 + float(end_s - last_s) / span_s)
    if changes:
        return
    missed = _missed(activity, activities, setting)
    if count := int(missed.sum()):
        worst = int(missed.argmax())
        text = f"{name} was missed " + ("once" if missed[worst] == 1 else f"{missed[worst]:.0f} times")
        text += f" ({count} in all, in {np.count_nonzero(missed)} places)" if count > missed[worst] else ""
        yield Finding("missed", float(starts[worst]) + period_s, text, 0.005 + count / activity.count / 2)


def _missed(activity: Activity, activities: Sequence[Activity], setting: Setting) -> Floats:
    """How many are missing after each occurrence. A gap, or a larger wake in its place, may have hidden one."""
    starts, period_s = activity.wakes["start_s"], activity.period_s or 1.0
    intervals = np.diff(starts)
    slack_s = 3 * setting.bin_s + 5 * float(np.median(np.abs(intervals - period_s)))
    late = (intervals > max(1.6 * period_s, period_s + slack_s)) & (
        intervals - np.diff(setting.seen_s(starts)) < period_s / 100
    )
    due = starts[:-1] + period_s
    for other in activities:
        if other is not activity:
            spans = other.wakes
            before = np.searchsorted(spans["start_s"], due + slack_s) - 1
            late &= (before < 0) | (spans["end_s"][before] < due - slack_s)
    return np.where(late, np.round(intervals / period_s) - 1, 0)


def _oddities(
    activities: Sequence[Activity], routine: Sequence[Activity], setting: Setting
) -> Iterator[Finding]:
    usual = max(routine, key=lambda activity: activity.share)
    rare = max(2, usual.count // 100)
    logs = [marker for marker in setting.trace.markers() if marker.kind == "log"]
    for activity in activities:
        on_schedule = activity.regular and activity.count >= 4
        if activity is usual or activity.count > rare or on_schedule or activity.charge < 2.5 * usual.charge:
            continue
        wake = activity.wakes[activity.wakes["excess"].argmax()]
        start_s, end_s = float(wake["start_s"]), float(wake["end_s"])
        length_s = activity.duration_s if activity.count == 1 else end_s - start_s
        overlong = length_s > (10 if usual.regular else 100) * max(usual.duration_s, setting.bin_s)
        stuck = overlong and activity.peak < 2 * usual.peak
        cost = format_si(float(wake["excess"]), CHARGE_UNITS[setting.quantity], digits=3)
        text = "stuck awake for" if stuck else "an unusual wake of"
        text += f" {format_duration(length_s)}, {cost}"
        text += ", to the end" if end_s >= setting.end_s - setting.bin_s else ""
        text += f", the worst of {activity.count}" if activity.count > 1 else ""
        text += f" ({percent(activity.share)} of the total){_printed(logs, start_s, end_s)}"
        yield Finding("stuck" if stuck else "unusual", start_s, text, 0.01 + activity.share)


def _printed(logs: Sequence[Marker], start_s: float, end_s: float) -> str:
    """A line arrives a little after the work that it tells of."""
    lines = [marker for marker in logs if start_s - 0.1 <= marker.time_s <= end_s + 0.3]
    first = min(lines, key=lambda marker: abs(marker.time_s - start_s), default=None)
    return f"; the firmware printed {first.label[:60]!r}" if first else ""
