"""Writes a window of a session to a file that other programs read."""

import codecs
import gzip
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from ampdiff.answers.base import ABSENT, Absent
from ampdiff.answers.files import Exported
from ampdiff.core.errors import InputError
from ampdiff.core.notes import Amount, Note, note, verbatim
from ampdiff.core.trace import Trace
from ampdiff.findings.caveats import labels_of, output_notices
from ampdiff.findings.totals import only_trace
from ampdiff.formats.capture import Progress
from ampdiff.project.context import Context
from ampdiff.project.sessions import find_session
from ampdiff.render.replacing import spare_capture
from ampdiff.system.files import move

_SPREADSHEET_ROWS = 1_048_575
_FEWEST_ROWS, _MOST_AVERAGED_ROWS = 5, 10_000_000
_FORMATS = {
    ".csv": "csv",
    ".csv.gz": "csv",
    ".parquet": "parquet",
    ".jsonl": "jsonl",
    ".jsonl.gz": "jsonl",
    ".ndjson": "jsonl",
    ".ppk2": "ppk2",
}


@dataclass(frozen=True)
class _Contents:
    rows: int
    caveats: list[Note]
    averaged: bool = False
    rate_hz: float | Absent = ABSENT


def export(
    context: Context,
    reference: str,
    path: Path,
    *,
    meter: str | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    max_rows: int | None = None,
    overwrite: bool = False,
) -> Exported:
    """The format follows from the name. With `max_rows`, a longer window is averaged down to fit."""
    kind = next((kind for suffix, kind in _FORMATS.items() if path.name.lower().endswith(suffix)), None)
    if kind is None:
        raise InputError(
            f"{path.name!r} names no format.", hint=f"End the name in one of: {', '.join(_FORMATS)}."
        )
    if max_rows is not None and (kind == "ppk2" or not _FEWEST_ROWS <= max_rows <= _MOST_AVERAGED_ROWS):
        hint = f"Give {_FEWEST_ROWS} to {_MOST_AVERAGED_ROWS:,}, for CSV, Parquet or JSON Lines."
        raise InputError(f"--max-rows {max_rows} cannot be used here.", hint=hint)
    session = find_session(context, reference)
    if str(path.resolve()) == (session.manifest.source or {}).get("path"):
        raise InputError(f"{path.name} is the file that this was read from.", hint="Choose another name.")
    name, trace = only_trace(session, meter, start_s, end_s)
    if not trace.stats("current_a" if kind == "ppk2" else trace.quantity):
        lacks = "current, which is all that a .ppk2 holds" if kind == "ppk2" else "samples"
        raise InputError(
            f"That window has no {lacks}.", hint="Choose another window or format.", code="no_samples"
        )
    if not overwrite:
        spare_capture(path, context.caller.confirm)
    with context.caller.progress(f"Writing {path.name}") as progress, _replacing(path) as file:
        if kind == "ppk2":
            written = _ppk2(file, trace, session.manifest.started_at, progress)
        else:
            written = _table(file, kind, trace, session.manifest.started_at, max_rows, progress)
    return Exported(
        session=session.id,
        path=str(path.resolve()),
        format=kind,
        duration_s=trace.duration_s,
        rows=written.rows,
        averaged=written.averaged,
        rate_hz=written.rate_hz,
        label=session.label,
        typed_path=str(path),
        notices=output_notices({name: trace.output}),
        caveats=(*written.caveats, *verbatim(trace.info.warnings)),
        labels=labels_of([trace]),
    )


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A failed export leaves what was there before."""
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                if path.suffix.lower() == ".gz":
                    # Archivers unpack it under the name in its header, which must not be the draft's.
                    with gzip.GzipFile(path.name, "wb", 3, file) as packed:
                        yield cast(IO[bytes], packed)
                else:
                    yield file
            move(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        hint = "Check the folder and the free disk, and close the file in other programs."
        raise InputError(f"{path} cannot be written: {error.strerror or error}.", hint=hint) from error


def _table(
    file: IO[bytes],
    kind: str,
    trace: Trace,
    time_zero: float | None,
    max_rows: int | None,
    progress: Progress,
) -> _Contents:
    from ampdiff.formats import table_writers
    from ampdiff.formats.export_rows import MOST_MARKERS_A_ROW, ExportRows

    warnings = []
    if not trace.has_samples:
        max_rows = max_rows or _SPREADSHEET_ROWS
        warnings.append(note("only_summaries"))
    elif max_rows and _fits(trace, max_rows):
        max_rows = None
    rows = ExportRows(trace, time_zero, max_rows)

    def batches() -> Iterator[Any]:
        for batch in rows.batches():
            yield batch
            progress((batch["time_s"][-1].as_py() - trace.start_s) / trace.duration_s)

    writers = {
        "csv": table_writers.write_csv,
        "parquet": table_writers.write_parquet,
        "jsonl": table_writers.write_json_lines,
    }
    if kind == "csv" and not all(marker.label.isascii() for marker in trace.markers()):
        file.write(codecs.BOM_UTF8)  # Without it, Excel reads the labels in a local code page.
    writers[kind](file, rows.schema, batches())
    if kind == "csv" and rows.rows > _SPREADSHEET_ROWS:
        warnings.append(note("beyond_spreadsheet", rows=_SPREADSHEET_ROWS))
    if rows.markers_left_out:
        warnings.append(note("markers_left_out", count=rows.markers_left_out, most=MOST_MARKERS_A_ROW))
    return _Contents(rows.rows, warnings, averaged=max_rows is not None)


def _fits(trace: Trace, max_rows: int) -> bool:
    rows = 2  # for a gap at either end
    return all((rows := rows + len(block)) <= max_rows for block in trace.blocks())


def _ppk2(file: IO[bytes], trace: Trace, time_zero: float | None, progress: Progress) -> _Contents:
    from ampdiff.formats.ppk2_writer import write_ppk2

    if not trace.has_samples:
        raise InputError("Only summaries were kept of this session.", hint="Export it as CSV or Parquet.")
    count, rate_hz = write_ppk2(file, trace, time_zero, progress)
    warnings = []
    if volts := trace.stats("voltage_v"):
        warnings.append(note("ppk2_has_no_voltage", voltage_v=volts.mean))
    if trace.markers():
        warnings.append(note("ppk2_has_no_markers"))
    current = trace.stats("current_a")
    if abs(current.covered_s * rate_hz / max(current.samples, 1) - 1) > 0.01:
        warnings.append(note("ppk2_has_even_rate", rate=Amount(rate_hz, "Hz")))
    return _Contents(count, warnings, rate_hz=rate_hz)
