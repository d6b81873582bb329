"""What was unusual in a session, and when."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.activity import Activity, Setting
from ampdiff.analysis.estimate import batch_means
from ampdiff.analysis.excerpt import ELSEWHERE
from ampdiff.analysis.kinds import bursts_of
from ampdiff.analysis.phases import Step, floor_series, period_steps
from ampdiff.analysis.survey import Tiles
from ampdiff.analysis.wakes import Mask
from ampdiff.core.blocks import Floats, Marker
from ampdiff.core.meter import CHARGE_UNITS, UNITS
from ampdiff.core.notes import Amount, Note, note

Kind = Literal[
    "level_shift", "period_shift", "began", "stopped", "missed", "stuck", "unusual", "gap", "drift"
]

MOST_FINDINGS = 20
_MOST_SHIFTS = 4
#: The readings are looked at in so many places where a wake seems to be missing.
_MOST_LOOKS = 12
_DRIFT_BATCHES = 12
_FEWEST_DRIFT_TILES = 100
#: What a finding weighs even if it moved no charge; and one of a device that may have died.
_NOTICE = 0.01
_ALARM = 0.05
_LONGEST_REASON = 90
_LONGEST_QUOTE = 60
#: How long before a wake, and after it, a log line may tell of it.
_LOG_LEAD_S = 0.1
_LOG_LAG_S = 0.3


@dataclass(frozen=True)
class Finding:
    kind: Kind
    time_s: float
    #: What happened, then whatever qualifies it.
    notes: tuple[Note, ...]
    #: Roughly the share of the session's charge that it moved or hid. The digest is sorted by it.
    weight: float


def digest(
    activities: Sequence[Activity], tiles: Tiles, floor_steps: Sequence[Step], setting: Setting
) -> list[Finding]:
    routine = [activity for activity in activities if activity.count >= tuning.ROUTINE_WAKES]
    found = [*_level_changes(tiles, floor_steps, bool(activities), setting), *_gaps(setting)]
    for activity in routine:
        sampling = activity.sampling
        elusive = sampling and sampling.single and (sampling.missed or sampling.bias)
        doubts = (note("between_samples"),) if elusive else ()
        for finding in _broken_beat(activity, activities, setting):
            found.append(replace(finding, notes=finding.notes + doubts))
    if routine:
        found += _oddities(activities, routine, setting)
        found += filter(None, (_costly_wakes(activity, setting) for activity in routine))
    return sorted(found, key=lambda finding: -finding.weight)[:MOST_FINDINGS]


def _level_changes(tiles: Tiles, steps: Sequence[Step], sleeps: bool, setting: Setting) -> Iterator[Finding]:
    if setting.trace.duration_s < tuning.SHORTEST_DRIFT_S:
        return
    unit = UNITS[setting.quantity]
    charge = abs(setting.charge) or 1.0
    shifts = []
    for step, following in zip(steps, [*(step.time_s for step in steps[1:]), setting.end_s], strict=False):
        # A lone step lasts, and so weighs as much however late it came.
        lasts_s = following - (step.time_s if len(steps) > 1 else setting.start_s)
        weight = _NOTICE + abs((step.after - step.before) * lasts_s) / charge
        moved = shift_note(step, unit, sleeps)
        shifts.append(Finding("level_shift", step.time_s, (moved,), weight))
    shifts.sort(key=lambda shift: -shift.weight)
    if len(shifts) > _MOST_SHIFTS:
        shifts[0] = replace(shifts[0], notes=(*shifts[0].notes, note("one_of_shifts", count=len(shifts))))
    yield from shifts[:_MOST_SHIFTS]
    times_s, levels, seconds = floor_series(tiles)
    if steps or len(levels) < _FEWEST_DRIFT_TILES:
        return
    means, _ = batch_means(levels, seconds, _DRIFT_BATCHES)
    change = float(means[-1] - means[0])
    scatter = max(float(np.diff(means).std()), setting.hum_bias)
    if abs(change) > max(tuning.LEAST_SHIFT * abs(means[0]), tuning.DRIFT_EVIDENCE * scatter):
        code = "floor_drifted" if sleeps else "level_drifted"
        drifted = note(code, before=Amount(float(means[0]), unit), after=Amount(float(means[-1]), unit))
        # It begins with the last batch that is still at the first level.
        begun = np.flatnonzero((means - means[0]) / change > tuning.DRIFT_BEGUN)
        start_s = float(times_s[max(int(begun[0]) - 1, 0) * len(times_s) // len(means)])
        yield Finding("drift", start_s, (drifted,), abs(change) * float(seconds.sum()) / 2 / charge)


def shift_note(step: Step, unit: str, sleeps: bool) -> Note:
    if step.after > step.before:
        code = "floor_rose" if sleeps else "level_rose"
    else:
        code = "floor_fell" if sleeps else "level_fell"
    return note(code, before=Amount(step.before, unit), after=Amount(step.after, unit))


def _gaps(setting: Setting) -> Iterator[Finding]:
    gaps = [gap for gap in setting.gaps if gap.reason != ELSEWHERE]
    if lengths := [gap.end_s - gap.start_s for gap in gaps]:
        longest = gaps[int(np.argmax(lengths))]
        reason = textwrap.shorten(longest.reason, _LONGEST_REASON, placeholder="…").rstrip(".")
        notes = [note("gap", duration_s=max(lengths), reason=reason)]
        if len(lengths) > 1:
            notes.append(note("longest_gap", count=len(lengths), total_s=sum(lengths)))
        yield Finding("gap", longest.start_s, tuple(notes), sum(lengths) / setting.trace.duration_s)


def _broken_beat(activity: Activity, activities: Sequence[Activity], setting: Setting) -> Iterator[Finding]:
    peak = Amount(activity.peak, UNITS[setting.quantity])
    span_s = setting.end_s - setting.start_s
    changes = period_steps(activity.wakes, setting.bin_s)
    changes = [step for step in changes if not _is_masking(step, activity, activities, setting)]
    if len(changes) > 2 * tuning.MOST_OCCURRENCES:
        # It goes to and fro as a routine, as a node polls faster after each report.
        return
    for step, following in zip(
        changes, [*(step.time_s for step in changes[1:]), setting.end_s], strict=False
    ):
        shifted = note("period_shift", peak=peak, before_s=step.before, after_s=step.after)
        extra = abs(1 / step.after - 1 / step.before) * (following - step.time_s) / activity.count
        yield Finding("period_shift", step.time_s, (shifted,), _NOTICE + activity.share * extra)
    if not (activity.regular and activity.period_s):
        return
    starts, period_s = activity.wakes["start_s"], activity.period_s
    first_s, last_s, end_s = setting.seen_s(np.array([starts[0], starts[-1], setting.end_s]))
    pause_s = tuning.SKIPPED_TURN * float(np.diff(setting.seen_s(starts)).max())
    if first_s > max(tuning.BEGAN_PERIODS * period_s, tuning.BEGAN_SHARE * end_s, pause_s):
        began = note("wake_began", peak=peak, period_s=period_s)
        yield Finding("began", float(starts[0]), (began,), _NOTICE + activity.share)
    if activity.stopped:
        stopped = note("wake_stopped", peak=peak, silent_s=float(end_s - last_s))
        yield Finding(
            "stopped", float(starts[-1]) + period_s, (stopped,), _ALARM + float(end_s - last_s) / span_s
        )
    if changes:
        return
    missed = _missed(activity, activities, setting)
    count = int(missed.sum())
    if count and activity.beats_throughout and not _comes_in_trains(starts):
        worst = int(missed.argmax())
        notes = [note("wake_missed", peak=peak, count=int(missed[worst]))]
        if count > missed[worst]:
            notes.append(note("missed_elsewhere", count=count, places=int(np.count_nonzero(missed))))
        weight = _NOTICE / 2 + count / activity.count / 2
        yield Finding("missed", float(starts[worst]) + period_s, tuple(notes), weight)


def _comes_in_trains(starts_s: Floats) -> bool:
    bursts = bursts_of(starts_s)
    return bool(bursts and bursts.is_pattern)


def _missed(activity: Activity, activities: Sequence[Activity], setting: Setting) -> Floats:
    """How many are missing after each occurrence. A gap, or a larger wake in its place, may have hidden one."""
    starts, period_s = activity.wakes["start_s"], activity.period_s or 1.0
    intervals = np.diff(starts)
    slack_s = tuning.MISSED_BINS * setting.bin_s + tuning.MISSED_DEVIATIONS * float(
        np.median(np.abs(intervals - period_s))
    )
    late = (intervals > max(tuning.MISSED_PERIODS * period_s, period_s + slack_s)) & (
        intervals - np.diff(setting.seen_s(starts)) < period_s / 100
    )
    late &= ~_is_hidden(starts[:-1] + period_s, slack_s, activity, activities, setting)
    places = np.flatnonzero(late)[:_MOST_LOOKS]
    came = [_has_come(float(starts[at]) + period_s, slack_s, activity, setting) for at in places]
    late[places] = np.logical_not(came)
    # A wake that hardly clears the noise is often overlooked, and so it will be in the other places.
    is_faint = sum(came) > _MOST_LOOKS / 2
    return np.where(late & (not is_faint), np.round(intervals / period_s) - 1, 0)


def _has_come(due_s: float, slack_s: float, activity: Activity, setting: Setting) -> bool:
    """Say whether the readings rise about as the wake does when it was due, and not only in a regulator's pulse."""
    turn = setting.trace.window(due_s - slack_s, due_s + activity.duration_s + slack_s)
    stats = turn.stats(setting.quantity)
    is_as_tall = stats.max - setting.floor > (1 - tuning.RETRY_PEAK) * (activity.peak - setting.floor)
    return is_as_tall and (stats.mean - setting.floor) * stats.covered_s > activity.excess.value / 2


