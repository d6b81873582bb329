"""Background processes that outlive whoever started them.

A host may end its server's process group, its tree of children, or on Windows its job object. So a process starts in
two steps: `spawn_detached` runs it, and its `leave_parent` carries on in a process that belongs to none of those.
"""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from ampdiff.system.groups import bare_python

#: Tells a process on Windows, which has no `fork`, that it is the second step.
_HAS_LEFT = "AMPDIFF_HAS_LEFT_PARENT"
_LOG_BYTES = 1_000_000


def spawn_detached(
    module: str, arguments: Sequence[str], log: Path, *, stdin: int = subprocess.DEVNULL
) -> IO[bytes] | None:
    """Run `python -m module`, whose first act must be `leave_parent()`. Its output goes to `log`.

    Returns the pipe to its input, if one is asked for.
    """
    log.parent.mkdir(parents=True, exist_ok=True)
    too_long = log.exists() and log.stat().st_size > _LOG_BYTES
    with log.open("wb" if too_long else "ab") as output:

        def start(flags: int = 0) -> subprocess.Popen[bytes]:
            return subprocess.Popen(
                [bare_python(), "-P", "-m", module, *arguments],
                stdin=stdin,
                stdout=output,
                stderr=output,
                cwd=Path.home().anchor,
                env=_in_our_venv(os.environ | {"OPENBLAS_NUM_THREADS": "1"}),
                start_new_session=True,
                creationflags=flags,
            )

        if sys.platform == "win32":
            try:
                process = start(subprocess.DETACHED_PROCESS | subprocess.CREATE_BREAKAWAY_FROM_JOB)
            except PermissionError:
                process = start(subprocess.DETACHED_PROCESS)
        else:
            process = start()
    process.wait()
    return process.stdin


def _in_our_venv(environment: Mapping[str, str]) -> dict[str, str]:
    """Tell `bare_python` its venv in the way that the venv's launcher would."""
    if bare_python() == sys.executable:
        return dict(environment)
    return {**environment, "__PYVENV_LAUNCHER__": sys.executable}


def leave_parent() -> None:
    """Become nobody's child, so that a host which kills all that it started does not find this one."""
    if sys.platform == "win32":
        if not os.environ.pop(_HAS_LEFT, None):
            _start_again()
            os._exit(0)
        _append_output()
    elif os.fork():
        os._exit(0)


def is_tied_to_host() -> bool:
    """Say whether `leave_parent` fell short, so that this process may end with the program that started it."""
    if sys.platform == "win32":
        from ampdiff.system.win32_jobs import is_in_job

        # Windows does not tell whose job object it is, nor what its owner will do with it.
        return is_in_job()
    return False


if sys.platform == "win32":

    def _start_again() -> None:
        command = [bare_python(), *sys.orig_argv[1:]]
        environment = _in_our_venv(os.environ | {_HAS_LEFT: "1"})
        # A hidden console, which commands share. With none, each would open a window.
        flags = subprocess.CREATE_NO_WINDOW
        # Breaking away succeeds even if it leaves only the innermost of several job objects, such as a venv's.
        if is_tied_to_host():
            from ampdiff.system.win32_parents import start_outside_jobs

            with suppress(OSError):
                if start_outside_jobs(command, environment, flags):
                    return
        subprocess.Popen(command, stdin=0, stdout=1, stderr=2, env=environment, creationflags=flags)

    def _append_output() -> None:
        """An inherited file forgets that it was opened to append, and others write to this log too."""
        import msvcrt

        for stream in (1, 2):
            appending = msvcrt.open_osfhandle(msvcrt.get_osfhandle(os.dup(stream)), os.O_APPEND)
            os.dup2(appending, stream)
