"""The Python API."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ampdiff.core.result import Result
from ampdiff.core.units import parse_duration
from ampdiff.drivers.base import Output
from ampdiff.findings import analyzing, comparing
from ampdiff.findings.battery import battery_life, chosen_battery
from ampdiff.formats.capture import ReadOptions
from ampdiff.live import meters, readings, recording
from ampdiff.project import importing, sessions
from ampdiff.project.project import Project
from ampdiff.render import exporting

#: Seconds, or text such as "30s".
Duration = float | str
#: An id, a name, a file's path, "last", "previous" or "baseline".
SessionName = str | os.PathLike[str]


def _seconds(duration: Duration) -> float:
    return parse_duration(duration) if isinstance(duration, str) else duration


def _runs(side: SessionName | Sequence[SessionName]) -> list[str]:
    return [os.fspath(run) for run in ([side] if isinstance(side, str | os.PathLike) else side)]


class Bench:
    """The meters and sessions of one `ampdiff.toml`.

    Each method returns a `Result` whose `data` has the keys of the matching tool, or raises `AmpdiffError`.
    """

    def __init__(self, config: str | os.PathLike[str] | None = None) -> None:
        """Without `config`: the nearest `ampdiff.toml` from the working folder up, else the user's own."""
        self._project = Project(config)

    def meters(self) -> Result:
        """Each meter's state. Opens none."""
        return meters.list_meters(self._project)

    def read(self, meter: str | None = None, *, window: Duration | None = None) -> Result:
        """A reading now, or with `window` the statistics of as much of that time past as has been seen."""
        if window is None:
            return readings.read_now(self._project, meter)
        return readings.read_window(self._project, meter, _seconds(window))

    def start(
        self, meter: str | None = None, *, name: str | None = None, duration: Duration | None = None
    ) -> Result:
        """Start logging a session, which outlives this process."""
        duration_s = None if duration is None else _seconds(duration)
        return recording.start_logging(self._project, meter, name=name, duration_s=duration_s)

    def mark(self, label: str) -> Result:
        """Label this moment in the sessions that are recording."""
        return recording.mark_event(self._project, label)

    def stop(self, session: str | None = None) -> Result:
        """Stop a session, and analyze it."""
        return recording.stop_logging(self._project, session)

    def record(self, meter: str | None = None, *, duration: Duration, name: str | None = None) -> Result:
        """Log for a time, wait, and analyze."""
        started = self.start(meter, name=name, duration=duration)
        session = sessions.find_session(self._project, started.data["session"])
        return analyzing.analyze_session(recording.wait_for_session(session))

    def sessions(self, *, limit: int = 1000) -> Result:
        """Newest first."""
        return sessions.list_sessions(self._project, limit)

    def analyze(
        self,
        session: SessionName,
        *,
        meter: str | None = None,
        start_s: float | None = None,
        end_s: float | None = None,
    ) -> Result:
        """Where the charge of a session or a file goes."""
        return analyzing.analyze(self._project, os.fspath(session), meter=meter, start_s=start_s, end_s=end_s)

    def compare(
        self,
        baseline: SessionName | Sequence[SessionName],
        candidate: SessionName | Sequence[SessionName],
        *,
        meter: str | None = None,
        min_effect_percent: float = 2.0,
        tolerance_percent: float = 5.0,
        operations: int | tuple[int, int] | None = None,
        battery: str | None = None,
    ) -> Result:
        """Whether the candidate draws more, and why. Each side is one run or several.

        `operations` is how many each marked window holds: one count, or the baseline's and the candidate's.
        """
        return comparing.compare(
            self._project,
            _runs(baseline),
            _runs(candidate),
            meter=meter,
            min_effect_percent=min_effect_percent,
            tolerance_percent=tolerance_percent,
            operations=[operations] if isinstance(operations, int) else operations or (),
            battery=battery,
        )

    def battery_life(self, session: SessionName, *, battery: str | None = None) -> Result:
        """Days that a battery, such as "cr2032" or "1200mAh", lasts under a session's load."""
        found = sessions.find_session(self._project, os.fspath(session))
        return battery_life(found, chosen_battery(self._project, battery))

    def import_file(
        self,
        path: str | os.PathLike[str],
        *,
        name: str | None = None,
        columns: Mapping[str, str] | None = None,
        units: Mapping[str, str] | None = None,
        rate_hz: float | None = None,
        voltage_v: float | None = None,
    ) -> Result:
        """Keep a file as a session. The options settle what it does not say, as in `units={"current": "mA"}`."""
        options = ReadOptions(columns=columns or {}, units=units or {}, rate_hz=rate_hz, voltage_v=voltage_v)
        return importing.import_file(self._project, os.fspath(path), name=name, options=options)

    def export(
        self,
        session: SessionName,
        path: str | os.PathLike[str],
        *,
        meter: str | None = None,
        start_s: float | None = None,
        end_s: float | None = None,
        max_rows: int | None = None,
    ) -> Result:
        """Write a window as CSV, Parquet, JSON Lines or `.ppk2`, by the name's ending."""
        window: dict[str, Any] = {"meter": meter, "start_s": start_s, "end_s": end_s, "max_rows": max_rows}
        return exporting.export(self._project, os.fspath(session), Path(path), **window)

    def set_supply(
        self, meter: str, *, on: bool, voltage_v: float | None = None, current_limit_a: float | None = None
    ) -> Result:
        """Within the operator's limits. A script is its user's own act, so nobody is asked."""
        return meters.set_supply(
            self._project, meter, Output(on=on, voltage_v=voltage_v, current_limit_a=current_limit_a)
        )

    def release(self, meter: str | None = None, *, force: bool = False) -> Result:
        """Stop recorders and free their ports. One that is logging or powering a target needs `force`."""
        return meters.release(self._project, meter, confirm=lambda question: force)


def analyze(
    session: SessionName,
    *,
    meter: str | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
) -> Result:
    """As `Bench().analyze`."""
    return Bench().analyze(session, meter=meter, start_s=start_s, end_s=end_s)


def compare(
    baseline: SessionName | Sequence[SessionName],
    candidate: SessionName | Sequence[SessionName],
    *,
    meter: str | None = None,
    min_effect_percent: float = 2.0,
    tolerance_percent: float = 5.0,
    operations: int | tuple[int, int] | None = None,
    battery: str | None = None,
) -> Result:
    """As `Bench().compare`."""
    return Bench().compare(
        baseline,
        candidate,
        meter=meter,
        min_effect_percent=min_effect_percent,
        tolerance_percent=tolerance_percent,
        operations=operations,
        battery=battery,
    )
