"""The recorder's own time: seconds since it started, never running backwards."""

import threading
import time
from collections.abc import Callable

from ampdiff.system.clock import precise_time

_STEP_S = 1.0
_LAG_WINDOW_S = 1.0
_LOSS_S = 0.25
_STALL_S = 2.0
_IN_STEP_S = 0.03
_SLEW = 2e-4


class Clock:
    """Monotonic, but it jumps with the wall clock when that leaps ahead, as it does after a suspend."""

    def __init__(self, on_step: Callable[[float, float], None]) -> None:
        """`on_step` gets the time just before a step, and the step's signed size."""
        self._zero = precise_time()
        #: Unix time of this clock's zero.
        self.epoch = time.time()
        self._on_step = on_step
        self._lock = threading.Lock()

    def now(self) -> float:
        with self._lock:
            before, wall, after = precise_time(), time.time(), precise_time()
            now_s = after - self._zero
            step_s = wall - self.epoch - now_s
            if abs(step_s) < _STEP_S or after - before > _STEP_S / 10:
                return now_s
            self._on_step(now_s, step_s)
            if step_s < 0:
                self.epoch += step_s
                return now_s
            self._zero -= step_s
            return now_s + step_s

    def from_monotonic(self, monotonic: float) -> float:
        """Convert a `precise_time`, which may be another process's."""
        return monotonic - self._zero


class StreamClock:
    """Maps a streaming meter's sample count to the recorder's time.

    The count spaces samples exactly, but cannot see loss that the meter does not report, and its crystal
    drifts. Data is late at random and never early, so the least lag over a second shows both.
    """

    def __init__(self, opened_s: float, *, exact: bool) -> None:
        """An `exact` meter, such as a simulated one, runs on the host's clock already."""
        self._offset_s = opened_s
        self._exact = exact
        self._scale = 1.0
        self._window_start_s: float | None = None
        self._least_lag_s = float("inf")

    def skip(self, seconds: float) -> None:
        self._offset_s += seconds

    def place(self, start_s: float, end_s: float, arrival_s: float) -> tuple[float, float]:
        """Where a block starts, and the factor on its sample interval."""
        if not self._exact:
            self._follow(arrival_s - (self._offset_s + end_s), arrival_s)
        placed_s = self._offset_s + start_s
        self._offset_s += (end_s - start_s) * (self._scale - 1)
        return placed_s, self._scale

    def _follow(self, lag_s: float, arrival_s: float) -> None:
        if self._window_start_s is None or lag_s > _STALL_S:
            self._offset_s += lag_s if abs(lag_s) > _LOSS_S else 0
            self._window_start_s, self._least_lag_s = arrival_s, float("inf")
            return
        self._least_lag_s = least_s = min(self._least_lag_s, lag_s)
        if arrival_s - self._window_start_s >= _LAG_WINDOW_S:
            if abs(least_s) > _LOSS_S:
                self._offset_s += least_s
            drifting = _IN_STEP_S < abs(least_s) <= _LOSS_S
            self._scale = 1 + _SLEW * (1 if least_s > 0 else -1) if drifting else 1.0
            self._window_start_s, self._least_lag_s = arrival_s, float("inf")
