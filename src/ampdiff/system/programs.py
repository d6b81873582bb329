"""Finds the program that a command names, as a user's shell would."""

import errno
import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path


def with_variables(environment: Mapping[str, str], extra: Mapping[str, str]) -> dict[str, str]:
    """Add variables to a copy of `os.environ`. On Windows, `Path` replaces `PATH`."""
    if sys.platform == "win32":
        extra = {name.upper(): value for name, value in extra.items()}
    return {**environment, **extra}


def command_line(command: list[str], folder: Path, environment: Mapping[str, str]) -> list[str]:
    """Give the command with its program's whole path. Raises `OSError` if it cannot start."""
    name, *arguments = command
    if Path(name).name != name:
        places = [folder / name]
    else:
        places = [folder / entry / name for entry in os.get_exec_path(environment)]
    for place in places:
        if found := shutil.which(str(place)):
            return [found, *arguments]
    fault = errno.EACCES if any(place.is_file() for place in places) else errno.ENOENT
    raise OSError(fault, os.strerror(fault))
