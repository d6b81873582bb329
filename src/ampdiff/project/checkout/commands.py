"""Runs one of the operator's commands: with no shell, with a time limit, and with its output kept."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from ampdiff.core.errors import AmpdiffError
from ampdiff.core.units import format_duration, iso_time
from ampdiff.project.checkout import git

_KEPT_BYTES = 65536


class CommandError(AmpdiffError):
    default_code = "command_failed"


def run_command(
    command: Sequence[str],
    *,
    folder: Path,
    project_root: Path,
    log: Path,
    timeout_s: float,
    stdin: IO[bytes] | int = subprocess.DEVNULL,
    meanwhile: Callable[[], None] = lambda: None,
) -> str:
    """The end of its output. If `meanwhile` raises, the command and its children are ended."""
    shown, hint = f"`{shlex.join(command)}`", f"Its output is in {log}."
    program = str(folder / command[0]) if Path(command[0]).name != command[0] else command[0]
    with log.open("ab", buffering=0) as output:
        output.write(f"\n{iso_time(time.time())} in {folder}: {shown}\n".encode(errors="replace"))
        begins = output.tell()
        try:
            process = subprocess.Popen(
                [shutil.which(program) or program, *command[1:]],
                cwd=folder,
                env=git.environment() | {"AMPDIFF_PROJECT": str(project_root)},
                stdin=stdin,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            hint = "Check the command in ampdiff.toml, and your PATH."
            raise CommandError(f"{shown} could not be started: {cause}.", hint=hint) from error
    code = _wait(process, timeout_s, meanwhile)
    with log.open("rb") as written:
        written.seek(max(begins, log.stat().st_size - _KEPT_BYTES))
        text = written.read().decode(errors="replace")
    if code is None:
        raise CommandError(f"{shown} was ended at its time limit of {format_duration(timeout_s)}.", hint=hint)
    if code:
        last = " / ".join(filter(None, map(str.strip, text.strip().splitlines()[-3:])))[-300:]
        raise CommandError(
            f"{shown} exited with {code}{f': {last}' if last else ''}".rstrip(".") + ".", hint=hint
        )
    return text


def _wait(process: subprocess.Popen[bytes], timeout_s: float, meanwhile: Callable[[], None]) -> int | None:
    deadline = time.monotonic() + timeout_s
    try:
        while process.poll() is None and time.monotonic() < deadline:
            meanwhile()
            time.sleep(0.02)
        return process.poll()
    finally:
        if process.poll() is None:
            _end(process)


def _end(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True, check=False)
    else:
        with suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(2)
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
