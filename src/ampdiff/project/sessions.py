"""Finding, listing, pinning and deleting sessions."""

import difflib
import time
from typing import Any

from ampdiff.core.errors import InputError
from ampdiff.core.files import write_atomically
from ampdiff.core.meter import UNITS
from ampdiff.core.result import Result
from ampdiff.core.units import format_duration, format_si, iso_time
from ampdiff.project.project import Project
from ampdiff.store.sessions import Session

RESERVED_NAMES = ("last", "previous", "baseline")
#: A line for each pinned session: its id, and the Unix time.
_PINS = "baseline"
_LONGEST_NAME = 100
_POOR_COVERAGE = 0.9


def check_name(name: str | None) -> str | None:
    if name is not None and (
        not 0 < len(name) <= _LONGEST_NAME or name in RESERVED_NAMES or not name.isprintable()
    ):
        hint = f"Use 1 to {_LONGEST_NAME} printable characters, other than {', '.join(RESERVED_NAMES)}."
        raise InputError(f"{name[:_LONGEST_NAME]!r} cannot name a session.", hint=hint)
    return name


def find_session(project: Project, reference: str) -> Session:
    """By id, by name (the newest that has it), as `last`, `previous` or `baseline`, or as a file's path."""
    if reference == "baseline":
        if (pinned := baseline(project)) is None:
            names = ", ".join(session.label for session in project.store.sessions()[:5])
            hint = f"Call again with a session's own name, such as: {names}. " * bool(names)
            hint += "To pin one, run `ampdiff baseline SESSION`."
            raise InputError("No baseline is pinned.", hint=hint, code="unknown_session")
        return pinned
    if (session := project.store.get(reference)) is not None:
        return session
    sessions = project.store.sessions()
    recent = dict(zip(("last", "previous"), sessions, strict=False))
    if found := recent.get(reference) or next((s for s in sessions if s.manifest.name == reference), None):
        return found
    from ampdiff.project.importing import find_import, open_file

    if found := find_import(project, reference):
        return found
    if reference and reference not in RESERVED_NAMES and (path := project.readable_path(reference)).exists():
        return open_file(project, path)
    raise InputError(
        f"There is no session or file {reference[:200]!r}.",
        hint=_likely(reference, sessions),
        code="unknown_session",
    )


def _likely(reference: str, sessions: list[Session]) -> str:
    labels = list(dict.fromkeys(session.label for session in sessions))
    if not labels:
        return "Record or import one, or give a file's path."
    typed = reference[:_LONGEST_NAME].casefold()
    near = [label for label in labels if typed and typed in label.casefold()]
    if near := near[:3] or difflib.get_close_matches(typed, labels, 3, 0.8):
        return f"Did you mean {' or '.join(near)}?"
    return f"The newest sessions are: {', '.join(labels[:5])}."


def stored_session(project: Project, reference: str) -> Session:
    """As `find_session`, for what cannot be done to a mere file."""
    session = find_session(project, reference)
    if session.folder.parent != project.store.folder:
        raise InputError(
            f"{reference} is a file, not a session.", hint="Import it first, with `ampdiff import`."
        )
    return session


def recording_sessions(project: Project) -> list[Session]:
    return _recording(project.store.sessions())


def _recording(sessions: list[Session]) -> list[Session]:
    return [session for session in sessions if session.may_be_recording() and session.is_recording()]


def pins(project: Project) -> dict[str, float]:
    """When each session was pinned, the latest first. Each mode is judged against the last that was pinned in it."""
    path = project.data_folder / _PINS
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return {session: float(at or 0) for session, _, at in (line.partition(" ") for line in lines if line)}


def baseline(project: Project) -> Session | None:
    return next(map(project.store.get, pins(project)), None)


def pin_baseline(project: Project, reference: str) -> Result:
    session = stored_session(project, reference)
    earlier = [f"{other} {at}" for other, at in pins(project).items() if other != session.id]
    write_atomically(project.make_data_folder() / _PINS, "\n".join([f"{session.id} {time.time()}", *earlier]))
    return Result(f"The baseline is now {session.label}.", {"session": session.id})


def delete_session(project: Project, reference: str) -> Result:
    try:
        session = stored_session(project, reference)
    except InputError as error:
        if error.code != "damaged_session" or not project.store.has(reference):
            raise
        project.store.delete_by_id(reference)
        return Result(f"Deleted the damaged session {reference}.", {"session": reference})
    if session.is_recording():
        raise InputError(f"{session.label} is still recording.", hint="Stop it first, with `ampdiff stop`.")
    project.store.delete(session)
    return Result(f"Deleted session {session.label}.", {"session": session.id})


def list_sessions(project: Project, limit: int = 8) -> Result:
    sessions = project.store.sessions()
    if not sessions:
        return Result("There are no sessions yet.", {"sessions": [], "total": 0})
    shown = sessions[:limit] + _recording(sessions[limit:])
    rows, lines = zip(*map(_entry, shown), strict=True)
    lines = (lines[0] + " (the newest)" * (project.for_model and len(lines) > 1), *lines[1:])
    heading = f"{len(shown)} of {len(sessions)} sessions" if len(shown) < len(sessions) else "Sessions"
    lines += (
        "For a session's sleep current or other figures, call analyze_power_session.",
    ) * project.for_model
    return Result(
        "\n".join([f"{heading}, newest first:", *lines]), {"sessions": list(rows), "total": len(sessions)}
    )


def _entry(session: Session) -> tuple[dict[str, Any], str]:
    manifest = session.manifest
    row: dict[str, Any] = {
        "session": session.id,
        "name": manifest.name,
        "started_at": None if manifest.started_at is None else iso_time(manifest.started_at),
        "meters": [rail.name for rail in manifest.rails],
    }
    try:
        row |= {"state": session.state, "duration_s": session.duration_s}
        facts = [session.state, format_duration(session.duration_s)]
        for name, stream in list(session.streams.items())[:2]:
            if not (stats := stream.stats(stream.quantity)):
                facts.append(f"{name} no samples")
                continue
            mean = format_si(stats.mean, UNITS[stream.quantity], digits=3)
            output = stream.output
            caveats = [
                "simulated" * stream.info.simulated,
                f"output {output}" * (output in ("off", "unknown")),
            ]
            caveats += [f"coverage {stream.coverage:.0%}" * (stream.coverage < _POOR_COVERAGE)]
            facts.append(f"{name} averaged {mean} ({', '.join(filter(None, caveats))})".removesuffix(" ()"))
    except InputError:
        row |= {"state": "interrupted", "duration_s": None}
        facts = ["damaged"]
    return row, f"{session.id}{f' {manifest.name!r}' if manifest.name else ''}: {', '.join(facts)}"
