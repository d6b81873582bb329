"""A stretch of a trace between two cuts, described by the few levels that tell one way of running from another."""

from dataclasses import dataclass

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.estimate import batch_means, is_within
from ampdiff.core.blocks import Floats
from ampdiff.core.outline import Outline


@dataclass(frozen=True)
class Segment:
    """A stretch between two cuts."""

    start_s: float
    end_s: float
    covered_s: float
    mean: float
    #: The mean without its first moment, in which a boot too brief to be cut out may lie.
    body: float
    #: The mean without a rare event or two.
    usual: float
    low: float
    #: The median of the cells' means.
    middle: float
    #: The highest mean of a cell.
    high: float
    #: Whether wakes touch every cell, so that `low` is no floor.
    is_dense: bool
    #: Whether a processor runs in each of its slices.
    keeps_waking: bool
    #: The means of its first and last slice.
    head: float
    tail: float

    @property
    def is_bare(self) -> bool:
        """Say whether wakes add little to it, but for a rare event or two."""
        return self.usual < tuning.EPISODE_CONTRAST * self.middle and not self.is_dense

    @property
    def dies_down(self) -> bool:
        """Say whether it ends far quieter than it began, as a boot does and a routine does not."""
        return self.head > tuning.EPISODE_CONTRAST * self.tail

    def rests_as(self, other: "Segment") -> bool:
        """It has that one's floor, and draws no more. It may have been too short to hold that one's rarer wakes."""
        return is_within(tuning.EPISODE_CONTRAST, self.low, other.low) and self.mean < other.mean

    def runs_as(self, other: "Segment") -> bool:
        """It has that one's floor and usual mean, and whatever else it holds did not come at its start."""
        pairs = ((self.low, other.low), (self.usual, other.usual))
        return all(is_within(tuning.EPISODE_CONTRAST, *pair) for pair in pairs) and not self.dies_down

    def rests_far_below(self, other: "Segment") -> bool:
        return abs(self.low) * tuning.DEEP_DIP < other.low


def segment_of(cells: Outline, start_s: float, end_s: float) -> Segment:
    slices = _slice_means(cells)
    low = low_level(cells)
    peaks = [each["max"].max(initial=0.0) for each in np.array_split(cells, tuning.USUAL_SLICES)]
    is_long = end_s - start_s > 2 * tuning.SHORTEST_EPISODE_S
    later = cells[cells["start_s"] >= start_s + tuning.SHORTEST_EPISODE_S]
    body = later if is_long and len(later) else cells
    return Segment(
        start_s=start_s,
        end_s=end_s,
        covered_s=float(cells["covered_s"].sum()),
        mean=float(np.average(cells["mean"], weights=cells["covered_s"])),
        body=float(np.average(body["mean"], weights=body["covered_s"])),
        usual=float(np.median(slices)),
        low=low,
        middle=float(np.median(cells["mean"])),
        high=float(cells["mean"].max()),
        is_dense=is_dense(cells),
        keeps_waking=bool(min(peaks) > max(tuning.ASLEEP_A, tuning.ROUTINE_SWING * low)),
        head=float(slices[0]),
        tail=float(slices[-1]),
    )


def low_level(cells: Outline) -> float:
    return float(np.percentile(cells["mean"], tuning.LOW_PERCENTILE))


def usual_mean(cells: Outline) -> float:
    return float(np.median(_slice_means(cells)))


def _slice_means(cells: Outline) -> Floats:
    return batch_means(cells["mean"], cells["covered_s"], tuning.USUAL_SLICES)[0]


def is_dense(cells: Outline) -> bool:
    """Wakes as close together as the cells may touch every one, though the floor between them has not risen."""
    low = low_level(cells)
    means = cells["mean"]
    lower = cells[
        (means >= np.percentile(means, tuning.LOW_PERCENTILE, method="lower")) & (means <= np.median(means))
    ]
    wakes_in_each = np.median(lower["max"]) > max(tuning.ASLEEP_A, tuning.ROUTINE_SWING * low)
    falls_in_each = np.median(lower["min"]) * tuning.ROUTINE_SWING < low
    return bool(wakes_in_each and falls_in_each)


def is_level(cells: Outline) -> bool:
    """Say whether it holds one level, but for noise and a rare event or two."""
    return is_within(tuning.NEW_FLOOR, usual_mean(cells), float(np.median(cells["mean"])))


def is_habit(starts_s: Floats, ends_s: Floats, *, may_be_timed: bool = True) -> bool:
    """Say whether like stretches are a part of the routine: they are many, or brief, or a timer brings them."""
    if len(starts_s) <= tuning.MOST_OCCURRENCES:
        return False
    if len(starts_s) > tuning.MOST_VISITS or np.median(ends_s - starts_s) < tuning.SHORTEST_STORY_S:
        return True
    # A timer runs from one start to the next, or through each pause.
    timings_s = (np.diff(starts_s), starts_s[1:] - ends_s[:-1])
    return may_be_timed and any(each.std() < tuning.TIMER_SCATTER * each.mean() for each in timings_s)
