"""Compares sessions: finds their rails, and names the one that changed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ampdiff.analysis import compare as judging
from ampdiff.analysis.comparison import Comparison, refuse
from ampdiff.analysis.explanation import Explanation
from ampdiff.analysis.judgement import DEFAULT_RULE, Change, Rule
from ampdiff.analysis.rails import combined
from ampdiff.answers.comparison import ChangeRow, Difference
from ampdiff.core.errors import InputError
from ampdiff.core.meter import Quantity
from ampdiff.core.notes import Amount, Note, UnanswerableError, note, verbatim
from ampdiff.core.rails import top_rails
from ampdiff.core.trace import Trace
from ampdiff.findings.battery import battery_change, chosen_battery
from ampdiff.findings.caveats import simulated_label
from ampdiff.findings.cuts import unless_cut_unalike
from ampdiff.findings.explanations import explained_by, still_analysing
from ampdiff.findings.stage_rows import change_rows, wake_lines
from ampdiff.findings.totals import session_traces, total_quantity
from ampdiff.project.checkout.provenance import commits_between
from ampdiff.project.context import Context
from ampdiff.project.project import Project
from ampdiff.project.sessions import find_session
from ampdiff.project.settings.battery import BatterySettings
from ampdiff.store.sessions import Session
from ampdiff.text.notes import input_error

MOST_RUNS = 100

#: A rail changed by itself if this share of its change is not passed on to the rails that it feeds.
_OWN_SHARE = 0.3
#: A flash or a switch of mode within this time of the start precedes the samples that matter.
_OPENING_S = 0.5


def compare_sessions(
    context: Context,
    baseline: Sequence[str],
    candidate: Sequence[str],
    *,
    meter: str | None,
    rule: Rule,
    operations: Sequence[int],
    battery: str | None,
) -> Difference:
    """`operations` is how many each marked window holds: one count for both sides, or one for each."""
    if not (0 < len(baseline) <= MOST_RUNS and 0 < len(candidate) <= MOST_RUNS):
        raise InputError(
            f"A comparison takes 1 to {MOST_RUNS} runs a side.", hint="Name a baseline and a candidate."
        )
    if len(operations) > 2 or any(count < 1 for count in operations):
        hint = "Give one positive count for both sides, or the baseline's and then the candidate's."
        raise InputError("That is not a count of operations.", hint=hint)
    chosen = chosen_battery(context.project, battery)
    before = [find_session(context, run) for run in baseline]
    after = [find_session(context, run) for run in candidate]
    found = comparison_of(
        before,
        after,
        meter=meter,
        rule=rule,
        operations=(operations[0], operations[-1]) if operations else (None, None),
        deadline=context.deadline,
    )
    return in_project(context.project, found, before, after, battery=chosen, meter=meter)


def in_project(
    project: Project,
    found: Comparison,
    baseline: Sequence[Session],
    candidate: Sequence[Session],
    *,
    battery: BatterySettings | None = None,
    meter: str | None = None,
) -> Difference:
    """Add to a comparison what the project knows: the battery, and the commits between the sides."""
    answer = as_difference(found)
    battery = battery or project.config.settings.battery
    if battery.cell is not None:
        days, days_note = battery_change(found, baseline[-1], candidate[-1], battery, meter)
        answer = replace(answer, battery=days, battery_note=days_note)
    if (commits := commits_between(project, baseline, candidate)) is not None:
        answer = replace(
            answer,
            commits=tuple(commit.hash for commit in commits),
            commit_count=len(commits),
            commit_titles=tuple(commit.title for commit in commits),
        )
    return answer


def _change_row(change: Change, unit: str) -> ChangeRow:
    return ChangeRow(
        verdict=change.verdict,
        baseline=change.baseline,
        candidate=change.candidate,
        change=change.change,
        change_percent=change.change_percent,
        interval_percent=change.interval_percent,
        unit=unit,
        margin=change.margin,
    )


def as_difference(found: Comparison) -> Difference:
    parts = sorted(found.parts.items(), key=lambda item: -abs(item[1].change))
    return Difference(
        **vars(_change_row(found, found.unit)),
        basis=found.basis,
        cause=found.cause,
        rail=found.rail,
        advice=found.advice,
        parts={cause: _change_row(part, found.unit_of(cause)) for cause, part in parts},
        stages=change_rows(list(found.wakes)),
        wake_lines=tuple(map(wake_lines, found.wakes)),
        headline=found.headline,
        is_spoiled=found.is_spoiled,
        reasons=() if found.refusal else tuple(found.reasons),
        caveats=tuple(found.warnings),
        labels=simulated_label(found.simulated),
    )


def comparison_of(
    baseline: Sequence[Session],
    candidate: Sequence[Session],
    *,
    meter: str | None = None,
    rule: Rule = DEFAULT_RULE,
    operations: tuple[int | None, int | None] = (None, None),
    different_modes: bool = False,
    retries_apart: bool = False,
    with_stages: bool = True,
    deadline: float | None = None,
) -> Comparison:
    """Compare the total over the rails that all the sessions have, or one `meter`."""
    # A run named twice is no more evidence than once.
    baseline, candidate = (
        list({(run.folder, run.suffix): run for run in side}.values()) for side in (baseline, candidate)
    )
    sessions = [*baseline, *candidate]
    runs = _common_rails(sessions, meter)
    fed_by = {rail.name: rail.fed_by for session in sessions for rail in session.manifest.rails}
    top = top_rails(runs[0], fed_by)
    by_current = all(total_quantity([run[name] for name in top]) == "current_a" for run in runs)
    rails = _explain(runs, top, "current_a" if by_current else "power_w", deadline)

    def judge(explained: Sequence[Explanation]) -> Comparison:
        explained = explained if with_stages else [*map(_without_stages, explained)]
        before, after = explained[: len(baseline)], explained[len(baseline) :]
        try:
            return judging.compare(
                before,
                after,
                rule,
                operations=operations,
                different_modes=different_modes,
                retries_apart=retries_apart,
            )
        except UnanswerableError as error:
            raise input_error(error) from None

    found = judge([combined(same_run) for same_run in zip(*(rails[name] for name in top), strict=True)])
    if len(rails) > 1:
        each = {name: judge(explained) for name, explained in rails.items()}
        found = _name_the_rail(
            replace(found, rails=each),
            each,
            {name: _volts(explained) for name, explained in rails.items()},
            fed_by,
        )
    found = unless_cut_unalike(found, sessions, deadline)
    simulated = any(trace.info.simulated for run in runs for trace in run.values())
    warnings = [*_differences(baseline, candidate, runs, different_modes), *found.warnings]
    if found.unit in ("W", "J") and any(run[name].voltage_assumed for run in runs for name in top):
        warnings.append(note("energy_assumes_voltage"))
    warnings += verbatim(text for run in runs for trace in run.values() for text in trace.info.warnings)
    warnings += verbatim(text for session in sessions for text in session.manifest.warnings)
    rail = top[0] if len(rails) == 1 else found.rail
    return replace(found, rail=rail, name_rail=len(rails) > 1, simulated=simulated, warnings=warnings)


def _without_stages(run: Explanation) -> Explanation:
    """Aligning the stages takes most of a comparison's time, and never changes its verdict."""
    activities = [replace(each, reader=None) for each in run.activities]
    return replace(run, activities=activities, others=[*map(_without_stages, run.others)])


