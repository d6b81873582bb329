"""Words an analysis, what is unusual in it, and what it cannot show."""

import time
from collections.abc import Iterator

from ampdiff.answers.analysis import (
    ActivityRow,
    Analysis,
    Between,
    Breakdown,
    DigitalRow,
    EpisodeRow,
    FindingRow,
    MarkerRow,
    RailRow,
)
from ampdiff.answers.base import ABSENT, Line
from ampdiff.core.notes import Amount
from ampdiff.core.units import format_duration, format_percent, format_si, format_time, format_zone, some_of
from ampdiff.text.notes import ByCount, Reader, Sentence, amount, labelled, say
from ampdiff.text.reply import Detail, words

_DAY_S = 86400
#: A floor is given with its margin once that is this share of it.
_UNSURE_FLOOR = 0.25
_NAMED_DRAWS = 3

SENTENCES: dict[str, Sentence] = {
    # Titles.
    "finished_session": "{label}",
    "unfinished_session": "{label} ({state})",
    "last_window": "Last {seen_s:duration}",
    "partial_window": "Only {seen_s:duration} of the {window_s:duration} asked for has been seen",
    # Why no verdict may rest on it.
    "was_off": "The meter's output was off, so the target was not powered.",
    "may_have_been_off": "The meter's output may have been off, so the target may not have been powered.",
    "no_samples": "There are no samples.",
    "no_supply_voltage": "The supply reads {voltage:2}, so the target looks unpowered.",
    "reads_flat": "It reads a flat {mean:2}: the target looks unpowered or dead, or is below the meter's range.",
    "too_low_to_record": "The current is about {least:2} or less, which this recording stores as 0: the mean is only a"
    " lower bound.",
    "negative_mean": "The mean is {mean:2}: the leads look swapped, or the meter's zero is off.",
    "beyond_range": "It reads up to {peak:2}, and a PPK2 cannot read over 1 A: the readings or their unit are wrong.",
    "wrapped_peaks": "It falls to {floor:2}, far below zero: the peaks have probably wrapped round a signed range.",
    "negative_rest": "The floor is {floor:2}, clearly negative: the meter's zero is off, or another source feeds"
    " the board.",
    "wrapped_negatives": "Single samples leap to {peak:2} from a floor whose noise reaches zero: small"
    " negative readings have wrapped round an unsigned range.",
    "clipped": "The peaks are clipped at {peak}, so their charge is unknown. Use a higher range.",
    "poor_coverage": "Samples cover only {coverage:percent} of the time.",
    # Caveats.
    "readings_being_checked": "These readings may not be true, and are still being analysed.",
    "flat_top": "The peaks are exactly flat at {peak}. If that is the end of the meter's range, they are clipped.",
    "inside_a_wake": "This window lies inside a wake, so it has no sleep current.",
    "has_gaps": "Samples cover {coverage:percent} of the time; the gaps are left out.",
    "coarse_for_floor": "The meter resolves {step:2}, too coarse to judge this sleep floor.",
    "coarse_for_load": "The meter resolves {step:2}, which is coarse for this load.",
    "mains_meter": "A mains meter sees the power supply's own losses, and cannot judge sleep current.",
    "no_wake_came": "No wake came in {duration_s:duration}. If the device wakes less often, this is too short.",
    "negative_floor": "The floor is negative: the meter's zero is off by more than the sleep current.",
    "lone_wake_is_cut": "A wake that came once touches a gap or an end of the data, so a part of it may be missing.",
    "brief_sleep": "It falls to {level:2} again and again, for {share:percent} of the time. That is too little to be"
    " taken for the floor, but may be its true sleep.",
    "floor_still_sinking": "The current is still falling when each wake comes, so the sleep current is under {most:2}."
    " Lengthen the interval to see it.",
    "may_be_a_regulator": "The {cost:2} pulses may be a regulator's, and no wakes. The sleep current is then {floor}.",
    "floor_in_noise": "The sleep is too brief for this much noise or hum: it shows only that the floor is under"
    " {most:2}.",
    "meter_in_step": "The meter is too slow for these wakes (a sample every {sample_s:duration}), and in step with"
    " them. Their length is known only to a sample, so the average is uncertain and a small change may not show."
    " Use a faster meter, or another sample rate.",
    "meter_too_slow": "The meter is too slow for these wakes (a sample every {sample_s:duration}): their length and"
    " peak are unknown. Unless it averages between samples, their charge and the average are uncertain too.",
    "meter_hides_wakes": "With a sample every {sample_s:duration}, the meter is too slow to show shorter wakes.",
    "rare_wakes": "Wakes seen only once or twice took {share:percent}, so the capture is too short for a long-run"
    " average. Without them it is {usual}.",
    "too_few_wakes": ByCount(
        one="The capture is too short for a long-run average: 1 wake took {share:percent} of it."
        " Record ten cycles or more.",
        other="The capture is too short for a long-run average: {count} wakes took {share:percent} of it."
        " Record ten cycles or more.",
    ),
    "never_sleeps_again": "From {time_s:duration} to the end it rests at {level}, and not at its first floor, so it has"
    " no long-run average. To judge one level, choose a window.",
    "ends_in_startup": "The capture ends while the device may still be starting up, so it shows no sleep current or"
    " long-run average. Record for over three times as long as start-up lasts.",
    "off_or_asleep": "At {time_s:duration} it falls to {level}. That is either no power or a very deep sleep, so there"
    " is no sleep current or long-run average. Analyse a window of the part that you mean, or record the voltage too.",
    "too_few_samples": "The capture is too short for a long-run average: too few samples."
    " Record ten cycles or more.",
    "too_many_wakes": "The wakes are too many to list: activities are those of the first {listed_s:duration}.",
    "crowded_wakes": "Wakes come too close together to see the sleep between them.",
    "too_many_marks": "Only the first {most} marked stretches are counted: choose a window for the rest.",
    "digital_read_in_part": "Digital lines were read up to {end_s:duration}: choose a window for more.",
    "rail_interrupted": "{meter} was interrupted: {reason}.",
    "session_id": "Session {session}.",
    "command_failed": "The command exited with {code}.",
    "command_interrupted": "The command was interrupted.",
    # Findings, which follow their time and a colon.
    "floor_rose": "the floor rose from {before} to {after}.",
    "floor_fell": "the floor fell from {before} to {after}.",
    "level_rose": "the level rose from {before} to {after}.",
    "level_fell": "the level fell from {before} to {after}.",
    "floor_drifted": "the floor drifted from {before} to {after} from here to the end.",
    "level_drifted": "the level drifted from {before} to {after} from here to the end.",
    "gap": "no data for {duration_s:duration} ({reason}).",
    "period_shift": "the {peak:2} wake went from every {before_s:duration} to every {after_s:duration}.",
    "wake_began": "the {peak:2} wake began to come, every {period_s:duration}.",
    "wake_stopped": "the {peak:2} wake stopped, and did not return in the last {silent_s:duration}.",
    "wake_paused": "the {peak:2} wake stopped, and did not come for {silent_s:duration}.",
    "costly_wake": "the {peak:2} wake cost {factor:.1f} times the usual.",
    "costly_among": "That is the worst of {count} such wakes among {total}.",
    "wake_missed": ByCount(
        one="the {peak:2} wake was missed once.", other="the {peak:2} wake was missed {count} times."
    ),
    "stuck_awake": "stuck awake for {duration_s:duration}, {cost} ({share:percent} of the total).",
    "unusual_wake": "an unusual wake of {duration_s:duration}, {cost} ({share:percent} of the total).",
    # What qualifies a finding.
    "one_of_shifts": "That is one of {count} shifts.",
    "longest_gap": "That is the longest of {count} gaps, {total_s:duration} in all.",
    "missed_elsewhere": "It was missed {count} times in all, in {places} places.",
    "between_samples": "It may only have fallen between the meter's samples.",
    "lasts_to_the_end": "It lasts to the end.",
    "worst_of": "That is the worst of {count}, whose share this is together.",
    "firmware_printed": "The firmware printed {line!r}.",
}

