"""How a job found each supply that it has changed. Kept outside the project, so that a clone can owe nothing."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from ampdiff.core.files import known_fields, write_atomically
from ampdiff.drivers.base import Output
from ampdiff.live.device_lock import state_folder
from ampdiff.project.project import Project
from ampdiff.system.files import read_replaceable

_SUFFIX = ".owed"


def _path(project: Project, meter: str) -> Path:
    return state_folder(project) / f"{meter}{_SUFFIX}"


def owe_supply(project: Project, meter: str, found: Output) -> None:
    write_atomically(_path(project, meter), json.dumps(asdict(found)))


def forget_supply(project: Project, meter: str) -> None:
    """Needs no free disk."""
    _path(project, meter).unlink(missing_ok=True)


def owed_supplies(project: Project) -> dict[str, Output]:
    owed = {}
    for path in state_folder(project).glob(f"*{_SUFFIX}"):
        with suppress(OSError, ValueError):
            owed[path.stem] = Output(**known_fields(Output, json.loads(read_replaceable(path))))
    return owed
