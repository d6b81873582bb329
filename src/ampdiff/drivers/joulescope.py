"""Joulescope JS110, JS220 and JS320, through the maker's `pyjoulescope_driver`."""

import math
import re
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ampdiff.core.blocks import Block
from ampdiff.core.errors import InputError, UnavailableError, extra_hint
from ampdiff.core.meter import MeterInfo
from ampdiff.drivers.base import Driver, MeterSettings, Output
from ampdiff.drivers.offer import UsbId, UsbModel, output_questions
from ampdiff.drivers.serial_port import BATCH_S
from ampdiff.drivers.usb_device import access_hint, usb_devices


class Model(NamedTuple):
    usb_id: UsbId
    #: The topic whose value `off` disconnects the target.
    current_range: str
    voltage_range: tuple[str, str]
    resolution_a: float
    #: Topics that bound automatic ranging, with the values that leave it every range.
    full_range: tuple[tuple[str, int], ...] = ()
    lacks_rates_hz: tuple[int, ...] = ()
    #: The first version of the maker's package that drives it.
    needs_package: tuple[int, ...] = ()


_JS220 = Model(
    usb_id=(0x16D0, 0x10BA),
    current_range="s/i/range/mode",
    voltage_range=("s/v/range/mode", "auto"),
    resolution_a=0.5e-9,
    full_range=(("s/i/range/min", 0), ("s/i/range/max", 5)),
)
MODELS = {
    "js110": Model((0x16D0, 0x0E88), "s/i/range/select", ("s/v/range/select", "15 V"), 1.5e-9),
    "js220": _JS220,
    "js320": _JS220._replace(usb_id=(0x16D0, 0x135A), lacks_rates_hz=(500_000,), needs_package=(2, 2, 11)),
}
_HIGHEST_V = 15.0
_MOST_SAMPLES = 100_000
#: About three seconds at the full rate. Beyond it the oldest are dropped, and show as a gap.
_MOST_CHUNKS = 256


class Chunk(NamedTuple):
    first: int
    values: NDArray[np.float32]

    @property
    def stop(self) -> int:
        return self.first + len(self.values)


