"""Tools that a person has allowed in a project. Kept outside it, so that a project cannot approve itself."""

import hashlib
import json
from collections.abc import Collection
from pathlib import Path

from ampdiff.core.files import digest, user_folder, write_atomically
from ampdiff.project.project import Project
from ampdiff.system.files import read_replaceable

# The sections that hold limits or commands.
_GUARDED = ("meters", "device", "files")


def _record(project: Project) -> Path:
    name = digest(str(project.config_path or project.root))
    return user_folder() / "allowed" / f"{name}.json"


def _terms(project: Project) -> str:
    settings = project.config.settings.model_dump(mode="json", include=set(_GUARDED), exclude_unset=True)
    for table in settings.get("meters", {}).values():
        table.pop("description", None)
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


def allowed_tools(project: Project) -> set[str]:
    """Empty once the limits or commands differ from those that the person saw."""
    try:
        record = json.loads(read_replaceable(_record(project)))
        return set(record["tools"]) if record["terms"] == _terms(project) else set()
    except (OSError, ValueError, KeyError, TypeError):
        return set()


def set_allowed_tools(project: Project, tools: Collection[str]) -> None:
    record = {"format": 1, "project": str(project.root), "terms": _terms(project), "tools": sorted(tools)}
    if tools:
        write_atomically(_record(project), json.dumps(record, indent=1))
    else:
        _record(project).unlink(missing_ok=True)
