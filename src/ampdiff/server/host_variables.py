"""The variables that a host must give the server, for the project's commands to find their toolchain."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ampdiff.core.errors import InputError
from ampdiff.project.project import Project
from ampdiff.toolchains.catalog import VARIABLES


def secret_names(table: Mapping[str, Any]) -> set[str]:
    """The environment variables that hold a configuration's secrets."""
    found: set[str] = set()
    for key, value in table.items():
        if key.endswith("_env") and value:
            found.add(str(value))
        elif isinstance(value, dict):
            found |= secret_names(value)
    return found


def toolchain_variables(project: Project) -> dict[str, str]:
    """Take them from this terminal. A project cannot add a name, so it cannot have a secret written out."""
    try:
        settings = project.config.settings
    except InputError:
        return {}
    if not settings.device.commands:
        return {}
    # A relative entry would mean another folder in the host.
    folders = [folder for folder in os.get_exec_path() if Path(folder).is_absolute()]
    found = {"PATH": os.pathsep.join(dict.fromkeys(folders))}
    found |= {name: os.environ.get(name, "") for name in VARIABLES}
    secrets = secret_names(settings.model_dump(exclude_unset=True))
    return {name: value for name, value in found.items() if value and name not in secrets}


def merged_variables(old: Mapping[str, Any], new: Mapping[str, str]) -> dict[str, str]:
    """Give what to set in an entry that has `old`. Folders that are only in its PATH stay, at the end."""
    name = next((name for name in old if name.upper() == "PATH"), None)
    if name is None or "PATH" not in new:
        return dict(new)
    folders = [*new["PATH"].split(os.pathsep), *str(old[name]).split(os.pathsep)]
    others = {key: value for key, value in new.items() if key != "PATH"}
    return others | {name: os.pathsep.join(dict.fromkeys(filter(None, folders)))}
