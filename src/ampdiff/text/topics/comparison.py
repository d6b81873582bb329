"""Words a verdict, its causes, and what to do about it."""

import math
from collections.abc import Iterator, Sequence

from ampdiff.answers.base import Line
from ampdiff.answers.comparison import Difference
from ampdiff.core.notes import Amount, Note
from ampdiff.core.units import format_change, format_duration, format_percent, format_si, some_of
from ampdiff.text.notes import ByCount, Minor, Reader, Sentence, amount, say
from ampdiff.text.reply import Detail, words

#: What each figure that may be judged or limited is called.
BASES = {
    "mean_current_a": "mean current",
    "mean_power_w": "mean power",
    "sleep_current_a": "sleep current",
    "sleep_power_w": "sleep power",
    "typical_current_a": "mean current without retries",
    "typical_power_w": "mean power without retries",
    "wake_charge_c": "charge of the usual wake",
    "peak_current_a": "peak current",
    "startup_charge_c": "start-up charge",
    "startup_energy_j": "start-up energy",
    "charge_per_wake_c": "charge per wake",
    "energy_per_wake_j": "energy per wake",
    "episode_current_a": "an episode's mean current",
    "episode_power_w": "an episode's mean power",
    "episode_charge_c": "the other episodes' charge",
    "episode_energy_j": "the other episodes' energy",
    "energy_per_operation_j": "energy per operation",
    "energy_per_window_j": "energy per window",
    "charge_per_operation_c": "charge per operation",
    "charge_per_window_c": "charge per window",
}
CAUSES = {
    "sleep_floor": "sleep floor",
    "wake_rate": "wake rate",
    "wake_charge": "wake charge",
    "new_activity": "new activity",
    "level": "level",
    "startup": "start-up",
}
_PLACES = {
    "sleep_floor": "the sleep floor",
    "wake_rate": "the wake rate",
    "wake_charge": "the charge per wake",
    "new_activity": "one activity",
    "level": "its steady level",
}
_NAMED_COMMITS = 5
#: A stage's other figure is called unchanged within this share, which is about how well samples place its edges.
_ALIKE = 0.03
#: The first reasons give the cause, or what prevents a verdict.
_KEPT_REASONS = 2


def _verdict(
    *,
    verdict: str,
    basis: str,
    unit: str,
    rail: str | None,
    baseline: float,
    candidate: float,
    margin: float,
    change_percent: float | None,
    interval_percent: tuple[float, float] | None,
) -> str:
    """Write `Worse: +310 µA (+290 to +330), mean current 152 µA to 462 µA (+204%).`"""
    is_real = verdict in ("better", "worse")
    before, after = format_sides(baseline, candidate, margin, unit)
    # Where a rail is named there are several, and the figures are those of all together.
    judged = f"total {BASES[basis]}" if rail else BASES[basis]
    figures = f"{judged} {before} to {after}"
    heading = f"{verdict.capitalize()} on {rail}" if rail and is_real else verdict.capitalize()
    if change_percent is None or interval_percent is None:
        return f"{heading}: {figures}."
    relative = signed_percent(change_percent)
    if is_real:
        size = format_change(candidate - baseline, margin, unit)
        return f"{heading}: {size}{' in all' if rail else ''}, {figures} ({relative})."
    low, high = interval_percent
    return f"{heading}: {figures}, {relative} ({signed_percent(low)} to {signed_percent(high)})."


def format_sides(baseline: float, candidate: float, margin: float, unit: str) -> tuple[str, str]:
    noise = min(margin / 2, abs(baseline) / 100)
    return format_si(baseline, unit, noise=noise), format_si(candidate, unit, noise=noise)


def signed_percent(percent: float) -> str:
    return format_percent(percent / 100, signed=True)


def _main_cause(*, cause: str, share: float, detail: Note) -> str:
    if share > 0.95:
        return f"All of it is in {_PLACES[cause]}: {say(detail)}"
    if share > 0.5:
        return f"Most of it is in {_PLACES[cause]}: {say(detail)}"
    return f"The largest part is in {_PLACES[cause]}: {say(detail)}"


