"""Tells time without power from a very deep sleep, as far as a current alone can."""

from collections.abc import Sequence

from ampdiff.analysis import fitness, tuning
from ampdiff.analysis.explanation import Episode, Explanation, seconds_in
from ampdiff.analysis.survey import per_ampere
from ampdiff.core.meter import UNITS
from ampdiff.core.notes import Amount, Note, note
from ampdiff.core.trace import Trace


def outage_s(episodes: Sequence[Episode]) -> float:
    """Add up the time without power, but for that before it was first switched on."""
    return seconds_in(episode for episode in episodes[1:] if episode.role == "off")


def off_or_asleep(routine: Explanation, episodes: Sequence[Episode], trace: Trace) -> Note | None:
    """Point out where a device that has run falls to a level that may be either."""
    unit = UNITS[routine.quantity]
    for episode in episodes[1:]:
        if episode.role != "off" or episode.mean < tuning.LEAST_SLEEP_A * per_ampere(routine.quantity):
            continue
        own = trace.window(episode.start_s, episode.end_s)
        if own.output != "off" and not fitness.is_unpowered(own):
            return note("off_or_asleep", time_s=episode.start_s, level=Amount(episode.mean, unit))
    if len(episodes) == 1 and (end_s := _switched_off_s(routine, trace)):
        return note("off_or_asleep", time_s=end_s, level=Amount(routine.rest.value, unit))
    return None


def _switched_off_s(routine: Explanation, trace: Trace) -> float | None:
    """Give the end of its only wake, if that may as well be all the time for which the device was switched on."""
    is_an_offset = abs(routine.rest.value) < tuning.OFF_A * per_ampere(routine.quantity)
    if not is_an_offset or fitness.shows_supply(trace) or trace.output == "on":
        return None
    if [each.count for each in routine.activities] != [1]:
        return None
    ((start_s, end_s),) = routine.activities[0].spans().tolist()
    quiet_s = max(start_s - trace.start_s, trace.end_s - end_s)
    return end_s if has_run(end_s - start_s, quiet_s) else None


def has_run(running_s: float, quiet_s: float) -> bool:
    """Say whether it ran for more than one wake's time, beside so long a quiet."""
    return running_s > max(tuning.SHORTEST_STORY_S, quiet_s)
