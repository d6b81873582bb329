"""Groups a trace's segments into kinds of episode, and gives each kind its role."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.estimate import is_within
from ampdiff.analysis.explanation import Episode, Role
from ampdiff.analysis.fitness import is_unpowered, reads_nothing, shows_supply
from ampdiff.analysis.outages import has_run
from ampdiff.analysis.segment import Segment, is_habit
from ampdiff.analysis.segmentation import brief_lead_in, segments
from ampdiff.analysis.startup import startup_segments
from ampdiff.analysis.survey import per_ampere, resolution, sample_interval
from ampdiff.core.meter import Quantity
from ampdiff.core.trace import Trace


def find_episodes(trace: Trace, quantity: Quantity) -> list[Episode]:
    """Give the episodes in time order, without their floors."""
    step = resolution(trace, quantity)
    # A household's loads come and go with no routine, and its quietest week is not its long-run average.
    found = [] if trace.info.mains else _segments(trace, quantity, step)
    if len(found) < 2:
        return [measured(trace, quantity, trace.start_s, trace.end_s, 1, "routine")]
    is_off = [_is_off(trace, quantity, found, index) for index in range(len(found))]
    if all(is_off):
        is_off = [False] * len(found)
    groups = _like_groups(found, is_off, step)
    opening = startup_segments(found, is_off, groups)
    labels: list[Role | int] = []
    for index, group in enumerate(groups):
        labels.append("off" if is_off[index] else "startup" if index in opening else group)
    routine = _routine(found, labels)
    if _comes_and_goes(found, labels, routine) or _only_parts_wakes(found, labels, routine):
        labels = [routine if isinstance(label, int) else label for label in labels]
    kinds = {label: number for number, label in enumerate(dict.fromkeys(labels), 1)}
    episodes: list[Episode] = []
    for segment, label in zip(found, labels, strict=True):
        start_s = (
            episodes.pop().start_s if episodes and episodes[-1].kind == kinds[label] else segment.start_s
        )
        running: Role = "routine" if label == routine else "other"
        role = label if isinstance(label, str) else running
        episodes.append(measured(trace, quantity, start_s, segment.end_s, kinds[label], role))
    return episodes


def _segments(trace: Trace, quantity: Quantity, step: float) -> list[Segment]:
    """However brief, the time before power-on is cut off, or it would pass for the floor."""
    sample_s = sample_interval(trace, quantity)
    if lead := brief_lead_in(trace, quantity):
        found = [lead, *segments(trace.window(lead.end_s), quantity, step, sample_s)]
        if _is_off(trace, quantity, found, 0):
            return found
    return segments(trace, quantity, step, sample_s)


def _comes_and_goes(found: Sequence[Segment], labels: Sequence[Role | int], routine: int) -> bool:
    """What comes again and again belongs in the long-run average, though each time was cut out alone."""
    home = found[routine]
    at_home = [label == routine or each.rests_as(home) for each, label in zip(found, labels, strict=True)]
    visits_s = defaultdict(list)
    for is_home, own in itertools.groupby(range(len(found)), at_home.__getitem__):
        outing = [index for index in own if isinstance(labels[index], int) and not is_home]
        for label in {labels[index] for index in outing}:
            visits_s[label].append((found[outing[0]].start_s, found[outing[-1]].end_s))
    return any(is_habit(*np.transpose(spans_s)) for spans_s in visits_s.values())


def _only_parts_wakes(found: Sequence[Segment], labels: Sequence[Role | int], routine: int) -> bool:
    """Bare sleep that is left again and again is no routine by itself: what comes between are the device's wakes."""
    is_routine = [label == routine for label in labels if isinstance(label, int)]
    outings = sum(not is_home for is_home, _ in itertools.groupby(is_routine))
    own = [segment for segment, label in zip(found, labels, strict=True) if label == routine]
    if outings < 2 or len(own) < 2 or not all(each.is_bare for each in own):
        return False
    # Beside a faint routine, connections are episodes. Stretches that never sleep are still wakes.
    away = (
        each for each, label in zip(found, labels, strict=True) if isinstance(label, int) and label != routine
    )
    stay_awake = all(own[0].rests_far_below(each) and not each.is_dense for each in away)
    return stay_awake or not any(each.keeps_waking for each in own)


def measured(
    trace: Trace, quantity: Quantity, start_s: float, end_s: float, kind: int, role: Role
) -> Episode:
    is_whole = (start_s, end_s) == (trace.start_s, trace.end_s)
    stats = (trace if is_whole else trace.window(start_s, end_s)).stats(quantity)
    charge = stats.integral if stats else 0.0
    return Episode(start_s=start_s, end_s=end_s, kind=kind, role=role, charge=charge, mean=stats.mean)


def remeasured(trace: Trace, quantity: Quantity, episodes: Sequence[Episode]) -> list[Episode]:
    """Join neighbours of one kind, and measure and number all the episodes again."""
    numbers = {kind: number for number, kind in enumerate(dict.fromkeys(each.kind for each in episodes), 1)}
    found = []
    for kind, neighbours in itertools.groupby(episodes, key=lambda each: each.kind):
        own = list(neighbours)
        found.append(measured(trace, quantity, own[0].start_s, own[-1].end_s, numbers[kind], own[0].role))
    return found


