"""The command that sets a bench up."""

import math
import sys
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ampdiff.cli.app import command, flag, options
from ampdiff.core.errors import InputError
from ampdiff.core.quantities import typed_quantity
from ampdiff.system.console import is_terminal

if TYPE_CHECKING:
    from ampdiff.answers.setup import UsbDevice
    from ampdiff.drivers.offer import Question, Value
    from ampdiff.live.setup import MeterTable
    from ampdiff.live.usb_search import Candidates
    from ampdiff.toolchains.base import Need, Topic


@command()
@flag("--list", "only_list", help="Only list what is plugged in.")
@click.option("--board", help="What to build for: a board, chip, environment, profile or preset.")
@click.option("--flash-port", help="The serial port to flash through, or `none` for a debug probe.")
def init(only_list: bool, board: str | None, flash_port: str | None) -> None:
    """Find USB meters and the project's toolchain, and write an ampdiff.toml."""
    from ampdiff.cli.output import finish, presented
    from ampdiff.live import setup
    from ampdiff.live.device_table import device_table
    from ampdiff.live.usb_search import search_usb
    from ampdiff.project.consent import trust_written
    from ampdiff.project.settings.location import CONFIG_NAME

    if only_list:
        finish(presented(search_usb().listing()))
    path = (options.config or Path(CONFIG_NAME)).expanduser().absolute()
    setup.refuse_existing(path)
    search = search_usb()
    may_ask = is_terminal(sys.stdin) and not options.yes
    entries = []
    for candidates in search.found:
        if device := _choose(candidates, may_ask):
            table = setup.blank_table(device)
            entries.append(_interview(table) if may_ask else table)
    typed: dict[Topic, str | None] = {"board": board, "port": flash_port}
    given = {topic: value for topic, value in typed.items() if value is not None}
    taken = setup.meter_ports(entries)
    free = [each.port for each, *_ in search.found if each.port and each.port not in taken]
    prompt = partial(_ask_for_command, free_ports=free) if may_ask else attrgetter("stated")
    result = setup.write_config(path, entries, device_table(path.parent.resolve(), given, taken, prompt))
    trust_written(path)
    finish(presented(replace(result, caveats=search.caveats + result.caveats)))


def _choose(candidates: "Candidates", may_ask: bool) -> "UsbDevice | None":
    from ampdiff.cli.output import tell
    from ampdiff.text.topics.setup import describe_device

    for device in candidates:
        tell(describe_device(device))
        if device.driver is None:
            continue
        question = "Use it?" if device.certain else "Is that what it is?"
        is_wanted = click.confirm(question, device.certain, err=True) if may_ask else device.certain
        if is_wanted:
            return device
    return None


def _interview(table: "MeterTable") -> "MeterTable":
    """No question has a default: a wrong voltage destroys a board."""
    answers: dict[str, Value] = {}
    for question in table.questions:
        if question.at_least:
            if question.at_least not in answers:
                continue
            question = replace(question, lowest=float(answers[question.at_least]))
        if question.prompt and (answer := _ask(question)) is not None:
            answers[question.key] = answer
    return replace(table, answers=answers)


def _ask(question: "Question") -> "Value | None":
    if question.yes_no:
        if_yes, if_no = question.yes_no
        return if_yes if click.confirm(question.prompt, None, err=True) else if_no
    if question.unit is not None:
        return _ask_number(question, question.unit)
    return _typed(f"{question.prompt} (Enter skips)") or None


def _ask_number(question: "Question", unit: str) -> float | None:
    from ampdiff.cli.output import tell

    span = f"{question.lowest:g} to {question.highest:g} {unit}"
    if math.isinf(question.highest):
        span = f"{question.lowest:g} {unit} up"
    while typed := _typed(f"{question.prompt} (from {span}; Enter skips)"):
        try:
            value = typed_quantity(typed, unit)
        except InputError:
            value = math.nan
        if math.isfinite(value) and question.lowest <= value <= question.highest:
            return value
        tell(f"Type a number from {span}, with a decimal point.")
    return None


def _ask_for_command(need: "Need", free_ports: list[str]) -> str | None:
    from ampdiff.cli.output import printable, tell
    from ampdiff.toolchains.base import NO_PORT

    choices = [*free_ports, f"{NO_PORT} for a debug probe"] if need.topic == "port" else need.choices
    notes = [", ".join(choices)] if choices else []
    notes.append(f"Enter keeps {need.stated}" if need.stated else "Enter skips")
    while typed := _typed(printable(f"{need.prompt} ({'; '.join(notes)})")):
        if need.topic != "board" or not need.choices or typed in need.choices:
            return typed
        tell("Type one of those names.")
    return need.stated


def _typed(prompt: str) -> str:
    text: str = click.prompt(prompt, "", show_default=False, err=True)
    return text.strip()
