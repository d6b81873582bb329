"""Reads and sets an instrument as its profile describes."""

import math
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from ampdiff.core.errors import AmpdiffError, DeniedError, InputError, UnavailableError
from ampdiff.core.meter import QUANTITIES, MeterInfo
from ampdiff.core.units import iso_time
from ampdiff.drivers.base import Driver, Output, Reading
from ampdiff.drivers.scpi.link import GarbledError, Link
from ampdiff.drivers.scpi.profiles import PROFILES
from ampdiff.drivers.scpi.settings import Flag, ScpiSettings

T = TypeVar("T")
Ask = Callable[[str], str]
_OPEN_S = 2.0
_SET_S = 3.0
#: SCPI says "over range" with 9.9e37 and "not measured" with 9.91e37.
_SENTINEL, _NOT_MEASURED = 9e37, 9.905e37
_VOLTAGE_STEP_V = 0.01
_SAMPLED = "It samples a few times a second, so it misses short bursts."


class ScpiDriver(Driver):
    Settings = ScpiSettings
    settings: ScpiSettings

    def __init__(self, settings: ScpiSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self.poll_interval_s = settings.interval_s
        self.control = "supply" if settings.set_voltage else "switch" if settings.switch_on else None
        self.info = MeterInfo(
            model=settings.model or "SCPI instrument",
            quantities=tuple(name for name in QUANTITIES if name.partition("_")[0] in settings.measured),
            rate_hz=1 / settings.interval_s,
            resolution_a=settings.resolution_a or (settings.range_a and settings.range_a * 1e-6),
            warnings=(_SAMPLED, *settings.warnings),
        )
        self._usual_warnings = self.info.warnings
        self._link: Link | None = None
        self._ratings: tuple[tuple[float, float], ...] = ()

    @property
    def identity(self) -> str:
        return f"scpi:{self.settings.instrument}:{self.settings.channel}"

    def open(self) -> None:
        self._run(lambda link: None, _OPEN_S)

    def read(self, timeout_s: float) -> Reading:
        return self._run(self._measure, timeout_s)

    def close(self) -> None:
        link, self._link = self._link, None
        if link is None:
            return
        if (release := self.settings.release) and not link.closed:
            with suppress(AmpdiffError):
                link.run(lambda: link.write(release), 0.5)
        link.close()

    def set_output(self, wanted: Output) -> None:
        settings = self.settings
        if self.control is None:
            return super().set_output(wanted)
        if wanted.on and wanted.current_limit_a is not None and not settings.set_current_limit:
            raise DeniedError(f"{self.info.model} cannot limit current.", hint="Remove `max_current_a`.")
        most_v, most_a = self._ratings[settings.channel - 1] if self._ratings else (math.inf, math.inf)
        for value, most, unit in ((wanted.voltage_v, most_v, "V"), (wanted.current_limit_a, most_a, "A")):
            if wanted.on and value is not None and not 0 <= value <= most:
                raise DeniedError(
                    f"Channel {settings.channel} of {self.info.model} cannot be set to {value:g} {unit}.",
                    hint=f"It goes from 0 to {most:g} {unit}. Nothing was changed.",
                )
        self.output = Output()
        problem = self._run(lambda link: self._apply(link, wanted), _SET_S)
        if problem:
            state = {True: "is on", False: "is off", None: "may be on"}[self.output.on]
            raise UnavailableError(f"{problem} Its output {state}.", hint="Look at its front panel.")
        self.info = replace(self.info, warnings=self._usual_warnings)
        return None

    def _run(self, work: Callable[[Link], T], timeout_s: float) -> T:
        """A link that failed is replaced, and the instrument checked afresh."""
        is_new = self._link is None or self._link.closed
        link = self._link = Link(self.settings) if is_new or self._link is None else self._link

        def steps() -> T:
            self._greet(link) if is_new else self._select(link)
            return work(link)

        return link.run(steps, timeout_s)

    def _greet(self, link: Link) -> None:
        settings, identity = self.settings, link.identity
        if not re.match(settings.idn, identity, re.IGNORECASE):
            fitting = [name for name, known in PROFILES.items() if re.match(known["idn"], identity, re.I)]
            raise InputError(
                f"{settings.resource} is not a {self.info.model}: it says it is {identity!r}.",
                hint=f'Set profile = "{fitting[0]}".' if fitting else "Correct `resource` or `profile`.",
            )
        ratings = (found for model, found in settings.ratings.items() if re.search(model, identity))
        self._ratings = next(ratings, ())
        if 0 < len(self._ratings) < settings.channel:
            raise InputError(
                f"{self.info.model} has no channel {settings.channel} to measure.", hint="Correct `channel`."
            )
        for query, needed in settings.requires.items():
            if (reply := link.ask(query)).upper() != needed.upper():
                raise InputError(
                    f"{self.info.model} answers {query} with {reply[:40]!a}.",
                    hint=f"Set it to {needed} on the front panel.",
                )
        if settings.select or settings.prepare:
            link.errors()
            self._select(link)
            for command in settings.prepare:
                link.write(command)
            if errors := link.errors():
                raise InputError(
                    f"{self.info.model} refused its set-up: {errors[0]}.",
                    hint="Check `channel`, `range_a` and `profile`.",
                )
        self.output = self._read_back(link.ask)
        self.info = replace(self.info, details={"idn": identity, "channel": settings.channel})

    def _select(self, link: Link) -> None:
        if self.settings.select and len(self._ratings) != 1:
            link.write(self.settings.select)

    def _measure(self, link: Link) -> Reading:
        settings, ask = self.settings, cache(link.ask)
        if settings.is_on:
            self.output = replace(self.output, on=self._flag(ask, settings.is_on))
        if settings.get_voltage and "voltage" not in settings.measured:
            self.output = replace(self.output, voltage_v=_numbers(ask, settings.get_voltage, 1)[0])
        if settings.measures_only_when_on and not self.output.on:
            return Reading(missing="its output is off, and it measures only while on")
        values: dict[str, float] = {}
        for query, names in settings.measure.items():
            values |= zip(names, _numbers(ask, query, len(names), may_be_nan=True), strict=True)
        values.pop("", None)
        if self._flag(ask, settings.is_limiting) and self.info.warnings == self._usual_warnings:
            warning = f"The supply reached its current limit at {iso_time(time.time())}: the voltage sagged."
            self.info = replace(self.info, warnings=(warning, *self._usual_warnings))
        for name, value in values.items():
            if math.isnan(value) or abs(value) >= _NOT_MEASURED:
                return Reading(missing=f"the {name} was not measured")
            if abs(value) >= _SENTINEL:
                return Reading(missing=f"overload: the {name} is beyond the instrument's range")
        return Reading(
            current_a=values.get("current"),
            voltage_v=values.get("voltage"),
            power_w=values.get("power"),
        )

    def _apply(self, link: Link, wanted: Output) -> str | None:
        """Says what went wrong, if anything. The output goes on only once its settings are read back."""
        settings = self.settings
        assert settings.switch_on and settings.switch_off
        if wanted.on:
            link.errors()
            for command, value in (
                (settings.set_current_limit, wanted.current_limit_a),
                (settings.set_voltage, wanted.voltage_v),
            ):
                if command and value is not None:
                    link.write(command, value)
            self.output = self._read_back(link.ask)
            if errors := link.errors():
                return f"{self.info.model} refused the setting: {errors[0]}."
            for unit, asked, shown, step in (
                ("V", wanted.voltage_v, self.output.voltage_v, _VOLTAGE_STEP_V),
                ("A", wanted.current_limit_a, self.output.current_limit_a, settings.resolution_a or 0),
            ):
                if asked is not None and shown is not None and abs(shown - asked) > step / 2 + asked * 1e-3:
                    return f"{self.info.model} was set to {asked:g} {unit}, but shows {shown:g} {unit}."
        link.write(settings.switch_on if wanted.on else settings.switch_off)
        on = self._flag(link.ask, settings.is_on) if settings.is_on else wanted.on
        before = self.output if wanted.on else self._read_back(link.ask)
        self.output = replace(before, on=on, voltage_v=before.voltage_v or wanted.voltage_v)
        return None if on == wanted.on else f"{self.info.model} did not switch."

    def _read_back(self, ask: Ask) -> Output:
        settings = self.settings
        voltage_v, limit_a = (
            _numbers(ask, query, 1)[0] if query else None
            for query in (settings.get_voltage, settings.get_current_limit)
        )
        return Output(on=self._flag(ask, settings.is_on), voltage_v=voltage_v, current_limit_a=limit_a)

    def _flag(self, ask: Ask, flag: Flag | None) -> bool | None:
        if flag is None:
            return None
        reply = ask(flag.query)
        try:
            return flag.read(reply, self.settings.channel)
        except ValueError:
            raise GarbledError(flag.query, reply) from None


def _numbers(ask: Ask, query: str, count: int, *, may_be_nan: bool = False) -> list[float]:
    reply = ask(query)
    with suppress(ValueError):
        numbers = [float(part) for part in reply.split(",")]
        if len(numbers) == count and all(math.isfinite(n) or (may_be_nan and math.isnan(n)) for n in numbers):
            return numbers
    raise GarbledError(query, reply)
