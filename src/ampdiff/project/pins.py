"""The sessions that changes are judged against. Each mode has its own."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from ampdiff.answers.sessions import Pinned
from ampdiff.core.errors import InputError
from ampdiff.core.files import write_atomically
from ampdiff.project.comparable import is_comparable, mode_of
from ampdiff.project.project import Project
from ampdiff.store.sessions import Session
from ampdiff.system.files import read_replaceable

#: A line for each pin, the latest first: the session's id, the Unix time, and perhaps more in JSON.
_FILE = "baseline"


@dataclass(frozen=True)
class Pin:
    session_id: str
    at: float
    #: Its `mode`, which must outlive the session; and `automatic`, if a check pinned it as the first to pass.
    facts: dict[str, object]

    @property
    def is_automatic(self) -> bool:
        return bool(self.facts.get("automatic"))

    def may_be_in(self, mode: str | None) -> bool:
        return self.facts.get("mode", mode) == mode

    def line(self) -> str:
        return f"{self.session_id} {self.at} {json.dumps(self.facts)}"


def pins(project: Project) -> list[Pin]:
    path = project.data_folder / _FILE
    lines = read_replaceable(path).decode().splitlines() if path.exists() else []
    try:
        fields = [[*line.split(" ", 2), "", ""] for line in lines if line]
        return [Pin(each[0], float(each[1] or 0), dict(json.loads(each[2] or "{}"))) for each in fields]
    except (ValueError, TypeError):
        raise InputError(f"{path} is damaged.", hint="Delete it, and pin each baseline again.") from None


def pinned_sessions(project: Project) -> Iterator[tuple[Pin, Session | None]]:
    """A session that was deleted, or can no longer be read, is None."""
    for pin in pins(project):
        session = None
        with suppress(InputError):
            session = project.store.get(pin.session_id)
        yield pin, session


def baselines(project: Project) -> list[Session]:
    """List the pinned sessions that are in force: those with no later pin that is comparable."""
    found: list[Session] = []
    for _, session in pinned_sessions(project):
        with suppress(InputError):
            if session and not any(is_comparable(later, session) for later in found):
                found.append(session)
    return found


def pin_baseline(project: Project, session: Session, *, is_automatic: bool = False) -> Pinned:
    if session.damage:
        raise InputError(
            f"{session.label} is damaged: {session.damage}.", hint="Pin another.", code="damaged_session"
        )
    pin = Pin(session.id, time.time(), {"mode": mode_of(session), "automatic": is_automatic})
    others = [each for each in pins(project) if each.session_id != session.id]
    # The name `baseline` stays with the one that a person chose.
    ordered = [*others, pin] if is_automatic else [pin, *others]
    write_atomically(project.make_data_folder() / _FILE, "\n".join(each.line() for each in ordered))
    return Pinned(session=session.id, label=session.label)
