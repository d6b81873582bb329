"""The conditions that start and stop a session, and that say when a device is ready."""

import re
from dataclasses import dataclass

from ampdiff.core.errors import InputError
from ampdiff.core.meter import UNITS, Quantity
from ampdiff.core.units import parse_duration, parse_quantity

_HINT = "Write it as 'current > 20mA', 'current < 50uA for 5s', 'log: TEXT', 'D1 high' or 'wakes: 10'."
_LONGEST_TEXT = 200
_QUANTITIES: dict[str, Quantity] = {"current": "current_a", "power": "power_w", "voltage": "voltage_v"}
_LEVEL = re.compile(r"(current|power|voltage)\s*([<>])=?\s*(.+?)(?:\s+for\s+(.+))?", re.IGNORECASE)
_LOG = re.compile(r"log\s*:\s*(.+)", re.IGNORECASE)
_LINE = re.compile(r"(\w[\w.-]*)\s+(high|low)", re.IGNORECASE)
_WAKES = re.compile(r"wakes\s*:\s*([1-9]\d{0,5})", re.IGNORECASE)


@dataclass(frozen=True)
class Level:
    quantity: Quantity
    above: bool
    threshold: float
    #: 0 where one sample is enough.
    hold_s: float


@dataclass(frozen=True)
class LogLine:
    text: str


@dataclass(frozen=True)
class DigitalState:
    line: str
    high: bool


@dataclass(frozen=True)
class WakeCount:
    count: int


Condition = Level | LogLine | DigitalState | WakeCount


def parse_condition(typed: str) -> Condition:
    text = typed.strip() if len(typed) <= _LONGEST_TEXT else ""
    if found := _LOG.fullmatch(text):
        return LogLine(found[1])
    if found := _LEVEL.fullmatch(text):
        quantity = _QUANTITIES[found[1].lower()]
        hold_s = parse_duration(found[4]) if found[4] else 0.0
        return Level(quantity, found[2] == ">", parse_quantity(found[3], UNITS[quantity]), hold_s)
    if found := _LINE.fullmatch(text):
        return DigitalState(found[1], found[2].lower() == "high")
    if found := _WAKES.fullmatch(text):
        return WakeCount(int(found[1]))
    raise InputError(f"{typed[:_LONGEST_TEXT]!r} is not a condition.", hint=_HINT, code="bad_arguments")
