"""Finds which of a trace's first segments are its start-up."""

from collections.abc import Sequence

from ampdiff.analysis import tuning
from ampdiff.analysis.segment import Segment


def startup_segments(found: Sequence[Segment], is_off: Sequence[bool], groups: Sequence[int]) -> range:
    """Find the segments of start-up: those from power-on that end early, and draw or rest above what follows."""
    first = is_off.index(False)
    on_s = found[first].start_s
    limit_s = min(_latest_start_s(found[first:]), on_s + tuning.LONGEST_STARTUP_S)
    lasting = {groups[index] for index in range(first, len(found)) if found[index].end_s > limit_s}

    def has_settled(index: int) -> bool:
        segment = found[index]
        # A moment of start-up may resemble what follows it.
        is_brief = segment.covered_s < tuning.SETTLED_SHARE * (segment.start_s - on_s)
        is_alike = any(segment.rests_as(found[at]) or segment.runs_as(found[at]) for at in lasting)
        is_familiar = groups[index] in lasting or is_alike
        sleeps = index > first and abs(segment.mean) * tuning.DEEP_DIP < found[-1].low
        return segment.end_s > limit_s or ((is_familiar or sleeps) and not is_brief)

    stop = next(index for index in range(first, len(found)) if is_off[index] or has_settled(index))
    charge = sum(segment.mean * segment.covered_s for segment in found[first:stop])
    seconds = sum(segment.covered_s for segment in found[first:stop])
    draws_more = charge > found[stop].mean * seconds
    has_not_slept = all(
        each.low >= tuning.EPISODE_CONTRAST * abs(found[stop].low) for each in found[first:stop]
    )
    # A device that woke and slept as usual, and then hung, was not starting up.
    fills_it = found[first].covered_s > seconds / 2
    has_run = fills_it and found[first].rests_far_below(found[stop]) and not found[first].dies_down
    return range(first, stop) if (draws_more or has_not_slept) and not (has_run or is_off[stop]) else range(0)


def _latest_start_s(found: Sequence[Segment]) -> float:
    """Say by when the routine must begin: half way, or later where the device is still calming down by then."""
    on_s = found[0].start_s
    last = found[-1]
    limit_s = on_s + tuning.LONGEST_STARTUP_SHARE * (last.end_s - on_s)
    charge = 0.0
    for segment in found[:-1]:
        elapsed_s = segment.start_s - on_s
        is_tail = segment.mean * elapsed_s < charge and segment.covered_s < tuning.ALIKE_LENGTH * elapsed_s
        has_slept = segment.low < tuning.EPISODE_CONTRAST * last.low and (segment.is_bare or not last.is_bare)
        is_calming = (is_tail and not has_slept) if elapsed_s else segment.dies_down
        if is_calming and segment.start_s <= limit_s < segment.end_s:
            limit_s = segment.end_s
        charge += segment.mean * segment.covered_s
    return min(limit_s, last.end_s - tuning.ROUTINE_SHARE * (last.end_s - on_s))