class Pairer:
    """Current and voltage arrive apart, in chunks that begin and end at different samples."""

    def __init__(self) -> None:
        self._signals: dict[str, deque[Chunk]] = {"i": deque(), "v": deque()}
        self._origin: int | None = None
        self._next = 0
        self.rate_hz = math.nan

    def add(self, signal: str, message: dict[str, Any]) -> None:
        chunk = Chunk(message["sample_id"] // message["decimate_factor"], message["data"])
        self.rate_hz = message["sample_rate"] / message["decimate_factor"]
        if self._origin is not None and chunk.stop < self._next - self.rate_hz:
            raise UnavailableError("The Joulescope started its count of samples again.")
        chunks = self._signals[signal]
        if len(chunk.values) and (not chunks or chunk.stop > chunks[-1].stop):
            chunks.append(chunk)
        if len(chunks) > _MOST_CHUNKS:
            chunks.popleft()

    def take(self) -> Block | None:
        """The samples that both signals have reached. One that either lacks is NaN in that signal."""
        signals = self._signals.values()
        while all(signals):
            first = max(self._next, *(chunks[0].first for chunks in signals))
            if stale := [chunks for chunks in signals if chunks[0].stop <= first]:
                stale[0].popleft()
                continue
            stop = min(first + _MOST_SAMPLES, *(chunks[-1].stop for chunks in signals))
            self._origin, self._next = first if self._origin is None else self._origin, stop
            amperes, volts = (_cut(chunks, first, stop) for chunks in signals)
            start_s = (first - self._origin) / self.rate_hz
            return Block(start_s=start_s, interval_s=1 / self.rate_hz, current_a=amperes, voltage_v=volts)
        return None


def _cut(chunks: deque[Chunk], first: int, stop: int) -> NDArray[np.float32]:
    values = np.full(stop - first, np.nan, np.float32)
    for chunk in chunks:
        low, high = max(chunk.first, first), min(chunk.stop, stop)
        if low < high:
            values[low - first : high - first] = chunk.values[low - chunk.first : high - chunk.first]
    return values


class JoulescopeSettings(MeterSettings):
    #: As on the label, such as "000415" or "8W2A". Needed only where several are plugged in.
    serial: str | None = Field(None, min_length=1)
    #: The maker's driver filters down to this rate, so charge is kept.
    rate_hz: Literal[1000, 2000, 5000, 10_000, 20_000, 50_000, 100_000, 200_000, 500_000, 1_000_000] = 100_000


class JoulescopeDriver(Driver):
    Settings = JoulescopeSettings
    settings: JoulescopeSettings
    control = "switch"
    usb_models = tuple(
        UsbModel(name=f"Joulescope {name.upper()}", usb_id=model.usb_id, has_port=False)
        for name, model in MODELS.items()
    )
    questions = output_questions(0.001, _HIGHEST_V)

    def __init__(self, settings: JoulescopeSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self.info = MeterInfo(
            model="Joulescope",
            quantities=("current_a", "voltage_v"),
            rate_hz=settings.rate_hz,
            resolution_a=MODELS["js110"].resolution_a,
        )
        self._undo = ExitStack()

    @property
    def identity(self) -> str:
        return f"joulescope:{(self.settings.serial or '').upper().lstrip('0')}"

    def open(self) -> None:
        try:
            from pyjoulescope_driver import Driver as MakersDriver
        except ImportError as error:
            raise InputError(
                "The Joulescope driver needs the maker's package.",
                hint=extra_hint("joulescope"),
                code="missing_extra",
            ) from error
        self._pairer = Pairer()
        self._arrived: deque[tuple[str, dict[str, Any]]] = deque(maxlen=2 * _MOST_CHUNKS)
        with _explained():
            self._driver = MakersDriver()
            self._on_close(self._driver.finalize)
            self._path = self._find()
            _, name, serial = self._path.split("/")
            self._model = MODELS[name]
            _require_package(name)
            if self.settings.rate_hz in self._model.lacks_rates_hz:
                raise InputError(
                    f"A {name.upper()} cannot sample at {self.settings.rate_hz} Hz.",
                    hint="Set `rate_hz` to 200000 or 1000000.",
                )
            self.info = replace(
                self.info,
                model=f"Joulescope {name.upper()}",
                resolution_a=self._model.resolution_a,
                details={"serial": serial},
            )
            # The default mode resets the instrument, which disconnects a JS220's target.
            self._driver.open(self._path, mode="restore")
            self._on_close(self._driver.close, self._path)
            self._start()

    def _find(self) -> str:
        wanted = self.settings.serial
        paths = [path for path in self._driver.device_paths() if path.split("/")[1] in MODELS]
        serials = {path: path.split("/")[2] for path in paths}
        if wanted:
            paths = [
                path for path in paths if serials[path].upper().lstrip("0") == wanted.upper().lstrip("0")
            ]
        if len(paths) > 1:
            raise InputError(
                "More than one Joulescope is plugged in.",
                hint=f"Set `serial` to one of: {', '.join(serials.values())}.",
            )
        if paths:
            return str(paths[0])
        # The maker's driver does not list a device that it may not open.
        if not serials and (hidden := usb_devices(*(model.usb_id for model in MODELS.values()))):
            usb_id = (hidden[0].idVendor, hidden[0].idProduct)
            _require_package(next(name for name, model in MODELS.items() if model.usb_id == usb_id))
            raise UnavailableError(
                "A Joulescope is plugged in, but may not be opened by this user.",
                hint=access_hint(usb_id),
                code="permission",
            )
        raise UnavailableError(
            f"No Joulescope{f' with the serial number {wanted}' if wanted else ''} is plugged in.",
            hint="Check the USB cable.",
            code="unplugged",
        )

    def _start(self) -> None:
        self._read_output()
        # The maker's UI can narrow automatic ranging. That outlives it, and would clip peaks.
        for topic, index in self._model.full_range:
            self._publish(topic, index)
        if self.output.on:
            # A fixed range left by another program would clip. This keeps the target connected.
            self._publish(self._model.current_range, "auto")
        self._publish(*self._model.voltage_range)
        self._publish("h/fs", self.settings.rate_hz)
        arrived = self._arrived

        def on_data(topic: str, message: dict[str, Any]) -> None:
            arrived.append((topic.split("/")[-2], message))  # On the maker's thread, which must not wait.

        for signal in "iv":
            self._driver.subscribe(topic := f"{self._path}/s/{signal}/!data", "pub", on_data)
            self._on_close(self._driver.unsubscribe, topic, on_data)
            self._publish(f"s/{signal}/ctrl", 1)
            self._on_close(self._driver.publish, f"{self._path}/s/{signal}/ctrl", 0, 0.25)

    def _publish(self, topic: str, value: str | int) -> None:
        self._driver.publish(f"{self._path}/{topic}", value)

    def _read_output(self) -> None:
        self.output = Output()
        with suppress(RuntimeError):  # An instrument that has not reported the topic can still measure.
            state = self._driver.query(f"{self._path}/{self._model.current_range}")
            self.output = Output(on=None if state is None else state not in (0, "off"))

    def read(self, timeout_s: float) -> Block | None:
        if (backlog := self._pairer.take()) is not None:
            return backlog
        time.sleep(min(timeout_s, BATCH_S))
        for _ in range(len(self._arrived)):
            self._pairer.add(*self._arrived.popleft())
        return self._pairer.take()

    def set_output(self, wanted: Output) -> None:
        self.output = Output()
        with _explained():
            self._publish(self._model.current_range, "auto" if wanted.on else "off")
            self._read_output()

    def _on_close(self, step: Callable[..., object], *arguments: object) -> None:
        def attempt() -> None:
            with suppress(RuntimeError, OSError):
                step(*arguments)

        self._undo.callback(attempt)

    def close(self) -> None:
        self._undo.close()
        self.output = Output()


def _require_package(name: str) -> None:
    needed = MODELS[name].needs_package
    if not needed:
        return
    from pyjoulescope_driver import __version__ as installed

    if tuple(map(int, re.findall(r"\d+", installed))) < needed:
        raise InputError(
            f"A {name.upper()} needs pyjoulescope_driver {'.'.join(map(str, needed))} or later, not {installed}.",
            hint="Run `pip install --upgrade pyjoulescope_driver`.",
            code="missing_extra",
        )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, TimeoutError) as error:
        raise UnavailableError(
            f"The Joulescope did not answer: {error}.",
            hint="Close the Joulescope UI, which holds the instrument, and check the USB cable.",
        ) from error
