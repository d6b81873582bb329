"""The `[device]`, `[device.modes.*]` and `[[budgets]]` tables of `ampdiff.toml`."""

from collections.abc import Callable
from pathlib import PureWindowsPath
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from ampdiff.core.conditions import parse_condition
from ampdiff.core.errors import InputError
from ampdiff.core.tables import Section
from ampdiff.core.units import parse_quantity

#: What a budget may limit, and in which unit.
BUDGET_UNITS = {
    "mean_current": "A",
    "sleep_current": "A",
    "peak_current": "A",
    "mean_power": "W",
    "wake_charge": "C",
    "startup_charge": "C",
}
#: The same, as keys of `data`.
BUDGET_BASES = {name: f"{name}_{unit.lower()}" for name, unit in BUDGET_UNITS.items()}


def _argument_list(value: object) -> object:
    if isinstance(value, str):
        raise ValueError('no shell runs a command, so write it as a list, such as ["west", "build"]')
    return value


def _one_or_more_commands(value: object) -> object:
    is_several = isinstance(value, list) and any(isinstance(step, list) for step in value)
    for step in value if isinstance(value, list) and is_several else [_argument_list(value)]:
        if not (isinstance(step, list) and step and all(isinstance(word, str) for word in step)):
            raise ValueError(
                'write one command as ["make", "all"], and several as [["cmake", "."], ["make"]]'
            )
    return value


def as_steps(commands: list[str] | list[list[str]] | None) -> list[list[str]]:
    words = [word for word in commands or () if isinstance(word, str)]
    return [words] if words else [step for step in commands or () if isinstance(step, list)]


def _variables(table: dict[str, str]) -> dict[str, str]:
    for name, value in table.items():
        if not name or "=" in name or not name.isprintable() or "\0" in value:
            raise ValueError(f"{name[:40]!r} cannot be set as a variable")
    return table


def _project_path(name: str) -> str:
    # Windows' rules know both kinds of slash, and drives.
    path = PureWindowsPath(name)
    if path.anchor or ".." in path.parts or not path.parts or not name.isprintable():
        raise ValueError(
            'give a path inside the project, from the folder of this file, such as "src/secrets.h"'
        )
    return name


def _quantity(unit: str) -> Callable[[object], float]:
    def parse(value: object) -> float:
        try:
            return parse_quantity(str(value), unit)
        except InputError:
            raise ValueError(f'write a number and its unit, such as "50 u{unit}"') from None

    return parse


def _condition(text: str) -> str:
    try:
        parse_condition(text)
    except InputError as error:
        raise ValueError(error.hint[:1].lower() + error.hint[1:].rstrip(".")) from None
    return text


def _mode_name(name: str) -> str:
    if not (0 < len(name) <= 40 and name.isprintable()):
        raise ValueError("a mode's name has 1 to 40 printable characters")
    return name


Command = Annotated[list[str], BeforeValidator(_argument_list), Field(min_length=1)]
#: Kept as it was written. `as_steps` gives one shape.
Commands = Annotated[list[str] | list[list[str]], BeforeValidator(_one_or_more_commands)]
Seconds = Annotated[float, Field(gt=0, le=86400)]
Amperes = Annotated[float, BeforeValidator(_quantity("A"))]
Watts = Annotated[float, BeforeValidator(_quantity("W"))]
Coulombs = Annotated[float, BeforeValidator(_quantity("C"))]
#: The period of the slowest regular wake. 0 says that there is none.
Cycle = Annotated[float, Field(ge=0, le=86400)]


class Mode(Section):
    """A state that the device can be put in: by a command, or by a line sent to its serial port."""

    description: str = ""
    command: Commands | None = None
    send: str | None = None
    #: Text that the command's output, or the target's reply, must contain.
    expect: str | None = Field(default=None, min_length=1)
    cycle_s: Cycle | None = None

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if (self.command is None) == (self.send is None):
            raise ValueError("give either `command` or `send`")
        return self


class DeviceSettings(Section):
    model_config = ConfigDict(serialize_by_alias=True)

    build: Commands | None = None
    flash: Commands | None = None
    #: Variables that every command in this table gets.
    env: Annotated[dict[str, str], AfterValidator(_variables)] = Field(default_factory=dict)
    #: Ignored files that a separate checkout needs. Pydantic has a method named `copy`.
    copied: list[Annotated[str, AfterValidator(_project_path)]] = Field(default_factory=list, alias="copy")
    #: The file that `build` makes, whose hash a session then remembers.
    image: str | None = None
    #: Whether the commands must be seen to read a separate checkout's files, before its commit is credited.
    verify_checkout: bool = True
    on_alert: Command | None = None
    build_timeout_s: Seconds = 1800
    flash_timeout_s: Seconds = 300
    #: For a mode's command or expected reply.
    mode_timeout_s: Seconds = 30
    #: What shows that the device has started up. It is waited for before `settle_s`.
    ready: Annotated[str, AfterValidator(_condition)] | None = None
    ready_timeout_s: Seconds = 120
    cycle_s: Cycle | None = None
    #: Whether a check records the start-up too.
    from_power_on: bool = False
    settle_s: float = Field(default=1, ge=0, le=86400)
    #: How long a run lasts where a call does not say.
    measure_s: Seconds = 30
    power_cycle_after_flash: bool = False
    #: The target's serial port, for modes that `send`.
    port: str | None = None
    baud: int = Field(default=115200, gt=0)
    modes: dict[Annotated[str, AfterValidator(_mode_name)], Mode] = Field(default_factory=dict, max_length=64)

    @model_validator(mode="after")
    def _has_a_port_to_send_to(self) -> Self:
        if self.port is None and any(mode.send is not None for mode in self.modes.values()):
            raise ValueError("a mode has `send`, so give the target's serial `port`")
        return self

    def cycle_in(self, mode: str | None) -> float | None:
        own = self.modes[mode].cycle_s if mode in self.modes else None
        return self.cycle_s if own is None else own

    @property
    def build_steps(self) -> list[list[str]]:
        return as_steps(self.build)

    @property
    def flash_steps(self) -> list[list[str]]:
        return as_steps(self.flash)

    @property
    def commands(self) -> dict[str, list[list[str]]]:
        """The steps of each command that is set, by its key."""
        every = {"build": self.build, "flash": self.flash, "on_alert": self.on_alert}
        every |= {f"modes.{name}.command": mode.command for name, mode in self.modes.items()}
        return {key: as_steps(command) for key, command in every.items() if command}


class Budget(Section):
    """Upper limits: on one meter or the total, in one mode or in all."""

    meter: str | None = None
    mode: str | None = None
    mean_current: Amperes | None = None
    sleep_current: Amperes | None = None
    peak_current: Amperes | None = None
    mean_power: Watts | None = None
    wake_charge: Coulombs | None = None
    startup_charge: Coulombs | None = None

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if not self.limits:
            raise ValueError(f"give at least one of {', '.join(BUDGET_UNITS)}")
        return self

    @property
    def limits(self) -> dict[str, float]:
        return {name: limit for name in BUDGET_UNITS if (limit := getattr(self, name)) is not None}
