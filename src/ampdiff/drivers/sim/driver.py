"""The `sim` meter: a simulation paced on the monotonic clock."""

import json
import math
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from ampdiff.core.blocks import Block
from ampdiff.core.errors import UnavailableError
from ampdiff.core.files import write_atomically
from ampdiff.drivers.base import Driver, MeterSettings, Output
from ampdiff.drivers.sim.board import Board, default_board
from ampdiff.drivers.sim.simulation import NOMINAL_VOLTAGE_V, Simulation
from ampdiff.system.clock import precise_time
from ampdiff.system.files import read_replaceable

_BLOCK_S = 0.02
_BUFFER_S = 2.0
#: A state file may be unreadable for this long, since another program may be writing it.
_WRITING_S = 1.0
_ALWAYS = [(-math.inf, math.inf)]

Fault = Literal["silent", "unplugged", "garbled", "lost_samples", "missed_wake", "stuck_wake"]


class State(Board):
    """The settings that a state file can override."""

    modes: dict[str, Board] = Field(default_factory=dict)
    mode: str | None = None
    #: Lasts for as long as it is set.
    fault: Fault | None = None


class SimSettings(MeterSettings, State):
    rate_hz: float = Field(default=10_000, ge=5, le=1_000_000)
    seed: int = Field(default=0, ge=0)
    state_file: Path | None = None

    @model_validator(mode="after")
    def _mode_exists(self) -> Self:
        self.board()
        return self

    def board(self, state: State | None = None) -> Board:
        """The defaults, then these settings, then the state file's, then the mode's."""
        state = state or State()
        board = default_board(fed=self.fed_by is not None).overridden_by(self).overridden_by(state)
        modes = self.modes | state.modes
        mode = state.mode if "mode" in state.model_fields_set else self.mode
        if mode is not None and mode not in modes:
            raise ValueError(f"the mode {mode!r} is not among the modes ({', '.join(modes) or 'none'})")
        return board if mode is None else board.overridden_by(modes[mode])


def update_state(path: Path, **changes: Any) -> None:
    """Change some keys of a state file, and keep the rest."""
    state = json.loads(read_replaceable(path)) if path.exists() else {}
    write_atomically(path, State(**state | changes).model_dump_json(exclude_unset=True))


class SimDriver(Driver):
    Settings = SimSettings
    settings: SimSettings

    def __init__(self, settings: SimSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self._nominal_v = settings.voltage_v or min(NOMINAL_VOLTAGE_V, settings.max_voltage_v or math.inf)
        if settings.max_voltage_v is not None:
            self.control = "supply"
            self.output = Output(on=True, voltage_v=self._nominal_v)
        self._board, self._fault = settings.board(), settings.fault
        self._file_version: tuple[int, bytes] | None = None
        self._unreadable_since: float | None = None
        self._opened_at, self._position, self._runs = 0.0, 0, 0
        self._start_run(boot=False)

    def open(self) -> None:
        self._opened_at, self._position = precise_time(), 0
        self._follow_state_file(patience_s=0)
        self._raise_fault()
        self._start_run(boot=False)

    def read(self, timeout_s: float) -> Block | None:
        rate_hz = self.settings.rate_hz
        ready_at = self._opened_at + (self._position + math.ceil(_BLOCK_S * rate_hz)) / rate_hz
        time.sleep(max(min(ready_at - precise_time(), timeout_s), 0))
        self._follow_state_file(patience_s=_WRITING_S)
        self._raise_fault()
        due = int((precise_time() - self._opened_at) * rate_hz) - self._position
        kept = min(due, int(_BUFFER_S * rate_hz))
        if self._fault == "silent":
            kept = 0
        elif self._fault == "lost_samples":
            kept = (self._position + due) // 2 - (self._position + due - kept) // 2
        self._simulation.skip(due - kept)
        self._position += due
        return replace(self._take(kept), start_s=(self._position - kept) / rate_hz) if kept else None

    def close(self) -> None:
        pass

    def set_output(self, wanted: Output) -> None:
        if self.control is None:
            return super().set_output(wanted)
        was = self.output
        self.output = Output(
            on=was.on if wanted.on is None else wanted.on,
            voltage_v=was.voltage_v if wanted.voltage_v is None else wanted.voltage_v,
            current_limit_a=was.current_limit_a if wanted.current_limit_a is None else wanted.current_limit_a,
        )
        if self.output.on and not was.on:
            self._start_run(boot=True)
        return None

    def _take(self, count: int) -> Block:
        simulation = self._simulation
        if self.control is not None:
            simulation.voltage_v = voltage_v = (self.output.on and self.output.voltage_v) or 0.0
            # Half of the load behaves as a resistor, and half as a regulated current.
            simulation.scale = 0.5 + 0.5 * voltage_v / self._nominal_v if voltage_v else 0.0
            simulation.current_limit_a = self.output.current_limit_a
        simulation.missed = _ALWAYS if self._fault == "missed_wake" else ()
        simulation.stuck = _ALWAYS if self._fault == "stuck_wake" else ()
        return simulation.take(count)

    def _start_run(self, *, boot: bool) -> None:
        # The board's time is the monotonic clock's, so that rails in different processes wake together.
        self._runs += 1
        self._simulation = Simulation(
            self._board,
            rate_hz=self.settings.rate_hz,
            voltage_v=self._nominal_v,
            seed=self.settings.seed,
            run=2 * self._runs + (self.settings.fed_by is not None),
            start_s=self._opened_at + self._position / self.settings.rate_hz,
            boot=boot,
        )
        self.info = self._simulation.info

    def _raise_fault(self) -> None:
        hint = "Clear its `fault` to bring it back."
        if self._fault == "unplugged":
            raise UnavailableError("The simulated meter is unplugged.", hint=hint)
        if self._fault == "garbled":
            raise UnavailableError("The simulated meter sends garbled data.", hint=hint)

    def _follow_state_file(self, *, patience_s: float) -> None:
        if self.settings.state_file is None:
            return
        path = self.folder / self.settings.state_file
        try:
            self._load_state(path)
            self._unreadable_since = None
        except (OSError, ValueError) as error:
            self._unreadable_since = self._unreadable_since or precise_time()
            if precise_time() - self._unreadable_since >= patience_s:
                raise UnavailableError(
                    f"The simulator's state file {path} cannot be used: {_problem(error)}.",
                    hint="Correct it or delete it.",
                ) from error

    def _load_state(self, path: Path) -> None:
        version = (path.stat().st_mtime_ns, read_replaceable(path)) if path.exists() else None
        if version == self._file_version:
            return
        state = State.model_validate_json(version[1]) if version else State()
        board = self.settings.board(state)
        fault = state.fault if "fault" in state.model_fields_set else self.settings.fault
        # Writing the same firmware again reboots the board too. A fault alone does not.
        reboots = board != self._board or fault == self._fault
        self._board, self._fault, self._file_version = board, fault, version
        if reboots:
            self._start_run(boot=True)


def _problem(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")
