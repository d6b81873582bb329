"""Nordic's `.ppk2`: a zip of metadata, 6 bytes a sample, and an overview for the app."""

import json
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ampdiff.core.blocks import Block
from ampdiff.core.meter import MeterInfo
from ampdiff.formats import nordic
from ampdiff.formats.capture import (
    BLOCK_SAMPLES,
    LAST_SAMPLE_CUT,
    Capture,
    Source,
    as_samples,
    check_unpacked_size,
    damaged,
    no_samples,
    plausible_start,
    stated_rate,
)

#: The current is in microamperes. The two fields differ in byte order.
SAMPLE = np.dtype([("current", "<f4"), ("logic", ">u2")])
METADATA, SAMPLES, MINIMAP = "metadata.json", "session.raw", "minimap.raw"
_MOST_METADATA_BYTES = 1 << 20
#: What Nordic's app stores for a sample that it lost, with every line low.
LOST_UA = np.float32(0.2)
_ALL_LOW = 0x5555


def digital_bits(words: NDArray[np.uint16]) -> NDArray[np.uint8]:
    """A line has two bits: 1 is low, 2 high, and 3 both within the sample, which counts as high."""
    high = (words.astype(np.int32) >> 1) & 0x5555
    for shift, mask in ((1, 0x3333), (2, 0x0F0F), (4, 0x00FF)):
        high = (high | high >> shift) & mask
    return high.astype(np.uint8)


def logic_words(bits: NDArray[np.uint8]) -> NDArray[np.uint16]:
    spread = bits.astype(np.int32)
    for shift, mask in ((4, 0x0F0F), (2, 0x3333), (1, 0x5555)):
        spread = (spread | spread << shift) & mask
    return (spread + _ALL_LOW).astype(np.uint16)


def _metadata(archive: zipfile.ZipFile) -> dict[str, Any]:
    try:
        with archive.open(METADATA) as file:
            document = json.loads(file.read(_MOST_METADATA_BYTES))
        return dict(document["metadata"]) | {key: document.get(key) for key in ("simulated", "writer")}
    except (KeyError, ValueError, TypeError, RuntimeError) as error:
        raise damaged(f"it has no readable {METADATA}") from error


def read(source: Source) -> Capture:
    archive = source.resources.enter_context(zipfile.ZipFile(source.path))
    metadata, member = _metadata(archive), archive.getinfo(SAMPLES)
    rate_hz = stated_rate(metadata.get("samplesPerSecond"))
    check_unpacked_size(member.file_size)
    if member.flag_bits & 1:
        raise damaged("its samples are encrypted")
    count, left_over = divmod(member.file_size, SAMPLE.itemsize)
    if not count:
        raise no_samples("the recording is empty")
    warnings = [LAST_SAMPLE_CUT] if left_over else []

    def blocks() -> Iterator[Block]:
        floor = nordic.Floor()
        with archive.open(member) as file:
            for first in range(0, count, BLOCK_SAMPLES):
                size = min(BLOCK_SAMPLES, count - first) * SAMPLE.itemsize
                if len(data := file.read(size)) < size:
                    raise damaged("its samples stop early")
                samples = np.frombuffer(data, SAMPLE)
                current, words = as_samples(samples["current"], 1e-6), samples["logic"].astype(np.uint16)
                floor.add(current)
                filled = (samples["current"] == LOST_UA) & (words == _ALL_LOW)
                if lost := nordic.lost_runs(filled, current, exact=True):
                    warnings[:] = dict.fromkeys([*warnings, nordic.LOST_WARNING])
                for start, stop in lost:
                    current[start:stop] = np.nan
                yield Block(
                    start_s=first / rate_hz,
                    interval_s=1 / rate_hz,
                    current_a=current,
                    digital=digital_bits(words),
                )
        if metadata["writer"] != "ampdiff":
            warnings[:] = dict.fromkeys([*warnings, *floor.warnings(rate_hz)])

    start_ms = metadata.get("startSystemTime")
    info = MeterInfo(
        model="Nordic .ppk2",
        quantities=("current_a",),
        rate_hz=rate_hz,
        digital_lines=8,
        simulated=metadata["simulated"] is True,
    )
    return Capture(
        info=info if metadata["writer"] == "ampdiff" else nordic.as_the_app_stores(info),
        duration_s=count / rate_hz,
        blocks=blocks,
        how={"units": {"current": "uA"}},
        started_at=plausible_start(
            start_ms / 1000 if isinstance(start_ms, int | float) and abs(start_ms) < 1e15 else None
        ),
        warnings=warnings,
    )
