"""Commands that set a bench up and check it."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ampdiff.cli.app import command, options
from ampdiff.cli.parameters import MeterArgument, duration_option, typed_quantity
from ampdiff.core.errors import InputError

if TYPE_CHECKING:
    from ampdiff.live.setup import Device, Entry


@command()
def init(
    only_list: Annotated[bool, typer.Option("--list", help="Only list what is plugged in.")] = False,
) -> None:
    """Find USB meters, and write an ampdiff.toml."""
    from ampdiff.cli.output import finish, note
    from ampdiff.live import setup
    from ampdiff.operations.envelope import Envelope
    from ampdiff.project.settings.config import CONFIG_NAME

    if only_list:
        finish(Envelope.of(setup.list_devices()))
    path = (options.config or Path(CONFIG_NAME)).expanduser().absolute()
    setup.refuse_existing(path)
    devices, warnings = setup.find_devices()
    may_ask = sys.stdin.isatty() and not options.yes
    entries = []
    for device in devices:
        note(setup.describe_device(device))
        if device.driver is None:
            continue
        if may_ask and typer.confirm(
            "Use it?" if device.certain else "Is it a V1?", device.certain, err=True
        ):
            entries.append(_interview(device))
        elif not may_ask and device.certain:
            entries.append(setup.Entry(device))
    result = setup.write_config(path, entries)
    finish(Envelope.of(replace(result, warnings=warnings + result.warnings)))


def _interview(device: "Device") -> "Entry":
    """Voltages have no default: a wrong one destroys a board."""
    from ampdiff.drivers.iotpower_v1 import HIGHEST_A
    from ampdiff.live.setup import VOLTAGE_RANGES, Entry

    if device.driver not in VOLTAGE_RANGES:
        return Entry(device)
    mode = None
    if device.driver == "ppk2":
        powers = typer.confirm(
            "Does it power the target (source mode), with no other supply?", None, err=True
        )
        mode = "source" if powers else "ampere"
    lowest_v, highest_v = VOLTAGE_RANGES[device.driver]
    if (voltage_v := _ask("The target's supply voltage", "V", lowest_v, highest_v)) is None:
        return Entry(device, mode)
    max_voltage_v = _ask("The most that the target may ever get", "V", voltage_v, highest_v)
    max_current_a = (
        _ask("Its current limit", "A", 0.001, HIGHEST_A) if device.driver == "iotpower-v1" else None
    )
    return Entry(device, mode, voltage_v, max_voltage_v, max_current_a)


def _ask(question: str, unit: str, lowest: float, highest: float) -> float | None:
    from ampdiff.cli.output import note

    span = f"{lowest:g} to {highest:g} {unit}"
    while typed := typer.prompt(
        f"{question} ({span}; Enter skips)", "", show_default=False, err=True
    ).strip():
        try:
            value = typed_quantity(typed, unit)
        except InputError:
            value = None
        if value is not None and lowest <= value <= highest:
            return value
        note(f"Type a number from {span}, with a decimal point.")
    return None


@command()
def doctor(
    meter: MeterArgument = None,
    load: Annotated[
        str | None,
        typer.Option(help="Compare with a resistor in the target's place, such as 1k.", metavar="OHMS"),
    ] = None,
    watch_s: Annotated[
        float | None, duration_option("--for", "How long to watch. Default: 3 to 15 s.")
    ] = None,
) -> None:
    """Check each meter, and say how to mend it."""
    from ampdiff.cli.output import finish, progress, project
    from ampdiff.live.doctor import check_meters
    from ampdiff.live.known_load import parse_resistance
    from ampdiff.operations.envelope import Envelope

    load_ohms = None if load is None else parse_resistance(load)
    with progress("Watching"):
        report, problem = check_meters(project(), meter, load_ohms=load_ohms, watch_s=watch_s)
    answer = Envelope.of(report)
    finish(replace(Envelope.failure(problem, answer.data), summary=answer.summary) if problem else answer)