def _is_hidden(
    due_s: Floats, slack_s: float, activity: Activity, activities: Sequence[Activity], setting: Setting
) -> Mask:
    """Mark the turns of an activity that fall within another's wake."""
    is_hidden = np.zeros(len(due_s), bool)
    for spans in (setting.cut, *(other.wakes for other in activities if other is not activity)):
        if len(spans):
            before = np.searchsorted(spans["start_s"], due_s + slack_s) - 1
            is_hidden |= (before >= 0) & (spans["end_s"][before] >= due_s - slack_s)
    return is_hidden


def _is_masking(step: Step, activity: Activity, activities: Sequence[Activity], setting: Setting) -> bool:
    """Say whether the slower beat is only the faster one, while another wake hides every other turn."""
    period_s, slower_s = sorted((step.before, step.after))
    if not math.isclose(slower_s, 2 * period_s, rel_tol=tuning.OWN_CLOCK):
        return False
    starts_s = activity.wakes["start_s"]
    due_s = starts_s[:-1][np.diff(starts_s) > tuning.SKIPPED_TURN * period_s] + period_s
    is_hidden = _is_hidden(due_s, tuning.MISSED_BINS * setting.bin_s, activity, activities, setting)
    return bool(is_hidden.mean() >= tuning.BEAT_SHARE)