DETAILS = {
    "episodes": Detail("episodes", 3.5),
    "activities": Detail("activities", 3),
    "digest": Detail("findings", 2),
    "rails": Detail("rails", 2),
    "markers": Detail("marked stretches", 1.5),
    "digital": Detail("digital states", 1),
    "budgets": Detail(
        "budgets that hold", spare_keys=("summary",), decides=lambda row: row["passed"] is False
    ),
    "source": Detail("facts about the file", 0.9),
}


def _gist(answer: Analysis) -> str:
    if answer.mean.value is None:
        return _opening(answer)
    mean = f"{say(answer.title)}: {_subject(answer)} averaged {amount(answer.mean, 4)}"
    if answer.sleep_current_a is None:
        return mean
    return f"{mean}, sleep {format_si(answer.sleep_current_a, 'A', digits=3)}"


@words(Analysis, details=DETAILS, gist=_gist)
def _analysis(answer: Analysis, reader: Reader) -> Iterator[Line | str]:
    yield Line(_opening(answer), "headline")
    if answer.between:
        yield Line(_between(answer.between), "between")
    yield from (
        Line(say(row.summary), "unmet_budgets") for row in answer.budgets or () if row.passed is False
    )
    if answer.breakdown:
        yield from _breakdown(answer, answer.breakdown)
    if len(answer.rails) > 1:
        yield from (Line(_rail(name, rail), "rails") for name, rail in answer.rails.items())
    yield from (Line(_finding(answer, finding), "digest") for finding in answer.digest or ())
    yield from (Line(_marked_stretch(row), "markers") for row in answer.markers or ())
    yield from (Line(_digital_state(row), "digital") for row in answer.digital or ())
    yield from (Line(say(row.summary), "budgets") for row in answer.budgets or () if row.passed)
    if answer.pending:
        yield "More is coming: the analysis is still running. Ask again in a few seconds."
    yield from (say(remark, reader) for remark in answer.remarks)


