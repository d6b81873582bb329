"""Finds in the fleet what a bench with no history of its own should judge a session against."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from ampdiff.analysis import tuning
from ampdiff.core.errors import InputError
from ampdiff.core.notes import note
from ampdiff.findings.totals import explain_total
from ampdiff.fleet import records
from ampdiff.fleet.clickhouse import Database, EmptyFleetError, Row
from ampdiff.fleet.details import FleetSession
from ampdiff.fleet.stored import FORMAT
from ampdiff.project.checkout import git
from ampdiff.project.checkout.provenance import firmware_name
from ampdiff.project.comparable import is_comparable
from ampdiff.project.context import Context
from ampdiff.project.project import Project
from ampdiff.store.sessions import Session
from ampdiff.text.notes import say

_MOST_ANCESTORS = 5000
_MOST_TRIED = 20
#: Each takes a query.
_MOST_HISTORY = 60

_CANDIDATES = """
SELECT stream, session, created_at, pinned_at, bench, board, git_commit, dirty FROM sessions FINAL
WHERE meter = {meter} AND model = {model} AND serial = {serial} AND mode = {mode} AND ({board} = '' OR board = {board})
    AND state = 'complete' AND (pinned_at > 0 OR purpose IN ('', 'check'))
ORDER BY pinned_at DESC, created_at DESC LIMIT 50000
"""
_RAILS = """
SELECT details_format, details FROM sessions FINAL
WHERE session = {session} AND abs(created_at - {created_at}) < 0.0001 ORDER BY meter
"""


@dataclass(frozen=True)
class Earlier:
    """The fleet's sessions that are comparable with one."""

    previous: Session | None = None
    baseline: Session | None = None
    is_pinned: bool = False
    #: Oldest first. Empty unless it was asked for, and there are enough to learn from.
    history: list[Session] = field(default_factory=list)


def earlier_sessions(project: Project, session: Session, *, with_history: bool = False) -> Earlier:
    """Find the previous measurement and the baseline.

    An outage is raised: to go on without the fleet would pass a regression as a first measurement.
    """
    if project.config.settings.fleet is None or not session.streams:
        return Earlier()
    with Database(Context(project)) as database, suppress(EmptyFleetError):
        return _Search(database, project.root, session).run(with_history=with_history)
    return Earlier()


class _Search:
    def __init__(self, database: Database, root: Path, session: Session) -> None:
        self._database, self._root, self._session = database, root, session
        self._own = records.labels(database.settings, root, session)

    def run(self, *, with_history: bool) -> Earlier:
        session, meter = self._session, next(iter(self._session.streams))
        board = self._own["board"] if self._own["board"] != self._own["bench"] else ""
        rows = self._database.select(_CANDIDATES, board=board, **records.setup(session, meter))
        # Boards differ, so another's sessions count only while this one has none.
        rows = [row for row in rows if row["board"] == self._own["board"]] or rows
        key = records.stream_key(session, meter)
        earlier = [
            row for row in rows if row["created_at"] < session.manifest.created_at and row["stream"] != key
        ]
        earlier = _nearest_first(earlier, self._root, session.manifest.provenance.get("commit"))
        pinned = [row for row in rows if row["pinned_at"]]
        oldest = sorted(earlier, key=lambda row: (row["dirty"], row["created_at"]))
        is_baseline = bool(pinned) and pinned[0]["stream"] == key
        chosen = None if is_baseline else next(self._like(pinned), None)
        baseline = None if is_baseline else chosen or next(self._like(oldest), None)
        clean = [row for row in earlier if not row["dirty"]] or earlier
        history = []
        if with_history and len(clean) >= tuning.HISTORY_RUNS:
            history = list(self._like(clean, _MOST_HISTORY))[::-1]
        return Earlier(next(self._like(earlier), None), baseline, chosen is not None, history)

    def _like(self, rows: Sequence[Row], most: int = _MOST_TRIED) -> Iterator[Session]:
        fetched = map(self._fetch, islice(rows, most))
        return (other for other in fetched if is_comparable(other, self._session) and _is_fit(other))

    def _fetch(self, row: Row) -> FleetSession:
        rails = self._database.select(_RAILS, session=row["session"], created_at=float(row["created_at"]))
        where = f"The fleet's session {row['session']} of {row['bench']}"
        if any(rail["details_format"] > FORMAT for rail in rails):
            raise InputError(
                f"{where} comes from a newer ampdiff.", hint="Upgrade ampdiff.", code="newer_format"
            )
        try:
            other = FleetSession(row["session"], [rail["details"] for rail in rails])
        except ValueError:
            hint = "Pin another baseline and sync, or delete that session's rows from the fleet."
            raise InputError(f"{where} cannot be read.", hint=hint, code="damaged_session") from None
        firmware = firmware_name(other.manifest.provenance)
        notes = [note("from_the_fleet", label=other.label, bench=row["bench"], firmware=firmware)]
        if row["board"] != self._own["board"]:
            notes.append(note("maybe_another_board"))
        other.manifest = replace(
            other.manifest, warnings=[" ".join(map(say, notes)), *other.manifest.warnings]
        )
        return other


def _is_fit(session: FleetSession) -> bool:
    return all(rail.explanations for rail in session.traces.values()) and not explain_total(session).unfit


def _nearest_first(rows: Sequence[Row], root: Path, commit: str | None) -> list[Row]:
    """By ancestry, then newest first. Other branches' sessions are left out, where git can tell."""
    steps: dict[str, int] = {}
    knows_all = False
    with suppress(InputError):
        if commit:
            listing = git.git(root, "rev-list", f"--max-count={_MOST_ANCESTORS}", git.resolve(root, commit))
            steps = {ancestor: step for step, ancestor in enumerate(listing.split())}
            knows_all = git.git(root, "rev-parse", "--is-shallow-repository") == "false"
    related = [row for row in rows if not (knows_all and row["git_commit"]) or row["git_commit"] in steps]
    return sorted(
        related,
        key=lambda row: (
            bool(steps and row["dirty"]),
            steps.get(row["git_commit"], len(steps)),
            -row["created_at"],
        ),
    )
