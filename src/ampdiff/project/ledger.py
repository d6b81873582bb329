"""The sessions that were checked, oldest first."""

from contextlib import suppress

from ampdiff.core.errors import InputError
from ampdiff.project.project import Project
from ampdiff.store.sessions import Session

#: A line for each: its id, and its outcome unless it passed.
_FILE = "measurements"
_OUTCOMES: dict[bool | None, str] = {True: "", False: ":failed", None: ":undecided"}


def checked(project: Project) -> dict[str, bool | None]:
    """Map each id to whether it passed, when it was last checked."""
    entries = []
    with suppress(FileNotFoundError):
        entries = (project.data_folder / _FILE).read_text(encoding="utf-8").split()
    passed = {"": True, "failed": False}
    return {name: passed.get(outcome) for name, _, outcome in (entry.partition(":") for entry in entries)}


def checked_sessions(project: Project, *, before: str | None = None, most: int) -> list[Session]:
    """List the latest that can still be read, up to the one with that id."""
    ids = list(checked(project))
    found: list[Session] = []
    for session_id in ids[: ids.index(before) if before in ids else None][-most:]:
        with suppress(InputError):
            found += filter(None, [project.store.get(session_id)])
    return found


def note_checked(project: Project, session: Session, passed: bool | None) -> None:
    known = checked(project)
    if session.id not in known or known[session.id] != passed:
        with (project.make_data_folder() / _FILE).open("a", encoding="utf-8") as ledger:
            ledger.write(f"{session.id}{_OUTCOMES[passed]}\n")