def _small_change(*, change: float, margin: float, unit: str, cause: str) -> str:
    size = format_change(change, margin, unit)
    if change > 0:
        return f"It did rise, by {size}, mostly in {_PLACES[cause]}."
    return f"It did fall, by {size}, mostly in {_PLACES[cause]}."


def _only_one_side_has(
    *,
    in_baseline: bool,
    duration_s: float,
    mean: Amount,
    share: float,
    wake_s: float | None,
    period_s: float | None,
) -> str:
    side = "baseline" if in_baseline else "candidate"
    episode = f"an episode of {format_duration(duration_s)} at {amount(mean)} ({format_percent(share)} of its charge)"
    if wake_s and period_s:
        wake = f"a {format_duration(wake_s)} wake every {format_duration(period_s)}"
        return f"Only the {side} has {episode}, with {wake}."
    return f"Only the {side} has {episode}."


def _stage_changed(
    *,
    how: str,
    wake_peak: Amount | None,
    label: str | None,
    offset_s: float,
    level: Amount,
    new_level: Amount,
    duration_s: float,
    new_duration_s: float,
    change: Amount,
    margin: float,
) -> str:
    """Write `The 110 mA stage, 520 ms in, lasts 90 ms instead of 60 ms: +3.3 mC (+3.2 to +3.4).`"""
    wake = f"the {amount(wake_peak, 2)} wake" if wake_peak else "the wake"
    place = f"{format_duration(offset_s)} into {wake}" if offset_s else f"at the start of {wake}"
    stage = f"{amount(level)} stage {label!r}" if label else f"{amount(level)} stage"
    size = format_change(change.value or 0.0, margin, change.unit)
    if how == "new":
        return f"There is a new {stage} of {format_duration(duration_s)}, {place}: {size}."
    if how == "gone":
        return f"The {stage} of {format_duration(duration_s)}, {place}, is gone: {size}."
    lasts = f"lasts {format_duration(new_duration_s)} instead of {format_duration(duration_s)}"
    draws = f"draws {amount(new_level)} instead of {amount(level)}"
    if how in ("longer", "shorter"):
        is_alike = math.isclose(new_level.value or 0, level.value or 0, rel_tol=_ALIKE)
        what = f"{lasts}, at the same level" if is_alike else f"{lasts}, and {draws}"
    else:
        is_alike = math.isclose(new_duration_s, duration_s, rel_tol=_ALIKE)
        what = f"{draws}, for as long as before" if is_alike else f"{draws}, and {lasts}"
    return f"The {stage}, {place}, {what}: {size}."


def _rail_changed(*, rail: str, verdict: str, share: float, cause: str) -> str:
    return f"By itself, {rail} is {verdict} by {format_percent(share)} ({CAUSES[cause]})."


