"""Finding sessions."""

import difflib
from contextlib import suppress

from ampdiff.core.errors import InputError
from ampdiff.project.context import Context
from ampdiff.project.importing import find_import, open_file
from ampdiff.project.names import LONGEST_NAME, RESERVED_NAMES
from ampdiff.project.pins import pins
from ampdiff.project.project import Project
from ampdiff.project.windows import split_window, window_of
from ampdiff.store.sessions import Session, is_id


def find_session(context: Context, reference: str) -> Session:
    """Find it by id, by name (the newest that has it), as `last`, `previous` or `baseline`, or as a file's path.

    Any of those may end in `@FROM..TO`, for a window.
    """
    try:
        return _with_line_names(context.project, _whole_session(context, reference))
    except InputError as error:
        if error.code != "unknown_session" or (window := split_window(reference)) is None:
            raise
    name, start, end = window
    return window_of(_with_line_names(context.project, _whole_session(context, name)), start, end)


def _with_line_names(project: Project, session: Session) -> Session:
    """Where a session kept no names for its digital lines, take today's. A file is taken to be the one meter's."""
    if project.config_path is None:
        return session
    with suppress(InputError):
        named = {name: meter.settings.digital for name, meter in project.config.meters.items()}
        named = {name: lines for name, lines in named.items() if lines}
        for rail, stream in session.streams.items() if named else ():
            meter = next(iter(named)) if session.manifest.source and len(named) == 1 else rail
            stream.line_names = stream.line_names or {str(k): v for k, v in named.get(meter, {}).items()}
    return session


def _whole_session(context: Context, reference: str) -> Session:
    project = context.project
    if reference == "baseline":
        if (pinned := next((project.store.get(pin.session_id) for pin in pins(project)), None)) is None:
            hint = "To pin one, run `ampdiff baseline SESSION`."
            if names := ", ".join(session.label for session in project.store.sessions()[:5]):
                hint = f"Give a session's own name, such as: {names}. {hint}"
            raise InputError("No baseline is pinned.", hint=hint, code="unknown_session")
        return pinned
    if (session := project.store.salvage(reference)) is not None:
        return session
    # With the damaged ones, or `last` would quietly be an older session.
    sessions = project.store.every()
    recent = dict(zip(("last", "previous"), sessions, strict=False))
    if found := recent.get(reference) or next((s for s in sessions if s.manifest.name == reference), None):
        found.refuse_newer()
        return found
    if found := find_import(context, reference):
        return found
    if reference and reference not in RESERVED_NAMES and (path := context.readable_path(reference)).exists():
        return open_file(context, path)
    raise InputError(
        f"There is no session or file {reference[:200]!r}.",
        hint=_likely(reference, sessions),
        code="unknown_session",
    )


def _likely(reference: str, sessions: list[Session]) -> str:
    labels = list(dict.fromkeys(session.label for session in sessions))
    if not labels:
        return "Record or import one, or give a file's path."
    if is_id(reference):
        # The id nearest to it is another run's.
        return "It may have been deleted. `ampdiff sessions` lists those that are left."
    typed = reference[:LONGEST_NAME].casefold()
    near = [label for label in labels if typed and typed in label.casefold()]
    if near := near[:3] or difflib.get_close_matches(typed, labels, 3, 0.8):
        return f"Did you mean {' or '.join(near)}?"
    return f"The newest sessions are: {', '.join(labels[:5])}."


def stored_session(context: Context, reference: str) -> Session:
    """Do as `find_session`, for what cannot be done to a mere file."""
    session = find_session(context, reference)
    if session.suffix:
        hint = "Name the whole session. To keep a window as a session of its own, export it and import that."
        raise InputError(f"{session.label} is only a window.", hint=hint)
    if session.folder.parent != context.project.store.folder:
        raise InputError(
            f"{reference} is a file, not a session.", hint="Import it first, with `ampdiff import`."
        )
    return session


def recording_sessions(project: Project) -> list[Session]:
    return those_recording(project.store.every())


def those_recording(sessions: list[Session]) -> list[Session]:
    return [session for session in sessions if session.may_be_recording() and session.is_recording()]


def refuse_recording(session: Session) -> None:
    if session.is_recording():
        raise InputError(f"{session.label} is still recording.", hint="Stop it first, with `ampdiff stop`.")
