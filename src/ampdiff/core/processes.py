"""Background processes that outlive whoever started them."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO

#: Set in a process that could not leave its parent's Windows job, and so ends with it.
TIED_TO_HOST = "AMPDIFF_TIED_TO_HOST"
_LOG_BYTES = 1_000_000


def spawn_detached(
    module: str, arguments: Sequence[str], log: Path, *, stdin: int = subprocess.DEVNULL
) -> IO[bytes] | None:
    """Run `python -m module`, whose first act must be `leave_parent()`. Its output goes to `log`.

    Returns the pipe to its input, if one is asked for.
    """
    log.parent.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-P", "-m", module, *arguments]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    too_long = log.exists() and log.stat().st_size > _LOG_BYTES
    with log.open("wb" if too_long else "ab") as output:

        def start(env: dict[str, str], flags: int = 0) -> subprocess.Popen[bytes]:
            return subprocess.Popen(
                command,
                stdin=stdin,
                stdout=output,
                stderr=output,
                cwd=Path.home().anchor,
                env=env,
                start_new_session=True,
                creationflags=flags,
            )

        if sys.platform == "win32":
            flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
            try:
                process = start(environment, flags | subprocess.CREATE_BREAKAWAY_FROM_JOB)
            except PermissionError:
                process = start(environment | {TIED_TO_HOST: "1"}, flags)
        else:
            process = start(environment)
            process.wait()
    return process.stdin


def leave_parent() -> None:
    """Become nobody's child, so that a host which kills its whole process tree does not find this one."""
    if sys.platform != "win32" and os.fork():
        os._exit(0)
