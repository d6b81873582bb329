"""Judges a session against the previous measurement, the baseline and the budgets."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from ampdiff.analysis.comparison import Comparison
from ampdiff.analysis.explanation import Explanation
from ampdiff.analysis.judgement import Rule
from ampdiff.answers.base import ABSENT, if_in
from ampdiff.answers.check import Against, Check
from ampdiff.core.errors import InputError
from ampdiff.core.meter import UNITS
from ampdiff.core.notes import Amount, Note, note, one_of_each_kind
from ampdiff.findings.budgets import BudgetOutcome, check_budgets
from ampdiff.findings.caveats import labels_of
from ampdiff.findings.comparing import comparison_of, in_project
from ampdiff.findings.figures import sleep_current_a
from ampdiff.findings.totals import all_explained, explain_total, top_traces
from ampdiff.lab.history import is_comparable, mode_of
from ampdiff.project.checkout.provenance import firmware_caveats, firmware_name
from ampdiff.project.context import Context
from ampdiff.project.project import Project
from ampdiff.project.sessions import baseline, find_session, pin_baseline, pins, refuse_recording
from ampdiff.store.sessions import Session

#: The ids of the sessions that were checked, oldest first, a line each.
_LEDGER = "measurements"


@dataclass(frozen=True)
class Reference:
    """An earlier session, and how the one that is judged compares with it."""

    session: Session
    comparison: Comparison


@dataclass(frozen=True)
class Judgement:
    session: Session
    total: Explanation
    previous: Reference | None
    baseline: Reference | None
    budgets: list[BudgetOutcome]

    @property
    def comparisons(self) -> list[Comparison]:
        return [against.comparison for against in (self.previous, self.baseline) if against]

    @property
    def failures(self) -> set[object]:
        sides = {"previous": self.previous, "baseline": self.baseline}
        worse: set[object] = {
            name for name, side in sides.items() if side and side.comparison.verdict == "worse"
        }
        return worse | {outcome.identity for outcome in self.budgets if outcome.passed is False}

    @property
    def passed(self) -> bool | None:
        verdicts = {comparison.verdict for comparison in self.comparisons}
        budgets = {outcome.passed for outcome in self.budgets}
        if self.failures:
            return False
        return None if self.total.unfit or "inconclusive" in verdicts or None in budgets else True


def check_session(context: Context, reference: str) -> Check:
    session = find_session(context, reference)
    refuse_recording(session)
    return conclude(context.project, session)


def conclude(project: Project, session: Session) -> Check:
    """Judge a session, and keep it as the latest measurement. The first becomes the baseline."""
    judgement = judge(project, session)
    # A board that may have crashed is no yardstick for the next measurement.
    is_doubtful = judgement.total.unfit or any(each.refusal for each in judgement.comparisons)
    is_kept = session.folder.parent == project.store.folder and not is_doubtful
    if is_kept and session.id not in _ledger(project):
        with (project.make_data_folder() / _LEDGER).open("a", encoding="utf-8") as ledger:
            ledger.write(f"{session.id}\n")
    if is_kept and judgement.baseline is None and baseline(project) is None:
        pin_baseline(project, session)
    return _as_check(project, judgement, is_kept)


def is_new_failure(project: Project, session: Session) -> bool:
    """One regression is one event, though every commit after it fails too."""
    now = judge(project, session)
    if now.previous is None or now.previous.comparison.verdict == "worse":
        return bool(now.failures)
    return bool(now.failures - judge(project, now.previous.session).failures)


def judge(project: Project, session: Session, confidence: float = Rule.confidence) -> Judgement:
    previous, pinned = (
        Reference(other, comparison_of([other], [session], rule=Rule(confidence=confidence)))
        if other
        else None
        for other in _references(project, session)
    )
    budgets = check_budgets(project.config.settings.budgets, session, mode_of(session), confidence=confidence)
    return Judgement(session, explain_total(session), previous, pinned, budgets)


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


def _against(project: Project, reference: Reference | None, session: Session) -> Against | None:
    if reference is None:
        return None
    difference = in_project(project, reference.comparison, [reference.session], [session])
    return Against(**vars(difference), session=reference.session.id)


def _as_check(project: Project, judgement: Judgement, is_kept: bool) -> Check:
    session = judgement.session
    total = judgement.total
    known = session.manifest.provenance
    unit = UNITS[total.quantity]
    forecast = total.mean.drifting()
    mean = Amount(total.mean.value, unit, forecast.error)
    interval = None if total.unfit else forecast.interval()
    alone = total.unfit or note("becomes_baseline" if is_kept else "no_baseline")
    caveats = [*_left_out(project, judgement), *_shifts(session), *firmware_caveats(known), *total.caveats]
    for comparison in judgement.comparisons:
        caveats += comparison.warnings
    return Check(
        session=session.id,
        passed=judgement.passed,
        commit=known.get("commit"),
        mode=mode_of(session),
        mean_current_a=if_in("A", mean),
        interval_a=interval if unit == "A" else ABSENT,
        mean_power_w=if_in("W", mean),
        interval_w=interval if unit == "W" else ABSENT,
        sleep_current_a=sleep_current_a(total),
        against_previous=_against(project, judgement.previous, session),
        against_baseline=_against(project, judgement.baseline, session),
        budgets=tuple(outcome.as_row() for outcome in judgement.budgets),
        measured=firmware_name(known) if known.get("commit") else session.label,
        duration_s=session.duration_s,
        mean=mean,
        floor=Amount(total.floor.value, unit) if total.floor else None,
        alone=None if judgement.comparisons else alone,
        # Each run has the same caveats, with slightly other figures.
        caveats=tuple(one_of_each_kind(caveats)),
        labels=labels_of(top_traces(session).values()),
    )


def _left_out(project: Project, judgement: Judgement) -> Iterator[Note]:
    """A pass must not hide what was not checked."""
    mode = mode_of(judgement.session)
    pinned = baseline(project)
    if mode is None and any(budget.mode for budget in project.config.settings.budgets):
        yield note("mode_budgets_unchecked")
    if pinned and judgement.baseline is None and mode_of(pinned) != mode:
        yield note("baseline_in_other_mode", mode=mode_of(pinned) or "unknown")


def _shifts(session: Session) -> Iterator[Note]:
    """A mean over two levels is one that the device never had."""
    for rail in all_explained(top_traces(session).values(), None):
        if shift := next((found for found in rail.digest if found.kind == "level_shift"), None):
            yield note("mixes_two_levels", time_s=shift.time_s, shift=shift.notes)
