"""Each commit beside its measured power, with steps and slow creep flagged."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

from ampdiff.analysis.comparison import Comparison
from ampdiff.answers.base import if_in
from ampdiff.answers.lab import CommitRow, Commits
from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.core.meter import UNITS
from ampdiff.core.notes import Amount, Note, error_note, note
from ampdiff.core.rails import share_voltage
from ampdiff.core.units import iso_time
from ampdiff.findings.caveats import simulated_label
from ampdiff.findings.comparing import comparison_of
from ampdiff.findings.totals import top_traces, total_of
from ampdiff.project.checkout import git
from ampdiff.project.context import Context
from ampdiff.project.project import Project
from ampdiff.store.sessions import Session

#: How far behind the listed commits an earlier measurement is looked for, and how many creep may span.
_LOOK_BACK = 500
_CREEP_SPAN = 30


def mode_of(session: Session) -> str | None:
    return session.manifest.provenance.get("mode")


def is_comparable(one: Session, other: Session) -> bool:
    """Whether the meters, the mode and the voltage are the same."""

    def meters(session: Session) -> dict[str, tuple[object, ...]]:
        return {
            name: (rail.info.model, rail.info.details.get("serial")) for name, rail in session.streams.items()
        }

    if mode_of(one) != mode_of(other) or meters(one) != meters(other):
        return False
    for name, rail in one.streams.items():
        volts = [stats.mean for each in (rail, other.streams[name]) if (stats := each.stats("voltage_v"))]
        if volts and not rail.info.mains and not share_voltage(volts):
            return False
    return True


@dataclass(frozen=True)
class _Measurement:
    commit: str
    session: Session
    #: Whether changes that the commit lacks were measured with it.
    dirty: bool


class _Credits:
    """Which sessions measured which commit. Only the commits that are asked about cost anything."""

    def __init__(self, project: Project, commits: list[git.Commit]) -> None:
        self._children: dict[str, list[git.Commit]] = defaultdict(list)
        self._sessions: dict[str | None, list[Session]] = defaultdict(list)
        self.parents = {commit.hash: next(iter(commit.parents), None) for commit in commits}
        for commit in commits:
            if len(commit.parents) == 1:
                self._children[commit.parents[0]].append(commit)
        for session in project.store.sessions():
            if session.manifest.provenance.get("purpose") != "experiment":
                self._sessions[session.manifest.provenance.get("commit")].append(session)
        self._changes = cache(partial(git.committed_changes, project.root))
        self.of = cache(self._measurements)

    def _measurements(self, commit: str) -> list[_Measurement]:
        """The most telling first: of that very code, made by a job, and recent."""
        found = []
        for base in filter(None, (commit, self.parents.get(commit))):
            for session in self._sessions[base]:
                known = session.manifest.provenance
                with suppress(InputError):
                    if self._credited(base, known.get("changes")) == commit and session.state == "complete":
                        found.append(
                            _Measurement(commit, session, base == commit and bool(known.get("dirty")))
                        )
        return sorted(found, key=lambda each: (each.dirty, "job" not in each.session.manifest.provenance))

    def _credited(self, base: str, changes: str | None) -> str:
        """Changes that were measured, and then committed as they were, are that commit."""
        later = self._children[base] if changes else []
        return next((child.hash for child in later if self._changes(base, child.hash) == changes), base)


class _History:
    def __init__(self, context: Context, commits: list[git.Commit]) -> None:
        self._deadline = context.deadline
        self._credits = _Credits(context.project, commits)
        self._compare = cache(self._comparison)

    def _comparison(self, before: _Measurement, after: _Measurement) -> Comparison:
        return comparison_of([before.session], [after.session], deadline=self._deadline)

    def _earlier(self, latest: _Measurement) -> Iterator[_Measurement]:
        """The comparable measurements of its ancestors, nearest first."""
        commit: str | None = latest.commit
        while commit := self._credits.parents.get(commit or ""):
            if found := next(filter(partial(self._is_fit_reference, latest), self._credits.of(commit)), None):
                yield found

    def _is_fit_reference(self, latest: _Measurement, earlier: _Measurement) -> bool:
        """A dead board would hide a step, and so would a trial of the very change that was then committed."""
        return (
            (latest.dirty or not earlier.dirty)
            and is_comparable(earlier.session, latest.session)
            and not total_of(top_traces(earlier.session), self._deadline).unfit
        )

    def _creep(self, latest: _Measurement) -> Note | None:
        """Find a rise since the last step, though no commit made one."""
        anchor = latest
        for _, earlier in zip(range(_CREEP_SPAN), self._earlier(latest), strict=False):
            step = self._compare(earlier, anchor)
            if step.is_real or step.refusal:
                break
            anchor = earlier
        if anchor is not latest and (overall := self._compare(anchor, latest)).verdict == "worse":
            return note("creep", change=(overall.change_percent or 0) / 100, commit=anchor.commit[:7])
        return None

    def is_measured(self, commit: str) -> bool:
        return bool(self._credits.of(commit))

    def with_measurement(self, row: CommitRow) -> CommitRow:
        latest = self._credits.of(row.commit)[0]
        top = top_traces(latest.session)
        total = total_of(top, self._deadline)
        known = latest.session.manifest.provenance
        mean = Amount(total.mean.value, UNITS[total.quantity])
        return replace(
            row,
            session=latest.session.id,
            mean_current_a=mean.value if mean.unit == "A" else None,
            mean_power_w=if_in("W", mean),
            mode=known.get("mode"),
            dirty=latest.dirty,
            verified=bool(known.get("verified")),
            simulated=any(trace.info.simulated for trace in top.values()),
            unfit=total.unfit,
            mean=mean,
        )

    def with_verdict(self, row: CommitRow) -> CommitRow:
        latest = self._credits.of(row.commit)[0]
        if (before := next(self._earlier(latest), None)) is None:
            return row
        step = self._compare(before, latest)
        row = replace(
            row, verdict=step.verdict, against=before.commit[:12], change_percent=step.change_percent
        )
        if step.is_real:
            return replace(row, flag="step", cause=step.cause)
        if creep := self._creep(latest):
            return replace(row, flag="creep", creep=creep)
        return row


def recent_commits(context: Context, limit: int) -> Commits:
    root = context.project.root
    git.resolve(root, "HEAD")
    history = _History(context, git.commits(root, "HEAD", limit=limit + _LOOK_BACK, files=False))
    rows = []
    caveats = []
    out_of_time = None
    for commit in git.commits(root, "HEAD", limit=limit):
        row = CommitRow(
            commit=commit.hash,
            subject=commit.subject,
            time=iso_time(commit.time),
            files=tuple(commit.files),
            title=commit.title,
            is_known=not history.is_measured(commit.hash),
        )
        try:
            if not row.is_known and out_of_time:
                raise out_of_time
            if not row.is_known:
                row = history.with_measurement(row)
                row = history.with_verdict(row)
        except (InputError, UnavailableError) as error:
            caveats.append(error_note(error).about(commit.hash[:7]))
            # Each further session would only start another analysis behind the call.
            out_of_time = error if error.code == "pending" else None
        rows.append(row)
    labels = simulated_label(any(row.simulated for row in rows))
    return Commits(commits=tuple(rows), caveats=tuple(caveats), labels=labels)
