"""Measures a start-up, and what the routine's own wakes added by falling within it."""

import math
from collections.abc import Sequence

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.activity import Activity
from ampdiff.analysis.explanation import Episode, Explanation, Startup
from ampdiff.analysis.survey import survey
from ampdiff.analysis.wakes import Mask, Wakes
from ampdiff.core.trace import Trace


def measured_startup(trace: Trace, episodes: Sequence[Episode], routine: Explanation) -> Startup | None:
    episode = next((episode for episode in episodes if episode.role == "startup"), None)
    if episode is None:
        return None
    whole = trace.stats(routine.quantity).integral
    share = episode.charge / whole if whole > 0 else 0.0
    timed = [each for each in routine.activities if each.is_repeated and each.beats_throughout]
    if not timed or share < tuning.LARGE_PART:
        return Startup(episode.end_s, episode.charge, share)
    wakes = survey(trace.window(episode.start_s, episode.end_s), routine.quantity).wakes
    is_turn = np.any([_are_turns(wakes, each) for each in timed], axis=0)
    return Startup(episode.end_s, episode.charge, share, math.fsum(wakes["excess"][is_turn]))


def _are_turns(wakes: Wakes, activity: Activity) -> Mask:
    """Mark the wakes that add what the activity does, where its beat falls if it is followed back."""
    period_s = activity.period_s or math.inf
    turns = (activity.first_s - wakes["start_s"]) / period_s
    is_on_time = np.abs(turns - np.round(turns)) < tuning.ON_TIME
    # A turn that costs more than the later ones ever do is start-up's own work.
    usual = activity.wakes["excess"]
    slack = tuning.LEAST_STAGE_CHANGE * activity.excess.value
    is_alike = (usual.min() - slack < wakes["excess"]) & (wakes["excess"] < usual.max() + slack)
    is_turn: Mask = is_alike & is_on_time
    return is_turn
