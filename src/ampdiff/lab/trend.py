"""The gate's judgement of any list of sessions or files, with their lasting steps."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ampdiff.analysis import tuning
from ampdiff.analysis.steps import Step
from ampdiff.answers.base import ABSENT
from ampdiff.answers.trend import BandRow, RunRow, StepRow, Trend
from ampdiff.core.errors import InputError
from ampdiff.core.notes import Note, note
from ampdiff.core.units import iso_time
from ampdiff.findings.against_usual import sensitivity
from ampdiff.findings.caveats import labels_of
from ampdiff.findings.kept_figures import session_figures
from ampdiff.findings.rules import rule_of
from ampdiff.findings.series import Judged, Series, into_series
from ampdiff.lab.references import obstacle_since
from ampdiff.project.comparable import mode_of, why_incomparable
from ampdiff.project.context import SCRIPT, Context
from ampdiff.project.ledger import checked, checked_sessions
from ampdiff.project.pins import pinned_sessions, pins
from ampdiff.project.project import Project
from ampdiff.project.sessions import find_session
from ampdiff.store.sessions import Session

#: Five years of nights.
MOST_RUNS = 2000


def series_of(project: Project, sessions: Sequence[Session], deadline: float | None = None) -> Series:
    """Judge comparable sessions by the project's settings and pins."""
    return Series(
        sessions,
        rule_of(project),
        pinned={pin.session_id for pin in pins(project) if not pin.is_automatic},
        cycle_s=project.config.settings.device.cycle_in(mode_of(sessions[0])),
        deadline=deadline,
    )


def trend_of(context: Context, references: Sequence[str], *, mode: str | None) -> Trend:
    sessions = [each for each in _sessions(context, references) if mode in (None, mode_of(each))]
    groups = into_series(sessions)
    if not groups:
        hint = "Run `ampdiff check`, or name sessions or files, oldest first."
        raise InputError("There is no run to judge.", hint=hint, code="no_samples")
    sessions = [sessions[place] for place in sorted(place for group in groups for place in group)]
    return _trend(context.project, sessions, into_series(sessions))


def _sessions(context: Context, references: Sequence[str]) -> list[Session]:
    if len(references) > MOST_RUNS:
        raise InputError(f"A trend takes up to {MOST_RUNS:,} runs.", hint="Give the latest ones.")
    if not references:
        return _checked_and_pinned(context.project)
    sessions = []
    # One bar for all, in place of one for each file.
    quiet = Context(context.project, replace(context.caller, progress=SCRIPT.progress))
    with context.caller.progress("Reading") as progress:
        for number, reference in enumerate(references):
            sessions.append(find_session(quiet, reference))
            session_figures(sessions[-1])
            progress((number + 1) / len(references))
    return sessions


def _checked_and_pinned(project: Project) -> list[Session]:
    """A baseline that was only recorded is still what the checks after it were judged against."""
    sessions = checked_sessions(project, most=MOST_RUNS)
    for _, pinned in pinned_sessions(project) if sessions else ():
        if pinned and not pinned.suffix and all(each.id != pinned.id for each in sessions):
            place = sum(each.manifest.created_at < pinned.manifest.created_at for each in sessions)
            sessions.insert(place, pinned)
    return sessions


def _as_checked(project: Project, series: Series) -> tuple[list[Judged], list[Note]]:
    """Judge each run. As in a check, none passes against a baseline that is lost, or is of another set-up."""
    judged = [series.judge(at) for at in range(len(series.sessions))]
    outcomes = checked(project)
    latest = next((each for each in reversed(series.sessions) if each.id in outcomes), None)
    if latest is None or (found := obstacle_since(project, latest)) is None:
        return judged, []
    obstacle, since = found
    for at, session in enumerate(series.sessions):
        is_held_back = outcomes.get(session.id, True) is not True and session.manifest.created_at > since
        if judged[at].passed and is_held_back:
            judged[at] = replace(judged[at], passed=None)
    return judged, [obstacle]


