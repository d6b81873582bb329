"""Tools that read meters and control their supplies."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ampdiff.core.result import Result
from ampdiff.core.units import parse_duration
from ampdiff.drivers.base import Output
from ampdiff.live import meters, readings
from ampdiff.operations.declare import (
    RARE,
    AnyMeter,
    Approval,
    Choices,
    Effect,
    declare,
    has_meters,
    meter_choices,
)
from ampdiff.project.project import Project
from ampdiff.recorder.limits import describe


@declare(effect=Effect.READ)
def list_meters(project: Project) -> Result:
    """List the power meters: what each measures, its state and its output. Gives no values: for those use
    read_power_now."""
    return meters.list_meters(project)


@declare(effect=Effect.READ, listed=has_meters)
def read_power_now(project: Project, meter: AnyMeter = None) -> Result:
    """Read a meter's current (A), voltage (V) and power (W) at this instant, with the noise and each rail's
    share. For an average, a peak or sleep current use read_power_stats."""
    return readings.read_now(project, meter)


@declare(effect=Effect.READ, listed=has_meters)
def read_power_stats(
    project: Project,
    meter: AnyMeter = None,
    window: Annotated[Literal["10s", "1m", "5m", "30m"], "How far back; default 10s"] = "10s",
) -> Result:
    """A live meter's average current, sleep current (休眠电流), peak (A), power (W) and wakes over the time just
    past. For a saved session use analyze_power_session."""
    return readings.read_window(project, meter, parse_duration(window))


def _supplies(project: Project) -> dict[str, str]:
    return {
        name: text
        for name, text in meter_choices(project).items()
        if project.config.meters[name].driver.control
    }


def _ask_supply(project: Project, arguments: dict[str, Any]) -> Approval:
    wanted = Output(**{key: value for key, value in arguments.items() if key != "meter"})
    return Approval(
        f"Set {arguments['meter']}: {describe(meters.check_supply(project, arguments['meter'], wanted))}?"
    )


@declare(effect=Effect.HARDWARE, listed=_supplies, approval=_ask_supply)
def set_power_supply(
    project: Project,
    meter: Annotated[str, "Which supply", Choices(_supplies)],
    on: Annotated[bool, "True powers the target"],
    voltage_v: Annotated[float | None, "Volts; default the configured one", Field(ge=0)] = None,
    current_limit_a: Annotated[float | None, "Amperes", Field(ge=0), RARE] = None,
) -> Result:
    """Switch the target's power on or off, or set its voltage. Needs approval; refused beyond the operator's
    limits. To only look use list_meters."""
    return meters.set_supply(
        project, meter, Output(on=on, voltage_v=voltage_v, current_limit_a=current_limit_a)
    )
