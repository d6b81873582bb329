"""The PPK2's commands, in an order that never powers a target at a voltage nobody asked for."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from ampdiff.core.blocks import Block
from ampdiff.core.errors import DeniedError, UnavailableError
from ampdiff.core.meter import MeterInfo
from ampdiff.drivers.base import Output
from ampdiff.drivers.framing import GarbleWatch
from ampdiff.drivers.offer import Question, UsbModel, output_questions
from ampdiff.drivers.ppk2.calibration import Metadata, parse_metadata
from ampdiff.drivers.ppk2.decoder import Decoder
from ampdiff.drivers.serial_port import PortDriver, PortSettings, SerialPort, find_ports, usb_interface

USB_ID = (0x1915, 0xC00A)
RATE_HZ = 100_000
LOWEST_V, HIGHEST_V = 0.8, 5.0

_START, _STOP, _METADATA = b"\x06", b"\x07", b"\x19"
_POWER_OFF, _POWER_ON = b"\x0c\x00", b"\x0c\x01"
_SET_VOLTAGE, _SET_MODE = b"\x0d", b"\x11"
_MODES = {"ampere": 1, "source": 2}
#: The unit puts off commands for 0.31 s after a start.
_DEAF_S = 0.33
#: Of the two ports that newer firmware has, this USB interface carries the data.
_DATA_INTERFACE = 1
_QUIET_S = 0.05
_REPLY_S = 0.8
_OVERLOAD = (
    "At times since it connected, the current was beyond the PPK2's 1 A range. Those samples are gaps."
)
_REPLUG = "Close any other program that reads the port, and replug the PPK2."


class Ppk2Settings(PortSettings):
    #: `source` powers the target. `ampere` sits in series with another supply.
    mode: Literal["source", "ampere"] = "ampere"
    #: Smooth the three samples after each range change, as Nordic's program does.
    spike_filter: bool = True


class Ppk2Driver(PortDriver):
    Settings = Ppk2Settings
    settings: Ppk2Settings
    # In ampere mode too: the unit wants the outside supply's voltage before it passes current.
    control = "supply"
    closing_cuts_power = True
    usb_id = USB_ID
    usb_models = (UsbModel(name="Nordic PPK2", usb_id=USB_ID),)
    questions = (
        Question(
            key="mode",
            example="ampere",
            prompt="Does it power the target (source mode), with no other supply?",
            comment='"source" powers the target; "ampere" is in series with another supply',
            yes_no=("source", "ampere"),
        ),
        *output_questions(LOWEST_V, HIGHEST_V),
    )

    def __init__(self, settings: Ppk2Settings, folder: Path) -> None:
        super().__init__(settings, folder)
        self.info = MeterInfo(
            model="Nordic PPK2",
            quantities=("current_a",),
            rate_hz=RATE_HZ,
            resolution_a=0.2e-6,
            digital_lines=8,
            details={"mode": settings.mode, "spike_filter": settings.spike_filter},
        )

    def open(self) -> None:
        self.output = Output(on=False)
        self._garble = GarbleWatch()
        metadata = self._connect()
        self._samples = 0
        self._read_at = time.monotonic()
        self._start(metadata, self.settings.voltage_v or (metadata.millivolts or 3300) / 1000)

    def _connect(self) -> Metadata:
        """Newer firmware has a second port, for a shell. The data port is the one that answers."""
        names = find_ports(self.settings, USB_ID, "PPK2")
        likely = [name for name in names if usb_interface(name) == _DATA_INTERFACE]
        errors = []
        for name in dict.fromkeys([*likely, *names]):
            try:
                return self._ask_port(name)
            except UnavailableError as error:
                self.close()
                errors.append(error)
        if likely:
            raise errors[0]
        # A shell is always silent, so any other fault says more.
        raise next((error for error in errors if error.code != "silent"), errors[0])

    def _ask_port(self, name: str) -> Metadata:
        self._port = SerialPort(name, 115200, hang_up=True)
        self._stop()
        return self._metadata()

    def _stop(self) -> None:
        """A unit whose last owner was killed is still streaming."""
        self.port.write(_STOP)
        deadline = time.monotonic() + _REPLY_S
        while self.port.read(_QUIET_S):
            if time.monotonic() > deadline:
                raise UnavailableError(
                    f"{self.port.name} keeps sending when told to stop, as a PPK2 would not.",
                    hint=f"Check that it is the PPK2's port. {_REPLUG}",
                    code="garbled",
                )

    def _metadata(self) -> Metadata:
        self.port.write(_METADATA)
        received, deadline = b"", time.monotonic() + _REPLY_S
        while (metadata := parse_metadata(received)) is None:
            if time.monotonic() > deadline:
                raise UnavailableError(
                    f"No PPK2 answers on {self.port.name}.",
                    hint="Check that its power switch is on, and that the cable is in its DATA/POWER socket.",
                    code="silent",
                )
            received += self.port.read_soon(_QUIET_S)
        return metadata

    def _start(self, metadata: Metadata, voltage_v: float) -> None:
        self._decoder = Decoder(metadata, voltage_v, spike_filter=self.settings.spike_filter)
        uncalibrated = (
            f"This PPK2 has no calibration for {', '.join(metadata.missing[:8])}. Defaults stand in, "
            "so it may read well outside its stated accuracy."
        )
        self.info = replace(self.info, details=self.info.details | {"calibration": metadata.constants})
        if metadata.missing:
            self._warn(uncalibrated)
        self.port.write(_START)
        self._started_at = time.monotonic()

    def _warn(self, warning: str) -> None:
        if warning not in self.info.warnings:
            self.info = replace(self.info, warnings=(*self.info.warnings, warning))

    def read(self, timeout_s: float) -> Block | None:
        data = self.port.read(timeout_s)
        self._read_at = time.monotonic()
        amperes, digital = self._decoder.decode(data)
        self._garble.check(
            received=bool(data),
            understood=bool(len(amperes)),
            message=f"The bytes from {self.port.name} are not PPK2 samples.",
            hint=_REPLUG,
        )
        if not len(amperes):
            return None
        if self._decoder.overloaded:
            self._warn(_OVERLOAD)
        start_s = self._samples / RATE_HZ
        self._samples += len(amperes)
        return Block(start_s=start_s, interval_s=1 / RATE_HZ, current_a=amperes, digital=digital)

    def set_output(self, wanted: Output) -> None:
        if wanted.on:
            millivolts = _millivolts(wanted, self.settings.max_current_a)
            if millivolts / 1000 != self.output.voltage_v:
                self._configure(millivolts)
        self._wait_until_heard()
        self.output = replace(self.output, on=None)
        self.port.write(_POWER_ON if wanted.on else _POWER_OFF)
        self.output = replace(self.output, on=bool(wanted.on))

    def _configure(self, millivolts: int) -> None:
        """Mode and voltage outlive a connection, so set both with the power off, and read them back."""
        self._wait_until_heard()
        self.port.write(_POWER_OFF)
        self.output = Output(on=False)
        self._stop()
        mode = _MODES[self.settings.mode]
        self.port.write(_SET_MODE + bytes([mode]))
        self.port.write(_SET_VOLTAGE + millivolts.to_bytes(2, "big"))
        metadata = self._metadata()
        self._samples += round((time.monotonic() - self._read_at) * RATE_HZ)
        self._start(metadata, millivolts / 1000)
        if metadata.mode not in (None, mode) or metadata.millivolts not in (None, millivolts):
            raise UnavailableError(
                f"The PPK2 did not take {self.settings.mode} mode at {millivolts} mV, so it stays off.",
                hint=_REPLUG,
            )
        self.output = Output(on=False, voltage_v=millivolts / 1000)

    def _wait_until_heard(self) -> None:
        """The samples of the wait are a gap, since they precede the change and would be filed after it."""
        while (left_s := self._started_at + _DEAF_S - time.monotonic()) > 0:
            self.read(left_s)

    def close(self) -> None:
        if self._port is not None:
            with suppress(UnavailableError):
                self.port.write(_STOP if self.output.on is False else _STOP + _POWER_OFF)
        super().close()
        self.output = Output(on=False)


def _millivolts(wanted: Output, max_current_a: float | None) -> int:
    # The operator's maximum comes with every request. `output` then shows that no limit is in force.
    if wanted.current_limit_a not in (None, max_current_a):
        raise DeniedError(
            "A PPK2 cannot limit current.",
            hint="Leave the limit out. If max_current_a was just changed, run `ampdiff release` first.",
        )
    if wanted.voltage_v is None or not LOWEST_V <= wanted.voltage_v <= HIGHEST_V:
        raise DeniedError(
            f"A PPK2 needs a voltage from {LOWEST_V} V to {HIGHEST_V:g} V, not {wanted.voltage_v}.",
            hint="Name the target's supply voltage.",
        )
    return round(wanted.voltage_v * 1000)
