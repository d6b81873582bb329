"""Marks and scripts for tests that run on every system."""

import sys

import pytest

WINDOWS = sys.platform == "win32"
windows_only = pytest.mark.skipif(not WINDOWS, reason="needs Windows, or Wine by way of .ci/windows")


def shell_script(folder, name, *, sh, cmd):
    """Write a program for this system's shell, which a command names as `name`."""
    folder.mkdir(exist_ok=True)
    if WINDOWS:
        (folder / f"{name}.cmd").write_text(f"@{cmd}\n")
    else:
        (folder / name).write_text(f"#!/bin/sh\n{sh}\n")
        (folder / name).chmod(0o755)
