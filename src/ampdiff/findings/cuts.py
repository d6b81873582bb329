"""What a window cuts through, which only its whole session shows."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ampdiff.analysis import tuning
from ampdiff.core.notes import note
from ampdiff.core.trace import Trace
from ampdiff.findings.explanations import explained_by
from ampdiff.store.sessions import Session

if TYPE_CHECKING:
    from ampdiff.analysis.comparison import Comparison

#: A window that leaves out no more than this share of start-up's time holds it whole.
_WHOLE_STARTUP = 0.02
#: A shorter window may reach the floor in a dip of one wake.
_LONG_WINDOW_S = 300.0


def is_inside_a_wake(session: Session, windows: Mapping[str, Trace], deadline: float | None) -> bool:
    whole = session.whole()
    for name, window in windows.items():
        if _surely_rests(window, whole.streams[name]):
            continue
        found = explained_by(deadline, whole.streams[name])
        for _, activity in found.every_activity if found else ():
            spans = activity.spans(window.start_s, window.end_s)
            if ((spans[:, 0] <= window.start_s) & (spans[:, 1] >= window.end_s)).any():
                return True
    return False


def _surely_rests(window: Trace, whole: Trace) -> bool:
    """A long window that reaches the session's lowest level is in no wake, which saves explaining all the rest."""
    if window.duration_s < _LONG_WINDOW_S or not (own := window.stats(window.quantity)):
        return False
    return own.percentile(1) <= whole.stats(window.quantity).percentile(100 * tuning.LEAST_FLOOR_SHARE)


def unless_cut_unalike(
    found: "Comparison", sessions: Sequence[Session], deadline: float | None
) -> "Comparison":
    """Withhold a verdict that sets a piece of a wake or of start-up against something else."""
    from ampdiff.analysis.comparison import refuse

    # Of a window, "record for longer" would be no advice to follow.
    if not (found.is_real or found.may_be_starting) or len({session.suffix for session in sessions}) == 1:
        return found
    windows = [session for session in sessions if session.suffix]
    inside = [each for each in windows if _is_inside(each, deadline)]
    if inside and len(inside) < len(sessions):
        return refuse(found, note("window_inside", label=inside[0].label), note("choose_windows_alike"))
    if found.cause != "startup":
        return found
    if cut := next((each for each in windows if _cuts_startup(each, deadline)), None):
        return refuse(found, note("window_cuts_startup", label=cut.label), note("choose_windows_alike"))
    return found


def _startups(window: Session, deadline: float | None) -> list[tuple[float, float]]:
    explained = (explained_by(deadline, stream) for stream in window.whole().streams.values())
    episodes = (episode for found in explained if found for episode in found.episodes)
    return [(episode.start_s, episode.end_s) for episode in episodes if episode.role == "startup"]


def _is_inside(window: Session, deadline: float | None) -> bool:
    in_startup = any(window.end_s <= end_s for _, end_s in _startups(window, deadline))
    return in_startup or is_inside_a_wake(window, window.streams, deadline)


def _cuts_startup(window: Session, deadline: float | None) -> bool:
    return any(
        start_s + _WHOLE_STARTUP * (end_s - start_s) < window.start_s < end_s
        for start_s, end_s in _startups(window, deadline)
    )
