"""Judges a session against the previous measurement, the baseline and the budgets."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ampdiff.analysis.compare import Comparison
from ampdiff.analysis.explain import Explanation
from ampdiff.analysis.judgement import Rule
from ampdiff.core.errors import InputError
from ampdiff.core.meter import UNITS
from ampdiff.core.result import Result
from ampdiff.core.units import format_duration, format_si
from ampdiff.findings.budgets import Outcome, check_budgets
from ampdiff.findings.comparing import compared, comparison_of
from ampdiff.findings.totals import all_explained, top_traces, whole
from ampdiff.lab.history import is_comparable, mode_of
from ampdiff.project.checkout.provenance import firmware_caveats, firmware_name
from ampdiff.project.project import Project
from ampdiff.project.sessions import baseline, find_session, pin_baseline, pins
from ampdiff.store.sessions import Session

#: The ids of the sessions that were checked, oldest first, a line each.
_LEDGER = "measurements"
_HEADLINES = {True: "Passed", False: "Failed", None: "Cannot tell"}


@dataclass(frozen=True)
class Against:
    reference: Session
    comparison: Comparison


@dataclass(frozen=True)
class Judgement:
    session: Session
    total: Explanation
    previous: Against | None
    baseline: Against | None
    budgets: list[Outcome]

    @property
    def comparisons(self) -> list[Comparison]:
        return [against.comparison for against in (self.previous, self.baseline) if against]

    @property
    def failures(self) -> set[str]:
        sides = {"previous": self.previous, "baseline": self.baseline}
        worse = {name for name, side in sides.items() if side and side.comparison.verdict == "worse"}
        return worse | {outcome.name for outcome in self.budgets if outcome.passed is False}

    @property
    def passed(self) -> bool | None:
        verdicts = {comparison.verdict for comparison in self.comparisons}
        budgets = {outcome.passed for outcome in self.budgets}
        if self.failures:
            return False
        return None if self.total.unfit or "inconclusive" in verdicts or None in budgets else True


def check_session(project: Project, reference: str) -> Result:
    session = find_session(project, reference)
    if session.is_recording():
        raise InputError(f"{session.label} is still recording.", hint="Stop it first, with `ampdiff stop`.")
    return conclude(project, session)


def conclude(project: Project, session: Session) -> Result:
    """Judge a session, and keep it as the latest measurement. The first becomes the baseline."""
    judgement = judge(project, session)
    # A board that may have crashed is no yardstick for the next measurement.
    is_doubtful = judgement.total.unfit or any(each.refusal for each in judgement.comparisons)
    is_kept = session.folder.parent == project.store.folder and not is_doubtful
    if is_kept and session.id not in _ledger(project):
        with (project.make_data_folder() / _LEDGER).open("a", encoding="utf-8") as ledger:
            ledger.write(f"{session.id}\n")
    if is_kept and judgement.baseline is None and baseline(project) is None:
        pin_baseline(project, session.id)
    return _as_result(project, judgement, is_kept)


def is_new_failure(project: Project, session: Session) -> bool:
    """One regression is one event, though every commit after it fails too."""
    now = judge(project, session)
    if now.previous is None or now.previous.comparison.verdict == "worse":
        return bool(now.failures)
    return bool(now.failures - judge(project, now.previous.reference).failures)


def judge(project: Project, session: Session, confidence: float = Rule.confidence) -> Judgement:
    previous, pinned = (
        Against(other, comparison_of([other], [session], rule=Rule(confidence=confidence))) if other else None
        for other in _references(project, session)
    )
    budgets = check_budgets(project.config.settings.budgets, session, mode_of(session), confidence=confidence)
    return Judgement(session, whole(session), previous, pinned, budgets)


def _references(project: Project, session: Session) -> tuple[Session | None, Session | None]:
    """The previous measurement and the baseline: the one pinned in this mode, else the fleet's, else the first."""
    chosen = filter(None, map(project.store.get, pins(project)))
    pinned = next((pin for pin in chosen if mode_of(pin) == mode_of(session)), None)
    previous = next(_earlier(project, session, newest_first=True), None)
    if pinned is None:
        shared_previous, pinned = _from_fleet(project, session)
        pinned = pinned or next(_earlier(project, session, newest_first=False), None)
        previous = previous or shared_previous
    elif previous and previous.manifest.created_at < pinned.manifest.created_at < session.manifest.created_at:
        # Pinning a session accepts whatever changed before it.
        previous = pinned
    return previous, None if pinned and pinned.folder == session.folder else pinned


