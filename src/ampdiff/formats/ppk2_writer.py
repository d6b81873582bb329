"""Writes a trace as Nordic's app writes a `.ppk2`."""

import json
import math
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ampdiff.core.blocks import Block, Floats, durations, times
from ampdiff.core.errors import InputError
from ampdiff.core.trace import Trace
from ampdiff.formats.capture import BLOCK_SAMPLES, Progress
from ampdiff.formats.ppk2 import LOST_UA, METADATA, MINIMAP, SAMPLE, SAMPLES, logic_words

_MOST_SAMPLES = 10**10
_MINIMAP_POINTS = 10_000
_MINIMAP_FLOOR_NA = 200.0

#: A place on the grid, then for each sample from there its charge, the share that is covered, and its lines.
Cells = tuple[int, Floats, Floats, NDArray[np.uint8]]


def _rate_for(trace: Trace) -> float:
    """The trace's own rate where it has one, else a power of ten that resolves its samples."""
    first = next(trace.blocks())
    if first.interval_s is not None:
        return float(f"{1 / first.interval_s:.12g}")
    lengths = durations(first)
    typical_s = float(np.median(lengths))
    if typical_s <= 1 and np.allclose(lengths[1:-1], typical_s, rtol=1e-6, atol=0):
        return float(f"{1 / typical_s:.6g}")
    return float(10 ** min(max(math.ceil(math.log10(10 / typical_s)), 0), 5))


def _cells(block: Block, origin_s: float, rate_hz: float) -> Iterator[Cells]:
    if block.current_a is None:
        return
    valid = np.isfinite(block.current_a)
    current = np.where(valid, block.current_a, 0).astype(np.float64)
    digital = np.zeros(len(block), np.uint8) if block.digital is None else block.digital
    starts = (times(block) - origin_s) * rate_hz
    if block.interval_s and abs(block.interval_s * rate_hz - 1) * len(block) < 1e-3:
        yield max(round(starts[0]), 0), current, valid.astype(np.float64), digital
        return
    # The running charge is exact at every sample's edges, and straight between them.
    lengths = durations(block) * rate_hz
    edges = np.maximum.accumulate(np.column_stack((starts, starts + lengths)).ravel())
    totals = [np.repeat(np.append(0, np.cumsum(part * lengths)), 2)[1:-1] for part in (current, valid)]
    stop = math.ceil(edges[-1] - 1e-6)
    for first in range(max(math.floor(edges[0] + 1e-6), 0), stop, BLOCK_SAMPLES):
        grid = np.arange(first, min(first + BLOCK_SAMPLES, stop) + 1)
        charge, covered = (np.diff(np.interp(grid, edges, total)) for total in totals)
        yield first, charge, covered, digital[np.maximum(np.searchsorted(starts, grid[:-1] + 0.5) - 1, 0)]


def _packed(charge: Floats, covered: Floats, digital: NDArray[np.uint8]) -> Any:
    samples = np.empty(len(charge), SAMPLE)
    with np.errstate(all="ignore"):
        current = np.where(covered >= 0.5, charge / covered * 1e6, np.nan).astype(np.float32)
    # That exact value means a lost sample.
    current[current == LOST_UA] = np.nextafter(LOST_UA, np.float32(1))
    samples["current"], samples["logic"] = current, logic_words(digital)
    return samples


