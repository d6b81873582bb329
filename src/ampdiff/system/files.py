"""Moves files that others may have open, and knows what each system makes of their names."""

import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ampdiff import system

Outcome = TypeVar("Outcome")

#: As their file systems are set up by default.
NAMES_IGNORE_CASE = sys.platform in ("win32", "darwin")
#: Windows moves no file that is open, nor a folder that holds one. A reader or a virus scanner is done by then.
_PATIENCE_S = 2.0
_RETRY_S = 0.01


def move(source: Path, target: Path) -> Path:
    """Rename a file or a folder, in one step. A file replaces its target."""
    return _patiently(lambda: source.replace(target), target)


def read_replaceable(path: Path) -> bytes:
    """Read a file that another process may be replacing. For that moment, Windows refuses to open it."""
    return _patiently(path.read_bytes, path)


def _patiently(action: Callable[[], Outcome], path: Path) -> Outcome:
    deadline = time.monotonic() + _PATIENCE_S
    while True:
        try:
            return action()
        except PermissionError:
            # Windows gives the same error for a folder in the way, which waiting does not mend.
            if not system.WINDOWS or path.is_dir() or time.monotonic() > deadline:
                raise
        time.sleep(_RETRY_S)


def is_reserved_name(name: str) -> bool:
    """Say whether no file can have this name, which Windows keeps for a device."""
    return system.WINDOWS and bool(re.fullmatch(r"aux|con|nul|prn|(com|lpt)[1-9]", name, re.IGNORECASE))


def application_settings() -> Path:
    """Give the folder in which desktop programs keep a user's settings."""
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support"
    if sys.platform == "win32":
        return Path(os.environ.get("APPDATA") or Path.home() / "AppData/Roaming")
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
