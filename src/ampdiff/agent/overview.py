"""The names that a question may use. Without them, a model takes a session's name for an ordinary word."""

import json
from collections.abc import Iterator
from contextlib import suppress

from ampdiff.core.errors import AmpdiffError
from ampdiff.core.files import user_folder
from ampdiff.core.units import some_of
from ampdiff.project.checkout.files import entries
from ampdiff.project.project import Project

_MOST_NAMES = 8
_LONGEST_NAME = 100
_METER_TOOLS = "read_power_now (this instant), read_power_stats (average, sleep current, peak)"
_SESSION_TOOLS = (
    "analyze_power_session (average, sleep current, a part), inspect_power_wakes (stages),"
    " read_power_trace (the firmware's log), compare_power_sessions, estimate_battery_life"
)


def overview(project: Project) -> str:
    lines = []
    with suppress(AmpdiffError, OSError):  # the tools will say what is wrong
        for line in _lines(project):
            lines.append(line)
    return "\n".join(["What this bench has:", *lines]) if lines else ""


def _lines(project: Project) -> Iterator[str]:
    if meters := project.config.meters:
        named = [
            f"{_quoted(name)} ({text[:_LONGEST_NAME]})"
            if (text := meter.settings.description)
            else _quoted(name)
            for name, meter in meters.items()
        ]
        yield f"- Live meters, for the present only: {some_of(named, _MOST_NAMES)}. Tools: {_METER_TOOLS}."
    if sessions := [_quoted(session.label) for session in project.store.sessions()]:
        names = some_of(sessions, _MOST_NAMES)
        yield f"- Saved sessions (recordings), the last one first: {names}. Tools: {_SESSION_TOOLS}."
    # With no file of its own, the project is just the working folder, whose names nobody asked to share.
    if project.data_folder != user_folder().resolve() and (
        files := [_quoted(name) for name in entries(project, project.root) if not name.startswith(".")]
    ):
        yield f"- Files: {some_of(files, _MOST_NAMES)}. Tools: read_file, edit_file."


def _quoted(name: str) -> str:
    return json.dumps(name[:_LONGEST_NAME], ensure_ascii=False)
