"""What the tools would say against the readings in a window whose statistics the page shows."""

import time
from typing import NamedTuple

from ampdiff.analysis import tuning
from ampdiff.analysis.explain import explain
from ampdiff.analysis.explanation import Explanation
from ampdiff.analysis.plausibility import may_spoil_figures, spoils_figures
from ampdiff.core.notes import Note, note
from ampdiff.findings.explanations import explained_by
from ampdiff.store.stream import Stream

#: The page asks again, so it need not wait for a long window.
_PATIENCE_S = 1.0
#: A shorter window is explained in a moment. Remembering each would push out the analyses of long sessions.
_SHORT_S = 120


class Doubt(NamedTuple):
    why: Note
    #: Whether not even the mean can be true.
    spoils: bool


def doubt_in_session(stream: Stream, window: Stream) -> Doubt | None:
    """A few samples cannot show a fault that the whole session does, so that counts too."""
    whole = doubt_about(stream)
    if whole and whole.spoils:
        return whole
    if (
        whole
        and whole.why.code == "clipped"
        and window.stats("current_a").max >= stream.stats("current_a").max
    ):
        return whole
    return doubt_about(window)


def doubt_about(trace: Stream) -> Doubt | None:
    """Explaining every window would slow each zoom, so only one with suspect statistics is."""
    may_be_spoiled = may_spoil_figures(trace)
    if not (may_be_spoiled or _may_be_clipped(trace) or _may_rest_below_zero(trace)):
        return None
    if trace.duration_s < _SHORT_S:
        found: Explanation | None = explain(trace)
    elif may_be_spoiled or trace.state != "recording":
        found = explained_by(time.monotonic() + _PATIENCE_S, trace)
    else:
        # It has grown by the next poll, so this would keep a core busy for a caveat.
        return None
    if found is None:
        return Doubt(note("readings_being_checked"), True) if may_be_spoiled else None
    why = found.unfit or next((each for each in found.warnings if each.code == "flat_top"), None)
    return Doubt(why, spoils_figures(found)) if why else None


def _may_be_clipped(trace: Stream) -> bool:
    current = trace.stats("current_a")
    if not current:
        return False
    at_top_s = current.seconds[current.levels >= current.levels.max()].sum()
    return bool(at_top_s >= tuning.CLIPPED_SHARE * current.covered_s)


def _may_rest_below_zero(trace: Stream) -> bool:
    stats = trace.stats(trace.quantity)
    return bool(stats) and stats.percentile(50) < 0 and not trace.info.mains