def _from_fleet(project: Project, session: Session) -> tuple[Session | None, Session | None]:
    if project.config.settings.fleet is None:
        return None, None
    # Its HTTP client is slow to load.
    from ampdiff.fleet.history import earlier_sessions

    return earlier_sessions(project, session, is_comparable)


def _ledger(project: Project) -> list[str]:
    with suppress(FileNotFoundError):
        return (project.data_folder / _LEDGER).read_text(encoding="utf-8").split()
    return []


def _earlier(project: Project, session: Session, *, newest_first: bool) -> Iterator[Session]:
    """The comparable measurements before this one."""
    ids = [*_ledger(project), session.id]
    ids = ids[: ids.index(session.id)]
    for session_id in reversed(ids) if newest_first else ids:
        with suppress(InputError):
            if (other := project.store.get(session_id)) and is_comparable(other, session):
                yield other


def _worded(project: Project, against: Against | None, session: Session) -> dict[str, Any] | None:
    if against is None:
        return None
    said = compared(project, against.comparison, [against.reference], [session])
    return said.data | {"session": against.reference.id, "summary": said.summary}


def _as_result(project: Project, judgement: Judgement, is_kept: bool) -> Result:
    session, total, known = judgement.session, judgement.total, judgement.session.manifest.provenance
    previous, pinned = (_worded(project, each, session) for each in (judgement.previous, judgement.baseline))
    lines = [f"{_HEADLINES[judgement.passed]}. {_measured(session, total)}"]
    if pinned and pinned == previous:
        lines.append(f"Against the baseline, which is also the previous measurement: {pinned['summary']}")
    else:
        lines += [f"Against the previous measurement: {previous['summary']}"] if previous else []
        lines += [f"Against the baseline: {pinned['summary']}"] if pinned else []
    if not judgement.comparisons:
        alone = "It is the baseline for later measurements of its kind."
        lines.append(total.unfit or (alone if is_kept else "There is no baseline to compare it with."))
    lines += [outcome.summary for outcome in judgement.budgets]
    data = {
        "session": session.id,
        "passed": judgement.passed,
        "commit": known.get("commit"),
        "mode": mode_of(session),
        f"mean_{total.quantity}": total.mean.value,
        f"interval_{UNITS[total.quantity].lower()}": None
        if total.unfit
        else total.mean.drifting().interval(),
        "sleep_current_a": total.floor.value if total.floor and total.quantity == "current_a" else None,
        "against_previous": previous,
        "against_baseline": pinned,
        "budgets": [outcome.data() | {"summary": outcome.summary} for outcome in judgement.budgets],
    }
    warnings = [*_left_out(project, judgement), *_shifts(session), *firmware_caveats(known), *total.warnings]
    warnings += [warning for comparison in judgement.comparisons for warning in comparison.warnings]
    # Each run has the same caveats, with slightly other figures.
    distinct = {re.sub(r"[\d.]+", "", warning): warning for warning in warnings}
    return Result("\n".join(lines), data, list(distinct.values()))


def _left_out(project: Project, judgement: Judgement) -> Iterator[str]:
    """A pass must not hide what was not checked."""
    mode, pinned = mode_of(judgement.session), baseline(project)
    if mode is None and any(budget.mode for budget in project.config.settings.budgets):
        yield "The session's mode is unknown, so the budgets that name a mode were not checked."
    if pinned and judgement.baseline is None and mode_of(pinned) != mode:
        yield f"The pinned baseline is not compared: its mode was {mode_of(pinned) or 'unknown'}."


def _shifts(session: Session) -> Iterator[str]:
    """A mean over two levels is one that the device never had."""
    for rail in all_explained(top_traces(session).values(), None):
        if shift := next((found for found in rail.digest if found.kind == "level_shift"), None):
            yield f"After {format_duration(shift.time_s)}, {shift.text}, so these figures mix both levels."


def _measured(session: Session, total: Explanation) -> str:
    known, unit = session.manifest.provenance, UNITS[total.quantity]
    what = firmware_name(known) if known.get("commit") else session.label
    what += f" in mode {mode}" if (mode := mode_of(session)) else ""
    what += " (simulated)" * any(trace.info.simulated for trace in top_traces(session).values())
    floor = f", and {format_si(total.floor.value, unit, digits=3)} asleep" if total.floor else ""
    mean = format_si(total.mean.value, unit, noise=total.mean.drifting().error)
    return f"{what} draws {mean} over {format_duration(session.duration_s)}{floor}."