def _subject(answer: Analysis) -> str:
    name = answer.top_rails[0] if len(answer.top_rails) == 1 else f"the {len(answer.rails)} rails"
    return labelled(name, answer.is_simulated)


def _opening(answer: Analysis) -> str:
    subject = f"{say(answer.title)}: {_subject(answer)}"
    if answer.is_spoiled:
        return f"{subject} gave readings that cannot be true, so there are no figures."
    if answer.mean.value is None:
        if len(answer.top_rails) == 1:
            return f"{subject} has no samples."
        if answer.empty_rails:
            return f"{subject} cannot be added up, since {some_of(answer.empty_rails, _NAMED_DRAWS)} has no samples."
        return f"{subject} cannot be added up, since not all have a voltage."
    mean = amount(answer.mean, 4)
    duration = format_duration(answer.duration_s)
    is_assumed = "assumed" in answer.labels
    if answer.mean.unit == "A" and answer.power_w and answer.voltage_v:
        power = format_si(answer.power_w.mean, "W", digits=3)
        volts = format_si(answer.voltage_v.mean, "V", digits=3)
        if is_assumed:
            return f"{subject} averaged {mean} ({power} at an assumed {volts}) over {duration}."
        return f"{subject} averaged {mean} ({power} at {volts}) over {duration}."
    if is_assumed:
        return f"{subject} averaged {mean} (at an assumed voltage) over {duration}."
    return f"{subject} averaged {mean} over {duration}."


def _between(between: Between) -> str:
    if between.duration_s is None or between.worst_s is None:
        return f"{say(between.subject)}: no whole stretch."
    figures = f"{amount(between.cost)} in {format_duration(between.duration_s)}"
    if between.count == 1:
        return f"{say(between.subject)}: {figures}, once, at {format_time(between.worst_s)}."
    worst = f"The costliest, at {format_time(between.worst_s)}, takes {amount(between.most)}"
    return f"{say(between.subject)}: {between.count:,} times, on average {figures}. {worst}."


def _breakdown(answer: Analysis, breakdown: Breakdown) -> Iterator[Line | str]:
    has_story = len(answer.episodes) > 1
    if has_story:
        yield from (Line(_episode(episode), "episodes") for episode in answer.episodes)
    elif breakdown.floor is None and not answer.activities:
        yield (
            "No sleep floor or activities."
            if answer.digest
            else "A steady load: no sleep floor and no activities."
        )
    names_episodes = any(episode.role == "other" for episode in answer.episodes)
    noun = "load" if breakdown.mains else "wake"
    yield from (
        Line(_activity(activity, noun, names_episodes), "activities") for activity in answer.activities
    )
    if breakdown.floor:
        yield _floor(breakdown, breakdown.floor)
    if breakdown.long_run:
        average = f"{amount(breakdown.long_run, 4)} ±{format_percent(breakdown.long_run_margin_share)}"
        yield f"Long-run average of the routine {average}." if has_story else f"Long-run average {average}."


def _episode(episode: EpisodeRow) -> str:
    when = f"{_moment(episode.start_s)} to {_moment(episode.end_s)} s"
    share = format_percent(episode.share)
    if episode.may_be_sleep is True:
        return f"{when}: no power, or asleep at {amount(episode.mean)}."
    if episode.role == "off":
        return f"{when}: no power."
    if episode.role == "startup":
        return f"{when}: start-up, {amount(episode.cost)} ({share} of the total)."
    name = f"the routine, {episode.kind}" if episode.role == "routine" else f"episode {episode.kind}"
    if episode.floor.value is None:
        return f"{when}: {name}, averages {amount(episode.mean)} ({share})."
    return f"{when}: {name}, averages {amount(episode.mean)} and rests at {amount(episode.floor)} ({share})."


def _moment(time_s: float) -> str:
    return f"{time_s:.0f}" if time_s >= 100 else f"{time_s:.3g}"


