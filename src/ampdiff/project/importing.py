"""Files as sessions: imported for good, or into a cache so that a path can stand wherever a session does."""

import hashlib
import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ampdiff.answers.files import Importing
from ampdiff.core.errors import AmpdiffError, InputError, UnavailableError
from ampdiff.core.notes import Note, note
from ampdiff.core.version import __version__
from ampdiff.formats.ahead import ahead
from ampdiff.formats.capture import (
    Capture,
    Progress,
    ReadOptions,
    annotations_path,
    has_valid,
    no_samples,
    quoted,
    without_read_flags,
)
from ampdiff.formats.catalog import READER_VERSION, open_capture
from ampdiff.formats.mlperf import timestamps_beside
from ampdiff.formats.questions import QuestionError
from ampdiff.project.context import Context
from ampdiff.project.names import check_name
from ampdiff.project.project import Project
from ampdiff.project.tasks import Task, forget, named_task, start_once
from ampdiff.store.sessions import MANIFEST, Manifest, Rail, Session, Store, new_id
from ampdiff.store.writer import StreamWriter
from ampdiff.system.quoting import for_shell

RAIL = "main"
CACHE_BYTES = 2 << 30
CACHE_FILES = 100
#: A file up to this size is read in a moment.
_SMALL_BYTES = 5_000_000
_IN_USE_S = 600
_CACHED = "file-"
_COMMIT_SAMPLES = 1_000_000
_TOOL_HINT = "A tool gives these as import_power_trace's columns, units, rate_hz and shunt_ohm."


def import_file(
    context: Context, typed: str, options: ReadOptions, name: str | None = None
) -> Session | Importing:
    project = context.project
    path = context.readable_path(typed)
    name = check_name(name) or _default_name(path)
    session_id = new_id()

    def work(progress: Progress) -> Session:
        return _store(project, project.store, session_id, path, name, options, progress)

    with _whole_command(context, "import", path, options):
        found = _read(context, path, f"{_fingerprint(path, options)} {name}", session_id, work)
    if isinstance(found, Task):
        return Importing(session=found.name, progress=found.progress, file_name=path.name)
    return found


def open_file(context: Context, path: Path) -> Session:
    """Give a file's session in the cache, where it is neither listed nor `last`."""
    options = context.caller.read_options or ReadOptions()
    cache = _cache(context.project)
    session_id = _CACHED + _fingerprint(path, options)
    if cached := _from_cache(cache, session_id):
        return cached

    def work(progress: Progress) -> Session:
        session = _store(context.project, cache, session_id, path, path.name, options, progress)
        _trim(cache)
        return session

    with _whole_command(context, "analyze", path, options):
        return _finished(_read(context, path, session_id, session_id, work), path.name)


@contextmanager
def _whole_command(context: Context, command: str, path: Path, options: ReadOptions) -> Iterator[None]:
    """End a question about a file with a command that has every flag it needs, and those already given.

    It is the command that was typed. For a script, it is `command` on this file.
    """
    try:
        yield
    except QuestionError as error:
        hint = error.hint
        if error.needs:
            shown = os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
            words = without_read_flags(context.caller.typed) or [command, shown]
            flags = [word for need in error.needs for word in (need.flag, need.shown)]
            given = options.before(error.needs).flags()
            blanks = ", with your answers for the capitals" if any(n.trial for n in error.needs) else ""
            hint += f" In all{blanks}: {for_shell(['ampdiff', *words, *given, *flags])}"
        model_hint = f"{error.hint} {_TOOL_HINT}"
        raise InputError(error.message, hint=hint, code=error.code, model_hint=model_hint) from error


def find_import(context: Context, session_id: str) -> Session | None:
    """Find by the id that an answer gave: a file in the cache, or an import that outlasted its call."""
    if session_id and (task := named_task(session_id)):
        return _finished(_collect(context, task), session_id)
    return _from_cache(_cache(context.project), session_id) if session_id.startswith(_CACHED) else None


def source_of(session: Session) -> dict[str, Any]:
    """Say how a session's file was read. It is empty for a recording."""
    return {key: value for key, value in (session.manifest.source or {}).items() if key != "path"}


def how_read(source: dict[str, Any]) -> Note:
    units = source.get("units", {})
    return note(
        "how_read",
        format=source["format"],
        columns=tuple((role, quoted(name), units[role]) for role, name in source.get("columns", {}).items()),
        energy=source.get("energy"),
        decimal_commas="decimal" in source,
        rate_hz=source["rate_hz"],
        shunt_ohm=source.get("shunt_ohm"),
    )


def _default_name(path: Path) -> str | None:
    """Never the file's whole name, which must go on meaning the file."""
    with suppress(InputError):
        return check_name(Path(path.name.removesuffix(".gz")).stem) if path.suffix else None
    return None


def _fingerprint(path: Path, options: ReadOptions) -> str:
    facts: list[object] = [os.fsdecode(path), asdict(options), READER_VERSION, __version__, time.tzname]
    for file in (path, timestamps_beside(path), annotations_path(path)) if path.name else ():
        with suppress(OSError):
            found = file.stat()
            facts.append([found.st_size, found.st_mtime_ns, found.st_ctime_ns])
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:12]


def _read(
    context: Context, path: Path, key: str, session_id: str, work: Callable[[Progress], Session]
) -> Session | Task[Session]:
    """Give the session or, once the caller's time is up, the task that goes on reading it."""
    if context.deadline is None:
        # On this thread, where Ctrl-C ends the reading and clears it away.
        with context.caller.progress(f"Reading {path.name}") as progress:
            return work(progress)
    is_small = path.is_file() and path.stat().st_size <= _SMALL_BYTES
    task = Task(work, name=session_id, small=is_small)
    # A failure that came after the last call is still owed to the caller.
    return _collect(context, start_once((context.project.data_folder, key), task, retry=False))


def _collect(context: Context, task: Task[Session]) -> Session | Task[Session]:
    try:
        session = task.outcome(context.deadline)
    except Exception:
        forget(task)
        raise
    if session is None:
        return task
    forget(task)
    return session


def _finished(found: Session | Task[Session], name: str) -> Session:
    if isinstance(found, Task):
        hint = "The reading goes on: ask again in a few seconds."
        raise UnavailableError(
            f"{name} is large, and {found.progress:.0%} read.", hint=hint, code="still_importing"
        )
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
                # Only ampdiff reads the cache, so its samples need not move into Parquet files.
                writer = StreamWriter(folder / RAIL, capture.info, sealed=not session_id.startswith(_CACHED))
                if not _write(writer, capture, lambda share: progress(parsed + share * (1 - parsed))):
                    raise no_samples(f"{path.name} holds no valid current or power")
                manifest.save(folder)
        except (OSError, sqlite3.Error) as error:
            raise AmpdiffError(
                f"{path.name} could not be stored in {store.folder}: {error}.",
                hint="Nothing was kept. Free some disk space, or check the folder's permissions.",
                code="store_failed",
            ) from error
    return Session(store.folder / session_id)


def _write(writer: StreamWriter, capture: Capture, progress: Progress) -> bool:
    """Returns whether any sample was valid."""
    try:
        uncommitted, valid = 0, False
        with ahead(capture.blocks()) as blocks:
            for block in blocks:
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