SENTENCES: dict[str, Sentence] = {
    "verdict": _verdict,
    "main_cause": _main_cause,
    "rail_changed": _rail_changed,
    "feeding_rail_changed": "Apart from what it feeds, {rail} is {verdict} by about {size:2}.",
    "small_change": _small_change,
    "baseline_cannot_show": "The baseline is too short to show whether it has the {peak:2} wake every"
    " {period_s:duration}.",
    "candidate_cannot_show": "The candidate is too short to show whether it has the {peak:2} wake every"
    " {period_s:duration}.",
    "one_wake_each": "Each run holds one wake, so its charge is judged, and how often it comes is unknown.",
    "in_the_one_wake": "Each run holds one wake, and how often it comes is unknown. In that wake: {verdict}",
    # Stages.
    "stages_changed": "{stages}",
    "stage_changed": _stage_changed,
    "other_stages_same": "The other stages are unchanged.",
    "no_other_stage_differs": "No other stage differs measurably.",
    "more_stages_differ": ByCount(one="One more stage differs.", other="{count} more stages differ."),
    "stage_may_be_chance": "With so few wakes, that may be chance.",
    # Retries.
    "retries_alike": "Retries are judged apart: {after} in {of_after} wakes, against {before} in {of_before}. That is"
    " no measurable rise; runs of this length would show one to {shows:percent}.",
    "retries_may_have_risen": "Retries may have become more frequent: {after} in {of_after} wakes, against {before} in"
    " {of_before}.",
    "with_retries": "With them, the average went from {before} to {after}.",
    "retries_rose": "Retries, or other dearer wakes, became more frequent: {after} in {of_after}, against {before} in"
    " {of_before}.",
    "only_retries_moved": "The usual wake is unchanged. Dearer ones, such as retries, came {after} times in"
    " {of_after}, against {before} in {of_before}.",
    "like_retries": "A weaker link, a shorter time-out or a busier channel looks like this.",
    "min_effect_unit": "These runs are judged in {unit}, and have no voltage to turn min_effect into that.",
    "restate_min_effect": "Give min_effect in that unit, or as a percentage.",
    # Episodes.
    "only_one_side_has": _only_one_side_has,
    "routine_alone": "Those figures are the routine's alone.",
    "window_inside": "the window {label} lies inside start-up or a wake, and not every run's does.",
    "window_cuts_startup": "the window {label} holds only a part of start-up.",
    "choose_windows_alike": "Compare the whole runs, or windows that hold the same part of each.",
    "routine_agrees": "Those figures are the routine's, which does not differ.",
    "routine_gains": "Those figures are the routine's, which gains less than the rest of the run may have lost.",
    "in_the_routine": "In the routine: {verdict}",
    "in_the_startup": "In start-up, which takes up to {share:percent} of the charge: {verdict}",
    "startup_apart": "Start-up, which takes up to {share:percent} of the charge, differs only by the routine's wakes"
    " that fell within it. Without them it takes {before} and {after}.",
    "in_another_episode": "In another episode, which takes up to {share:percent} of the charge: {verdict}",
    "startup_changed": "Start-up takes {factor:.2g} times the charge, and ends at {after_s:duration} instead of"
    " {before_s:duration}.",
    "only_baseline_starts": "Only the baseline holds a start-up, of {cost} ({share:percent} of its charge).",
    "only_candidate_starts": "Only the candidate holds a start-up, of {cost} ({share:percent} of its charge).",
    "other_episode": "That is outside the routine, in the episode that drew {mean}.",
    "never_returns": "{episode} It does not return to its routine, so that is judged against the other side's.",
    "episode_lasts": "That episode lasts {after_s:duration} instead of {before_s:duration}.",
    "quieter_episode": lambda in_baseline, mean: (
        f"both sides do the same, and the {'baseline' if in_baseline else 'candidate'} has a quieter episode at"
        f" {amount(mean)} besides."
    ),
    "episode_in_the_routine": lambda in_baseline, before, after: (
        f"both sides have busier stretches, but only the {'baseline' if in_baseline else 'candidate'} has them often"
        f" enough to count in its routine. With them all, the baseline averages {amount(before)} and the candidate"
        f" {amount(after)}."
    ),
    "wakes_elsewhere": lambda in_baseline: (
        f"the {'baseline' if in_baseline else 'candidate'} only sleeps in its routine, and does its work in episodes"
        " that the other side lacks."
    ),
    "like_slow_start": "A slower network join, retries, or more work at boot looks like this.",
    "may_still_be_starting": "one side is busy for most of its run, where the other has a start-up, so it may never"
    " have reached its routine.",
    "ends_soon_after_startup": "a run ends while the device may still be starting up.",
    "record_past_startup": "Record for over three times as long as start-up lasts.",
    "off_may_be_sleep": "a run falls to a level that may be no power, or a very deep sleep.",
    "leave_out_the_outage": "Compare windows that leave that level out, or that hold nothing else.",
    "record_alike": "Record both sides doing the same, or compare windows of them.",
    "record_several_wakes": "Record three wakes or more in each run, to show how much the floor counts.",
    "measure_runs": "Measure {runs} runs a side, in alternation.",
    "varies_too_much": "That varies too much from run to run to be called the same. To judge the rest alone, compare"
    " windows that leave it out.",
    "record_longer": "Record ten cycles a side (at least {needed_s:duration}).",
    "also": "Also {detail}",
    "but": "But {detail}",
    "steady_level_moved": "The load is steady, and its whole level moved.",
    "in_marked_work": "In the marked work: {verdict}",
    "over_the_whole_run": "Over the whole run, though: {verdict}",
    "floor_beside_work": "The sleep floor went from {before} to {after}.",
    "marked_work": lambda labels: f"The marked work is {some_of([repr(label) for label in labels], 3)}.",
    "time_and_draw": "It takes {after_s:duration} instead of {before_s:duration} ({longer:signed}), and the draw"
    " meanwhile is {draw:signed}.",
    # What changed, after a colon.
    "no_longer_sleeps": "it no longer sleeps at {before}, and draws a steady {after}.",
    "floor_steps": "the floor steps during a run, and averages {after} instead of {before}.",
    "new_wake": "there is a new {peak:2} wake of {duration_s:duration} every {period_s:duration}.",
    "new_lone_wake": "there is a new {peak:2} wake of {duration_s:duration}.",
    "wake_gone": "the {peak:2} wake of {duration_s:duration} every {period_s:duration} is gone.",
    "lone_wake_gone": "the {peak:2} wake of {duration_s:duration} is gone.",
    "trains_changed": "the {peak:2} wake still comes every {period_s:duration} for a part of the time, but"
    " {after:.3g} times a minute in all instead of {before:.3g}.",
    "rate_changed": "the {peak:2} wake comes every {after_s:duration} instead of {before_s:duration}.",
    "charge_changed": "the {peak:2} wake takes {after} instead of {before}.",
    "length_changed": "the {peak:2} wake takes {after} instead of {before}, and lasts {after_s:duration} instead"
    " of {before_s:duration}.",
    "peak_changed": "the {peak:2} wake takes {after} instead of {before}, and peaks at {new_peak} instead of {peak}.",
    # Usual causes.
    "like_busy_loop": "A busy loop, a held wake lock or an attached debugger looks like this.",
    "like_leak": "A floating pin, a pull resistor, retained RAM or a sensor left in standby looks like this.",
    "like_peripheral_on": "A peripheral or clock left on, or a lighter sleep mode, looks like this.",
    "like_longer_wake": "A busy wait, logging, retries or a longer packet looks like this.",
    "like_higher_wake": "More transmit power, a faster clock or another peripheral on while awake looks like this.",
    "like_new_stage": "A new step while awake, such as a sensor read, a flash write or a packet, looks like this.",
    "like_longer_trains": "A longer time-out before sleep, or longer or more connections, looks like this.",
    "like_shorter_timer": "A shorter timer or advertising interval, or a noisy interrupt, looks like this.",
    "like_new_task": "A new timer, task or sensor poll looks like this.",
    "like_faster_clock": "A faster clock, less idle time or a peripheral left on looks like this.",
    # Refusals.
    "refused": "Inconclusive: {why}",
    "baseline_unfit": "the baseline cannot be judged. {why}",
    "candidate_unfit": "the candidate cannot be judged. {why}",
    "refused_on_rail": "on {rail}, {why}",
    "candidate_blackout": "the candidate reads nothing for {duration_s:duration}, so the target may have lost power.",
    "wakes_stop": "the candidate's wakes stop part way, so the target may have died.",
    "wakes_begin_late": "the candidate's wakes begin only part way, so the target may have hung.",
    "hardly_wakes": "the baseline wakes but the candidate hardly ever does, so the target may be dead.",
    "falls_to_nothing": "the candidate falls to under 0.5% of the baseline, so the target may be unpowered or dead.",
    "mixed_quantities": "Some of these runs have only a current, and others only a power.",
    "no_common_windows": "A count of operations needs marked windows, and these runs have none in common.",
    # Advice.
    "state_the_voltage": "State the voltage of those with a current, with --voltage.",
    "mark_the_work": "Mark the work in every run, as `NAME start` and `NAME end`.",
    "check_the_bench": "Check the power, the wiring and the meter's link, then measure it again.",
    "check_it_runs": "Check that the firmware still runs, and record for longer: a crash also saves power.",
    "use_finer_meter": "The meter resolves only {step:2}: use a finer one.",
    "record_ten_cycles": "Record ten cycles a side (at least {needed_s:duration}), or three runs a side.",
    "measure_longer": "Measure each side for {needed_s:duration} instead of {shortest_s:duration}.",
    "measure_more_runs": "Measure {runs} runs a side of {length_s:duration} each, in alternation.",
    "mark_more_windows": "Mark five windows or more in each run.",
    "wakes_between_samples": "The wakes last a single sample, and some may fall between samples: use a faster meter.",
    "samples_in_step": "The samples fall in step with the wakes, and catch one more or fewer by luck: use a faster"
    " meter, or a sample rate that does not fit their period.",
    # Caveats.
    "windows_differ": "Not every run marks the same windows, so the average is judged.",
    "in_the_baseline": "In the baseline, at {time_s:duration}: {finding}",
    "in_the_candidate": "In the candidate, at {time_s:duration}: {finding}",
    "models_differ": "The meters differ ({models:3}), and so may their calibration.",
    "serials_differ": "The meters differ in serial number, and so may their calibration.",
    "rates_differ": "The sample rates differ, so brief wakes may be seen differently.",
    "voltage_differs": "The voltage differs ({low} to {high}), which changes the draw by itself.",
    "one_run_a_side": Minor(
        "With one run a side, the interval allows for {drift:.2%} of drift between runs."
    ),
    "same_work_assumed": "Each window is taken to hold the same work. If not, state each side's count of operations.",
    "energy_assumes_voltage": "Power and energy rest on an assumed voltage.",
    "same_session": "The same session is on both sides.",
    "modes_differ": "The device's mode differs ({modes:4}).",
    "wiring_differs": "The mode of the meter {meter} differs ({modes}).",
    "meters_differ": "The meters differ ({meters:4}).",
    "rails_not_shared": "Only {meters:8} is compared.",
    "still_recording": "{label} is still recording.",
    "was_interrupted": "{label} was interrupted.",
    "mixes_firmware": "{label} holds a change of firmware or mode, and so mixes before and after.",
}

_DETAILS = {
    "parts": Detail("parts", 2),
    "stages": Detail("stages", 2.5),
    "commits": Detail("commits"),
    "reasons": Detail("further reasons", 4),
}


@words(Difference, separator=" ", details=_DETAILS, gist=lambda answer: say(answer.headline))
def _difference(answer: Difference, reader: Reader) -> Iterator[Line]:
    yield Line(say(answer.headline), "headline")
    for number, reason in enumerate(answer.reasons):
        yield Line(say(reason), "reasons" if number >= _KEPT_REASONS else "cause")
    if answer.advice:
        yield Line(say(answer.advice), "advice")
    if answer.is_simulated:
        yield Line("(Simulated meter.)", "simulated")
    if answer.battery_note:
        yield Line(say(answer.battery_note), "battery")
    if answer.commit_count:
        yield Line(_commits(answer.commit_titles[:_NAMED_COMMITS], answer.commit_count), "history")


def _commits(titles: Sequence[str], count: int) -> str:
    listed = "; ".join(title.rstrip(".") for title in titles)
    if count > len(titles):
        return f"Commits between them: {listed}; and {count - len(titles)} more."
    return f"Commits between them: {listed}."
