"""Plays a file as if it were a meter."""

import itertools
import math
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import Field

from ampdiff.core.blocks import Block, clip, durations, is_fast, join, take, times
from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.core.meter import MeterInfo
from ampdiff.drivers.base import Driver, MeterSettings
from ampdiff.formats.capture import Capture, ReadOptions
from ampdiff.formats.catalog import open_capture

#: Longer than a meter gets: a busy computer must not make an ordinary file look like a fault.
_OPEN_S = 10.0
_TICK_S = 0.05
_MOST_LAPS_JOINED = 10_000


class ReplaySettings(MeterSettings):
    path: str
    #: Whether a session goes on past the end of the file.
    loop: bool = False
    #: As `--column`, `--unit`, `--rate` and `--shunt` do.
    columns: dict[str, str] = Field(default_factory=dict)
    units: dict[str, str] = Field(default_factory=dict)
    rate_hz: float | None = Field(None, gt=0)
    shunt_ohm: float | None = Field(None, gt=0)


class ReplayDriver(Driver):
    """Goes round and round in real time, from the start of the file at each `open` and `rewind`."""

    Settings = ReplaySettings
    settings: ReplaySettings
    # A hole in the file is played as silence, which is no fault of the meter.
    silence_s = math.inf

    def __init__(self, settings: ReplaySettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self._path = folder / Path(settings.path).expanduser()
        self._label = f"This is a replay of {self._path.name}, not a live meter."
        self.info = MeterInfo(model="replay", quantities=("current_a",), warnings=(self._label,))
        self._resources = ExitStack()
        self._loading: Future[Capture] | None = None
        self._capture: Capture | None = None

    def open(self) -> None:
        """A large file takes longer to read than `open` may: the reading goes on between attempts."""
        if self._loading is None:
            self._loading = Future()
            threading.Thread(target=self._load, args=(self._loading,), name="replay", daemon=True).start()
        if not wait([self._loading], _OPEN_S).done:
            raise UnavailableError(f"{self._path.name} is still being read.", hint="Try again in a moment.")
        loaded, self._loading = self._loading, None
        try:
            self._capture = capture = loaded.result()
        except InputError as error:
            if error.code != "ambiguous_file":
                raise
            hint = f"{error.hint} For a replay, these are the meter's keys columns, units, rate_hz and shunt_ohm."
            raise InputError(error.message, hint=hint, code=error.code) from error
        self.info = replace(
            capture.info, model=f"replay of {capture.format}", warnings=(self._label, *capture.warnings)
        )
        self.rewind()

    def _load(self, loading: "Future[Capture]") -> None:
        settings = self.settings
        try:
            options = ReadOptions(
                columns=settings.columns,
                units=settings.units,
                rate_hz=settings.rate_hz,
                shunt_ohm=settings.shunt_ohm,
            )
            loading.set_result(self._resources.enter_context(open_capture(self._path, options)))
        except Exception as error:
            loading.set_exception(error)

    def rewind(self) -> float | None:
        assert self._capture is not None
        self._blocks = _laps(self._capture)
        self._next = next(self._blocks)
        self._began = time.monotonic()
        return math.inf if self.settings.loop else self._capture.duration_s

    def read(self, timeout_s: float) -> Block | None:
        # Behind the clock, it catches up without waiting.
        if self._next.end_s > time.monotonic() - self._began:
            time.sleep(min(timeout_s, _TICK_S))
        due, rest = _split(self._next, time.monotonic() - self._began)
        self._next = rest or next(self._blocks)
        return due

    def close(self) -> None:
        if self._capture is not None:
            self._capture = None
            with suppress(OSError):
                self._resources.close()


def _laps(capture: Capture) -> Iterator[Block]:
    blocks, length_s = capture.blocks, capture.duration_s
    if length_s < _TICK_S:
        # A lap of microseconds, given singly, would keep the recorder busy.
        once, count = list(blocks()), min(math.ceil(_TICK_S / length_s), _MOST_LAPS_JOINED)
        joined = join([replace(b, start_s=b.start_s + lap * length_s) for lap in range(count) for b in once])
        blocks, length_s = partial(iter, [joined]), length_s * count
    for lap in itertools.count():
        for block in blocks():
            yield replace(block, start_s=block.start_s + lap * length_s)


def _split(block: Block, now_s: float) -> tuple[Block | None, Block | None]:
    """What has happened by now, and the rest. A slow sample is given in parts, so that there is always a reading."""
    if now_s >= block.end_s:
        return block, None
    if is_fast(block):
        count = int((now_s - block.start_s) / (block.interval_s or 1))
    else:
        starts = times(block)
        count = int(np.searchsorted(starts + durations(block), now_s, "right"))
        if count < len(block) and now_s - starts[count] > _TICK_S * 4:
            rest = clip(block, now_s, math.inf)
            if rest is not None and len(rest) == len(block) - count:
                held = np.arange(len(rest)) == 0
                return clip(block, -math.inf, now_s), replace(rest, held=held)
    if count >= len(block):
        return block, None
    return (take(block, 0, count), take(block, count, len(block))) if count > 0 else (None, block)
