"""Files as sessions: imported for good, or into a cache so that a path can stand wherever a session does."""

import hashlib
import json
import os
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ampdiff.core.errors import AmpdiffError, InputError, UnavailableError
from ampdiff.core.meter import UNITS
from ampdiff.core.result import Result
from ampdiff.core.units import format_duration, format_si, iso_time
from ampdiff.core.version import __version__
from ampdiff.formats.capture import Capture, Progress, ReadOptions, has_valid, no_samples, quoted
from ampdiff.formats.catalog import READER_VERSION, open_capture
from ampdiff.formats.mlperf import timestamps_beside
from ampdiff.project.caveats import labelled
from ampdiff.project.project import Project
from ampdiff.project.sessions import check_name
from ampdiff.store.sessions import MANIFEST, Manifest, Rail, Session, Store, new_id
from ampdiff.store.writer import StreamWriter

RAIL = "main"
CACHE_BYTES = 2 << 30
CACHE_FILES = 100
#: How long a model's call waits for a file. The reading then goes on behind it.
PATIENCE_S = 2.5
_IN_USE_S = 600
_CACHED = "file-"
_COMMIT_SAMPLES = 1_000_000
_TOOL_HINT = "A tool gives these as import_power_trace's columns, units and rate_hz."


@dataclass
class _Import:
    """One that runs behind a model's call."""

    session_id: str
    file_name: str
    done: Future[Session] = field(default_factory=Future)
    progress: float = 0.0

    def running(self) -> str:
        return f"{self.file_name} is large, and {self.progress:.0%} read."


_running: dict[tuple[Path, str], _Import] = {}
_running_lock = threading.Lock()


def import_file(
    project: Project, typed: str, *, name: str | None = None, options: ReadOptions | None = None
) -> Result:
    path, options = project.readable_path(typed), options or project.read_options or ReadOptions()
    name = check_name(name) or _default_name(path)
    session_id = new_id()

    def work(progress: Progress) -> Session:
        return _store(project, project.store, session_id, path, name, options, progress)

    found = _run(project, f"{_fingerprint(path, options)} {name}", _Import(session_id, path.name), work)
    if isinstance(found, _Import):
        return Result(
            f"{found.running()} It becomes session {found.session_id}: ask for that in a few seconds.",
            {"session": found.session_id, "state": "importing", "progress": found.progress},
        )
    return _imported(found)


def open_file(project: Project, path: Path) -> Session:
    """A file's session in the cache, where it is neither listed nor `last`."""
    options, cache = project.read_options or ReadOptions(), _cache(project)
    session_id = _CACHED + _fingerprint(path, options)
    if cached := _from_cache(cache, session_id):
        return cached

    def work(progress: Progress) -> Session:
        session = _store(project, cache, session_id, path, path.name, options, progress)
        _trim(cache)
        return session

    try:
        return _finished(_run(project, session_id, _Import(session_id, path.name), work))
    except InputError as error:
        if not project.for_model or error.code != "ambiguous_file":
            raise
        raise InputError(error.message, hint=f"{error.hint} {_TOOL_HINT}", code=error.code) from error


def find_import(project: Project, session_id: str) -> Session | None:
    """By the id that an answer gave: a file in the cache, or an import that outlasted its call."""
    for key, running in list(_running.items()):
        if running.session_id == session_id and key[0] == project.data_folder:
            return _finished(_collect(key, running))
    return _from_cache(_cache(project), session_id) if session_id.startswith(_CACHED) else None


def source_data(session: Session) -> dict[str, Any]:
    """How a session's file was read, for an answer's data. Empty for a recording."""
    source = session.manifest.source
    return {"source": {key: value for key, value in source.items() if key != "path"}} if source else {}


def how_read(session: Session) -> list[str]:
    """The same, as a sentence."""
    if not (source := session.manifest.source):
        return []
    units = source.get("units", {})
    parts = [
        f"{role} {quoted(name)} in {units[role]}"
        if role != "time"
        else f"time {quoted(name)} as {units[role]}"
        for role, name in source.get("columns", {}).items()
    ]
    parts += [source["energy"]] if "energy" in source else []
    parts += ["decimal commas"] if "decimal" in source else []
    parts += [format_si(source["rate_hz"], "Hz") if source["rate_hz"] else "uneven times"]
    return [f"Read as {source['format']}: {', '.join(parts)}."]


def _imported(session: Session) -> Result:
    stream, manifest = session.streams[RAIL], session.manifest
    stats, source = stream.stats(stream.quantity), manifest.source or {}
    started_at = None if manifest.started_at is None else iso_time(manifest.started_at)
    named = f" ({manifest.name})" if manifest.name else ""
    summary = (
        f"Imported {labelled(Path(source['path']).name, stream.info)} as session {session.id}{named}: "
        f"{stats.samples:,} samples over {format_duration(stream.duration_s)}, "
        f"mean {format_si(stats.mean, UNITS[stream.quantity])}, start {started_at or 'unknown'}."
    )
    data: dict[str, Any] = {
        "session": session.id,
        "state": "complete",
        "name": manifest.name,
        "started_at": started_at,
    }
    figures = {"samples": stats.samples, "duration_s": stream.duration_s, "coverage": stream.coverage}
    data |= figures | source_data(session)
    return Result("\n".join([summary, *how_read(session)]), data, list(stream.info.warnings))


