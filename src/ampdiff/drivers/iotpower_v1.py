"""The IoT Power V1 (LuatOS): a supply and meter behind a serial bridge."""

import math
import struct
import time
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ampdiff.core.blocks import Block
from ampdiff.core.errors import DeniedError, UnavailableError
from ampdiff.core.meter import MeterInfo
from ampdiff.drivers.base import Output
from ampdiff.drivers.framing import Framer, GarbleWatch
from ampdiff.drivers.offer import Question, UsbModel, output_questions
from ampdiff.drivers.serial_port import NamedPortSettings, PortDriver, SerialPort, find_port

#: The CP2102's own id, which many other boards share.
USB_ID = (0x10C4, 0xEA60)
RATE_HZ = 10_000
HIGHEST_V, HIGHEST_A = 5.0, 2.0
STATUS_REQUEST = bytes.fromhex("aa5500040d0a")

_FRAME_BYTES, _FRAME_SAMPLES = 72, 16
_SAMPLES, _STATUS = 1, 4
_VOLTS_PER_COUNT = 0.001221
#: Microamps a count, by range. Class 1 has one range a frame, class 2 one in each sample.
_CLASS_1_STEPS = np.array([0.05, 0.5, 50, 500] + [math.nan] * 252)
_CLASS_2_STEPS = np.array([math.nan, 0.049234, 4.9234, 492.34])
#: Stands in for a frame that arrived damaged: its class is none, so its samples are invalid.
_LOST_FRAME = bytes(_FRAME_BYTES)
#: The most that a command may carry. A status may show more than that, in up to four digits.
_MOST_LIMIT, _MOST_MILLIVOLTS, _MOST_SHOWN = 2000, 5000, 9999
_ASK_AGAIN_S, _REPLY_S = 0.25, 1.5
#: The knob and buttons change the output too, and currents are corrected by its setting.
_STATUS_EVERY_S, _STATUS_STALE_S = 1.0, 5.0


@dataclass(frozen=True)
class Setting:
    """What one command carries, always all of it."""

    on: bool
    millivolts: int
    limit: int
    limit_in_ma: bool

    def command(self) -> bytes:
        flags = self.limit_in_ma << 7 | self.on << 6
        return b"\xaa\x55\x08\x06" + struct.pack(">BxH2xH", flags, self.limit, self.millivolts) + b"\r\n"

    def switched_off(self) -> "Setting":
        """The same with the output off, as far as a command can carry it."""
        millivolts = min(self.millivolts, _MOST_MILLIVOLTS)
        return Setting(False, millivolts, min(self.limit, _MOST_LIMIT), self.limit_in_ma)

    def output(self) -> Output:
        limit_a = self.limit / (1e3 if self.limit_in_ma else 1e6)
        return Output(on=self.on, voltage_v=self.millivolts / 1000, current_limit_a=limit_a)


def _frame_size(header: bytes) -> int | None:
    length, kind = header[2:4]
    known = {_SAMPLES: length == 0x40, _STATUS: length >= 0x2F}.get(kind, 2 <= kind <= 7)
    return _FRAME_BYTES if known and length <= 0x40 else None


