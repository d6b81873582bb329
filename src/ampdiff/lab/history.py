"""Each commit beside its measured power, with steps and slow creep flagged."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

from ampdiff.analysis.plausibility import spoils_figures
from ampdiff.analysis.steps import Step
from ampdiff.answers.base import ABSENT, Verdict, if_in
from ampdiff.answers.lab import CommitRow, CommitRun, Commits
from ampdiff.answers.trend import StepRow
from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.core.limits import MOST_LISTED
from ampdiff.core.meter import UNITS
from ampdiff.core.notes import Amount, error_note, note
from ampdiff.core.units import iso_time
from ampdiff.findings.caveats import simulated_label
from ampdiff.findings.series import Judged, Series, into_series
from ampdiff.findings.totals import top_traces, total_of
from ampdiff.lab.trend import series_of, step_row
from ampdiff.project.checkout import git
from ampdiff.project.comparable import is_comparable
from ampdiff.project.context import Context
from ampdiff.project.project import Project
from ampdiff.store.sessions import Session

#: How far behind the listed commits earlier measurements are looked for, and how many of them are used.
_LOOK_BACK = 500
_MOST_EARLIER = 60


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
    """The measurements along the first parents, as series of comparable runs with one to a commit."""

    def __init__(self, context: Context, credits: _Credits, listed: Collection[str]) -> None:
        self._context = context
        self._credits = credits
        self._listed = listed
        self._set_ups: list[Session] = []
        self._lines: list[tuple[_Measurement, ...]] = []
        self._series = cache(self._make_series)

    def measurements(self, commit: str) -> list[_Measurement]:
        """Give the most telling one of each mode or set-up."""
        every = self._credits.of(commit)
        return [every[group[0]] for group in into_series([each.session for each in every])]

    def series_number(self, session: Session) -> int:
        """Give comparable sessions one number."""
        for number, first in enumerate(self._set_ups):
            if is_comparable(first, session):
                return number
        self._set_ups.append(session)
        return len(self._set_ups) - 1

    def _ancestry(self, latest: _Measurement) -> tuple[_Measurement, ...]:
        """List it and the comparable measurements of its ancestors, oldest first.

        A trial of the very change that was then committed would hide a step, so clean work meets only clean work.
        """
        found = [latest]
        commit: str | None = latest.commit
        earlier = 0
        while (commit := self._credits.parents.get(commit or "")) and earlier < _MOST_EARLIER:
            for other in self._credits.of(commit):
                if (latest.dirty or not other.dirty) and is_comparable(other.session, latest.session):
                    found.append(other)
                    earlier += commit not in self._listed
                    break
        return tuple(reversed(found))

    def _make_series(self, line: tuple[_Measurement, ...]) -> Series:
        return series_of(self._context.project, [each.session for each in line], self._context.deadline)

    def judge(self, latest: _Measurement) -> tuple[tuple[_Measurement, ...], Series]:
        """Use the series of a later commit where there is one, so that hindsight finds the steps."""
        is_alike = (line for line in self._lines if latest in line and line[-1].dirty == latest.dirty)
        line = next(is_alike, None)
        if line is None:
            line = self._ancestry(latest)
            self._lines.append(line)
        return line, self._series(line)


def _run_row(
    history: _History, latest: _Measurement, deadline: float | None
) -> tuple[CommitRun, StepRow | None]:
    line, series = history.judge(latest)
    place = line.index(latest)
    figures = series.figures[place]
    judged = series.judge(place)
    known = latest.session.manifest.provenance
    total = total_of(top_traces(latest.session), deadline) if figures.is_unfit else None
    mean = Amount(None if spoils_figures(total) else figures.mean, UNITS[figures.quantity])
    row = CommitRun(
        session=latest.session.id,
        mean_current_a=mean.value if mean.unit == "A" else None,
        mean_power_w=if_in("W", mean),
        mode=known.get("mode"),
        dirty=latest.dirty,
        verified=bool(known.get("verified")),
        simulated=any(trace.info.simulated for trace in latest.session.streams.values()),
        unfit=total.unfit if total else None,
        mean=mean,
        series=history.series_number(latest.session),
    )
    step = series.steps.get(place)
    lasting = step_row(step, place, latest.session) if step else None
    if not judged.against:
        return row, lasting
    row = replace(
        row,
        verdict=judged.verdict,
        against=line[judged.against[-1]].commit[:12],
        against_sessions=tuple(
            line[at].session.id for at in (judged.against if judged.standing else judged.against[-1:])
        ),
        usual=judged.standing is not None,
        change_percent=judged.change_percent,
    )
    return _flagged(row, judged, _is_news(series, place, judged), step, line), lasting


def _is_news(series: Series, place: int, judged: Judged) -> bool:
    """Say whether a run that is unlike the usual level is also unlike the one before it."""
    if judged.standing is None:
        return True
    deciding = judged.standing.deciding
    last = series.figures[place - 1].value(deciding.part)
    if not (last and deciding.band):
        return True
    was_usual = abs(math.log(last / deciding.usual)) <= deciding.band
    has_moved_on = abs(math.log(deciding.value / last)) > deciding.band
    return was_usual or has_moved_on


def _flagged(
    row: CommitRun, judged: Judged, is_news: bool, step: Step | None, line: Sequence[_Measurement]
) -> CommitRun:
    """Against the usual level, a regression is flagged where it begins and where it ends."""
    is_real = judged.verdict in ("better", "worse") and not judged.creep
    if is_real and is_news:
        return replace(row, flag="step", cause=judged.cause)
    if step and judged.standing:
        verdict: Verdict = "worse" if step.is_rise else "better"
        earlier = line[[each.session.id for each in line].index(str(row.session)) - 1]
        return replace(
            row,
            flag="step",
            cause=step.cause,
            verdict=verdict,
            change_percent=100 * (step.after / step.before - 1),
            against=earlier.commit[:12],
            against_sessions=(earlier.session.id,),
            usual=False,
        )
    if judged.creep:
        since, size = judged.creep
        creep = note("creep", change=size, commit=line[since].commit[:7])
        return replace(
            row, flag="creep", creep=creep, creep_percent=100 * size, creep_since=line[since].commit[:12]
        )
    return row


def _weight(run: CommitRun) -> tuple[bool, bool]:
    """A commit is told by the mode in which it is worst."""
    return not (run.flag and run.verdict != "better"), not run.flag


def _to_list(project: Project, limit: int, *, measured: bool) -> tuple[list[git.Commit], _Credits]:
    git.resolve(project.root, "HEAD")
    depth = MOST_LISTED if measured else limit + _LOOK_BACK
    ancestors = git.commits(project.root, "HEAD", limit=depth, files=False)
    credits = _Credits(project, ancestors)
    if measured:
        return [commit for commit in ancestors if credits.of(commit.hash)][:limit], credits
    return git.commits(project.root, "HEAD", limit=limit), credits


def recent_commits(context: Context, limit: int, *, measured: bool = False) -> Commits:
    """With `measured`, only those that were measured are listed, however far back, and without their files."""
    listed, credits = _to_list(context.project, limit, measured=measured)
    history = _History(context, credits, {commit.hash for commit in listed})
    rows = []
    steps: list[StepRow] = []
    caveats = []
    out_of_time = None
    for commit in listed:
        measurements = history.measurements(commit.hash)
        found = []
        try:
            if measurements and out_of_time:
                raise out_of_time
            found = [_run_row(history, each, context.deadline) for each in measurements]
        except (InputError, UnavailableError) as error:
            caveats.append(error_note(error).about(commit.hash[:7]))
            # Each further session would only start another analysis behind the call.
            out_of_time = error if error.code == "pending" else None
        runs = sorted((run for run, _ in found), key=_weight)
        steps += [step for _, step in found if step]
        rows.append(
            CommitRow(
                **vars(runs[0]) if runs else {},
                commit=commit.hash,
                subject=commit.subject,
                time=iso_time(commit.time),
                files=tuple(commit.files),
                other_runs=tuple(runs[1:]) or ABSENT,
                title=commit.title,
                is_known=bool(runs) or not measurements,
            )
        )
    labels = simulated_label(any(row.simulated for row in rows))
    return Commits(commits=tuple(rows), steps=tuple(steps), caveats=tuple(caveats), labels=labels)
