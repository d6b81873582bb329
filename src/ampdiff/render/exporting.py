"""Writes a window of a session to a file that other programs read."""

import codecs
import gzip
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from ampdiff.core.errors import InputError
from ampdiff.core.result import Result
from ampdiff.core.trace import Trace
from ampdiff.core.units import counted, format_duration, format_si
from ampdiff.findings.analyzing import session_traces
from ampdiff.formats.capture import Progress
from ampdiff.project.caveats import labelled, output_notice
from ampdiff.project.project import Project
from ampdiff.project.sessions import find_session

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


def export(
    project: Project,
    reference: str,
    path: Path,
    *,
    meter: str | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    max_rows: int | None = None,
) -> Result:
    """The format follows from the name. With `max_rows`, a longer window is averaged down to fit."""
    kind = next((kind for suffix, kind in _FORMATS.items() if path.name.lower().endswith(suffix)), None)
    if kind is None:
        raise InputError(
            f"{path.name!r} names no format.", hint=f"End the name in one of: {', '.join(_FORMATS)}."
        )
    if max_rows is not None and (kind == "ppk2" or not _FEWEST_ROWS <= max_rows <= _MOST_AVERAGED_ROWS):
        hint = f"Give {_FEWEST_ROWS} to {_MOST_AVERAGED_ROWS:,}, for CSV, Parquet or JSON Lines."
        raise InputError(f"--max-rows {max_rows} cannot be used here.", hint=hint)
    session = find_session(project, reference)
    if str(path.resolve()) == (session.manifest.source or {}).get("path"):
        raise InputError(f"{path.name} is the file that this was read from.", hint="Choose another name.")
    traces = session_traces(session, meter, start_s, end_s)
    if len(traces) > 1:
        raise InputError(
            f"{session.label} has several rails.", hint=f"Choose with --meter: {', '.join(traces)}."
        )
    name, trace = next(iter(traces.items()), ("", None))
    if trace is None or not trace.stats("current_a" if kind == "ppk2" else trace.quantity):
        lacks = "current, which is all that a .ppk2 holds" if kind == "ppk2" else "samples"
        raise InputError(
            f"That window has no {lacks}.", hint="Choose another window or format.", code="no_samples"
        )
    with project.progress(f"Writing {path.name}") as progress, _replacing(path) as file:
        if kind == "ppk2":
            data, warnings = _ppk2(file, trace, session.manifest.started_at, progress)
        else:
            data, warnings = _table(file, kind, trace, session.manifest.started_at, max_rows, progress)
    what = counted(
        data["rows"], "sample" if kind == "ppk2" else "averaged row" if data["averaged"] else "row"
    )
    return Result(
        f"{output_notice(name, trace.output)}Wrote {format_duration(trace.duration_s)} of "
        f"{labelled(session.label, trace.info)} to {path}: {what}.",
        {"session": session.id, "path": str(path.resolve()), "format": kind, "duration_s": trace.duration_s}
        | data,
        [*warnings, *trace.info.warnings],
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
            draft.replace(path)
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
) -> tuple[dict[str, Any], list[str]]:
    from ampdiff.formats import table_writers
    from ampdiff.formats.export_rows import MOST_MARKERS_A_ROW, ExportRows

    warnings = []
    if not trace.has_samples:
        max_rows = max_rows or _SPREADSHEET_ROWS
        warnings.append("Only summaries were kept of this session, so the rows are averages.")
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
        warnings.append(
            f"A spreadsheet shows only {_SPREADSHEET_ROWS:,} rows: pass --max-rows 1000000 to fit one."
        )
    if rows.markers_left_out:
        left_out = counted(rows.markers_left_out, "marker")
        warnings.append(f"Left out {left_out}: a row holds at most {MOST_MARKERS_A_ROW}.")
    return {"rows": rows.rows, "averaged": max_rows is not None}, warnings


def _fits(trace: Trace, max_rows: int) -> bool:
    rows = 2  # for a gap at either end
    return all((rows := rows + len(block)) <= max_rows for block in trace.blocks())


def _ppk2(
    file: IO[bytes], trace: Trace, time_zero: float | None, progress: Progress
) -> tuple[dict[str, Any], list[str]]:
    from ampdiff.formats.ppk2_writer import write_ppk2

    if not trace.has_samples:
        raise InputError("Only summaries were kept of this session.", hint="Export it as CSV or Parquet.")
    count, rate_hz = write_ppk2(file, trace, time_zero, progress)
    warnings = []
    if volts := trace.stats("voltage_v"):
        warnings.append(f"A .ppk2 holds no voltage: read it with --voltage {volts.mean:.4g} to get power.")
    if trace.markers():
        warnings.append("A .ppk2 holds no markers.")
    current = trace.stats("current_a")
    if abs(current.covered_s * rate_hz / max(current.samples, 1) - 1) > 0.01:
        warnings.append(
            f"A .ppk2 has one even rate, so the samples were spread over {format_si(rate_hz, 'Hz')}."
        )
    return {"rows": count, "averaged": False, "rate_hz": rate_hz}, warnings
