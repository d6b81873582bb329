"""Operations that explain and compare sessions."""

from typing import TYPE_CHECKING, Annotated

from annotated_types import Ge, Gt, Le

from ampdiff.core.limits import (
    MIN_EFFECT_PERCENT,
    TOLERANCE_PERCENT,
)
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
from ampdiff.operations.parameters import NAMES_FILE, NOT_FOR_MODELS, RARE, Flag
from ampdiff.project.context import Context

if TYPE_CHECKING:
    from ampdiff.answers.analysis import Analysis
    from ampdiff.answers.battery import BatteryLife
    from ampdiff.answers.comparison import Difference
    from ampdiff.answers.files import Samples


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
) -> "Analysis":
    """Say where a session's or a file's charge goes."""
    from ampdiff.findings.analyzing import analyze_session
    from ampdiff.project.sessions import find_session

    found = find_session(context, session)
    return analyze_session(
        found, meter=meter, start_s=start_s, end_s=end_s, operations=operations, deadline=context.deadline
    )


@operation(
    Effect.READ,
    tool="compare_power_sessions",
    command="compare",
    method="compare",
    route="compare",
    reads_files=True,
    for_models="""Compare two saved sessions or files: did the consumption change, and why? Gives better, worse,
    same or inconclusive, with an interval and the cause. Use this rather than subtracting means.""",
)
def compare(
    context: Context,
    baseline: Annotated[
        list[str], "Name of the older session or file, or several runs", NAMES_FILE, BASELINE_FLAG
    ],
    candidate: Annotated[list[str], "Name of the newer one, likewise", NAMES_FILE, CANDIDATE_FLAG],
    *,
    meter: Annotated[str | None, "One rail; omit for the total", RARE] = None,
    min_effect_percent: Annotated[
        float, "The least change that is better or worse, in percent", NOT_FOR_MODELS, Flag(("--min-effect",))
    ] = MIN_EFFECT_PERCENT,
    tolerance_percent: Annotated[
        float, "The most change that is still the same, in percent", NOT_FOR_MODELS, Flag(("--tolerance",))
    ] = TOLERANCE_PERCENT,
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

    return compare_sessions(
        context,
        baseline,
        candidate,
        meter=meter,
        min_effect_percent=min_effect_percent,
        tolerance_percent=tolerance_percent,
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
) -> "BatteryLife":
    """Estimate how long a battery lasts."""
    from ampdiff.findings import battery as batteries
    from ampdiff.project.sessions import find_session

    chosen = batteries.chosen_battery(context.project, battery, cutoff_v=cutoff_v, efficiency=efficiency)
    return batteries.battery_life(
        find_session(context, session), chosen, meter=meter, deadline=context.deadline
    )


@operation(Effect.READ, method="samples")
def samples(
    context: Context, session: SessionName, *, meter: OneRail = None, start_s: From = None, end_s: To = None
) -> "Samples":
    """Give one rail's samples as NumPy arrays."""
    from ampdiff.findings.samples import read_samples
    from ampdiff.project.sessions import find_session

    return read_samples(find_session(context, session), meter, start_s, end_s)