def _samples(trace: Trace, rate_hz: float, count: int) -> Iterator[Any]:
    """Every sample of the grid in order, with NaN in the gaps."""
    done = 0
    last: Cells | None = None  # Held back, as the next block may reach into it.

    def up_to(place: int) -> Iterator[Any]:
        nonlocal done
        if last is not None and last[0] == done < place:
            done += 1
            yield _packed(*last[1:])
        while done < place:
            size = min(place - done, BLOCK_SAMPLES)
            done += size
            yield _packed(np.zeros(size), np.zeros(size), np.zeros(size, np.uint8))

    for block in trace.blocks():
        for first, charge, covered, digital in _cells(block, trace.start_s, rate_hz):
            if last is not None and 0 <= (shared := last[0] - first) < len(charge):
                charge[shared] += last[1][0]
                covered[shared] += last[2][0]
            yield from up_to(min(first, count))
            if (low := done - first) < (high := min(len(charge), count - first)) and low >= 0:
                yield _packed(charge[low : high - 1], covered[low : high - 1], digital[low : high - 1])
                done = first + high - 1
                last = done, charge[high - 1 : high], covered[high - 1 : high], digital[high - 1 : high]
    yield from up_to(count)


class _Minimap:
    """The app's overview: the extremes of each run of samples. It cannot open a file without one."""

    def __init__(self, count: int, rate_hz: float) -> None:
        self._count, self._step_us, self._fold = count, 1e6 / rate_hz, 1
        while count > (_MINIMAP_POINTS - 1) * self._fold:
            self._fold *= 2
        self._low, self._high = np.full((2, -(-count // self._fold)), np.nan)

    def add(self, first: int, current_ua: Floats) -> None:
        points = (first + np.arange(len(current_ua))) // self._fold
        starts = np.flatnonzero(np.diff(points, prepend=-1))
        for extremes, pick in ((self._low, np.fmin), (self._high, np.fmax)):
            extremes[points[starts]] = pick(extremes[points[starts]], pick.reduceat(current_ua, starts))

    def _points(self, extremes_ua: Floats) -> list[dict[str, float | None] | None]:
        firsts = np.arange(len(extremes_ua)) * self._fold
        middles = (firsts + np.minimum(firsts + self._fold, self._count) - 1) / 2 * self._step_us
        levels = np.maximum(extremes_ua * 1000, _MINIMAP_FLOOR_NA).tolist()
        points = [
            {"x": x, "y": None if math.isnan(y) else y} for x, y in zip(middles.tolist(), levels, strict=True)
        ]
        return [*points, *[None] * (_MINIMAP_POINTS - len(points))]

    def as_json(self) -> dict[str, Any]:
        return {
            "lastElementFoldCount": self._count % self._fold,
            "data": {
                "length": len(self._low),
                "min": self._points(self._low),
                "max": self._points(self._high),
            },
            "maxNumberOfElements": _MINIMAP_POINTS,
            "numberOfTimesToFold": self._fold,
        }


def write_ppk2(
    file: IO[bytes], trace: Trace, time_zero: float | None, progress: Progress
) -> tuple[int, float]:
    """Returns the number of samples, and their rate."""
    rate_hz = _rate_for(trace)
    count = max(round(trace.duration_s * rate_hz), 1)
    if count > _MOST_SAMPLES:
        raise InputError(
            f"As .ppk2 this would be {count:,} samples, gaps included, and the limit is {_MOST_SAMPLES:,}.",
            hint="Choose a window with --from and --to.",
            code="too_large",
        )
    metadata: dict[str, Any] = {"samplesPerSecond": int(rate_hz) if rate_hz.is_integer() else rate_hz}
    if time_zero is not None:
        metadata["startSystemTime"] = round((time_zero + trace.start_s) * 1000)
    document = {"metadata": metadata, "formatVersion": 2, "writer": "ampdiff"} | (
        {"simulated": True} if trace.info.simulated else {}
    )
    minimap, done = _Minimap(count, rate_hz), 0
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(METADATA, json.dumps(document, separators=(",", ":")))
        with archive.open(SAMPLES, "w", force_zip64=count * SAMPLE.itemsize > 2 * 10**9) as raw:
            for samples in filter(len, _samples(trace, rate_hz, count)):
                raw.write(samples.tobytes())
                minimap.add(done, samples["current"])
                done += len(samples)
                progress(done / count)
        archive.writestr(MINIMAP, json.dumps(minimap.as_json(), separators=(",", ":")))
    return count, rate_hz