class Decoder:
    """Frames to amperes and volts. Nothing is converted before a status frame has come."""

    def __init__(self) -> None:
        self.setting: Setting | None = None
        self.zeros_ua = [0.0] * 4
        self.statuses = 0
        self.frames = 0
        self._framer = Framer(b"\x55\xaa", b"\r\n", _frame_size)

    def decode(self, data: bytes) -> NDArray[np.float64]:
        """Two rows, amperes and volts. Damaged frames and invalid samples are NaN."""
        frames = []
        for stray, frame in self._framer.feed(data):
            # There is no packet number, so only the stray bytes tell of a loss.
            frames += [_LOST_FRAME] * (round(stray / _FRAME_BYTES) if self.frames else 0)
            frames += [frame] if frame[3] in (_SAMPLES, _STATUS) else []
            self.frames += 1
        parts = [np.empty((2, 0))]
        for is_status, group in groupby(frames, lambda frame: frame[3] == _STATUS):
            if is_status:
                for frame in group:
                    self._note_status(frame)
            elif self.setting is not None:
                parts.append(self._convert(b"".join(group), self.setting))
        return np.concatenate(parts, axis=1)

    def _note_status(self, frame: bytes) -> None:
        in_ma, limit, millivolts, on, *zeros = struct.unpack_from(">BHHB6x4f", frame, 25)
        # With no checksum, only their size tells damaged numbers from true ones.
        in_scale = all(abs(zero) <= 4096 * step for zero, step in zip(zeros, _CLASS_1_STEPS, strict=False))
        if in_scale and in_ma <= 1 and on <= 1 and max(limit, millivolts) <= _MOST_SHOWN:
            self.setting, self.zeros_ua = Setting(bool(on), millivolts, limit, bool(in_ma)), zeros
            self.statuses += 1

    def _convert(self, joined: bytes, setting: Setting) -> NDArray[np.float64]:
        frames = np.frombuffer(joined, np.uint8).reshape(-1, _FRAME_BYTES)
        kinds, ranges = frames[:, 4:5], frames[:, 5:6]
        words = frames.view(">u2")[:, 3:35]
        volts, codes = words[:, 0::2] * _VOLTS_PER_COUNT, words[:, 1::2]
        offsets_ua = np.array(self.zeros_ua)
        if setting.limit < 200:
            offsets_ua[2] = 2 * setting.limit + 130
        limiting = setting.on & (volts < (setting.millivolts - 50) / 1000)
        class_1 = codes * _CLASS_1_STEPS[ranges] - np.where(limiting, 0, offsets_ua.take(ranges, mode="clip"))
        class_2 = (codes & 0x3FFF) * _CLASS_2_STEPS[codes >> 14]
        amperes = np.select([kinds == 1, kinds == 2], [class_1, class_2], math.nan) * 1e-6
        return np.array([amperes.ravel(), np.where(np.isnan(amperes), math.nan, volts).ravel()])


