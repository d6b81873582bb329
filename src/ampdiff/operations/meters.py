"""Operations that read meters and control their supplies."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from annotated_types import Ge, Gt

from ampdiff.core.units import parse_duration
from ampdiff.operations.common import AnyMeter, has_meters, meter_choices
from ampdiff.operations.declare import Approval, Effect, operation
from ampdiff.operations.parameters import DURATION, NOT_FOR_MODELS, RARE, Choices, Flag, Only
from ampdiff.project.context import Context

if TYPE_CHECKING:
    from ampdiff.answers.analysis import Analysis
    from ampdiff.answers.meters import LastHour, Meters, Readings, Release, Supply
    from ampdiff.project.project import Project


@operation(
    Effect.READ,
    tool="list_meters",
    command="meters",
    method="meters",
    for_models="""List the power meters: what each measures, its state and its output. Gives no values: for those
    use read_power_now.""",
)
def list_meters(context: Context) -> "Meters":
    """List the meters and their states."""
    from ampdiff.live import meters

    return meters.list_meters(context.project)


@operation(
    Effect.READ,
    tool="read_power_now",
    command="read",
    method="read",
    listed=has_meters,
    for_models="""Read a meter's current (A), voltage (V) and power (W) at this instant, with the noise and each
    rail's share. For an average, a peak or sleep current use read_power_stats.""",
)
def read_now(
    context: Context,
    meter: AnyMeter = None,
    *,
    window: Annotated[
        float | None, "Statistics over this time past, such as 10s or 5m", DURATION, Gt(0), NOT_FOR_MODELS
    ] = None,
) -> "Readings | Analysis":
    """Read the meters now, or over a window."""
    from ampdiff.live import readings, windows

    if window is None:
        return readings.read_now(context, meter)
    return windows.read_window(context, meter, window)


@operation(Effect.READ, tool="read_power_stats", listed=has_meters)
def read_stats(
    context: Context,
    meter: AnyMeter = None,
    window: Annotated[Literal["10s", "1m", "5m", "30m"], "How far back; default 10s"] = "10s",
) -> "Analysis":
    """A live meter's average current, sleep current, peak (A), power (W) and wakes over the time just
    past. For a saved session use analyze_power_session."""
    from ampdiff.live.windows import read_window

    return read_window(context, meter, parse_duration(window))


@operation(Effect.READ)
def last_hour(context: Context, meter: Annotated[str, "Which"]) -> "LastHour":
    """Give a meter's last hour in bins, for an MCP resource."""
    from ampdiff.live import windows

    return windows.last_hour(context, meter)


def _supplies(project: "Project") -> dict[str, str]:
    meters = project.config.meters
    return {name: text for name, text in meter_choices(project).items() if meters[name].driver.control}


def _ask_supply(project: "Project", arguments: dict[str, Any]) -> Approval:
    from ampdiff.drivers.base import Output
    from ampdiff.live.meters import check_supply
    from ampdiff.recorder.limits import describe

    meter = arguments["meter"]
    wanted = Output(**{key: value for key, value in arguments.items() if key != "meter"})
    return Approval(f"Set {meter}: {describe(check_supply(project, meter, wanted))}?")


@operation(
    Effect.HARDWARE,
    tool="set_power_supply",
    command="supply",
    method="set_supply",
    listed=_supplies,
    approval=_ask_supply,
    for_models="""Switch the target's power on or off, or set its voltage. Needs approval; refused beyond the
    operator's limits. To only look use list_meters.""",
)
def set_supply(
    context: Context,
    meter: Annotated[
        str, "Which supply", Choices(_supplies), Flag(help="A meter that has a supply or a switch.")
    ],
    *,
    on: Annotated[
        bool, "True powers the target", Flag(("--on/--off",), "Power the target, or cut its power.")
    ],
    voltage_v: Annotated[
        float | None,
        "Volts; default the configured one",
        Ge(0),
        Flag(("--voltage",), "Such as 3.3. Default: the meter's voltage_v.", unit="V"),
    ] = None,
    current_limit_a: Annotated[
        float | None,
        "Amperes",
        Ge(0),
        RARE,
        Flag(("--current-limit",), "Such as 0.1 or 100mA. Default: its max_current_a.", unit="A"),
    ] = None,
) -> "Supply":
    """Switch a supply, within the operator's limits."""
    from ampdiff.drivers.base import Output
    from ampdiff.live import meters

    return meters.set_supply(
        context, meter, Output(on=on, voltage_v=voltage_v, current_limit_a=current_limit_a)
    )


@operation(Effect.STOP, command="release", method="release")
def release(
    context: Context,
    meter: Annotated[str | None, "Omit for all meters"] = None,
    *,
    force: Annotated[bool, "Even one that is logging or powering a target", Only("method")] = False,
) -> "Release":
    """Stop recorders and free their ports."""
    from ampdiff.live import meters

    return meters.release(
        context.project, meter, confirm=lambda question: force or context.caller.confirm(question)
    )
