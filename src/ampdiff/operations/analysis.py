"""Operations that explain and compare sessions."""

from typing import TYPE_CHECKING, Annotated

from annotated_types import Ge, Gt, Le, MaxLen

from ampdiff.operations.common import (
    BASELINE_FLAG,
    CANDIDATE_FLAG,
    BatteryName,
    From,
    OneRail,
    Rail,
    SessionName,
    To,
)
from ampdiff.operations.declare import Effect, operation
from ampdiff.operations.parameters import NAMES_FILE, NOT_FOR_MODELS, RARE, Flag, Only
from ampdiff.project.context import Context

if TYPE_CHECKING:
    from ampdiff.answers.analysis import Analysis
    from ampdiff.answers.battery import BatteryLife
    from ampdiff.answers.comparison import Difference
    from ampdiff.answers.files import Samples
    from ampdiff.answers.trace import Points
    from ampdiff.answers.wakes import WakeList

#: Each is read from the samples, which a caller who cannot wait has no time for.
_LISTED_WAKES = 500
_WAKES_FOR_A_GLANCE = 20


@operation(
    Effect.READ,
    tool="analyze_power_session",
    command="analyze",
    method="analyze",
    route="sessions/{session}/analysis",
    reads_files=True,
    for_models="""A saved session's or capture file's figures: average and sleep current (A), wakes, marked
    stretches, and what was unusual. For a live meter use read_power_stats.""",
)
def analyze(
    context: Context,
    session: SessionName,
    *,
    meter: Rail = None,
    start_s: From = None,
    end_s: To = None,
    operations: Annotated[int | None, "How many each marked window holds", Ge(1), NOT_FOR_MODELS] = None,
    between: Annotated[
        list[str] | None,
        "Only for the charge between log lines or marks: [start text, end text]. Or of a digital line's pulses: [D1]",
        MaxLen(2),
        Flag(
            help="A log line's or mark's text: give it twice, for the start and the end. Or one digital line."
        ),
    ] = None,
) -> "Analysis":
    """Say where a session's or a file's charge goes."""
    from ampdiff.findings.analyzing import analyze_session
    from ampdiff.findings.totals import session_traces
    from ampdiff.project.sessions import find_session

    found = find_session(context, session)
    analysis = analyze_session(
        found, meter=meter, start_s=start_s, end_s=end_s, operations=operations, deadline=context.deadline
    )
    traces = session_traces(found, meter, start_s, end_s)
    if between:
        from ampdiff.findings.between import with_between

        analysis = with_between(analysis, found, traces, between, context.deadline)
    if context.project.config_path:
        from ampdiff.findings.standing import session_with_budgets

        analysis = session_with_budgets(analysis, context, found, traces)
    return analysis


@operation(
    Effect.READ,
    tool="inspect_power_wakes",
    command="wakes",
    method="wakes",
    route="sessions/{session}/wakes",
    reads_files=True,
    for_models="""Look inside a saved session's wakes: their stages (s, A, C), which stage takes most of the charge,
    and when the costliest wakes came.""",
)
def wakes(
    context: Context,
    session: SessionName,
    *,
    activity: Annotated[str | None, "Such as A2; omit for the costliest"] = None,
    at: Annotated[str | None, "Only for one wake: its time, such as 12.5s"] = None,
    meter: Rail = None,
    limit: Annotated[
        int | None, "How many wakes to list. Default: 500", Ge(1), Le(100_000), NOT_FOR_MODELS
    ] = None,
) -> "WakeList":
    """List one activity's wakes, and the stages inside them."""
    from ampdiff.findings.wakes import list_wakes
    from ampdiff.project.sessions import find_session

    found = find_session(context, session)
    limit = limit or (_WAKES_FOR_A_GLANCE if context.deadline else _LISTED_WAKES)
    return list_wakes(found, activity=activity, at=at, meter=meter, limit=limit, deadline=context.deadline)


@operation(
    Effect.READ,
    tool="read_power_trace",
    command="trace",
    method="trace",
    reads_files=True,
    for_models="""A saved session over time: points (s, A), with the firmware's log lines and marks. Can search the
    log. For figures use analyze_power_session.""",
)
def trace(
    context: Context,
    session: SessionName,
    *,
    match: Annotated[str | None, "Only log lines that hold this text"] = None,
    meter: Annotated[OneRail, RARE] = None,
    points: Annotated[int, "How many points", Ge(1), Le(100_000), NOT_FOR_MODELS] = 60,
) -> "Points":
    """Give a window as a few points, with its log lines and marks."""
    from ampdiff.findings.points import read_points
    from ampdiff.project.sessions import find_session

    found = find_session(context, session)
    return read_points(found, meter=meter, match=match, points=points, deadline=context.deadline)


