"""Turns a judgement into a check's answer, and keeps its runs as measurements."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ampdiff.analysis import tuning
from ampdiff.analysis.explanation import Explanation
from ampdiff.analysis.plausibility import spoils_figures
from ampdiff.answers.base import ABSENT, if_in
from ampdiff.answers.check import Against, Check, OtherCheck
from ampdiff.core.meter import UNITS
from ampdiff.core.notes import Amount, Note, note, one_of_each_kind
from ampdiff.findings.caveats import labels_of
from ampdiff.findings.comparing import in_project
from ampdiff.findings.figures import sleep_current_a
from ampdiff.findings.totals import all_explained, explain_total, top_traces
from ampdiff.lab.gate import Judgement, Reference, judge
from ampdiff.project.checkout.provenance import firmware_caveats, firmware_name
from ampdiff.project.comparable import mode_of
from ampdiff.project.context import Context
from ampdiff.project.ledger import note_checked
from ampdiff.project.pins import pin_baseline, pinned_sessions
from ampdiff.project.project import Project
from ampdiff.project.sessions import find_session, refuse_recording
from ampdiff.store.sessions import Session


def check_session(context: Context, reference: str) -> Check:
    session = find_session(context, reference)
    refuse_recording(session)
    return conclude(context.project, [session])


def conclude(project: Project, runs: Sequence[Session], doubts: Mapping[str, Note] | None = None) -> Check:
    """Judge some repeats, and keep them as the latest measurement. The first that passes becomes the baseline."""
    judgement = judge(project, runs)
    judgement = replace(judgement, doubts=judgement.doubts | dict(doubts or {}))
    is_kept = _is_worth_keeping(project, judgement)
    for run in runs if is_kept else ():
        note_checked(project, run, judgement.passed)
    references = judgement.references
    is_first = is_kept and judgement.passed is True and not references.has_baseline
    if is_first:
        first = judgement.session if references.is_provisional else references.baseline or judgement.session
        pin_baseline(project, first, is_automatic=True)
    return _as_check(project, judgement, becomes_baseline=is_first)


def _is_worth_keeping(project: Project, judgement: Judgement) -> bool:
    """A board that may have crashed, or never settled, is no yardstick for the next measurement."""
    may_be_dead = any(
        each.refusal and not each.refusal.code.startswith("part_") for each in judgement.comparisons
    )
    is_doubtful = judgement.total.unfit or may_be_dead or judgement.doubts.keys() - {"wakes", "baseline"}
    return _is_stored(project, judgement.session) and not is_doubtful


def _is_stored(project: Project, session: Session) -> bool:
    return session.folder.parent == project.store.folder and not session.suffix


def is_new_failure(project: Project, runs: Sequence[Session]) -> bool:
    """One regression is one event, though every commit after it fails too."""
    now = judge(project, runs)
    last = now.references.previous
    if last is None or (now.previous and not now.previous.is_usual and "previous" in now.failures):
        return bool(now.failures)
    return bool(now.failures - {"last_passed"} - judge(project, [last]).failures)


def _against(project: Project, reference: Reference | None, judgement: Judgement) -> Against | None:
    if reference is None:
        return None
    latest = reference.sessions[-1]
    difference = in_project(project, reference.comparison, [latest], [judgement.session])
    ids = tuple(each.id for each in reference.sessions)
    names = tuple(each.label for each in reference.sessions)
    return Against(**vars(difference), session=latest.id, sessions=ids, usual=reference.is_usual, names=names)


def _other_checks(judgement: Judgement) -> Iterator[OtherCheck]:
    # A total that is worse names its rail already.
    is_told = any(each.verdict == "worse" for each in judgement.comparisons)
    for name, rail in () if is_told else judgement.worse_rails.items():
        summary = note("rail_failed", meter=name, verdict=rail.headline, reasons=tuple(rail.reasons[:1]))
        yield OtherCheck(name=f"rail {name}", passed=False, summary=summary)
    if (passed := judgement.last_passed) and not is_told:
        found = passed.comparison
        label = passed.sessions[-1].label
        summary = note("still_worse", label=label, verdict=found.headline, reasons=tuple(found.reasons[:1]))
        yield OtherCheck(name="last passed", passed=False, summary=summary)
    for name, doubt in judgement.doubts.items():
        yield OtherCheck(name=name, passed=None, summary=doubt)


def _as_check(project: Project, judgement: Judgement, *, becomes_baseline: bool) -> Check:
    session = judgement.session
    total = judgement.total
    known = session.manifest.provenance
    unit = UNITS[total.quantity]
    forecast = total.mean.drifting()
    # As in an analysis, readings that cannot be true have no figures.
    is_spoiled = spoils_figures(total)
    mean = Amount(None if is_spoiled else total.mean.value, unit, forecast.error)
    interval = None if total.unfit else forecast.interval()
    alone = total.unfit or note("becomes_baseline" if becomes_baseline else "no_baseline")
    caveats = [*_left_out(project, judgement), *_shifts(session), *firmware_caveats(known), *total.caveats]
    for comparison in judgement.comparisons:
        caveats += comparison.warnings
    stands_alone = not (judgement.comparisons or "baseline" in judgement.doubts)
    if total.unfit and not (stands_alone or judgement.comparisons):
        caveats.insert(0, total.unfit)
    return Check(
        session=session.id,
        sessions=tuple(run.id for run in judgement.runs),
        passed=judgement.passed,
        commit=known.get("commit"),
        mode=mode_of(session),
        mean_current_a=if_in("A", mean),
        interval_a=interval if unit == "A" else ABSENT,
        mean_power_w=if_in("W", mean),
        interval_w=interval if unit == "W" else ABSENT,
        sleep_current_a=None if is_spoiled else sleep_current_a(total),
        against_previous=_against(project, judgement.previous, judgement),
        against_baseline=_against(project, judgement.baseline, judgement),
        budgets=tuple(outcome.as_row() for outcome in judgement.budgets),
        other_checks=tuple(_other_checks(judgement)),
        measured=firmware_name(known) if known.get("commit") else session.label,
        duration_s=session.duration_s,
        mean=mean,
        overall=None if is_spoiled else _overall(session, total),
        floor=Amount(total.sleep.value, unit) if total.floor and total.sleep and not is_spoiled else None,
        alone=alone if stands_alone else None,
        # Each run has the same caveats, with slightly other figures.
        caveats=tuple(one_of_each_kind(each for each in caveats if each.code != "no_wake_came")),
        labels=labels_of(top_traces(session).values()),
    )


def _overall(session: Session, total: Explanation) -> Amount | None:
    if len(total.episodes) < 2:
        return None
    mean = math.fsum(trace.stats(total.quantity).mean for trace in top_traces(session).values())
    return Amount(mean, UNITS[total.quantity])


def _left_out(project: Project, judgement: Judgement) -> Iterator[Note]:
    """A pass must not hide what was not checked."""
    mode = mode_of(judgement.session)
    if mode is None and any(budget.mode for budget in project.config.settings.budgets):
        yield note("mode_budgets_unchecked")
    pinned = next(
        (session for pin, session in pinned_sessions(project) if session and not pin.is_automatic), None
    )
    if pinned and judgement.baseline is None and mode_of(pinned) != mode:
        yield note("baseline_in_other_mode", mode=mode_of(pinned) or "unknown")
    if project.config.settings.device.ready is None and _may_be_starting(project, judgement):
        yield note("may_be_starting")
    if _baseline_may_be_startup(judgement):
        yield note("baseline_never_rests")
    if judgement.passed is not True and not _is_stored(project, judgement.session):
        yield note("not_kept")


def _may_be_starting(project: Project, judgement: Judgement) -> bool:
    """It never rests, though it was only just flashed, or breaks a budget with no baseline to go by."""
    if judgement.total.unfit or judgement.total.rest.value < tuning.ASLEEP_A:
        return False
    was_flashed = (
        bool(project.config.settings.device.flash) and "job" in judgement.session.manifest.provenance
    )
    if judgement.passed is False:
        return judgement.baseline is None
    return was_flashed and judgement.cycle_s != 0


def _baseline_may_be_startup(judgement: Judgement) -> bool:
    """Nobody chose it, and it stays awake where this run sleeps."""
    references = judgement.references
    if judgement.baseline is None or judgement.baseline.is_usual or references.is_pinned:
        return False
    before = explain_total(judgement.baseline.sessions[-1]).rest.value
    now = judgement.total.rest.value
    return now < tuning.ASLEEP_A < before and now * tuning.DEEP_DIP < before


def _shifts(session: Session) -> Iterator[Note]:
    """A mean over two levels is one that the device never had."""
    for rail in all_explained(top_traces(session).values(), None):
        if shift := next((found for found in rail.digest if found.kind == "level_shift"), None):
            yield note("mixes_two_levels", time_s=shift.time_s, shift=shift.notes)
