"""Compares sessions: finds their rails, and names the one that changed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace

from ampdiff.analysis import compare as judging
from ampdiff.analysis.compare import Comparison
from ampdiff.analysis.explain import Explanation
from ampdiff.analysis.judgement import Rule
from ampdiff.analysis.rails import combined
from ampdiff.analysis.wording import percent
from ampdiff.core.errors import InputError
from ampdiff.core.meter import Quantity
from ampdiff.core.rails import top_rails
from ampdiff.core.result import Result
from ampdiff.core.trace import Trace
from ampdiff.findings.analyzing import session_traces, total_quantity
from ampdiff.findings.battery import battery_change, chosen_battery
from ampdiff.findings.explanations import deadline_for, explained_by, still_analysing
from ampdiff.project.checkout.provenance import commits_between
from ampdiff.project.project import Project
from ampdiff.project.replies import first_of, fitted
from ampdiff.project.sessions import find_session
from ampdiff.store.sessions import Session

MOST_RUNS = 100
DEFAULT_RULE = Rule()

Sessions = Sequence[Session]


def compare(
    project: Project,
    baseline: Sequence[str],
    candidate: Sequence[str],
    *,
    meter: str | None = None,
    min_effect_percent: float = 100 * Rule.min_effect,
    tolerance_percent: float = 100 * Rule.tolerance,
    operations: Sequence[int] = (),
    battery: str | None = None,
) -> Result:
    """`operations` is how many each marked window holds: one count for both sides, or one for each."""
    deadline = deadline_for(project)
    if not (0 < len(baseline) <= MOST_RUNS and 0 < len(candidate) <= MOST_RUNS):
        raise InputError(
            f"A comparison takes 1 to {MOST_RUNS} runs a side.", hint="Name a baseline and a candidate."
        )
    if not (0 <= min_effect_percent <= 100 and 0 < tolerance_percent <= 100):
        raise InputError(
            "The minimum effect and the tolerance are percentages.", hint="Give up to 100, such as 2 and 5."
        )
    if len(operations) > 2 or any(count < 1 for count in operations):
        hint = "Give one positive count for both sides, or the baseline's and then the candidate's."
        raise InputError("That is not a count of operations.", hint=hint)
    chosen = chosen_battery(project, battery)
    before, after = ([find_session(project, run) for run in side] for side in (baseline, candidate))
    found = comparison_of(
        before,
        after,
        meter=meter,
        rule=Rule(min_effect_percent / 100, tolerance_percent / 100),
        operations=(operations[0], operations[-1]) if operations else (None, None),
        deadline=deadline,
    )
    days = battery_change(found, before, after, chosen, meter)
    return as_result(found, days, commits_between(project, before, after))


def compared(project: Project, found: Comparison, baseline: Sessions, candidate: Sessions) -> Result:
    """A comparison with all that the project can add to it."""
    days = battery_change(found, baseline, candidate, project.config.settings.battery)
    return as_result(found, days, commits_between(project, baseline, candidate))


def as_result(found: Comparison, *notes: Result | None) -> Result:
    """`notes` are what `battery_change` and `commits_between` say."""
    data = found.data() | {key: value for note in notes if note for key, value in note.data.items()}

    def render(counts: Mapping[str, int]) -> Result:
        shortened = replace(found, reasons=found.reasons[: 1 + counts["reasons"]])
        summary = " ".join([shortened.summary, *(note.summary for note in notes if note)])
        return Result(summary, data, first_of(found.warnings, counts["warnings"]))

    return fitted(render, ["reasons", "warnings"] * 12)


def comparison_of(
    baseline: Sessions,
    candidate: Sessions,
    *,
    meter: str | None = None,
    rule: Rule = DEFAULT_RULE,
    operations: tuple[int | None, int | None] = (None, None),
    different_modes: bool = False,
    deadline: float | None = None,
) -> Comparison:
    """The total over the rails that all the sessions have, or one `meter`."""
    # A run named twice is no more evidence than once.
    baseline, candidate = (list({run.folder: run for run in side}.values()) for side in (baseline, candidate))
    sessions = [*baseline, *candidate]
    runs = _common_rails(sessions, meter)
    fed_by = {rail.name: rail.fed_by for session in sessions for rail in session.manifest.rails}
    top = top_rails(runs[0], fed_by)
    by_current = all(total_quantity([run[name] for name in top]) == "current_a" for run in runs)
    rails = _explain(runs, top, "current_a" if by_current else "power_w", deadline)

    def judge(explained: Sequence[Explanation]) -> Comparison:
        sides = explained[: len(baseline)], explained[len(baseline) :]
        return judging.compare(*sides, **asdict(rule), operations=operations, different_modes=different_modes)

    found = judge([combined(same_run) for same_run in zip(*(rails[name] for name in top), strict=True)])
    if len(rails) > 1:
        each = {name: judge(explained) for name, explained in rails.items()}
        found = _name_the_rail(
            found, each, {name: _volts(explained) for name, explained in rails.items()}, fed_by
        )
    simulated = any(trace.info.simulated for run in runs for trace in run.values())
    warnings = [*_differences(baseline, candidate, runs, different_modes), *found.warnings]
    if found.unit in ("W", "J") and any(run[name].voltage_assumed for run in runs for name in top):
        warnings.append("Power and energy rest on an assumed voltage.")
    warnings += [warning for run in runs for trace in run.values() for warning in trace.info.warnings]
    warnings += [warning for session in sessions for warning in session.manifest.warnings]
    rail = top[0] if len(rails) == 1 else found.rail
    return replace(found, rail=rail, name_rail=len(rails) > 1, simulated=simulated, warnings=warnings)


def _common_rails(sessions: Sessions, meter: str | None) -> list[dict[str, Trace]]:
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
    """Each rail in each run."""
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
    whole: Comparison,
    rails: Mapping[str, Comparison],
    volts: Mapping[str, float],
    fed_by: Mapping[str, str | None],
) -> Comparison:
    """The rail that changed by itself, apart from what it passes on to others."""
    watts = {
        name: rail.change * (volts[name] if rail.unit in ("A", "C") else 1) if rail.is_real else 0.0
        for name, rail in rails.items()
    }
    own = {name: watts[name] - sum(watts[fed] for fed in rails if fed_by.get(fed) == name) for name in rails}
    changed = [name for name in rails if rails[name].is_real and own[name] / watts[name] > 0.3]
    changed.sort(key=lambda name: -own[name] * whole.change if whole.is_real else -abs(own[name]))
    rail = changed.pop(0) if changed and whole.is_real and own[changed[0]] * whole.change > 0 else None
    notes = [
        f"{name} is {rails[name].verdict} by {percent(abs(rails[name].change_percent or 0) / 100)}"
        + f" ({str(rails[name].cause).replace('_', ' ')})"
        for name in changed[:3]
    ]
    reasons = [*whole.reasons, f"By itself, {'; '.join(notes)}."] if notes else whole.reasons
    doubts = [f"{name}: {each.refusal}" for name, each in rails.items() if each.refusal and not whole.refusal]
    found = replace(whole, rail=rail, reasons=reasons, warnings=[*doubts, *whole.warnings])
    if found.verdict == "better" and doubts:
        gone = [name for name, each in rails.items() if each.refusal and each.change < 0.5 * whole.change]
        if gone:
            return judging.refuse(
                found, f"on {gone[0]}, {rails[gone[0]].refusal}", str(rails[gone[0]].advice)
            )
    return found


def _differences(
    baseline: Sessions, candidate: Sessions, runs: Sequence[Mapping[str, Trace]], different_modes: bool
) -> Iterator[str]:
    sessions = [*baseline, *candidate]
    if {session.folder for session in baseline} & {session.folder for session in candidate}:
        yield "The same session is on both sides."
    modes = dict.fromkeys(
        str(session.manifest.provenance.get("mode") or "none stated") for session in sessions
    )
    if len(modes) > 1 and not different_modes:
        yield f"The device's mode differs ({', '.join(list(modes)[:4])})."
    for name in runs[0]:
        wiring = dict.fromkeys(mode for run in runs if (mode := run[name].info.details.get("mode")))
        if len(wiring) > 1:
            yield f"The mode of the meter {name} differs ({', '.join(map(str, wiring))})."
    if all(len(session.streams) == 1 for session in sessions):
        names = dict.fromkeys(
            name for session in sessions if not session.manifest.source for name in session.streams
        )
        if len(names) > 1:
            yield f"The meters differ ({', '.join(list(names)[:4])})."
    elif len(runs[0]) < max(len(session.streams) for session in sessions):
        yield f"Only {', '.join(list(runs[0])[:8])} is compared."
    for session in sessions:
        if session.state != "complete":
            yield f"{session.label} {'is still recording' if session.state == 'recording' else 'was interrupted'}."
        if any(
            marker.kind in ("flash", "mode") and marker.time_s > 0.5
            for trace in session.streams.values()
            for marker in trace.markers()
        ):
            yield f"{session.label} holds a change of firmware or mode, and so mixes before and after."
