"""Words the wakes of an activity, and their stages."""

import math
from collections.abc import Iterator, Sequence

from ampdiff.answers.base import ABSENT, Line
from ampdiff.answers.wakes import StageRow, WakeList
from ampdiff.core.notes import Amount
from ampdiff.core.units import counted, format_duration, format_percent, format_time
from ampdiff.text.notes import Minor, Reader, Sentence, amount, labelled
from ampdiff.text.reply import Detail, words

#: The summary names this many of the costliest wakes.
_NAMED_WAKES = 5
#: Stages within this share of one another are told as one level.
_SAME_LEVEL = 0.05

SENTENCES: dict[str, Sentence] = {
    "nearest_wake": "There is no such wake at {asked_s:.6g} s, so the nearest is shown.",
    "wake_is_cut": "The wake touches a gap or an end of the data, so a part of it may be missing.",
    "no_stages": "The wake lasts too few samples to show stages: that takes a faster meter, and raw samples.",
    # Between log lines, and pulses.
    "each_pulse": "While {line} is {state}",
    "each_stretch": "From {start!r} to the next {end!r}",
    "stretches_with_gaps": "Left out for a gap in the samples: {count} of the stretches.",
    "stretches_unended": Minor("Left out for want of an end: {count} of the stretches."),
    "stretches_overlap": "A start came again before the end in {count} of the stretches, so those overlap.",
    "log_timing": "Log lines and marks are timed when they reach the computer, to about 10 ms, which is much for such"
    " short stretches. A digital line is exact.",
}

_DETAILS = {
    "stages": Detail("stages", 8, spare_keys=("share",)),
    "wakes": Detail("wakes", 1.5),
    "other_activities": Detail("other activities"),
}


@words(WakeList, details=_DETAILS)
def _wakes(answer: WakeList, reader: Reader) -> Iterator[Line | str]:
    subject = labelled(answer.label, answer.is_simulated)
    if answer.activity is None:
        yield f"{subject} has no wakes."
        return
    every = f", about every {format_duration(answer.period_s)}" if answer.period_s else ""
    every += f" for {format_percent(answer.duty)} of the time" if answer.duty < 1 else ""
    share = format_percent(answer.share)
    yield f"{subject}: {answer.activity} has {counted(answer.count, 'wake')}{every}, and takes {share} of the charge."
    if answer.stages:
        yield _whole_wake(answer)
    if len(answer.stages) > 1:
        yield from (Line(_stage(stage), "stages") for stage in answer.stages)
    for variant in answer.variants:
        first = format_time(variant.first_s)
        yield f"Unlike the rest: {counted(variant.count, 'wake')} of {amount(variant.cost)}, the first at {first}."
    for number, wake in enumerate(answer.wakes[:_NAMED_WAKES]):
        figures = f"{amount(wake.cost)} in {format_duration(wake.duration_s)}, peak {amount(wake.peak)}"
        opening = "Then" if number else "The costliest is"
        yield Line(f"{opening} at {format_time(wake.start_s)}: {figures}.", "wakes")
    if answer.other_activities:
        yield f"Other activities: {', '.join(answer.other_activities)}."


def _whole_wake(answer: WakeList) -> str:
    which = "The typical wake" if answer.count > 1 else "It"
    if answer.at_s is not ABSENT:
        which = f"The wake at {format_time(answer.at_s)}"
    largest = max(answer.stages, key=lambda stage: stage.share)
    cost = amount(Amount(sum(stage.cost.value or 0 for stage in answer.stages), largest.cost.unit))
    size = f"{which} takes {cost} in {format_duration(sum(stage.duration_s for stage in answer.stages))}"
    if len(answer.stages) == 1:
        return f"{size}, in one stage at {amount(largest.level)}{_label(largest)}."
    # A wait is often several stages, with a receive window between each two.
    group = max((_at_its_level(stage, answer.stages) for stage in answer.stages), key=_share)
    most = "Most of that" if _share(group) > 0.5 else "The largest part"
    where = f"{format_duration(sum(stage.duration_s for stage in group))} at {amount(group[0].level)}"
    where += f", in {len(group)} stages" if len(group) > 1 else _label(group[0])
    return f"{size}. {most} ({format_percent(_share(group))}) goes on {where}. Its stages:"


def _at_its_level(stage: StageRow, stages: Sequence[StageRow]) -> list[StageRow]:
    level = stage.level.value or 0.0
    alike = [each for each in stages if math.isclose(each.level.value or 0.0, level, rel_tol=_SAME_LEVEL)]
    return sorted(alike, key=lambda each: -each.share)


def _share(stages: Sequence[StageRow]) -> float:
    return sum(stage.share for stage in stages)


def _label(stage: StageRow) -> str:
    return f", {stage.label!r}" if stage.label else ""


def _stage(stage: StageRow) -> str:
    size = f"{format_duration(stage.duration_s)} at {amount(stage.level)}"
    cost = f"{amount(stage.cost)} ({format_percent(stage.share)})"
    return f"+{format_duration(stage.offset_s)}: {size}, {cost}{_label(stage)}."
