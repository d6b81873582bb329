# Made by scripts/generate_reference.py.

import os
from collections.abc import Mapping, Sequence

from ampdiff.core.result import Result

class Bench:
    def __init__(self, config: str | os.PathLike[str] | None = None) -> None: ...
    def meters(self) -> Result:
        """List the meters and their states."""

    def read(self, meter: str | None = None, *, window: float | str | None = None) -> Result:
        """Read the meters now, or over a window."""

    def set_supply(self, meter: str, *, on: bool, voltage_v: float | None = None, current_limit_a: float | None = None) -> Result:
        """Switch a supply, within the operator's limits."""

    def release(self, meter: str | None = None, *, force: bool = False) -> Result:
        """Stop recorders and free their ports."""

    def start(self, meter: str | None = None, *, name: str | None = None, duration: float | str | None = None, summaries_only: bool = False, start_when: str | None = None, pre: float | str | None = None, stop_when: str | None = None) -> Result:
        """Start logging a session, which outlives this process."""

    def record(self, meter: str | None = None, *, duration: float | str, name: str | None = None, start_when: str | None = None, pre: float | str | None = None, stop_when: str | None = None) -> Result:
        """Log for a time, wait, and analyze."""

    def stop(self, session: str | None = None) -> Result:
        """Stop logging, and give the session's figures."""

    def mark(self, label: str, *, session: str | None = None, at: str | None = None) -> Result:
        """Label this moment in the recording session, or a past one in a finished session."""

    def sessions(self, *, limit: int = 1000, offset: int = 0) -> Result:
        """List sessions, newest first."""

    def baseline(self, session: str) -> Result:
        """Pin the session that changes are judged against."""

    def rename(self, session: str, name: str) -> Result:
        """Give a session another name."""

    def delete(self, session: str | Sequence[str] | None = None, *, older_than: float | str | None = None) -> Result:
        """Delete sessions and their samples."""

    def analyze(self, session: str | os.PathLike[str], *, meter: str | None = None, start_s: float | None = None, end_s: float | None = None, operations: int | None = None, between: str | Sequence[str] | None = None) -> Result:
        """Say where a session's or a file's charge goes."""

    def wakes(self, session: str | os.PathLike[str], *, activity: str | None = None, at: str | None = None, meter: str | None = None, limit: int | None = None) -> Result:
        """List one activity's wakes, and the stages inside them."""

    def trace(self, session: str | os.PathLike[str], *, match: str | None = None, meter: str | None = None, points: int = 60) -> Result:
        """Give a window as a few points, with its log lines and marks."""

    def compare(self, baseline: str | os.PathLike[str] | Sequence[str | os.PathLike[str]], candidate: str | os.PathLike[str] | Sequence[str | os.PathLike[str]], *, meter: str | None = None, min_effect: str | None = None, min_effect_percent: float | None = None, tolerance_percent: float | None = None, operations: int | Sequence[int] | None = None, battery: str | None = None) -> Result:
        """Say whether a change made the device draw more, and why."""

    def battery_life(self, session: str | os.PathLike[str], *, battery: str | None = None, meter: str | None = None, cutoff_v: float | None = None, efficiency: float | None = None, what_if: str | Sequence[str] | None = None) -> Result:
        """Estimate how long a battery lasts."""

    def samples(self, session: str | os.PathLike[str], *, meter: str | None = None, start_s: float | None = None, end_s: float | None = None) -> Result:
        """Give one rail's samples as NumPy arrays."""

    def import_file(self, path: str | os.PathLike[str], *, name: str | None = None, columns: Mapping[str, str] | None = None, units: Mapping[str, str] | None = None, rate_hz: float | None = None, voltage_v: float | None = None, shunt_ohm: float | None = None) -> Result:
        """Keep a file as a session."""

    def export(self, session: str | os.PathLike[str], path: str | os.PathLike[str], *, meter: str | None = None, start_s: float | None = None, end_s: float | None = None, max_rows: int | None = None, overwrite: bool = False) -> Result:
        """Write a session, or a window of it, to a file."""

    def plot(self, sessions: str | os.PathLike[str] | Sequence[str | os.PathLike[str]], path: str | os.PathLike[str] | None = None, *, meter: str | None = None, start_s: float | None = None, end_s: float | None = None, scale: str | None = None) -> Result:
        """Draw sessions as a PNG or an SVG."""

    def set_mode(self, mode: str) -> Result:
        """Put the device in a mode."""

    def check(self, session: str | os.PathLike[str] | None = None, *, duration: float | str | None = None, mode: str | None = None, repeats: int | None = None, from_power_on: bool = False) -> Result:
        """Build, flash and measure, then judge the change; or judge a saved session."""

    def trend(self, sessions: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None = None, *, mode: str | None = None, output: str | os.PathLike[str] | None = None) -> Result:
        """Judge each run from those before it, and find the lasting steps."""

def analyze(session: str | os.PathLike[str], *, meter: str | None = None, start_s: float | None = None, end_s: float | None = None, operations: int | None = None, between: str | Sequence[str] | None = None) -> Result:
    """Say where a session's or a file's charge goes."""

def compare(baseline: str | os.PathLike[str] | Sequence[str | os.PathLike[str]], candidate: str | os.PathLike[str] | Sequence[str | os.PathLike[str]], *, meter: str | None = None, min_effect: str | None = None, min_effect_percent: float | None = None, tolerance_percent: float | None = None, operations: int | Sequence[int] | None = None, battery: str | None = None) -> Result:
    """Say whether a change made the device draw more, and why."""
