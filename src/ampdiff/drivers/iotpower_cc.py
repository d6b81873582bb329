"""The IoT Power CC (LuatOS): a read-only meter on USB bulk endpoints."""

import errno
import math
import struct
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from ampdiff.core.blocks import Block
from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.core.meter import MeterInfo
from ampdiff.drivers import tap
from ampdiff.drivers.base import Driver, MeterSettings
from ampdiff.drivers.framing import Framer, GarbleWatch
from ampdiff.drivers.offer import Question, UsbModel, voltage_question
from ampdiff.drivers.usb_device import access_hint, usb_devices, winusb_hint
from ampdiff.system.ports import lacks_winusb

USB_ID = (0x1209, 0x7301)
RATE_HZ = 10_000
STATUS_REQUEST = b"\x55\xaa\x40\x04" + bytes(58) + b"\n\r"

_OUT, _IN = 0x02, 0x81
_STATUS_BYTES, _FRAME_SAMPLES = 64, 800
#: By the length, type and class in a header.
_FRAME_SIZES = {b"\x40\x00\x04\x04": _STATUS_BYTES, b"\x8c\x0c\x01\x04": 3212}
#: A packet number further on than this is a restart, or damaged. The host's clock then tells the loss.
_LONGEST_JUMP = 64
#: There is no checksum, so only its size tells a damaged constant.
_LARGEST_CONSTANT = 1e6
#: As the one client that has met a real unit asks: three times at most, and never once it is calibrated.
_ASK_AGAIN_S, _REPLY_S = 2.0, 6.0
_HIGHEST_V = 24.0
#: Current cannot pass through a target that has less than this across it, short of a short circuit.
_DEAD_V = 0.1
#: Well above the meter's zero error.
_FLOWING_A = 2e-6
#: A supply that is switched, or dips under a burst, spends less of a frame than this out of range.
_MOST_ODD_SAMPLES = 0.1
_WIRING_UNKNOWN = (
    'Its voltage is right only with four leads, and is not used. Set `wiring` to "four-wire" or "two-wire".'
)
_IMPLAUSIBLE = (
    "At times since it connected, its voltage was not that of a powered target, so those times have no voltage "
    'or power. If it is in series with two leads, set wiring = "two-wire" and voltage_v.'
)


class Decoder:
    """Frames to blocks. Calibration is per unit, so nothing is converted before a valid status frame."""

    def __init__(self) -> None:
        #: Gain and offset for the voltage, then for each of the three ranges.
        self.calibration: list[float] | None = None
        self.frames = 0
        self._framer = Framer(b"\xaa\x55", b"\n\r", lambda header: _FRAME_SIZES.get(header[2:]))
        self._number: int | None = None
        self._position = -1

    def decode(self, data: bytes) -> list[Block]:
        blocks = []
        for _, frame in self._framer.feed(data):
            self.frames += 1
            if len(frame) == _STATUS_BYTES:
                numbers = list(struct.unpack_from("<8f", frame, 6))
                if all(abs(number) < _LARGEST_CONSTANT for number in numbers) and min(numbers[0::2]) > 0:
                    self.calibration = numbers
            elif self.calibration is not None and self._advance(int.from_bytes(frame[-6:-2], "little")):
                blocks.append(self._convert(frame, self.calibration))
        return blocks

    def _advance(self, number: int) -> bool:
        """False for a frame that repeats or goes back."""
        step = 1 if self._number is None else (number - self._number) % 2**32
        if step == 0 or step >= 2**32 - _LONGEST_JUMP:
            return False
        self._number = number
        self._position += step if step <= _LONGEST_JUMP else 1
        return True

    def _convert(self, frame: bytes, calibration: list[float]) -> Block:
        words = np.frombuffer(frame, "<u2", 2 * _FRAME_SAMPLES, 6)
        ranges, codes = words[1::2] >> 14, words[1::2] & 0x0FFF
        gains, offsets = np.array(calibration).reshape(4, 2).T
        volts = np.where(ranges == 0, math.nan, 100 * gains[0] * words[0::2] + offsets[0])
        # The meter's own input draws 1 µA a volt.
        microamps = 100 * gains[ranges] * codes + offsets[ranges] - volts
        amperes, volts = np.array([microamps * 1e-6, volts], np.float32)
        start_s = self._position * _FRAME_SAMPLES / RATE_HZ
        return Block(start_s=start_s, interval_s=1 / RATE_HZ, current_a=amperes, voltage_v=volts)


class IotPowerCcSettings(MeterSettings):
    #: The USB serial number. Needed only where several are plugged in.
    serial: str | None = Field(None, min_length=1)
    #: In series with two leads it has no ground, and what it reports as voltage means nothing.
    wiring: Literal["four-wire", "two-wire"] | None = None


def _has_plausible_voltage(block: Block) -> bool:
    assert block.voltage_v is not None and block.current_a is not None
    is_odd = (block.voltage_v < _DEAD_V) & (block.current_a > _FLOWING_A)
    return bool(is_odd.mean() <= _MOST_ODD_SAMPLES)


