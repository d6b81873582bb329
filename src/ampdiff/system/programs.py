"""Finds the program that a command names, as a user's shell would."""

import errno
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ampdiff.system.quoting import for_popen

#: What Windows itself can start, in the order in which its shells try them.
_WINDOWS_PROGRAMS = (".com", ".exe", ".bat", ".cmd")
#: The interpreter and its flags, for scripts that Windows cannot start by itself.
_INTERPRETERS = {".py": ("python",), ".ps1": ("powershell", "-NoProfile", "-File")}


def with_variables(environment: Mapping[str, str], extra: Mapping[str, str]) -> dict[str, str]:
    """Add variables to a copy of `os.environ`. On Windows, `Path` replaces `PATH`."""
    if sys.platform == "win32":
        extra = {name.upper(): value for name, value in extra.items()}
    return {**environment, **extra}


def has_execute_bit(path: Path) -> bool:
    return sys.platform != "win32" and path.is_file() and os.access(path, os.X_OK)


def installed_program(name: str) -> str | None:
    """Look on the PATH alone, and never in the working folder, which may be a stranger's."""
    file = f"{name}.exe" if sys.platform == "win32" else name
    places = [Path(entry, file) for entry in os.get_exec_path()]
    return next((str(place) for place in places if place.is_absolute() and _can_start(place)), None)


def command_line(command: Sequence[str], folder: Path, environment: Mapping[str, str]) -> list[str]:
    """Give the command with its program's whole path, after its interpreter if it needs one.

    Raises `OSError` or `ValueError`, with the cause, if it cannot start.
    """
    name, *arguments = command
    files = _files_named(name, folder, environment)
    for file in files:
        if _can_start(file):
            words = [str(file), *arguments]
            for_popen(words)
            return words
        if sys.platform == "win32" and file.suffix.lower() in _INTERPRETERS:
            return [*_interpreter(file, folder, environment), str(file), *arguments]
    if files:
        raise OSError(errno.EACCES, f"{files[0]} is not a program. Name its interpreter before it")
    if Path(name).name == name:
        raise OSError(errno.ENOENT, f"there is no program {name!r} on the PATH")
    raise OSError(errno.ENOENT, f"there is no file {folder / name}")


def _files_named(name: str, folder: Path, environment: Mapping[str, str]) -> list[Path]:
    """List the files that a command's first word may mean, the likeliest first."""
    is_bare = Path(name).name == name
    folders = [folder / entry for entry in os.get_exec_path(environment)] if is_bare else [folder]
    suffixes = [""]
    if sys.platform == "win32":
        # cmd.exe looks in the working folder first. Last, a project's file cannot pose as an installed tool.
        folders.append(folder)
        suffixes += _WINDOWS_PROGRAMS
    places = [each / f"{name}{suffix}" for each in folders for suffix in suffixes]
    return list(filter(os.path.isfile, places))


def _can_start(file: Path) -> bool:
    if sys.platform == "win32":
        return file.suffix.lower() in _WINDOWS_PROGRAMS and os.path.isfile(file)  # noqa: PTH113 - never raises
    return os.path.isfile(file) and os.access(file, os.X_OK)  # noqa: PTH113


def _interpreter(script: Path, folder: Path, environment: Mapping[str, str]) -> list[str]:
    """Take it from the command's PATH, where a toolchain such as ESP-IDF puts its own Python first."""
    name, *flags = _INTERPRETERS[script.suffix.lower()]
    for file in _files_named(f"{name}.exe", folder, environment):
        # The python.exe that Windows keeps there may only open the Store.
        if file.parent.name.lower() != "windowsapps":
            return [str(file), *flags]
    if name == "python":
        return [sys.executable]
    raise OSError(errno.ENOENT, f"{script.name} needs {name}, which is not on the PATH")