def _common_rails(sessions: Sequence[Session], meter: str | None) -> list[dict[str, Trace]]:
    runs = [session_traces(session, meter) for session in sessions]
    for session, run in zip(sessions, runs, strict=True):
        if not run:
            raise InputError(f"{session.label} has no samples.", hint="Record it again.", code="no_samples")
    if all(len(run) == 1 for run in runs):
        # A file's one rail need not be named as the bench's is.
        return [dict(zip(runs[-1], run.values(), strict=True)) for run in runs]
    if not (common := [name for name in runs[0] if all(name in run for run in runs)]):
        raise InputError(
            "These sessions have no meter in common.", hint="Compare sessions of the same meters."
        )
    return [{name: run[name] for name in common} for run in runs]


def _explain(
    runs: Sequence[Mapping[str, Trace]], top: Sequence[str], total_in: Quantity, deadline: float | None
) -> dict[str, list[Explanation]]:
    """Explain each rail in each run."""
    found = {}
    for name in runs[0]:
        traces = [run[name] for run in runs]
        by_current = all(trace.quantity == "current_a" for trace in traces)
        quantity: Quantity = total_in if name in top else "current_a" if by_current else "power_w"
        if any(trace.stats(trace.quantity) and not trace.stats(quantity) for trace in traces):
            raise InputError(
                f"These runs can only be compared in watts, and {name} has no voltage in some of them.",
                hint="State it with --voltage, or with voltage_v for the meter; or compare one meter.",
            )
        found[name] = [explained_by(deadline, trace, quantity) for trace in traces]
    if any(None in explained for explained in found.values()):
        raise still_analysing()
    return {name: list(filter(None, explained)) for name, explained in found.items()}