def _trend(project: Project, sessions: Sequence[Session], groups: list[list[int]]) -> Trend:
    runs: dict[int, RunRow] = {}
    steps = []
    sensitivities = []
    caveats = [note("budgets_left_out")] if project.config.settings.budgets else []
    for number, places in enumerate(groups):
        series = series_of(project, [sessions[place] for place in places])
        judged, obstacles = _as_checked(project, series)
        caveats += obstacles
        for at, place in enumerate(places):
            runs[place] = _run_row(series, judged[at], at, places, number)
        steps += [step_row(step, places[at], sessions[places[at]]) for at, step in series.steps.items()]
        if standing := next((each.standing for each in reversed(judged) if each.standing), None):
            sensitivities += [each.about(mode_of(series.sessions[0]) or "") for each in sensitivity(standing)]
        if standing is None:
            caveats.append(note("little_history", needed=tuning.HISTORY_RUNS))
        elif any(each.passed is False and not each.standing for each in judged):
            caveats.append(
                note("early_runs", count=next(at for at, each in enumerate(judged) if each.standing))
            )
        if number and mode_of(sessions[0]) == mode_of(series.sessions[0]):
            why = why_incomparable(sessions[0], series.sessions[0])
            caveats.append(
                note("judged_apart", label=series.sessions[0].label, count=len(places), why=why or "")
            )
    return Trend(
        runs=tuple(runs[place] for place in sorted(runs)),
        steps=tuple(sorted(steps, key=lambda step: step.index)),
        sensitivities=tuple(sensitivities),
        caveats=tuple(caveats),
        labels=labels_of(stream for session in sessions for stream in session.streams.values()),
    )


def step_row(step: Step, index: int, session: Session) -> StepRow:
    return StepRow(
        index=index,
        session=session.id,
        commit=session.manifest.provenance.get("commit"),
        mode=mode_of(session),
        verdict="worse" if step.is_rise else "better",
        cause=step.cause,
        basis=step.part.basis,
        rail=step.part.rail or ABSENT,
        before=step.before,
        after=step.after,
        name=session.label,
        unit=step.part.unit,
    )


def _run_row(series: Series, own: Judged, at: int, places: list[int], number: int) -> RunRow:
    session = series.sessions[at]
    run = series.figures[at]
    odd = series.odd_runs.get(at)
    floor = run.rest if run.sleeps or run.only_sleeps else None
    by_current = run.quantity == "current_a" and not run.is_unfit
    by_power = run.quantity != "current_a" and not run.is_unfit
    started_at = session.manifest.started_at
    return RunRow(
        session=session.id,
        name=session.label,
        mode=mode_of(session),
        commit=session.manifest.provenance.get("commit"),
        started_at=None if started_at is None else iso_time(started_at),
        series=number,
        simulated=any(stream.info.simulated for stream in session.streams.values()),
        passed=own.passed,
        cause=own.cause,
        odd=odd is not None,
        oddity=note("oddity", basis=odd[0].basis, rail=odd[0].rail, size=odd[1]) if odd else None,
        mean_current_a=run.mean if by_current else None,
        sleep_current_a=floor if by_current else None,
        startup_charge_c=run.startup if by_current else None,
        mean_power_w=run.mean if by_power else ABSENT,
        sleep_power_w=floor if by_power else ABSENT,
        startup_energy_j=run.startup if by_power else ABSENT,
        against=tuple(dict.fromkeys(places[each] for each in (*own.against[:1], *own.against[-1:]))),
        bands={
            each.part.basis: BandRow(
                usual=each.usual, low=each.usual * math.exp(-each.band), high=each.usual * math.exp(each.band)
            )
            for each in (own.standing.parts if own.standing else ())
            if each.band and not each.part.rail
        },
        change_percent=own.deciding_percent,
    )
