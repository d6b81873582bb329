"""Commands that read meters and control their supplies."""

import time
from typing import Annotated, Literal

import typer

from ampdiff.cli.app import command
from ampdiff.cli.parameters import MeterArgument, quantity_option
from ampdiff.core.errors import InputError
from ampdiff.core.units import parse_duration


@command()
def meters() -> None:
    """List the meters and their states."""
    from ampdiff.cli.output import call, finish

    finish(call("list_meters"))


@command()
def read(
    meter: MeterArgument = None,
    window: Annotated[
        Literal["10s", "1m", "5m", "30m"] | None, typer.Option(help="Statistics over 10s, 1m, 5m or 30m.")
    ] = None,
) -> None:
    """Read the meters now, or over a window."""
    from ampdiff.cli.output import call, finish, progress, project, succeeded

    if window is None:
        finish(call("read_power_now", meter=meter))
    answer = succeeded(call("read_power_stats", meter=meter, window=window))
    window_s = parse_duration(window)
    if (missing_s := window_s - answer.data["duration_s"]) > 0.01:
        project().keep_recorders()
        deadline = time.monotonic() + missing_s + 0.2
        with progress("Watching") as update:
            while (left_s := deadline - time.monotonic()) > 0:
                update(1 - left_s / window_s)
                time.sleep(min(left_s, 0.2))
        answer = call("read_power_stats", meter=meter, window=window)
    finish(answer)


@command()
def supply(
    meter: Annotated[str, typer.Argument(help="A meter that has a supply or a switch.")],
    on: Annotated[bool | None, typer.Option("--on/--off", help="Power the target, or cut its power.")] = None,
    voltage: Annotated[
        float | None, quantity_option("V", "Such as 3.3. Default: the meter's voltage_v.")
    ] = None,
    current_limit: Annotated[
        float | None, quantity_option("A", "Such as 0.1 or 100mA. Default: its max_current_a.")
    ] = None,
) -> None:
    """Switch a supply, within the operator's limits."""
    from ampdiff.cli.output import call, finish

    if on is None:
        raise InputError(
            "The output's state was not given.", hint="Pass --on or --off.", code="bad_arguments"
        )
    finish(call("set_power_supply", meter=meter, on=on, voltage_v=voltage, current_limit_a=current_limit))


@command()
def release(meter: MeterArgument = None) -> None:
    """Stop recorders and free their ports."""
    from ampdiff.cli.output import confirm, finish, perform
    from ampdiff.live import meters

    finish(perform("release", lambda project: meters.release(project, meter, confirm=confirm), meter=meter))