def _volts(explained: Sequence[Explanation]) -> float:
    return explained[0].voltage_v or 1.0


def _name_the_rail(
    total: Comparison,
    rails: Mapping[str, Comparison],
    volts: Mapping[str, float],
    fed_by: Mapping[str, str | None],
) -> Comparison:
    """Name the rail that changed by itself, apart from what it passes on to others."""
    watts = {
        name: rail.change * (volts[name] if rail.unit in ("A", "C") else 1) if rail.is_real else 0.0
        for name, rail in rails.items()
    }
    own = {name: watts[name] - sum(watts[fed] for fed in rails if fed_by.get(fed) == name) for name in rails}
    changed = [name for name in rails if rails[name].is_real and own[name] / watts[name] > _OWN_SHARE]
    changed.sort(key=lambda name: -own[name] * total.change if total.is_real else -abs(own[name]))
    rail = changed.pop(0) if changed and total.is_real and own[changed[0]] * total.change > 0 else None
    others = [_rail_note(name, rails[name], own[name] / watts[name]) for name in changed]
    refusals = {name: each.refusal for name, each in rails.items() if each.refusal and not total.refusal}
    doubts = [refusal.about(name) for name, refusal in refusals.items()]
    found = replace(total, rail=rail, reasons=[*total.reasons, *others], warnings=[*doubts, *total.warnings])
    for name, refusal in refusals.items():
        # Most of the saving is on a rail that may have died.
        if found.verdict == "better" and rails[name].change < total.change / 2:
            return refuse(found, note("refused_on_rail", rail=name, why=refusal), rails[name].advice)
    return found


def _rail_note(name: str, rail: Comparison, own_share: float) -> Note:
    if own_share != 1:
        # Its percentage and its cause hold those of the rails that it feeds.
        size = Amount(abs(rail.change) * own_share, rail.unit)
        return note("feeding_rail_changed", rail=name, verdict=rail.verdict, size=size)
    share = abs(rail.change_percent or 0) / 100
    return note("rail_changed", rail=name, verdict=rail.verdict, share=share, cause=rail.cause)


def _overlap(one: Session, other: Session) -> bool:
    return one.folder == other.folder and one.start_s < other.end_s and other.start_s < one.end_s


def _differences(
    baseline: Sequence[Session],
    candidate: Sequence[Session],
    runs: Sequence[Mapping[str, Trace]],
    different_modes: bool,
) -> Iterator[Note]:
    sessions = [*baseline, *candidate]
    if any(_overlap(old, new) for old in baseline for new in candidate):
        yield note("same_session")
    modes = dict.fromkeys(
        str(session.manifest.provenance.get("mode") or "none stated") for session in sessions
    )
    if len(modes) > 1 and not different_modes:
        yield note("modes_differ", modes=tuple(modes))
    for name in runs[0]:
        wiring = dict.fromkeys(mode for run in runs if (mode := run[name].info.details.get("mode")))
        if len(wiring) > 1:
            yield note("wiring_differs", meter=name, modes=tuple(map(str, wiring)))
    if all(len(session.streams) == 1 for session in sessions):
        names = dict.fromkeys(
            name for session in sessions if not session.manifest.source for name in session.streams
        )
        if len(names) > 1:
            yield note("meters_differ", meters=tuple(names))
    elif len(runs[0]) < max(len(session.streams) for session in sessions):
        yield note("rails_not_shared", meters=tuple(runs[0]))
    for session in sessions:
        if session.state != "complete":
            yield note(
                "still_recording" if session.state == "recording" else "was_interrupted", label=session.label
            )
        if any(
            marker.kind in ("flash", "mode") and session.start_s + _OPENING_S < marker.time_s
            for trace in session.streams.values()
            for marker in trace.markers()
        ):
            yield note("mixes_firmware", label=session.label)
