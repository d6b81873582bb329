"""The command that sets a bench up."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ampdiff.cli.app import command, options
from ampdiff.cli.quantities import typed_quantity
from ampdiff.core.errors import InputError

if TYPE_CHECKING:
    from ampdiff.answers.setup import UsbDevice
    from ampdiff.live.setup import MeterTable


@command()
def init(
    only_list: Annotated[bool, typer.Option("--list", help="Only list what is plugged in.")] = False,
) -> None:
    """Find USB meters, and write an ampdiff.toml."""
    from ampdiff.cli.output import finish, presented, tell
    from ampdiff.live import setup
    from ampdiff.project.settings.config import CONFIG_NAME
    from ampdiff.text.topics.setup import describe_device

    if only_list:
        finish(presented(setup.find_devices()))
    path = (options.config or Path(CONFIG_NAME)).expanduser().absolute()
    setup.refuse_existing(path)
    found = setup.find_devices()
    may_ask = sys.stdin.isatty() and not options.yes
    entries = []
    for device in found.devices:
        tell(describe_device(device))
        if device.driver is None:
            continue
        if may_ask and typer.confirm(
            "Use it?" if device.certain else "Is it a V1?", device.certain, err=True
        ):
            entries.append(_interview(device))
        elif not may_ask and device.certain:
            entries.append(setup.MeterTable(device))
    result = setup.write_config(path, entries)
    finish(presented(replace(result, caveats=found.caveats + result.caveats)))


def _interview(device: "UsbDevice") -> "MeterTable":
    """Voltages have no default: a wrong one destroys a board."""
    from ampdiff.drivers.iotpower_v1 import HIGHEST_A
    from ampdiff.live.setup import VOLTAGE_RANGES, MeterTable

    if device.driver not in VOLTAGE_RANGES:
        return MeterTable(device)
    mode = None
    if device.driver == "ppk2":
        powers = typer.confirm(
            "Does it power the target (source mode), with no other supply?", None, err=True
        )
        mode = "source" if powers else "ampere"
    lowest_v, highest_v = VOLTAGE_RANGES[device.driver]
    if (voltage_v := _ask("The target's supply voltage", "V", lowest_v, highest_v)) is None:
        return MeterTable(device, mode)
    max_voltage_v = _ask("The most that the target may ever get", "V", voltage_v, highest_v)
    max_current_a = (
        _ask("Its current limit", "A", 0.001, HIGHEST_A) if device.driver == "iotpower-v1" else None
    )
    return MeterTable(device, mode, voltage_v, max_voltage_v, max_current_a)


def _ask(question: str, unit: str, lowest: float, highest: float) -> float | None:
    from ampdiff.cli.output import tell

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
        tell(f"Type a number from {span}, with a decimal point.")
    return None