class IotPowerV1Driver(PortDriver):
    Settings = NamedPortSettings
    settings: NamedPortSettings
    control = "supply"
    usb_models = (UsbModel(name="IoT Power V1", usb_id=USB_ID, shares_id=True),)
    questions = (
        *output_questions(0.001, HIGHEST_V),
        Question(
            key="max_current_a",
            example=0.5,
            prompt="Its current limit",
            comment="twice the target's peak is best",
            unit="A",
            lowest=0.001,
            highest=HIGHEST_A,
        ),
    )

    def __init__(self, settings: NamedPortSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self.info = MeterInfo(
            model="IoT Power V1",
            quantities=("current_a", "voltage_v"),
            rate_hz=RATE_HZ,
            resolution_a=0.5e-6,
        )

    def open(self) -> None:
        self.output = Output()
        self._port = SerialPort(find_port(self.settings), 921600, rts=False)
        self._decoder, self._garble = Decoder(), GarbleWatch()
        self._unread: list[NDArray[np.float64]] = []
        self._samples = 0
        self._asked_at = self._answered_at = -math.inf
        self._fresh_setting()

    def read(self, timeout_s: float) -> Block | None:
        if not self._unread:
            self._receive(timeout_s, _STATUS_EVERY_S)
        if not self._unread:
            return None
        amperes, volts = np.concatenate(self._unread, axis=1, dtype=np.float32)
        start_s, self._unread = self._samples / RATE_HZ, []
        self._samples += len(amperes)
        return Block(start_s=start_s, interval_s=1 / RATE_HZ, current_a=amperes, voltage_v=volts)

    def _receive(self, timeout_s: float, ask_every_s: float) -> None:
        if time.monotonic() - self._asked_at >= ask_every_s:
            self.port.write(STATUS_REQUEST)
            self._asked_at = time.monotonic()
        decoder = self._decoder
        frames, statuses = decoder.frames, decoder.statuses
        data = self.port.read(timeout_s)
        if (samples := decoder.decode(data)).size:
            self._unread.append(samples)
        if decoder.setting is not None and decoder.statuses > statuses:
            self.output, self._answered_at = decoder.setting.output(), time.monotonic()
            self.info = replace(self.info, details={"zero_offsets_ua": decoder.zeros_ua})
        elif time.monotonic() - self._answered_at > _STATUS_STALE_S:
            self.output = Output()
        self._garble.check(
            received=bool(data),
            understood=decoder.frames > frames,
            message=f"The bytes from {self.port.name} are not IoT Power V1 frames.",
            hint="Check that it is the meter's port, and that no other program reads it.",
        )

    def _fresh_setting(self, expected: Setting | None = None) -> Setting:
        """Asks until a new status comes: if possible, one that shows `expected`."""
        decoder, deadline = self._decoder, time.monotonic() + _REPLY_S
        statuses, self._asked_at = decoder.statuses, -math.inf
        while time.monotonic() < deadline:
            self._receive(0.02, _ASK_AGAIN_S)
            if decoder.statuses > statuses and expected in (None, decoder.setting):
                break
        if decoder.setting is None or decoder.statuses == statuses:
            self.output = Output()
            raise UnavailableError(
                f"No IoT Power V1 reports its status on {self.port.name}.",
                hint="Check that it is the meter's port. If it is, replug the meter.",
                code="silent",
            )
        return decoder.setting

    def set_output(self, wanted: Output) -> None:
        assert self._decoder.setting is not None
        if wanted.on:
            millivolts, limit = _millivolts(wanted.voltage_v), _limit(wanted.current_limit_a)
            if limit is None:
                limit = _kept_limit(self._fresh_setting())
            setting = Setting(True, millivolts, *limit)
        else:
            setting = self._decoder.setting.switched_off()
        self.port.write(setting.command())
        try:
            shown = self._fresh_setting(setting)
            if shown != setting and (wanted.on or shown.on):
                raise UnavailableError(
                    f"The IoT Power V1 did not take the setting: it shows {shown.millivolts} mV, "
                    f"output {'on' if shown.on else 'off'}. It has been told to switch off.",
                    hint="Check its display, and replug it.",
                )
        except UnavailableError:
            self.output = Output()
            self.port.write(setting.switched_off().command())
            raise
        # These samples are from both sides of the change, so they become a gap.
        self._samples += sum(part.shape[1] for part in self._unread)
        self._unread = []


def _millivolts(voltage_v: float | None) -> int:
    if voltage_v is None or not 0 <= voltage_v <= HIGHEST_V:
        raise DeniedError(
            f"An IoT Power V1 needs a voltage from 0 V to {HIGHEST_V:g} V, not {voltage_v}.",
            hint="Name the target's supply voltage.",
        )
    return round(voltage_v * 1000)


def _kept_limit(shown: Setting) -> tuple[int, bool]:
    if shown.limit > _MOST_LIMIT:
        raise DeniedError(
            f"The IoT Power V1 shows a limit of {shown.limit} {'mA' if shown.limit_in_ma else 'µA'}, "
            "which no command can repeat.",
            hint="Name a current limit, or set max_current_a.",
        )
    return shown.limit, shown.limit_in_ma


def _limit(limit_a: float | None) -> tuple[int, bool] | None:
    if limit_a is None:
        return None
    for in_ma, number in ((True, limit_a * 1e3), (False, limit_a * 1e6)):
        if 1 <= round(number) <= _MOST_LIMIT and math.isclose(number, round(number)):
            return round(number), in_ma
    raise DeniedError(
        f"An IoT Power V1 cannot limit at {limit_a:g} A.",
        hint=f"Use whole microamps up to 2 mA, or whole milliamps up to {HIGHEST_A:g} A.",
    )