def with_startup(
    trace: Trace, quantity: Quantity, episodes: Sequence[Episode], end_s: float
) -> list[Episode]:
    """Cut a start-up from the front of the first episode that has power."""
    at = next(index for index, episode in enumerate(episodes) if episode.role != "off")
    first = episodes[at]
    startup = measured(trace, quantity, first.start_s, end_s, first.kind, "startup")
    rest = measured(trace, quantity, end_s, first.end_s, first.kind, first.role)
    later = [
        replace(each, kind=each.kind + 1) if each.kind >= first.kind else each
        for each in (rest, *episodes[at + 1 :])
    ]
    return [*episodes[:at], startup, *later]


def _is_off(trace: Trace, quantity: Quantity, found: Sequence[Segment], index: int) -> bool:
    segment = found[index]
    if is_unpowered(trace.window(segment.start_s, segment.end_s)):
        return True
    # With its supply seen to be there, a microamp is a deep sleep.
    has_supply = shows_supply(trace)
    offset = 0.0 if has_supply else tuning.OFF_A * per_ampere(quantity)
    running = [other.low for other in found if other.high > tuning.OFF_NOISE * max(offset, segment.high)]
    lowest_other = min(running, default=0.0)
    if lowest_other < tuning.EPISODE_CONTRAST * abs(segment.mean) or lowest_other <= 0:
        return False
    if index > 0:
        # Once it has run, a low level may be a deeper sleep. No power reads next to nothing, or as it did at first.
        step = resolution(trace, quantity)
        is_nothing = step < offset and reads_nothing(segment.mean, step)
        if is_nothing and segment.high < tuning.OFF_NOISE * offset:
            return True
        may_be_cut = not has_supply and trace.window(segment.start_s).output != "on"
        return may_be_cut and _reads_as_at_first(segment, found[0]) and _is_off(trace, quantity, found, 0)
    most = max(offset, tuning.OFF_SHARE * lowest_other)
    is_quiet = abs(segment.mean) < most and segment.high < tuning.OFF_NOISE * most
    # A microamp before a level as quiet is as likely a sleep: whatever is switched on runs for a while.
    boots = found[index + 1].high > tuning.REFRESH_A * per_ampere(quantity)
    is_quiet = is_quiet and (boots or reads_nothing(segment.mean, 0.0))
    return is_quiet or (not has_supply and _is_noise_about_zero(segment, lowest_other))


def _reads_as_at_first(segment: Segment, first: Segment) -> bool:
    """Say whether it is back at the opening's bare level, after more than one wake's time."""
    is_late = has_run(segment.start_s - first.end_s, segment.covered_s)
    is_as_low = is_within(tuning.NEW_FLOOR, abs(segment.middle), abs(first.middle))
    return is_late and is_as_low and segment.is_bare and not segment.keeps_waking


def _is_noise_about_zero(segment: Segment, running: float) -> bool:
    """A meter for large currents has noise to match. With no power, that reaches as far below zero as above."""
    is_centred = (
        max(abs(segment.mean) * tuning.OFF_NOISE, segment.high / (1 + tuning.OFF_NOISE)) < -segment.low
    )
    return is_centred and abs(segment.mean) < tuning.NOISY_OFF_SHARE * running


def _alike(one: Segment, other: Segment, bottom: float) -> bool:
    def is_near(a: float, b: float) -> bool:
        return max(a, b) < tuning.EPISODE_CONTRAST * max(min(a, b), bottom)

    if one.is_dense or other.is_dense:
        has_one_floor = all(
            each.is_dense or each.low * tuning.ROUTINE_SWING < each.mean for each in (one, other)
        )
    else:
        has_one_floor = is_near(one.low, other.low)
    # The edge of a far busier neighbour can raise the mean of bare sleep tenfold.
    only_sleep = one.is_bare and other.is_bare and is_near(one.usual, other.usual)
    draws_alike = is_near(one.mean, other.mean) or is_near(one.body, other.body)
    return has_one_floor and (draws_alike or only_sleep)


def _like_groups(found: Sequence[Segment], is_off: Sequence[bool], step: float) -> list[int]:
    """Name each segment's group by its longest member."""
    leaders: list[int] = []
    groups = list(range(len(found)))
    for index in sorted(groups, key=lambda index: -found[index].covered_s):
        if not is_off[index]:
            groups[index] = next((at for at in leaders if _alike(found[index], found[at], 2 * step)), index)
            if groups[index] == index:
                leaders.append(index)
    return groups


def _routine(found: Sequence[Segment], labels: Sequence[Role | int]) -> int:
    """Choose the group with the lowest usual average, among those that fill enough of the time."""
    seconds: dict[int, float] = defaultdict(float)
    charges: dict[int, float] = defaultdict(float)
    for segment, label in zip(found, labels, strict=True):
        if isinstance(label, int):
            seconds[label] += segment.covered_s
            charges[label] += segment.usual * segment.covered_s
    least_s = min(tuning.ROUTINE_SHARE * sum(seconds.values()), max(seconds.values()))
    groups = [group for group in seconds if seconds[group] >= least_s]
    # A level on which it hung may well draw less than its work did.
    if found[-1].is_bare and any(found[group].rests_far_below(found[-1]) for group in groups):
        groups = [group for group in groups if group != labels[-1]] or groups
    # Where wakes take most of the charge, their count in each slice can outweigh a far lower floor.
    means = {group: charges[group] / seconds[group] for group in groups}
    lowest = min(means.values())
    quietest = (group for group in groups if math.isclose(means[group], lowest, rel_tol=tuning.ONE_LEVEL))
    return min(quietest, key=lambda group: found[group].low)
