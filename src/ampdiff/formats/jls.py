"""Joulescope's JLS v2, through the maker's own library."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyjls

from ampdiff.core.blocks import Block
from ampdiff.core.errors import InputError
from ampdiff.core.meter import UNITS, MeterInfo, Quantity
from ampdiff.formats.capture import (
    BLOCK_SAMPLES,
    ROLES,
    Capture,
    Source,
    annotations_path,
    as_samples,
    damaged,
    no_samples,
    plausible_start,
    quoted,
    stated_rate,
    too_large,
)
from ampdiff.formats.coverage import without_partial_power
from ampdiff.formats.jls_markers import (
    EPOCH_S,
    TICKS_PER_S,
    Annotation,
    annotations,
    annotations_beside,
    as_markers,
    utc_pairs,
)
from ampdiff.formats.questions import (
    ambiguous,
    choice,
)

_LETTERS = {"current": "i", "voltage": "v", "power": "p"}
_END_TAG = 0xFF
_MOST_SAMPLES = 1 << 38


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, OverflowError, KeyError) as error:
        raise damaged(error) from error


def _stated_size(path: Path) -> int:
    """Read the length in the header, which is 0 until the file is closed."""
    with path.open("rb") as file:
        return int.from_bytes(file.read(24)[16:], "little")


def _is_closed(path: Path) -> bool:
    """The writer's last acts are an end chunk, and the file's length in its header."""
    with path.open("rb") as file:
        size = file.seek(0, 2)
        file.seek(max(size - 16, 0))
        return _stated_size(path) == size and file.read(1) == bytes([_END_TAG])


def _repair_warning(path: Path) -> str:
    size, stated = path.stat().st_size, _stated_size(path)
    if size < stated:
        return f"The file was cut short, at {size:,} of {stated:,} bytes. The figures are of what is left."
    return "The recording was not closed. A repaired copy was read, which may lack its last moments."


def _repaired_copy(source: Source) -> Path:
    """The library repairs a file in place as it opens it, and may crash on one that was cut."""
    source.scratch.mkdir(parents=True, exist_ok=True)
    folder = source.resources.enter_context(tempfile.TemporaryDirectory(dir=source.scratch))
    copy = Path(shutil.copyfile(source.path, Path(folder) / "copy.jls"))
    # Newer versions "repair" a file that is cut too early by emptying its signals.
    repair = (
        "import pyjls, sys\n"
        "with pyjls.Reader(sys.argv[1]) as r: sys.exit(not any(s.length for s in r.signals.values()))"
    )
    command = [sys.executable, "-P", "-c", repair, str(copy)]
    with suppress(subprocess.TimeoutExpired):
        patience_s = 60 + copy.stat().st_size / 1e7
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=patience_s)
        if done.returncode == 0 and _is_closed(copy):
            return copy
    raise damaged("it was cut short, and Joulescope's library cannot repair it")


def read(source: Source) -> Capture:
    path, warnings = source.path, []
    if path.name.endswith(".anno.jls"):
        hint = f"Give {quoted(path.name.replace('.anno', ''))}, and these are read with it."
        raise InputError("It holds only a recording's markers.", hint=hint, code="no_samples")
    if not _is_closed(path):
        path = _repaired_copy(source)
        warnings.append(_repair_warning(source.path))
    with _parsing():
        reader = source.resources.enter_context(pyjls.Reader(str(path)))
        signals = _signals(reader, source.options.columns.get("series"))
    main = signals.get("current_a") or signals["power_w"]
    rate_hz = stated_rate(main.sample_rate)
    if main.length > _MOST_SAMPLES:
        raise too_large("Its length", f"{_MOST_SAMPLES:,} samples")
    for quantity, signal in list(signals.items()):
        if signal.sample_rate != main.sample_rate:
            warnings.append(f"The {signals.pop(quantity).name} was left out: it has another sample rate.")

    def blocks() -> Iterator[Block]:
        for first in range(0, main.length, BLOCK_SAMPLES):
            start, count = main.sample_id_offset + first, min(BLOCK_SAMPLES, main.length - first)
            columns: dict[str, Any] = {
                q: _samples(reader, signal, start, count) for q, signal in signals.items()
            }
            yield Block(start_s=first / rate_hz, interval_s=1 / rate_hz, **columns)

    pairs = utc_pairs(reader, main)
    found = annotations(reader, main) + _beside(annotations_path(source.path), pairs, rate_hz, warnings)
    capture = Capture(
        info=MeterInfo(model="Joulescope .jls", quantities=tuple(signals), rate_hz=rate_hz),
        duration_s=main.length / rate_hz,
        blocks=blocks,
        how={
            "columns": {ROLES[quantity]: signal.name for quantity, signal in signals.items()},
            "units": {ROLES[quantity]: UNITS[quantity] for quantity in signals},
        },
        started_at=_start(pairs, rate_hz),
        markers=as_markers(found, main.length, rate_hz),
        warnings=warnings,
    )
    # Each signal is stored by itself, so a cut or a lost packet may take one and spare another.
    return without_partial_power(capture, source.progress)


def _signals(reader: Any, series: str | None) -> dict[Quantity, Any]:
    """Those of one instrument."""
    by_source: dict[int, dict[Quantity, Any]] = {}
    for signal in reader.signals.values():
        for quantity, name in ROLES.items():
            named = signal.name.lower() in (name, _LETTERS[name]) and signal.units in ("", UNITS[quantity])
            if named and signal.length > 0 and signal.data_type in (pyjls.DataType.F32, pyjls.DataType.F64):
                by_source.setdefault(signal.source_id, {})[quantity] = signal
    sources = reader.sources
    by_name = {
        f"{sources[source_id].serial_number if source_id in sources else source_id}": signals
        for source_id, signals in by_source.items()
        if signals.keys() - {"voltage_v"}
    }
    if not by_name:
        raise no_samples("it has no current or power signal")
    if series is None and len(by_name) == 1:
        return next(iter(by_name.values()))
    if series in by_name:
        return by_name[series]
    known = f"Choose by serial number with --column series=NUMBER: {', '.join(map(quoted, by_name))}."
    if series is None:
        raise ambiguous("It holds several instruments.", known, choice("series", next(iter(by_name))))
    raise InputError(f"It holds no instrument {quoted(series)}.", hint=known)


def _samples(reader: Any, signal: Any, start: int, count: int) -> Any:
    """Signals need not begin or end together."""
    values = np.full(count, np.nan, np.float32)
    first = start - signal.sample_id_offset
    low, high = max(first, 0), min(first + count, signal.length)
    if low < high:
        with _parsing():
            values[low - first : high - first] = as_samples(reader.fsr(signal.signal_id, low, high - low))
    return values


def _start(pairs: list[tuple[int, int]], rate_hz: float) -> float | None:
    if not pairs or not pairs[0][1]:
        return None
    sample, ticks = pairs[0]
    return plausible_start(EPOCH_S + ticks / TICKS_PER_S - sample / rate_hz)


def _beside(
    path: Path, pairs: list[tuple[int, int]], rate_hz: float, warnings: list[str]
) -> list[Annotation]:
    if not path.is_file():
        return []
    # The library would repair an unclosed file in place.
    with suppress(RuntimeError, ValueError, OSError):
        if pairs and _is_closed(path):
            with pyjls.Reader(str(path)) as notes:
                return annotations_beside(notes, pairs, rate_hz)
    cause = "it is damaged" if pairs else "the recording does not say when it was made"
    warnings.append(f"The markers in {quoted(path.name)} were left out: {cause}.")
    return []
