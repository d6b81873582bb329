"""Finds the earlier sessions that a check is judged against."""

from contextlib import suppress
from dataclasses import dataclass, field

from ampdiff.analysis import tuning
from ampdiff.core.errors import InputError
from ampdiff.core.notes import Note, note
from ampdiff.project.comparable import is_comparable, mode_of, why_incomparable
from ampdiff.project.ledger import checked, checked_sessions
from ampdiff.project.pins import pinned_sessions
from ampdiff.project.project import Project
from ampdiff.store.sessions import Session

#: How far back a check looks: over a year of nights, in two modes.
MOST_CHECKED = 800


@dataclass(kw_only=True)
class References:
    #: Comparable sessions that were checked or pinned before it, oldest first.
    earlier: list[Session] = field(default_factory=list)
    #: The ids of those among them that a person pinned.
    pinned_ids: set[str] = field(default_factory=set)
    #: And of those that failed, and that nobody accepted.
    failed_ids: set[str] = field(default_factory=set)
    previous: Session | None = None
    baseline: Session | None = None
    #: The latest that passed or was pinned, where it is neither of those two.
    last_passed: Session | None = None
    #: Whether a person chose the baseline, so that no history replaces it.
    is_pinned: bool = False
    #: Whether the baseline only stands in until a run has passed.
    is_provisional: bool = False
    #: Whether this mode has a baseline on record, here or in the fleet.
    has_baseline: bool = False
    #: Why the baseline cannot serve.
    obstacle: Note | None = None
    #: When that baseline was pinned, as a Unix time.
    obstacle_at: float = 0.0

    def runs_like(self, session: Session) -> list[Session]:
        """Give the runs of the check that made this session: it, and its repeats."""
        job = session.manifest.provenance.get("job")
        return [each for each in self.earlier if job and each.manifest.provenance.get("job") == job] or [
            session
        ]


def references_for(project: Project, session: Session) -> References:
    found = References(
        earlier=_comparable(checked_sessions(project, before=session.id, most=MOST_CHECKED), session)
    )
    found.previous = found.earlier[-1] if found.earlier else None
    _add_pins(found, project, session)
    if not found.has_baseline:
        _add_fleet(found, project, session)
    outcomes = checked(project)
    found.failed_ids = {name for name, passed in outcomes.items() if passed is False} - found.pinned_ids
    if not found.has_baseline:
        passed = [each for each in found.earlier if outcomes.get(each.id)]
        undecided = [each for each in found.earlier if outcomes.get(each.id) is None]
        found.baseline = next(iter(passed or undecided), None)
        found.is_provisional = not passed
    accepted = [each for each in found.earlier if outcomes.get(each.id) or each.id in found.pinned_ids]
    known = [each for other in (found.previous, found.baseline) if other for each in found.runs_like(other)]
    if accepted and all(each.id != accepted[-1].id for each in known):
        found.last_passed = accepted[-1]
    if found.baseline and found.baseline.folder == session.folder and not session.suffix:
        found.baseline = None
    return found


def obstacle_since(project: Project, session: Session) -> tuple[Note, float] | None:
    """Give the reason that no run like this one passes a check, and the Unix time from which that holds."""
    found = References()
    _add_pins(found, project, session)
    return (found.obstacle, found.obstacle_at) if found.obstacle else None


def _comparable(sessions: list[Session], session: Session) -> list[Session]:
    found = []
    for other in sessions:
        with suppress(InputError):
            if is_comparable(other, session):
                found.append(other)
    return found


def _add_pins(found: References, project: Project, session: Session) -> None:
    """Take this mode's latest pin that is comparable. A later one that is lost must be replaced by a person."""
    for pin, pinned in pinned_sessions(project):
        if not (mode_of(pinned) == mode_of(session) if pinned else pin.may_be_in(mode_of(session))):
            continue
        found.has_baseline = True
        if pinned is None:
            if found.baseline is None:
                found.obstacle = note("baseline_lost", session=pin.session_id)
                found.obstacle_at = pin.at
                found.is_pinned = not pin.is_automatic
                return
        elif why := why_incomparable(pinned, session):
            if found.baseline is None and found.obstacle is None:
                found.obstacle = note("baseline_incomparable", label=pinned.label, why=why)
                found.obstacle_at = pin.at
        else:
            _add_pin(found, pinned, session, is_automatic=pin.is_automatic)


def _add_pin(found: References, pinned: Session, session: Session, *, is_automatic: bool) -> None:
    if found.baseline is None:
        found.baseline = pinned
        found.is_pinned = not is_automatic
        found.obstacle = None
    created_at = pinned.manifest.created_at
    if is_automatic or created_at >= session.manifest.created_at:
        return
    found.pinned_ids.add(pinned.id)
    if all(each.id != pinned.id for each in found.earlier):
        place = sum(each.manifest.created_at < created_at for each in found.earlier)
        found.earlier.insert(place, pinned)
        # Pinning a session accepts whatever changed before it.
        found.previous = found.earlier[-1]


def _add_fleet(found: References, project: Project, session: Session) -> None:
    if project.config.settings.fleet is None:
        return
    # Its HTTP client is slow to load.
    from ampdiff.fleet.history import earlier_sessions

    shared = earlier_sessions(project, session, with_history=len(found.earlier) < tuning.HISTORY_RUNS)
    found.previous = found.previous or shared.previous
    found.baseline = shared.baseline
    found.has_baseline = shared.baseline is not None
    found.is_pinned = shared.is_pinned
    if len(shared.history) >= tuning.HISTORY_RUNS:
        found.earlier = shared.history
        found.pinned_ids = {shared.baseline.id} if shared.baseline and shared.is_pinned else set()
