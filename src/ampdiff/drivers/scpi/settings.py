"""The keys of a `scpi` meter. Commands may hold `{channel}`, `{range_a}` and, to set one, `{value}`."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from ampdiff.core.tables import Section
from ampdiff.drivers.profile import ProfileSettings
from ampdiff.drivers.scpi.profiles import PROFILES
from ampdiff.drivers.scpi.words import Statement, statements

Line = Annotated[str, Field(pattern=r"^[ -~]+$")]

#: The keys that are sent to the instrument: to read it, to set a level, and to switch its output.
_READING_KEYS = (
    *("requires", "prepare", "select", "measure", "get_voltage", "get_current_limit"),
    *("is_on", "is_limiting", "get_error", "release"),
)
_LEVEL_KEYS = ("set_voltage", "set_current_limit")
_SWITCH_KEYS = ("switch_on", "switch_off")


class Flag(Section):
    """A question with a yes or no for an answer: a word, or with `bits` one bit for each channel."""

    query: Line
    yes: tuple[str, ...] = ("1", "+1", "ON")
    no: tuple[str, ...] = ("0", "+0", "OFF")
    bits: tuple[Annotated[int, Field(ge=0, le=63)], ...] = ()
    hexadecimal: bool = False

    def read(self, reply: str, channel: int) -> bool:
        """Raises `ValueError` for any other reply."""
        if self.bits:
            return bool(int(reply, 16 if self.hexadecimal else 10) >> self.bits[channel - 1] & 1)
        return [word.upper() for word in self.yes + self.no].index(reply.upper()) < len(self.yes)


class ScpiSettings(ProfileSettings):
    profiles: ClassVar[dict[str, dict[str, Any]]] = PROFILES

    #: A VISA resource name.
    resource: str
    baud: int = Field(default=9600, gt=0)
    channel: int = Field(default=1, ge=1)
    interval_s: float = Field(default=0.2, ge=0.01, le=3600)
    range_a: float | None = Field(default=None, gt=0)

    #: What the reply to `*IDN?` must start with, as a regular expression.
    idn: str = ""
    #: The wait after each command.
    pause_s: float = Field(default=0.0, ge=0, le=0.2)
    #: Queries, and the reply that each must give before anything is set.
    requires: dict[Line, str] = Field(default_factory=dict)
    prepare: tuple[Line, ...] = ()
    select: Line | None = None
    #: Queries, and what each number of the reply is, in A, V or W. "" skips one.
    measure: dict[Line, tuple[Literal["current", "voltage", "power", ""], ...]] = Field(default_factory=dict)
    measures_only_when_on: bool = False
    set_voltage: Line | None = None
    get_voltage: Line | None = None
    set_current_limit: Line | None = None
    get_current_limit: Line | None = None
    switch_on: Line | None = None
    switch_off: Line | None = None
    is_on: Flag | None = None
    is_limiting: Flag | None = None
    #: "" for an instrument that has no error queue.
    get_error: str = Field(default="SYST:ERR?", pattern=r"^[ -~]*$")
    #: Gives the front panel back.
    release: Line | None = None
    #: By a regular expression for the model: each channel's highest volts and amperes.
    ratings: dict[str, tuple[tuple[float, float], ...]] = Field(default_factory=dict)

    @field_validator("resource")
    @classmethod
    def _names_one_instrument(cls, resource: str) -> str:
        if not re.fullmatch(r"(TCPIP|USB|ASRL|GPIB)[^?*]*", resource.strip(), re.IGNORECASE):
            raise ValueError(
                "write it as TCPIP::HOST::5025::SOCKET, USB0::…::INSTR or ASRL/dev/ttyUSB0::INSTR"
            )
        return resource.strip()

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not {"current", "power"} & self.measured:
            raise ValueError(f"give a `profile` ({', '.join(PROFILES)}), or `measure` with current or power")
        if self.range_a is None and "{range_a}" in repr((self.prepare, self.measure)):
            raise ValueError(
                "give `range_a`, above the target's peak: changing range can brown the target out"
            )
        if bool(self.switch_on) != bool(self.switch_off):
            raise ValueError("give both `switch_on` and `switch_off`, or neither")
        if self.set_voltage and not self.switch_on:
            raise ValueError("`set_voltage` needs `switch_on` and `switch_off`")
        if any(
            command and "{value}" not in command for command in (self.set_voltage, self.set_current_limit)
        ):
            raise ValueError("`set_voltage` and `set_current_limit` need {value} where the number goes")
        by_name = "{channel}" in repr((self.select, self.measure))
        flags = [flag for flag in (self.is_on, self.is_limiting) if flag and flag.bits]
        if (self.channel > 1 and not by_name) or any(self.channel > len(flag.bits) for flag in flags):
            raise ValueError(f"this profile cannot measure channel {self.channel}")
        for pattern in (self.idn, *self.ratings):
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
        return self

    def _lines(self, key: str) -> list[str]:
        value = getattr(self, key)
        if isinstance(value, Flag):
            return [value.query]
        return [value] if isinstance(value, str) else list(value or ())

    def _own_statements(self) -> Iterator[tuple[str, Statement]]:
        built_in = PROFILES.get(self.profile or "", {})
        for key in (*_READING_KEYS, *_LEVEL_KEYS, *_SWITCH_KEYS):
            usual = built_in.get(key, type(self).model_fields[key].default if key == "get_error" else ())
            if key in ("is_on", "is_limiting") and usual:
                usual = usual["query"]
            for line in self._lines(key):
                if line not in ([usual] if isinstance(usual, str) else usual):
                    yield from ((key, statement) for statement in statements(line))

    def own_words(self) -> set[str]:
        return {key for key, _ in self._own_statements()}

    def unsafe_words(self, *, read_only: bool) -> str | None:
        for key, statement in self._own_statements():
            if fault := self._fault(key, statement, read_only=read_only):
                return f"{statement.text!r} in `{key}` {fault}"
        return None

    def _fault(self, key: str, statement: Statement, *, read_only: bool) -> str | None:
        kind = statement.kind
        if key in _LEVEL_KEYS and "{value}" in statement.text:
            is_crossed = statement.sets == ("current" if key == "set_voltage" else "voltage")
            is_checked = statement.takes_only_value and not is_crossed
            return None if is_checked else "could set another level than the one that is checked"
        if kind == "harmless":
            return None
        if key in _SWITCH_KEYS:
            is_plain = all(word in ("0", "1") or word.isalpha() for word in statement.arguments)
            return None if kind != "level" and is_plain else "could set a level that is not checked"
        if kind != "unknown" or statement.header in self._setting_headers():
            return "would set the output, unchecked"
        if read_only and key in _READING_KEYS:
            return "is not known to leave the output alone, as --read-only demands"
        if statement.has_number and (self.max_voltage_v or self.max_current_a):
            return "has a number that cannot be checked against the limits"
        return None

    def _setting_headers(self) -> set[str]:
        """How this instrument's output is set, in a dialect that may be unlike any other."""
        lines = [line for key in (*_LEVEL_KEYS, *_SWITCH_KEYS) for line in self._lines(key)]
        return {each.header for line in lines for each in statements(line) if each.kind != "harmless"}

    @property
    def measured(self) -> set[str]:
        return {name for names in self.measure.values() for name in names}

    @property
    def instrument(self) -> str:
        """One spelling of `resource`."""
        name = self.resource.upper().removesuffix("::INSTR").removesuffix("::INST0")
        return re.sub(r"^(TCPIP|USB|GPIB)0::", r"\1::", name)
