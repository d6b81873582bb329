"""Times the records of a meter whose lines carry no time."""

import math
from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ampdiff.core.blocks import Block, uneven
from ampdiff.core.meter import QUANTITIES, MeterInfo
from ampdiff.drivers.base import Reading
from ampdiff.drivers.framing import GarbleWatch, LineSplitter, printable
from ampdiff.drivers.serial_lines.parser import GROUPS, Parser, Record
from ampdiff.drivers.serial_lines.settings import SerialLinesSettings
from ampdiff.drivers.serial_port import PortDriver, SerialPort, find_port
from ampdiff.system.clock import precise_time

_LONGEST_LINE = 512
#: Lines that come this fast reach the host in bursts, so they are spread evenly and not timed one by one.
_FAST_RECORDS, _FAST_WITHIN_S = 16, 0.5
#: No sketch pauses this long inside a number.
_BETWEEN_LINES_S = 0.3
#: A CurrentRanger switches itself off after ten minutes without a command.
_KEEP_AWAKE_S = 60.0


class _WholeLines:
    """A port may open in mid-number. The first line counts only if a label or a silence comes first."""

    def __init__(self) -> None:
        self._splitter = LineSplitter(_LONGEST_LINE)
        self._opened_at = precise_time()
        self._has_spoken, self._may_be_cut = False, True

    def feed(self, data: bytes) -> list[str]:
        self._has_spoken |= bool(data)
        if not self._has_spoken and precise_time() - self._opened_at > _BETWEEN_LINES_S:
            self._may_be_cut = False
        lines = [printable(line) if len(line) < _LONGEST_LINE else "" for line in self._splitter.feed(data)]
        if lines and self._may_be_cut:
            self._may_be_cut = False
            return lines if lines[0][:1].isalpha() else lines[1:]
        return lines


class _Arrivals:
    """When records came, in seconds from opening."""

    def __init__(self) -> None:
        self.count = 0
        self.is_fast = False
        #: Known after a second.
        self.rate_hz: float | None = None
        self._opened_at = precise_time()
        self._latest: deque[float] = deque([0.0], maxlen=_FAST_RECORDS)
        self._first: tuple[float, int] | None = None

    def add(self, count: int) -> tuple[float, float]:
        """The time from the previous arrival to this one."""
        previous_s, now_s = self._latest[-1], precise_time() - self._opened_at
        self._latest += [now_s] * count
        self.count += count
        self.is_fast = self.count >= _FAST_RECORDS and now_s - self._latest[0] < _FAST_WITHIN_S
        first_s, first_count = self._first = self._first or (now_s, self.count)
        if self.rate_hz is None and now_s - first_s >= 1:
            self.rate_hz = float(f"{(self.count - first_count) / (now_s - first_s):.2g}")
        return previous_s, now_s


class SerialLinesDriver(PortDriver):
    Settings = SerialLinesSettings
    settings: SerialLinesSettings

    def __init__(self, settings: SerialLinesSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self._profile = profile = settings.chosen_profile()
        self._interval_s = settings.interval_s or profile.interval_s
        self.silence_s = max(2.4 * (self._interval_s or 1), self.silence_s)
        self.info = MeterInfo(
            model=profile.model,
            quantities=tuple(GROUPS[name] for name in GROUPS if name in profile.units) or ("current_a",),
            rate_hz=self._interval_s and 1 / self._interval_s,
            resolution_a=settings.resolution_a or profile.resolution_a or None,
        )

    def open(self) -> None:
        self._port = SerialPort(find_port(self.settings), self.settings.baud)
        self._lines, self._arrivals = _WholeLines(), _Arrivals()
        self._parser = Parser(self._profile.patterns, self._profile.units)
        self._garble = GarbleWatch(max(1.0, 1.2 * (self._interval_s or 1)))
        self._unread: deque[Reading] = deque()
        self._asked_at, self._may_toggle = -math.inf, False

    def read(self, timeout_s: float) -> Block | Reading | None:
        if not self._unread and (records := self._receive(timeout_s)):
            start_s, end_s = self._arrivals.add(len(records))
            self._learn(records)
            if self._arrivals.is_fast and start_s < end_s:
                return self._block(records, start_s, end_s)
            # The stamp makes two equal lines two measurements.
            self._unread += [
                Reading(
                    current_a=record.get("current_a"),
                    voltage_v=record.get("voltage_v"),
                    power_w=record.get("power_w"),
                    stamp=number,
                )
                for number, record in enumerate(records, self._arrivals.count - len(records))
            ]
        return self._unread.popleft() if self._unread else None

    def _receive(self, timeout_s: float) -> list[Record]:
        data = self.port.read(timeout_s) if self._arrivals.is_fast else self.port.read_soon(timeout_s)
        lines = self._lines.feed(data)
        if self.settings.profile == "currentranger":
            self._keep_logging(lines)
        records = [record for line in lines if (record := self._parser.parse(line))]
        example = f", such as {self._parser.last_reject}" if self._parser.last_reject else ""
        self._garble.check(
            received=bool(data),
            understood=bool(records),
            message=f"{self.port.name} sends text with no reading in it{example}.",
            hint=self._profile.advice,
        )
        return records

    def _keep_logging(self, lines: list[str]) -> None:
        """A CurrentRanger's `u` toggles its logging, so it is sent only once `U` shows that to be off."""
        if self._may_toggle and "USB_LOGGING_DISABLED" in lines:
            self._may_toggle = False
            self.port.write(b"u")
        elif precise_time() - self._asked_at > _KEEP_AWAKE_S:
            self._asked_at, self._may_toggle = precise_time(), True
            self.port.write(b"U")

    def _learn(self, records: list[Record]) -> None:
        """What the sketch measures, how finely and how often, where the settings do not say."""
        seen = set(self.info.quantities).union(*records)
        step_a = self.info.resolution_a
        if not self.settings.resolution_a and math.isfinite(self._parser.finest_step_a):
            step_a = float(f"{max(self._parser.finest_step_a, self._profile.resolution_a):.3g}")
        self.info = replace(
            self.info,
            quantities=tuple(name for name in QUANTITIES if name in seen),
            rate_hz=self.info.rate_hz or self._arrivals.rate_hz,
            resolution_a=step_a,
        )

    def _block(self, records: list[Record], start_s: float, end_s: float) -> Block:
        edges = np.linspace(start_s, end_s, len(records) + 1)
        measured: dict[str, Any] = {
            name: np.array([record.get(name, math.nan) for record in records], np.float32)
            for name in self.info.quantities
        }
        return uneven(edges[:-1], np.diff(edges), **measured)