@operation(
    Effect.READ,
    tool="compare_power_sessions",
    command="compare",
    method="compare",
    route="compare",
    reads_files=True,
    for_models="""Compare two saved sessions or files: did the consumption change, and why? Gives better, worse,
    same or inconclusive, with an interval, the cause and the stage of the wake that changed.
    Use this rather than subtracting means.""",
)
def compare(
    context: Context,
    baseline: Annotated[
        list[str], "Name of the older session or file, or several runs", NAMES_FILE, BASELINE_FLAG
    ],
    candidate: Annotated[list[str], "Name of the newer one, likewise", NAMES_FILE, CANDIDATE_FLAG],
    *,
    meter: Annotated[str | None, "One rail; omit for the total", RARE] = None,
    min_effect: Annotated[
        str | None, "The least change that matters, such as 2% or 0.1mA", RARE, Flag(metavar="SIZE")
    ] = None,
    min_effect_percent: Annotated[float | None, "The same, as a number of percent", Only("method")] = None,
    tolerance_percent: Annotated[
        float | None,
        "The most change that is still the same, in percent. Default: 5",
        NOT_FOR_MODELS,
        Flag(("--tolerance",)),
    ] = None,
    operations: Annotated[
        list[int] | None,
        "Per marked window: [baseline, candidate]",
        RARE,
        Flag(help="How many each marked window holds. Give it twice for baseline, then candidate."),
    ] = None,
    battery: Annotated[BatteryName, NOT_FOR_MODELS] = None,
) -> "Difference":
    """Say whether a change made the device draw more, and why."""
    from ampdiff.findings.comparing import compare_sessions
    from ampdiff.findings.rules import rule_of

    if min_effect_percent is not None:
        min_effect = f"{min_effect_percent:f}%"
    return compare_sessions(
        context,
        baseline,
        candidate,
        meter=meter,
        rule=rule_of(context.project, min_effect=min_effect, tolerance_percent=tolerance_percent),
        operations=operations or (),
        battery=battery,
    )


@operation(
    Effect.READ,
    tool="estimate_battery_life",
    command="battery",
    method="battery_life",
    route="sessions/{session}/battery",
    reads_files=True,
    for_models="""How long a battery would last under a saved session's load: days, as a range with its
    assumptions. Use this rather than dividing capacity by current.""",
)
def battery_life(
    context: Context,
    session: SessionName,
    *,
    battery: BatteryName = None,
    meter: Annotated[Rail, NOT_FOR_MODELS] = None,
    cutoff_v: Annotated[
        float | None,
        "The voltage at which the device stops. Default: the cell's usual",
        Gt(0),
        NOT_FOR_MODELS,
        Flag(("--cutoff",), unit="V"),
    ] = None,
    efficiency: Annotated[
        float | None, "Of a converter before the meter, such as 0.9", Ge(0.01), Le(1), NOT_FOR_MODELS
    ] = None,
    what_if: Annotated[
        list[str] | None,
        "Only to suppose: 'A1 every 8s', 'A2 off', 'floor 2uA' or 'add 40mC every 24h'",
        MaxLen(20),
    ] = None,
) -> "BatteryLife":
    """Estimate how long a battery lasts."""
    from ampdiff.findings import battery as batteries
    from ampdiff.project.sessions import find_session

    chosen = batteries.chosen_battery(context.project, battery, cutoff_v=cutoff_v, efficiency=efficiency)
    return batteries.battery_life(
        find_session(context, session), chosen, meter=meter, what_if=what_if or (), deadline=context.deadline
    )


@operation(Effect.READ, method="samples")
def samples(
    context: Context, session: SessionName, *, meter: OneRail = None, start_s: From = None, end_s: To = None
) -> "Samples":
    """Give one rail's samples as NumPy arrays."""
    from ampdiff.findings.samples import read_samples
    from ampdiff.project.sessions import find_session

    return read_samples(find_session(context, session), meter, start_s, end_s)
