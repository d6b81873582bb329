"""Each commit beside its measured power, with steps and slow creep flagged."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from ampdiff.analysis.compare import Comparison
from ampdiff.analysis.wording import percent
from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.core.meter import UNITS
from ampdiff.core.rails import share_voltage
from ampdiff.core.result import Result
from ampdiff.core.units import format_si, iso_time
from ampdiff.findings.comparing import comparison_of
from ampdiff.findings.explanations import deadline_for
from ampdiff.findings.totals import top_traces, total_of
from ampdiff.project.checkout import git
from ampdiff.project.project import Project
from ampdiff.project.replies import EVERYTHING, fitted
from ampdiff.store.sessions import Session

#: How far behind the listed commits an earlier measurement is looked for, and how many creep may span.
_LOOK_BACK = 500
_CREEP_SPAN = 30
_BRIEF_FILES = 3
_MOST_FOR_A_MODEL = 30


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


@dataclass
class _Entry:
    data: dict[str, Any]
    files: list[str]
    title: str
    notes: list[str] = field(default_factory=list)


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
    def __init__(self, project: Project, commits: list[git.Commit]) -> None:
        self._deadline = deadline_for(project)
        self._credits = _Credits(project, commits)
        self._compare = cache(self._comparison)

    def _comparison(self, before: _Measurement, after: _Measurement) -> Comparison:
        return comparison_of([before.session], [after.session], deadline=self._deadline)

    def _earlier(self, latest: _Measurement) -> Iterator[_Measurement]:
        """The comparable measurements of its ancestors, nearest first."""
        commit: str | None = latest.commit
        while commit := self._credits.parents.get(commit or ""):
            if found := next(filter(partial(self._is_yardstick, latest), self._credits.of(commit)), None):
                yield found

    def _is_yardstick(self, latest: _Measurement, earlier: _Measurement) -> bool:
        """A dead board would hide a step, and so would a trial of the very change that was then committed."""
        return (
            (latest.dirty or not earlier.dirty)
            and is_comparable(earlier.session, latest.session)
            and not total_of(top_traces(earlier.session), self._deadline).unfit
        )

    def _creep(self, latest: _Measurement) -> tuple[str, Comparison] | None:
        """A rise since the last step, though no commit made one."""
        anchor = latest
        for _, earlier in zip(range(_CREEP_SPAN), self._earlier(latest), strict=False):
            step = self._compare(earlier, anchor)
            if step.is_real or step.refusal:
                break
            anchor = earlier
        if anchor is not latest and (whole := self._compare(anchor, latest)).verdict == "worse":
            return anchor.commit, whole
        return None

    def describe(self, commit: str, entry: _Entry) -> None:
        if not (found := self._credits.of(commit)):
            entry.notes.append("not measured")
            return
        latest, top = found[0], top_traces(found[0].session)
        total, known = total_of(top, self._deadline), latest.session.manifest.provenance
        entry.data |= {"session": latest.session.id, f"mean_{total.quantity}": total.mean.value}
        entry.data |= {
            "mode": known.get("mode"),
            "dirty": latest.dirty,
            "verified": bool(known.get("verified")),
            "simulated": any(trace.info.simulated for trace in top.values()),
            "unfit": total.unfit,
        }
        labels = [
            f"mode {known.get('mode')}" * bool(known.get("mode")),
            "with uncommitted changes" * latest.dirty,
            "firmware unverified" * (not known.get("verified")),
            "simulated" * entry.data["simulated"],
        ]
        mean, caveats = (
            format_si(total.mean.value, UNITS[total.quantity], digits=3),
            ", ".join(filter(None, labels)),
        )
        entry.notes += [f"{mean} ({caveats})" if caveats else mean, *filter(None, [total.unfit])]
        if before := next(self._earlier(latest), None):
            self._add_verdict(entry, before, latest)

    def _add_verdict(self, entry: _Entry, before: _Measurement, latest: _Measurement) -> None:
        step = self._compare(before, latest)
        entry.data |= {
            "verdict": step.verdict,
            "against": before.commit[:12],
            "change_percent": step.change_percent,
        }
        entry.notes.append(f"{step.verdict} against {before.commit[:7]} ({_change(step)})")
        if step.is_real:
            entry.data |= {"flag": "step", "cause": step.cause}
            entry.notes[-1] = f"STEP: {entry.notes[-1]}, {str(step.cause).replace('_', ' ')}"
        elif creep := self._creep(latest):
            entry.data["flag"] = "creep"
            entry.notes.append(f"CREEP: {_change(creep[1])} since {creep[0][:7]}")


def _change(comparison: Comparison) -> str:
    return percent((comparison.change_percent or 0) / 100, signed=True)


def recent_commits(project: Project, limit: int = 10) -> Result:
    git.resolve(project.root, "HEAD")
    limit = min(limit, _MOST_FOR_A_MODEL) if project.for_model else limit
    history = _History(project, git.commits(project.root, "HEAD", limit=limit + _LOOK_BACK, files=False))
    entries, warnings = [], []
    for commit in git.commits(project.root, "HEAD", limit=limit):
        data: dict[str, Any] = {
            "commit": commit.hash,
            "subject": commit.subject[:100],
            "time": iso_time(commit.time),
        }
        data |= dict.fromkeys(("session", "mean_current_a", "verdict", "flag"))
        entries.append(entry := _Entry(data, commit.files, commit.title))
        try:
            history.describe(commit.hash, entry)
        except (InputError, UnavailableError) as error:
            warnings.append(f"{commit.hash[:7]}: {error}")

    def render(counts: Mapping[str, int]) -> Result:
        shown = entries[: counts["commits"]]
        lines = [_line(entry) for entry in shown]
        lines += [f"{len(entries) - len(shown)} more are left out: `ampdiff log`."] * (
            len(shown) < len(entries)
        )
        rows = [_row(entry, brief=project.for_model) for entry in shown]
        return Result("\n".join(lines), {"commits": rows}, warnings[:2])

    return fitted(render, ["commits"] * len(entries)) if project.for_model else render(EVERYTHING)


def _line(entry: _Entry) -> str:
    more = f" +{len(entry.files) - _BRIEF_FILES}" if len(entry.files) > _BRIEF_FILES else ""
    return f"{entry.title} [{', '.join(entry.files[:_BRIEF_FILES])}{more}]\n  {'; '.join(entry.notes)}"


def _row(entry: _Entry, *, brief: bool) -> dict[str, Any]:
    """A model reads the rest in the summary."""
    if not brief:
        return entry.data | {"files": entry.files[:1000]}
    keys = ("mean_current_a", "mean_power_w", "verdict", "flag")
    return {"commit": entry.data["commit"][:12]} | {
        key: entry.data[key] for key in keys if entry.data.get(key)
    }
