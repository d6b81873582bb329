"""A command and all that it starts, as one group that can be ended. Supervisors import this, so it is light."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress

from ampdiff.system.quoting import for_popen


def bare_python() -> str:
    """Give the interpreter itself. A Windows venv's python.exe is a launcher, which runs it in a job object."""
    if sys.platform == "win32":
        return str(getattr(sys, "_base_executable", sys.executable))
    return sys.executable


def leading_group() -> AbstractContextManager[None]:
    """Within the block, `signal_group` on this process reaches what it starts. It must have its own session."""
    if sys.platform == "win32":
        from ampdiff.system.win32_jobs import descendants_end_with_us

        return descendants_end_with_us()
    return nullcontext()


def start_member(command: Sequence[str], locks: Sequence[int]) -> subprocess.Popen[bytes]:
    """Start a command so that it never runs without these locks, even if the leader is killed."""
    # On Windows it ends with the leader. Elsewhere it lives on, and inherits them.
    return subprocess.Popen(for_popen(command), pass_fds=[] if sys.platform == "win32" else locks)


def signal_group(leader: int, *, force: bool) -> None:
    """Ask a group to end, or make it. Windows has no way to ask. The caller checks the outcome."""
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(leader, signal.SIGTERM)
        else:
            os.killpg(leader, signal.SIGKILL if force else signal.SIGTERM)


def group_is_gone(leader: int) -> bool:
    """Say whether a group is known to be empty. On Windows the leader's lock tells that instead."""
    if sys.platform != "win32":
        try:
            os.killpg(leader, 0)
        except OSError:
            return True
    return False
