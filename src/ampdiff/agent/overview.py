"""The names that a question may use. Without them, a model takes a session's name for an ordinary word."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from ampdiff.core.errors import AmpdiffError
from ampdiff.core.files import user_folder
from ampdiff.core.units import some_of
from ampdiff.project.checkout.files import entries
from ampdiff.project.project import Project

_MOST_NAMES = 8
_LONGEST_NAME = 100
_WORD = re.compile(r"[\w./-]+", re.ASCII)
_METER_TOOLS = "read_power_now (this instant), read_power_stats (average, sleep current, peak)"
_SESSION_TOOLS = (
    "analyze_power_session (average, sleep current, charge, a part), inspect_power_wakes (stages),"
    " read_power_trace (the firmware's log), compare_power_sessions, estimate_battery_life"
)


def overview(project: Project, question: str, named_sessions: list[str]) -> str:
    lines = []
    words = [word.rstrip(".") for word in _WORD.findall(question)]
    with suppress(AmpdiffError, OSError):  # the tools will say what is wrong
        for line in _lines(project, words, named_sessions):
            lines.append(line)
    return "\n".join(["What this bench has:", *lines]) if lines else ""


def _lines(project: Project, words: list[str], named_sessions: list[str]) -> Iterator[str]:
    if meters := project.config.meters:
        named = [
            f"{_quoted(name)} ({text[:_LONGEST_NAME]})"
            if (text := meter.settings.description)
            else _quoted(name)
            for name, meter in meters.items()
        ]
        yield f"- Live meters, for the present only: {some_of(named, _MOST_NAMES)}. Tools: {_METER_TOOLS}."
    if sessions := [session.label for session in project.store.sessions()]:
        yield f"- Saved sessions (recordings), the last one first: {_listed(sessions)}. Tools: {_SESSION_TOOLS}."
    # With no file of its own, the project is just the working folder, whose names nobody asked to share.
    is_shared = project.data_folder != user_folder().resolve()
    files = [name for name in entries(project, project.root) if not name.startswith(".")] if is_shared else []
    if files:
        yield f"- Files: {_listed(files)}. Tools: read_file, edit_file."
    # These may be among the names that the lists above have no room for.
    if named_sessions:
        yield f"- The request names saved sessions: {_listed(named_sessions)}."
    folders = tuple(name for name in files if name.endswith("/"))
    if mentioned := [word for word in words if word in files or word.startswith(folders)]:
        yield f"- The request names files: {_listed(mentioned)}. To know what a text file says, call read_file first."


def _listed(names: list[str]) -> str:
    return some_of([_quoted(name) for name in dict.fromkeys(names)], _MOST_NAMES)


def _quoted(name: str) -> str:
    return json.dumps(name[:_LONGEST_NAME], ensure_ascii=False)