class IotPowerCcDriver(Driver):
    Settings = IotPowerCcSettings
    settings: IotPowerCcSettings
    usb_models = (UsbModel(name="IoT Power CC", usb_id=USB_ID, has_port=False),)
    questions = (
        Question(
            key="wiring",
            example="four-wire",
            prompt="Do both of the supply's leads, + and -, pass through it (four-wire)?",
            comment='"two-wire" is in series with one lead, and measures no voltage',
            yes_no=("four-wire", "two-wire"),
        ),
        voltage_question(0.001, _HIGHEST_V),
    )

    def __init__(self, settings: IotPowerCcSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self.info = MeterInfo(
            model="IoT Power CC",
            quantities=("current_a", "voltage_v") if settings.wiring == "four-wire" else ("current_a",),
            rate_hz=RATE_HZ,
            resolution_a=0.15e-6,
            warnings=() if settings.wiring else (_WIRING_UNKNOWN,),
            details={"wiring": settings.wiring},
        )
        self.silence_s = _REPLY_S + _ASK_AGAIN_S
        self._device: Any = None

    @property
    def identity(self) -> str:
        return f"iotpower-cc:{(self.settings.serial or '').upper()}"

    def open(self) -> None:
        import usb.core
        import usb.util

        with _explained(), _needing_driver():
            self._device = self._find()
            try:
                self._device.get_active_configuration()
            except usb.core.USBError:
                self._device.set_configuration(1)
            usb.util.claim_interface(self._device, 0)
        tap.opened("usb")
        self._decoder, self._garble = Decoder(), GarbleWatch()
        self._unread: deque[Block] = deque()
        # The calibration may take longer than opening should, so `read` waits for it.
        self._opened_at, self._asked_at = time.monotonic(), -math.inf
        self.silence_s = _REPLY_S + _ASK_AGAIN_S

    def _find(self) -> Any:
        devices, wanted = usb_devices(USB_ID), self.settings.serial
        if wanted:
            devices = [device for device in devices if _serial_number(device).upper() == wanted.upper()]
        if len(devices) > 1:
            raise InputError(
                "More than one IoT Power CC is plugged in.",
                hint=f"Set `serial` to one of: {', '.join(map(_serial_number, devices))}.",
            )
        if not devices:
            raise UnavailableError(
                f"No IoT Power CC{f' with the serial number {wanted}' if wanted else ''} is plugged in.",
                hint="Check the USB cable: it must carry data, and be in the meter's PC socket.",
                code="unplugged",
            )
        return devices[0]

    def read(self, timeout_s: float) -> Block | None:
        if not self._unread:
            self._receive(timeout_s)
        if not self._unread:
            return None
        self.silence_s = Driver.silence_s
        return self._as_wired(self._unread.popleft())

    def _as_wired(self, block: Block) -> Block:
        if self.settings.wiring != "four-wire":
            return replace(block, voltage_v=None)
        if _has_plausible_voltage(block):
            return block
        if _IMPLAUSIBLE not in self.info.warnings:
            self.info = replace(self.info, warnings=(_IMPLAUSIBLE, *self.info.warnings))
        return replace(block, voltage_v=np.full(len(block), np.nan, np.float32))

    def _ask_for_calibration(self) -> None:
        now = time.monotonic()
        if now - self._opened_at >= _REPLY_S:
            raise UnavailableError(
                "The IoT Power CC sends no valid calibration.", hint="Replug the meter.", code="silent"
            )
        if now - self._asked_at >= _ASK_AGAIN_S:
            self._asked_at = now
            self._device.write(_OUT, STATUS_REQUEST, 250)
            tap.carried("host", STATUS_REQUEST)

    def _receive(self, timeout_s: float) -> None:
        import usb.core

        data, frames = b"", self._decoder.frames
        with _explained(), suppress(usb.core.USBTimeoutError):
            if self._decoder.calibration is None:
                self._ask_for_calibration()
            # To libusb, a timeout of 0 means for ever.
            data = bytes(self._device.read(_IN, 16384, max(round(timeout_s * 1000), 1)))
        tap.carried("meter", data)
        self._unread += self._decoder.decode(data)
        if self._decoder.calibration not in (None, self.info.details.get("calibration")):
            self.info = replace(
                self.info, details=self.info.details | {"calibration": self._decoder.calibration}
            )
        self._garble.check(
            received=bool(data),
            understood=self._decoder.frames > frames,
            message="The bytes from the IoT Power CC are not its frames.",
            hint="Replug the meter, with no hub in between.",
        )

    def close(self) -> None:
        if self._device is not None:
            import usb.util

            with suppress(OSError):
                usb.util.dispose_resources(self._device)
            self._device = None


def _serial_number(device: Any) -> str:
    import usb.util

    try:
        # Not `device.serial_number`, which hides a missing permission behind a ValueError.
        languages = usb.util.get_langids(device)
        number = languages and usb.util.get_string(device, device.iSerialNumber, languages[0])
        return str(number or "")
    finally:
        usb.util.dispose_resources(device)


@contextmanager
def _needing_driver() -> Iterator[None]:
    """For opening alone: later, the same errors mean that the meter has gone."""
    try:
        yield
    except (OSError, NotImplementedError) as error:
        if not lacks_winusb(error):
            raise
        raise UnavailableError(
            "The IoT Power CC is plugged in, but Windows has no WinUSB driver for it.",
            hint=winusb_hint(USB_ID),
            code="permission",
        ) from error


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (OSError, NotImplementedError) as error:
        number = getattr(error, "errno", None)
        if number == errno.EACCES:
            cause, hint, code = "may not be opened by this user", access_hint(USB_ID), "permission"
        elif number == errno.EBUSY:
            cause, hint, code = "is busy: another program has it open", "Close that program.", "busy"
        else:
            cause, hint, code = f"stopped answering ({error})", "Check the USB cable.", "unplugged"
        raise UnavailableError(f"The IoT Power CC {cause}.", hint=hint, code=code) from error