def _activity(activity: ActivityRow, noun: str, names_episode: bool) -> str:
    name = f"{activity.id} in {activity.episode}" if names_episode else activity.id
    name += f" on {activity.meter}" if activity.meter else ""
    wake = f"{format_percent(activity.share)}: {name}, {format_duration(activity.duration_s)} {noun}"
    size = f"{amount(activity.cost)} at {amount(activity.level, 2)}, peak {amount(activity.peak, 2)}"
    if not activity.period_s:
        return f"{wake} once (at {_moment(activity.first_s)} s), {size}."
    period = format_duration(activity.period_s)
    if activity.duty < 1:
        return f"{wake} every {period} for {format_percent(activity.duty)} of the time (×{activity.count}), {size}."
    if activity.regular:
        return f"{wake} every {period} (×{activity.count}), {size}."
    return f"{wake} on average every {period} (×{activity.count}), {size}."


def _floor(breakdown: Breakdown, floor: Amount) -> str:
    share = format_percent(breakdown.floor_share)
    level = amount(floor)
    if breakdown.floor_margin > _UNSURE_FLOOR * abs(floor.value or 0):
        level = f"{level} ±{format_si(breakdown.floor_margin, floor.unit, digits=2)}"
    if breakdown.floor_steps:
        share = f"{share} at all its levels"
    if breakdown.mains:
        return f"{share}: base load {level}."
    # People and models ask for it by this other name.
    return (
        f"{share}: sleep floor {level} (the sleep current)."
        if floor.unit == "A"
        else f"{share}: sleep floor {level}."
    )


def _rail(name: str, rail: RailRow) -> str:
    if rail.draw.value is None:
        return f"Rail {name}: no figure."
    if rail.share is None:
        return f"Rail {name}: {amount(rail.draw)}."
    if rail.feeds_others:
        return f"Rail {name}: {amount(rail.draw)} ({format_percent(rail.share)} itself)."
    return f"Rail {name}: {amount(rail.draw)} ({format_percent(rail.share)})."


def _finding(answer: Analysis, finding: FindingRow) -> str:
    when = format_duration(finding.time_s)
    if finding.unix_s is not None:
        clock = time.strftime(_clock_format(answer.duration_s), time.localtime(finding.unix_s))
        when = f"{clock} {format_zone(finding.unix_s)} ({finding.time_s:.0f} s)"
    what = " ".join(map(say, finding.notes))
    return f"At {when} on {finding.meter}: {what}" if finding.meter else f"At {when}: {what}"


def _clock_format(duration_s: float) -> str:
    if duration_s > 30 * _DAY_S:
        return "%Y-%m-%d %H:%M"
    return "%b %d %H:%M:%S" if duration_s > _DAY_S else "%H:%M:%S"


def _marked_stretch(row: MarkerRow) -> str:
    name = repr(row.label) if row.label else "Marked"
    label = f"{name} ×{row.count}" if row.count > 1 else name
    if row.current_a is not ABSENT and row.charge_c is not ABSENT:
        level, cost = Amount(row.current_a, "A"), Amount(row.charge_c, "C")
    elif row.power_w is not ABSENT and row.energy_j is not ABSENT:
        level, cost = Amount(row.power_w, "W"), Amount(row.energy_j, "J")
    else:
        return f"{label}: no samples."
    figures = [f"{amount(level)} for {format_duration(row.duration_s)}", amount(cost)]
    if row.energy_per_operation_j:
        figures.append(f"{format_si(row.energy_per_operation_j, 'J')} an operation")
    if row.coverage is not ABSENT:
        figures.append(f"estimated from the {row.coverage:.0%} that has samples")
    return f"{label}: {', '.join(figures)}."


def _digital_state(row: DigitalRow) -> str:
    high = "+".join(f"D{line}" for line in range(8) if row.bits >> line & 1)
    figures = f"{amount(row.draw)} for {format_duration(row.duration_s)}"
    return f"Digital {high} high: {figures}." if high else f"Digital lines all low: {figures}."


def activity_label(level: Amount, duration_s: float, period_s: float | None, *, regular: bool) -> str:
    """Name an activity in a picture."""
    wake = f"{amount(level, 2)} for {format_duration(duration_s)}"
    if not period_s:
        return f"{wake}, once"
    return (
        f"{wake}, every {format_duration(period_s)}"
        if regular
        else f"{wake}, about every {format_duration(period_s)}"
    )


def episode_label(role: str, kind: int, *, off_may_be_sleep: bool) -> str:
    """Name an episode in a picture."""
    off = "off or asleep" if off_may_be_sleep else "no power"
    return {"off": off, "startup": "start-up", "routine": f"routine E{kind}"}.get(role, f"E{kind}")
