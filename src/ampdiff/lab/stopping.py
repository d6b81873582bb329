"""When a run has settled, and when it has said enough. Pure."""

import math
from collections.abc import Sequence

from ampdiff.analysis.explanation import Explanation
from ampdiff.analysis.judgement import Change

#: An early look must be far surer than the last one, so that looking often adds next to no false alarms.
EARLY_CONFIDENCE = 0.999
_SHORTEST_LOOK_S = 2.0
#: A run is unsettled if its ends differ by this share of its mean, and by this many standard errors.
_UNSETTLED_SHARE, _UNSETTLED_ERRORS = 0.02, 4


def early_looks(limit_s: float) -> list[float]:
    return [look_s for look_s in (limit_s / 4, limit_s / 2) if look_s >= _SHORTEST_LOOK_S]


def is_clear(
    run: Explanation, comparisons: Sequence[Change], budgets: Sequence[bool | None], share_of_limit: float
) -> bool:
    """Whether a run may end early. Good news must wait for half of the time, in which a rare wake may come."""
    verdicts = {comparison.verdict for comparison in comparisons}
    if not verdicts or run.too_short or "inconclusive" in verdicts or None in budgets:
        return False
    return verdicts == {"worse"} or share_of_limit >= 0.5


def has_settled(opening: Explanation, closing: Explanation) -> bool:
    """From a run's first and last thirds. Only the last shows the noise: a falling level would pass for more."""
    pairs = [(opening.floor or opening.mean, closing.floor or closing.mean)]
    if all(run.activities and not run.too_short for run in (opening, closing)):
        pairs.append((opening.mean, closing.mean))
    least = max(_UNSETTLED_SHARE * abs(closing.mean.value), closing.resolution)
    return all(
        abs(first.value - last.value) <= max(least, _UNSETTLED_ERRORS * math.sqrt(2) * last.error)
        for first, last in pairs
    )