def _default_name(path: Path) -> str | None:
    """Never the file's whole name, which must go on meaning the file."""
    with suppress(InputError):
        return check_name(Path(path.name.removesuffix(".gz")).stem) if path.suffix else None
    return None


def _fingerprint(path: Path, options: ReadOptions) -> str:
    facts: list[object] = [os.fsdecode(path), asdict(options), READER_VERSION, __version__, time.tzname]
    for file in (path, timestamps_beside(path)) if path.name else ():
        with suppress(OSError):
            found = file.stat()
            facts.append([found.st_size, found.st_mtime_ns, found.st_ctime_ns])
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:12]


def _run(project: Project, key: str, new: _Import, work: Callable[[Progress], Session]) -> Session | _Import:
    if not project.for_model:
        with project.progress(f"Reading {new.file_name}") as progress:
            return work(progress)

    def behind() -> None:
        try:
            new.done.set_result(work(lambda share: setattr(new, "progress", share)))
        except Exception as error:
            new.done.set_exception(error)

    with _running_lock:
        running = _running.setdefault((project.data_folder, key), new)
    if running is new:
        threading.Thread(target=behind, name="import", daemon=True).start()
    return _collect((project.data_folder, key), running)


def _collect(key: tuple[Path, str], running: _Import) -> Session | _Import:
    if not wait([running.done], PATIENCE_S).done:
        return running
    _running.pop(key, None)
    return running.done.result()


def _finished(found: Session | _Import) -> Session:
    if isinstance(found, _Import):
        hint = "The reading goes on: ask again in a few seconds."
        raise UnavailableError(found.running(), hint=hint, code="still_importing")
    return found


def _store(
    project: Project,
    store: Store,
    session_id: str,
    path: Path,
    name: str | None,
    options: ReadOptions,
    progress: Progress,
) -> Session:
    parsed = 0.0

    def parsing(share: float) -> None:
        nonlocal parsed
        progress(parsed := max(parsed, share / 2))

    with open_capture(path, options, progress=parsing) as capture:
        source = {"path": str(path), "format": capture.format, "rate_hz": capture.info.rate_hz} | capture.how
        manifest = Manifest(rails=[Rail(name=RAIL)], name=name, started_at=capture.started_at, source=source)
        try:
            project.make_data_folder()
            with store.draft(session_id) as folder:
                if not _write(folder / RAIL, capture, lambda share: progress(parsed + share * (1 - parsed))):
                    raise no_samples(f"{path.name} holds no valid current or power")
                manifest.save(folder)
        except (OSError, sqlite3.Error) as error:
            raise AmpdiffError(
                f"{path.name} could not be stored in {store.folder}: {error}.",
                hint="Nothing was kept. Free some disk space, or check the folder's permissions.",
                code="store_failed",
            ) from error
    return Session(store.folder / session_id)


def _write(folder: Path, capture: Capture, progress: Progress) -> bool:
    """Returns whether any sample was valid."""
    writer = StreamWriter(folder, capture.info)
    try:
        uncommitted, valid = 0, False
        for block in capture.blocks():
            writer.append(block)
            valid = valid or has_valid(block)
            if (uncommitted := uncommitted + len(block)) >= _COMMIT_SAMPLES:
                writer.commit()
                uncommitted = 0
            progress(min(block.end_s / capture.duration_s, 1.0))
        for marker in capture.markers:
            writer.mark(marker)
        writer.describe(replace(capture.info, warnings=tuple(capture.warnings)))
        writer.close()
    except BaseException:
        writer.abandon("the import failed")
        raise
    return valid


def _cache(project: Project) -> Store:
    return Store(project.data_folder / "files")


def _from_cache(cache: Store, session_id: str) -> Session | None:
    if session := cache.get(session_id):
        with suppress(OSError):
            (session.folder / MANIFEST).touch()
    return session


def _trim(cache: Store) -> None:
    """Drop the files that were used longest ago, but none that a command may still be comparing."""
    with suppress(OSError):
        used = {session: (session.folder / MANIFEST).stat().st_mtime for session in cache.sessions()}
        size = 0
        for count, session in enumerate(sorted(used, key=used.__getitem__, reverse=True), 1):
            size += sum(file.stat().st_size for file in session.folder.rglob("*"))
            if (size > CACHE_BYTES or count > CACHE_FILES) and time.time() - used[session] > _IN_USE_S:
                cache.delete(session)
