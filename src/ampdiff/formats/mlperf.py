"""Energy captures of the MLPerf Tiny and EEMBC runners. Their timed windows become markers."""

import json
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ampdiff.core.blocks import Block, Floats, Marker
from ampdiff.core.meter import MeterInfo
from ampdiff.formats.capture import (
    BLOCK_SAMPLES,
    LAST_SAMPLE_CUT,
    MOST_MARKERS,
    Capture,
    Source,
    as_samples,
    damaged,
    no_samples,
    unknown_format,
)

_HEADER = struct.Struct("<Bf")
_VERSION = 0xF1
_RESULTS_RATE_HZ = 1000.0
_LABEL = "timed window"


def timestamps_beside(path: Path) -> Path:
    """`trace1-timestamps.json` for `trace1-energy.bin`."""
    return path.with_name(f"{path.stem.removesuffix('-energy')}-timestamps.json")


def _capture(name: str, rate_hz: float, samples: int, blocks: Callable[[], Iterator[Block]]) -> Capture:
    if not samples:
        raise no_samples("the capture is empty")
    info = MeterInfo(model=name, quantities=("power_w",), rate_hz=rate_hz)
    return Capture(info=info, duration_s=samples / rate_hz, blocks=blocks)


def read_binary(source: Source) -> Capture:
    """A version byte, the rate, then the microjoules of each sample."""
    file = source.resources.enter_context(source.path.open("rb"))
    version, rate_hz = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\0"))
    named = source.path.stem.endswith("-energy")
    # One byte is all the signature there is, and other files called .bin must not pass for a capture.
    if not (named or version == _VERSION) or not 1 <= rate_hz <= 1e7 or rate_hz % 1:
        raise unknown_format("It is not an EEMBC energy capture, the only .bin format that ampdiff reads.")
    samples, left_over = divmod(max(source.path.stat().st_size - _HEADER.size, 0), 4)

    def blocks() -> Iterator[Block]:
        for first in range(0, samples, BLOCK_SAMPLES):
            file.seek(_HEADER.size + 4 * first)
            energy = np.frombuffer(file.read(4 * min(BLOCK_SAMPLES, samples - first)), "<f4")
            yield Block(
                start_s=first / rate_hz, interval_s=1 / rate_hz, power_w=as_samples(energy, rate_hz / 1e6)
            )

    capture = _capture("EEMBC energy capture", rate_hz, samples, blocks)
    capture.how = {"units": {"energy": "uJ"}, "energy": "energy per sample"}
    if left_over:
        capture.warnings.append(LAST_SAMPLE_CUT)
    _add_windows(capture, timestamps_beside(source.path))
    return capture


def _add_windows(capture: Capture, path: Path) -> None:
    """After the first time, each two bound a window."""
    try:
        if not path.is_file() or path.stat().st_size > 32 * MOST_MARKERS:
            raise FileNotFoundError
        times = [float(time_s) for time_s in json.loads(path.read_bytes())]
    except (OSError, ValueError, TypeError, OverflowError, RecursionError):
        capture.warnings.append(f"There is no readable {path.name} beside it, so no timed window is marked.")
        return
    times = times[len(times) % 2 :]
    pairs = list(zip(times[::2], times[1::2], strict=True))
    capture.markers = [
        Marker(start_s, _LABEL, "window", end_s)
        for start_s, end_s in pairs
        if 0 <= start_s < end_s <= capture.duration_s
    ]
    if len(capture.markers) < len(pairs):
        capture.warnings.append(f"{path.name} has windows outside the capture, which were left out.")


def is_results(document: Any) -> bool:
    trials = document if isinstance(document, list) else []
    return any(
        isinstance(t, dict) and isinstance(t.get("power"), dict) and "samples" in t["power"] for t in trials
    )


def read_results(trials: list[Any]) -> Capture:
    """`results.json`: trials, joined end to end, with the joules of each millisecond."""
    parts: list[Floats] = []
    markers: list[Marker] = []
    first = 0
    try:
        for trial in trials:
            power = as_samples(np.array(trial["power"]["samples"], np.float64).reshape(-1), _RESULTS_RATE_HZ)
            bounds = [int(index) for _, index in trial["power"].get("timestamps", [])[-2:]]
            if len(bounds) == 2 and 0 <= bounds[0] < bounds[1] <= len(power):
                start_s, end_s = ((first + index) / _RESULTS_RATE_HZ for index in bounds)
                count = int(trial.get("infer", {}).get("iterations") or 0)
                markers.append(Marker(start_s, _LABEL, "window", end_s, count if 0 < count < 2**53 else None))
            parts.append(power)
            first += len(power)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise damaged(f"trial {len(parts) + 1} is not laid out as the others ({error})") from error
    block = Block(start_s=0.0, interval_s=1 / _RESULTS_RATE_HZ, power_w=np.concatenate(parts))
    capture = _capture("MLPerf Tiny results", _RESULTS_RATE_HZ, first, lambda: iter([block]))
    capture.how = {"units": {"energy": "J"}, "energy": "energy per sample", "trials": len(parts)}
    capture.markers = markers
    capture.warnings.append(
        "The file states no rate: the runner's 1 kHz was assumed. Energies do not depend on it."
    )
    return capture