def _is_on_schedule(activity: Activity, setting: Setting) -> bool:
    if activity.count == 2:
        # The same work twice, with no room in the capture for a third turn.
        first_s, second_s = setting.seen_s(activity.wakes["start_s"][[0, -1]])
        has_room = max(first_s, setting.covered_s - second_s) > second_s - first_s
        return not has_room and activity.excess.error < tuning.LEAST_STAGE_CHANGE * activity.excess.value
    # Three wakes may be evenly spaced by chance, but seldom as evenly as on a clock.
    return activity.regular and (activity.count > tuning.REPEATED or activity.jitter < tuning.OWN_CLOCK)


def _is_odd(activity: Activity, usual: Activity, setting: Setting) -> bool:
    """Say whether it is a costly wake that is rare, or a retry."""
    may_be_boot = activity.first_s < setting.bin_s and activity.duration_s < tuning.SHORTEST_STORY_S
    if activity.charge < tuning.COSTLY_WAKE * usual.charge or (may_be_boot and activity.count == 1):
        return False
    # A retry is the usual wake, at its usual height, going on for longer.
    is_as_tall = math.isclose(activity.peak, usual.peak, rel_tol=tuning.RETRY_PEAK)
    is_retry = is_as_tall and activity.count <= tuning.COSTLY_SHARE * usual.count
    if not _is_on_schedule(activity, setting):
        return is_retry or activity.count <= max(2, usual.count // 100)
    # With a schedule of its own it is a task, unless it is cheap and comes in a usual wake's place.
    return is_retry and activity.charge < tuning.RETRY_COST * usual.charge and _takes_turns(activity, usual)


def _takes_turns(activity: Activity, usual: Activity) -> bool:
    if not (usual.beats_throughout and usual.period_s):
        return False
    starts_s = usual.wakes["start_s"]
    after = np.clip(np.searchsorted(starts_s, activity.wakes["start_s"]), 1, len(starts_s) - 1)
    return bool(np.median(starts_s[after] - starts_s[after - 1]) > tuning.SKIPPED_TURN * usual.period_s)


def _is_prolonged(activity: Activity, usual: Activity, setting: Setting) -> bool:
    """Say whether it is one wake, at the level of the usual ones and many times their length."""
    is_overlong = activity.duration_s > tuning.STUCK_LENGTH * max(usual.duration_s, setting.bin_s)
    is_as_tall = activity.peak - setting.floor < 2 * (usual.peak - setting.floor)
    is_running = is_as_tall and usual.level / tuning.ROUTINE_SWING < activity.level
    return activity.count == 1 and usual.regular and is_overlong and is_running


def _outlasts_any_job(activity: Activity, activities: Sequence[Activity]) -> bool:
    """A message takes a moment, and a device that handles events at no set time has long ones among them."""
    jobs_s = [each.duration_s for each in activities if each is not activity and not each.regular]
    return activity.duration_s > max(tuning.STUCK_S, tuning.ALIKE_LENGTH * max(jobs_s, default=0.0))


def _oddities(
    activities: Sequence[Activity], routine: Sequence[Activity], setting: Setting
) -> Iterator[Finding]:
    usual = max(routine, key=lambda activity: activity.share)
    if usual.duty < tuning.ROUTINE_SHARE:
        # One burst, such as a connection's, is no routine to depart from.
        return
    logs = [marker for marker in setting.trace.markers() if marker.kind == "log"]
    for activity in activities:
        if activity is usual or not _is_odd(activity, usual, setting):
            continue
        wake = activity.wakes[activity.wakes["excess"].argmax()]
        start_s, end_s = float(wake["start_s"]), float(wake["end_s"])
        length_s = activity.duration_s if activity.count == 1 else end_s - start_s
        never_ends = end_s >= setting.end_s - setting.bin_s
        stuck = _is_prolonged(activity, usual, setting) and (
            never_ends or _outlasts_any_job(activity, activities)
        )
        cost = Amount(float(wake["excess"]), CHARGE_UNITS[setting.quantity])
        code = "stuck_awake" if stuck else "unusual_wake"
        notes = [note(code, duration_s=length_s, cost=cost, share=activity.share)]
        if never_ends:
            notes.append(note("lasts_to_the_end"))
        if activity.count > 1:
            notes.append(note("worst_of", count=activity.count))
        if line := _log_line(logs, start_s, end_s):
            notes.append(note("firmware_printed", line=line.label[:_LONGEST_QUOTE]))
        yield Finding("stuck" if stuck else "unusual", start_s, tuple(notes), _NOTICE + activity.share)


def _costly_wakes(activity: Activity, setting: Setting) -> Finding | None:
    """Find the few occurrences of one activity that cost far more than the rest, as retries do."""
    excess = activity.wakes["excess"]
    usual = float(np.median(excess))
    costly = excess > tuning.COSTLY_WAKE * usual
    if not activity.regular or not 0 < costly.mean() <= tuning.COSTLY_SHARE:
        return None
    worst = activity.wakes[excess.argmax()]
    peak = Amount(activity.peak, UNITS[setting.quantity])
    notes = [note("costly_wake", peak=peak, factor=float(worst["excess"]) / usual)]
    if costly.sum() > 1:
        notes.append(note("costly_among", count=int(costly.sum()), total=activity.count))
    weight = _NOTICE + activity.share * float((excess[costly] - usual).sum() / excess.sum())
    return Finding("unusual", float(worst["start_s"]), tuple(notes), weight)


def _log_line(logs: Sequence[Marker], start_s: float, end_s: float) -> Marker | None:
    """Find the line that goes with a wake. It arrives a little after the work that it tells of."""
    lines = [marker for marker in logs if start_s - _LOG_LEAD_S <= marker.time_s <= end_s + _LOG_LAG_S]
    return min(lines, key=lambda marker: abs(marker.time_s - start_s), default=None)
