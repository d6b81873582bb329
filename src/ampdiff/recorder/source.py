"""One meter's data, state and output, moved from its threads to the recorder's."""

import math
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from ampdiff.core.blocks import Block, Marker, columns
from ampdiff.core.errors import AmpdiffError, UnavailableError
from ampdiff.core.meter import MeterInfo
from ampdiff.drivers.base import Driver, Output, Reading
from ampdiff.drivers.meters import Meter
from ampdiff.recorder import limits
from ampdiff.recorder.acquisition import Acquisition, as_error
from ampdiff.recorder.clock import Clock
from ampdiff.recorder.control import Command, Status, pack_error
from ampdiff.recorder.live import LiveReading
from ampdiff.recorder.recording import Piece
from ampdiff.recorder.timeline import Timeline

_QUEUED_EVENTS = 20_000
_QUEUED_SAMPLES = 8_000_000
_STREAM_FRESH_S = 0.6
_FOUND_AHEAD_S = 0.001
_LOG_LINES_PER_S = 200
#: Far beyond a building's mains, and so beyond any bench: such a number is an error code, or garbled.
_IMPLAUSIBLE = {"current_a": 1e5, "voltage_v": 1e6, "power_w": 1e9}


class Source:
    """The methods that other threads call only post events. `handle_events` applies them, in order."""

    def __init__(self, meter: Meter, status: Status) -> None:
        self.meter, self._driver, self._status = meter, meter.driver, status
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self.clock = Clock(lambda time_s, step_s: self._post(self.timeline.step, time_s, step_s))
        self.timeline = Timeline(self._driver.info)
        self.plays_recording = type(self._driver).rewind is not Driver.rewind
        self._live = LiveReading()
        self._markers: list[Marker] = []
        self._acquisition = Acquisition(self._driver, self)
        self._stopping = threading.Event()
        self._log_in_use, self._log_lent_until = threading.Lock(), 0.0
        self._samples_posted = self._samples_handled = 0
        self._last_posted: tuple[MeterInfo, Output] | None = None
        self._last_arrival_s = -math.inf
        self._switched_on: Output | None = None
        self._describe(0.0, self._driver.info, Output())

    def start(self) -> None:
        self._acquisition.start()
        if self.meter.settings.log_port:
            threading.Thread(target=self._follow_log, name="firmware log", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self._acquisition.stop()

    # On the meter's thread.

    def _post(self, handler: Callable[..., object], *arguments: object) -> None:
        self._events.put(partial(handler, *arguments))  # type: ignore[arg-type]

    def _post_changes(self, since_s: float | None = None) -> None:
        if (state := (self._driver.info, self._driver.output)) != self._last_posted:
            self._last_posted = state
            self._post(self._describe, self.clock.now() if since_s is None else since_s, *state)

    def opened(self) -> None:
        now_s = self.clock.now()
        self._post(self._restart, now_s)
        # What `open` found holds for the first sample too, which the stream's clock may place a little earlier.
        self._post_changes(max(now_s - _FOUND_AHEAD_S, 0.0))
        if self._switched_on and self.meter.settings.restore_power and not self._driver.output.on:
            with suppress(AmpdiffError):
                self._switch(self._switched_on)

    def received(self, data: Block | Reading) -> None:
        self._post_changes()
        data = _plausible(data) if isinstance(data, Reading) else _plausible_block(data)
        count = len(data) if isinstance(data, Block) else 1
        waiting = self._samples_posted - self._samples_handled
        if waiting > _QUEUED_SAMPLES or self._events.qsize() > _QUEUED_EVENTS:
            self.timeline.explain("the recorder fell behind, as on a stalled disk")
        elif count:
            self._samples_posted += count
            self._post(self._receive, self.clock.now(), data, count)

    def faltered(self) -> None:
        self._post(setattr, self._status, "fresh_until", 0.0)

    def failed(self, error: AmpdiffError) -> None:
        self._last_posted = None
        self._post(self._lose, self.clock.now(), error)

    def _switch(self, wanted: Output) -> Output:
        if wanted.on:
            wanted = limits.permitted(limits.reloaded(self.meter), wanted)
        else:
            wanted, self._switched_on = Output(on=False), None
        if not self._acquisition.connected:
            raise UnavailableError(f"{self.meter.name} is not connected.", hint="Check its cable and power.")
        try:
            self._driver.set_output(wanted)
        finally:
            self._post_changes()
        self._switched_on = wanted if wanted.on else None
        self._post(self._live.clear)
        self._post(self.mark, Marker(self.clock.now(), limits.describe(self._driver.output), "supply"))
        return self._driver.output

    def switch(self, command: Command, answer: Callable[..., None]) -> None:
        def task() -> None:
            try:
                if command.expired:
                    raise UnavailableError(
                        "The meter was too slow to take the command.", hint="Nothing was changed."
                    )
                self._post(answer, command, asdict(self._switch(Output(**command.arguments))))
            except Exception as error:
                self._post(answer, command, as_error(error))

        self._acquisition.submit(task)

    def rewind(self, then: Callable[[float, float], None]) -> None:
        """Restart a played recording. `then` gets the time at which it starts, and its length."""

        def task() -> None:
            now_s = self.clock.now()
            length_s = self._driver.rewind() if self._acquisition.connected else None
            self._post(lambda: then(self._restart(max(now_s, self.timeline.end_s)), length_s or math.inf))

        self._acquisition.submit(task)

    def lend_log(self, seconds: float) -> None:
        """Close the firmware log's port for a time, so that a flash or a mode's line can use it."""
        self._log_lent_until = time.monotonic() + seconds
        if seconds and self._log_in_use.acquire(timeout=1):
            self._log_in_use.release()

    def _wants_log(self) -> bool:
        return not self._stopping.is_set() and time.monotonic() >= self._log_lent_until

    def _follow_log(self) -> None:
        from ampdiff.drivers.firmware_log import FirmwareLog

        log = FirmwareLog(self.meter.settings.log_port or "", self.meter.settings.log_baud)
        second, count, complaint = 0, 0, None
        while not self._stopping.is_set():
            self._log_in_use.acquire()
            try:
                if self._wants_log():
                    log.open()
                    self._post(setattr, self._status, "log_fault", None)
                while self._wants_log():
                    for line in log.read_lines(0.1):
                        now_s, complaint = self.clock.now(), None
                        second, count = int(now_s), count + 1 if int(now_s) == second else 1
                        if count <= _LOG_LINES_PER_S:
                            label = (
                                line if count < _LOG_LINES_PER_S else "(more lines this second were dropped)"
                            )
                            self._post(self.mark, Marker(now_s, label, "log"))
            except AmpdiffError as error:
                self._post(setattr, self._status, "log_fault", str(error))
                if str(error) != complaint:
                    complaint = str(error)
                    self._post(self.mark, Marker(self.clock.now(), f"(no firmware log: {complaint})", "log"))
            finally:
                log.close()
                self._log_in_use.release()
            self._stopping.wait(1 if complaint else 0.1)

    # On the recorder's thread.

    def handle_events(self) -> None:
        self.clock.now()
        for _ in range(self._events.qsize()):
            self._events.get()()

    def _restart(self, time_s: float) -> float:
        self.timeline.restart(time_s, exact=self.plays_recording or self._driver.info.simulated)
        self._status.connected = True
        return time_s

    def _describe(self, time_s: float, info: MeterInfo, output: Output) -> None:
        self.timeline.info, self._status.info = info, asdict(info)
        self._status.supply = asdict(output)
        supplied_v = output.voltage_v if self._driver.control == "supply" else None
        self.timeline.assumed_voltage_v = supplied_v or self.meter.settings.voltage_v
        self._status.powering = self._driver.closing_cuts_power and bool(output.on)
        state = limits.state_of(output) if self._driver.control else None
        if state != self._status.output:
            self._status.output = state
            self.mark(Marker(time_s, state or "on", "output"))

    def _receive(self, arrival_s: float, data: Block | Reading, count: int) -> None:
        self._samples_handled += count
        info, fresh_s = self.timeline.info, _STREAM_FRESH_S
        if isinstance(data, Block):
            if (block := self.timeline.add_block(arrival_s, data)) is not None:
                self._live.add_block(block, mains=info.mains)
                fresh_s += 2 * (block.end_s - block.start_s)
        else:
            fresh_s = self._reading_stands_s(arrival_s)
            assumed_v = None if "voltage_v" in info.quantities else self.timeline.assumed_voltage_v
            self._live.add_reading(arrival_s, data, assumed_v, mains=info.mains)
            if data.missing:
                self.timeline.lose(arrival_s, data.missing)
            elif data.stale:
                self.timeline.lose(arrival_s, f"only a stale value was available: {data.stale}")
            else:
                self.timeline.add_reading(arrival_s, _with_power(data, info), fresh_s)
        self._last_arrival_s = arrival_s
        self._status.error = None
        self._status.fresh_until = time.monotonic() + fresh_s - (self.clock.now() - arrival_s)

    def _reading_stands_s(self, arrival_s: float) -> float:
        interval_s = self._driver.poll_interval_s
        if interval_s is None:
            return self._driver.silence_s
        # A meter that answers slowly sets the pace itself.
        return max(interval_s, min(arrival_s - self._last_arrival_s, 1.0)) * 2 + 0.25

    def _lose(self, time_s: float, error: AmpdiffError) -> None:
        self.timeline.lose(time_s, f"the meter was unavailable: {error.message}")
        self._live.clear()
        self._describe(time_s, self.timeline.info, Output())
        status = self._status
        status.error, status.failed_at = pack_error(error), time.monotonic()
        status.connected, status.fresh_until = False, 0.0

    def mark(self, marker: Marker) -> None:
        self._markers.append(marker)

    @property
    def awaits_power(self) -> bool:
        """Whether the meter is lost, and is to be switched on again when it returns."""
        return bool(self._switched_on and self.meter.settings.restore_power and not self._status.connected)

    def drain(self, *, everything: bool = False) -> list[Piece]:
        markers, self._markers = self._markers, []
        return [*self.timeline.drain(self.clock.now(), everything=everything), *markers]

    def refresh_status(self) -> None:
        self._status.epoch = self.clock.epoch
        self._status.reading = self._live.snapshot(self.clock.epoch, mains=self.timeline.info.mains)


def _plausible(reading: Reading) -> Reading:
    for quantity, most in _IMPLAUSIBLE.items():
        if (value := getattr(reading, quantity)) is not None and abs(value) >= most:
            return Reading(
                missing=f"it gave {value:.3g} {quantity[-1].upper()}, which cannot be a measurement"
            )
    return reading


def _plausible_block(block: Block) -> Block:
    """Make a gap of each sample in which any quantity cannot be a measurement."""
    measured = {name: values for name, values in columns(block).items() if name in _IMPLAUSIBLE}
    absurd = np.logical_or.reduce([np.abs(values) >= _IMPLAUSIBLE[name] for name, values in measured.items()])
    if not absurd.any():
        return block
    blanked: dict[str, Any] = {name: np.where(absurd, np.nan, values) for name, values in measured.items()}
    return replace(block, **blanked)


def _with_power(reading: Reading, info: MeterInfo) -> Reading:
    """A meter that normally reports power may leave it out of a reply."""
    if reading.power_w is None and not info.mains and reading.voltage_v and reading.current_a is not None:
        return replace(reading, power_w=reading.voltage_v * reading.current_a)
    return reading
