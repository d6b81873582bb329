"""One line of JSON for each call: who asked for what, and how it ended."""

import json
import time
from contextlib import suppress
from typing import Any

from ampdiff.core.result import plain
from ampdiff.core.units import iso_time
from ampdiff.operations.envelope import Envelope
from ampdiff.project.project import Project

_ROTATE_BYTES = 10_000_000
_LONGEST_VALUE = 300


def record_call(
    project: Project, caller: str, tool: str, arguments: Any, envelope: Envelope, approval: str | None
) -> None:
    """A log that cannot be written never fails the call."""
    given = arguments if isinstance(arguments, dict) else {"": arguments}
    entry = {
        "time": iso_time(time.time()),
        "caller": caller,
        "tool": tool[:_LONGEST_VALUE],
        "arguments": {str(key)[:_LONGEST_VALUE]: _brief(value) for key, value in list(given.items())[:20]},
        "approval": approval,
        "status": envelope.status,
        "summary": envelope.summary[:_LONGEST_VALUE],
    }
    if project.config_path and not project.config_path.exists():
        return
    with suppress(OSError):
        path = project.make_data_folder() / "audit.jsonl"
        with path.open("a", encoding="utf-8") as log:
            log.write(json.dumps(entry) + "\n")
        if path.stat().st_size > _ROTATE_BYTES:
            path.replace(path.with_suffix(".old.jsonl"))


def _brief(value: Any) -> Any:
    size = len(str(value))
    return plain(value) if size <= _LONGEST_VALUE else f"({size} characters)"
