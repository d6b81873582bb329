"""What to check or measure next, where a comparison cannot be trusted or settled."""

import math
from statistics import fmean

from ampdiff.analysis import tuning
from ampdiff.analysis.estimate import Estimate, total
from ampdiff.analysis.explanation import Explanation, Runs
from ampdiff.analysis.judgement import Change, Rule
from ampdiff.analysis.parts import Split
from ampdiff.core.notes import Amount, Note, note

#: A run says little of one more than this many times as long, so advice never reaches further.
_LONGEST_STRETCH = 50
#: Less than this is not worth measuring again. A run too short to show its wakes grows boldly, to so many of them.
_LEAST_STRETCH = 1.5
_BOLD_STRETCH = 5
_CYCLES = 10
_SAMPLES = 20
#: Advice aims at this share of the margin that would just do, so that following it once is enough.
_HEADROOM = 0.7
#: With a margin of this share of the tolerance, it aims at that share.
_NOISY_MARGIN = 0.8
_NOISY_AIM = 0.6
#: A longer run helps only if the error between runs leaves this share of the wanted margin.
_LEAST_ROOM = 1 / 3
_MOST_NARROWING = 10


def sign_of_outage(baseline: Runs, candidate: Runs) -> Note | None:
    """Why a candidate may have been without power for a part of its run."""
    longest_s = max(run.blackout_s for run in candidate)
    # Around a lone wake, a deeper sleep reads the same.
    if longest_s and not any(run.blackout_s or run.too_short for run in baseline):
        return note("candidate_blackout", duration_s=longest_s)
    return None


def sign_of_death(baseline: Runs, candidate: Runs) -> Note | None:
    """Why a candidate that draws less may have crashed or lost its power."""
    if any(map(_stops, candidate)) and not any(map(_stops, baseline)):
        return note("wakes_stop")
    if any(map(_starts_late, candidate)) and not any(map(_starts_late, baseline)):
        return note("wakes_begin_late")
    for run in candidate:
        if any(activity.count >= tuning.REPEATED for activity in run.activities):
            continue
        if all(map(_keeps_waking, baseline)) or (all(map(_wakes, baseline)) and not run.activities):
            return note("hardly_wakes")
        rest = (run.floor or run.mean).value
        clearly_alive = run.resolution > 0 and rest > 2 * run.resolution + tuning.OFF_A
        if not clearly_alive and all(
            not each.activities and rest < each.mean.value / tuning.DEATH_FACTOR for each in baseline
        ):
            return note("falls_to_nothing")
    return None


def _wakes(run: Explanation, times: int = 1) -> bool:
    floor = run.floor.value if run.floor else math.inf
    return any(activity.count >= times and activity.peak > 2 * floor for activity in run.activities)


def _keeps_waking(run: Explanation) -> bool:
    return _wakes(run, tuning.REPEATED)


def _stops(run: Explanation) -> bool:
    routine = [activity for activity in run.activities if activity.count >= tuning.REPEATED]
    if not routine and run.episodes and run.episodes[-1].role == "routine":
        return any(map(_keeps_waking, run.others))
    return bool(routine) and all(activity.stopped for activity in routine)


def _starts_late(run: Explanation) -> bool:
    routine = sum(activity.count >= tuning.REPEATED for activity in run.activities)
    if not routine:
        return any(map(_keeps_waking, run.others))
    return routine <= sum(finding.kind == "began" for finding in run.digest)


def next_measurement(
    change: Change, found: Split, runs: Runs, rule: Rule, unit: str
) -> tuple[Note, float | None]:
    """The advice, and the seconds to add to each run where that would help."""
    shortest_s, scale = min(run.routine_s for run in runs), abs(change.baseline)
    step = max(run.resolution for run in runs)
    if change.margin < step and step > rule.tolerance * scale:
        return note("use_finer_meter", step=Amount(step, unit)), None
    wanted = _settling_margin(change, rule)
    if advice := faster_meter(runs, min(wanted, change.margin / 2) / (scale or 1.0), rule):
        return advice, None
    periods = [1 / max(pair.before.rate, pair.after.rate) for pair in found.pairs if pair.rate_guessed]
    if periods or any(run.too_short for run in runs):
        for run in runs:
            periods += [
                each.period_s or run.routine_s for each in run.activities if each.count < tuning.REPEATED
            ]
        needed_s = _round_up(
            max(_CYCLES * max(periods, default=0.0), _BOLD_STRETCH * shortest_s, _SAMPLES * runs[0].sample_s)
        )
        has_enough_runs = len(runs) >= 2 * tuning.ENOUGH_RUNS
        advice = note("record_longer" if has_enough_runs else "record_ten_cycles", needed_s=needed_s)
        return advice, needed_s - shortest_s
    # Longer runs shrink only the part of the margin that comes from within them.
    noise = total(Estimate(0.0, run.mean.noise, run.mean.freedom) for run in runs)
    within = min(noise.scaled(2 / len(runs)).margin(rule.confidence), change.margin)
    room = wanted**2 - (change.margin**2 - within**2)
    if room <= (_LEAST_ROOM * wanted) ** 2:
        return more_runs(change, wanted, runs), None
    if within**2 / room > _LONGEST_STRETCH:
        return more_runs(change, wanted, runs), None
    needed_s = _round_up(shortest_s * max(within**2 / room, _LEAST_STRETCH))
    advice = note("measure_longer", needed_s=needed_s, shortest_s=shortest_s)
    return advice, needed_s - shortest_s


def faster_meter(runs: Runs, share: float, rule: Rule) -> Note | None:
    """The advice, if the meter misses wakes or its timing alone leaves a margin of more than a `share` of the mean."""
    if any(
        each.share > tuning.SHAPELESS_SHARE and each.sampling and each.sampling.misses
        for run in runs
        for each in run.activities
    ):
        return note("wakes_between_samples")
    if _margin([run.sampling_error for run in runs], rule) > share * fmean(
        abs(run.mean.value) for run in runs
    ):
        return note("samples_in_step")
    return None


def _margin(errors: list[float], rule: Rule) -> float:
    """Of a change, from one error for each run."""
    return Estimate(0, math.hypot(*errors) * 2 / len(errors)).margin(rule.confidence)


def _settling_margin(change: Change, rule: Rule) -> float:
    """Narrow enough to show a change of the size seen, or else that there is none."""
    size, scale = abs(change.change), abs(change.baseline)
    to_show = min(size, scale / 2) if size >= rule.min_effect * scale else 0.0
    if to_show and rule.is_stated:
        # A change that the user cares about is never `same`, so only showing it would settle anything.
        return _HEADROOM * to_show
    wanted = _HEADROOM * max(to_show, rule.tolerance * scale - size)
    # Under a margin this wide, the size seen is mostly noise.
    return (
        max(wanted, _NOISY_AIM * rule.tolerance * scale)
        if change.margin > _NOISY_MARGIN * rule.tolerance * scale
        else wanted
    )


def more_runs(change: Change, wanted: float, runs: Runs) -> Note:
    each = len(runs) // 2
    needed = max(
        math.ceil(each * min(change.margin / (wanted or math.inf), _MOST_NARROWING) ** 2),
        each + 1,
        tuning.ENOUGH_RUNS,
    )
    return note("measure_more_runs", runs=needed, length_s=_round_up(fmean(run.routine_s for run in runs)))


def _round_up(seconds: float) -> float:
    """To a figure that a person would type."""
    unit = 3600 if seconds > 7200 else 60 if seconds > 120 else 1
    step = unit * 10.0 ** math.floor(math.log10(max(seconds, 1e-6) / unit))
    return math.ceil(seconds / step - 0.01) * step
