"""One line of JSON for each call: who asked for what, and how it ended."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ampdiff.core.errors import DeniedError
from ampdiff.core.files import user_folder
from ampdiff.core.result import plain
from ampdiff.core.units import iso_time
from ampdiff.operations.envelope import Envelope
from ampdiff.project.project import Project

_ROTATE_BYTES = 10_000_000
_LONGEST_VALUE = 300
_MOST_ARGUMENTS = 20
#: The arguments that hold a file's text, and "" for arguments that are no table and so may hold anything.
_FILE_CONTENTS = ("content", "old_text", "new_text", "")


def record_call(
    project: Project, caller: str, tool: str, arguments: Any, envelope: Envelope, approval: str | None
) -> None:
    """A log that cannot be written never fails the call."""
    given = arguments if isinstance(arguments, dict) else {"": arguments}
    listed = list(given.items())[:_MOST_ARGUMENTS]
    entry = {
        "time": iso_time(time.time()),
        "caller": caller,
        "tool": tool[:_LONGEST_VALUE],
        "arguments": {str(key)[:_LONGEST_VALUE]: _brief(key, value) for key, value in listed},
        "approval": approval,
        "status": envelope.status,
        "summary": _outcome(envelope, approval)[:_LONGEST_VALUE],
    }
    if project.config_path and not project.config_path.exists():
        return
    with suppress(OSError):
        path = _log_folder(project) / "audit.jsonl"
        with path.open("a", encoding="utf-8") as log:
            log.write(json.dumps(entry) + "\n")
        if path.stat().st_size > _ROTATE_BYTES:
            path.replace(path.with_suffix(".old.jsonl"))


def _outcome(envelope: Envelope, approval: str | None) -> str:
    """Give words only for a refusal or an approved change. Other answers and errors may quote a file."""
    if envelope.status == "denied" or (envelope.status == "ok" and approval):
        return envelope.summary
    return envelope.exception.code if envelope.exception else ""


def _log_folder(project: Project) -> Path:
    """A project cannot switch the log off by making its own folder unusable."""
    try:
        return project.make_data_folder()
    except DeniedError:
        user_folder().mkdir(parents=True, exist_ok=True)
        return user_folder()


def _brief(key: object, value: Any) -> Any:
    size = len(str(value))
    return plain(value) if size <= _LONGEST_VALUE and key not in _FILE_CONTENTS else f"({size} characters)"
