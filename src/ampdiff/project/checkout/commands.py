"""Runs one of the operator's commands: with no shell, with a time limit, and with its output kept."""

import errno
import os
import shlex
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from ampdiff.core.errors import AmpdiffError
from ampdiff.core.units import format_duration, iso_time
from ampdiff.project.checkout import git, supervisor
from ampdiff.system.console import UTF8_OUTPUT, decoded
from ampdiff.system.groups import bare_python, signal_group
from ampdiff.system.programs import command_line, with_variables

_KEPT_BYTES = 65536
#: The caller ends a late command, and says so. The supervisor waits this much longer, for a caller that is dead.
_SUPERVISOR_LAG_S = 0.5
#: A killed process is gone at once, unless it is stuck in a driver.
_DYING_S = 10.0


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
    lease: Path | None = None,
    env: Mapping[str, str] | None = None,
    expected: str | None = None,
) -> str:
    """The end of its output. If `meanwhile` raises, the command and its children are ended.

    Its time limit holds, and `lease` stays locked while it runs, even if this process is killed. `env` holds
    extra variables, and the program is looked for on the PATH that results. `expected` is text that the caller
    will look for, which settles the output's encoding where that is in doubt.
    """
    environment = _environment(env) | {"AMPDIFF_PROJECT": str(project_root)}
    shown, hint = f"`{shlex.join(command)}`", f"Its output is in {log}."
    limit = str(timeout_s + _SUPERVISOR_LAG_S)
    supervised = [bare_python(), "-I", "-S", supervisor.__file__, str(lease or supervisor.NO_LEASE), limit]
    with _output(log, f"\n{iso_time(time.time())} in {folder}: {shown}\n") as (output, read_back):
        try:
            process = subprocess.Popen(
                [*supervised, *command_line(command, folder, environment)],
                cwd=folder,
                env=environment,
                stdin=stdin,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            hint = "Check the command in ampdiff.toml, and your PATH."
            raise CommandError(f"{shown} could not be started: {_cause(error)}.", hint=hint) from error
        code = _wait(process, timeout_s, meanwhile)
        text = decoded(read_back(), expected)
    if code is None:
        raise CommandError(f"{shown} was ended at its time limit of {format_duration(timeout_s)}.", hint=hint)
    if code:
        last = " / ".join(filter(None, map(str.strip, text.strip().splitlines()[-3:])))[-300:]
        raise CommandError(
            f"{shown} exited with {code}{f': {last}' if last else ''}".rstrip(".") + ".", hint=hint
        )
    return text


def why_it_cannot_start(
    command: Sequence[str], *, folder: Path, env: Mapping[str, str] | None = None
) -> str | None:
    """Give the cause for which `run_command` would not start it, or None. Nothing is run."""
    try:
        command_line(command, folder, _environment(env))
    except (OSError, ValueError) as error:
        return _cause(error)
    return None


def _environment(extra: Mapping[str, str] | None) -> dict[str, str]:
    return with_variables(git.environment() | UTF8_OUTPUT, extra or {})


def _cause(error: OSError | ValueError) -> str:
    return str(error.strerror if isinstance(error, OSError) else error)


@contextmanager
def _output(log: Path, heading: str) -> Iterator[tuple[int, Callable[[], bytes]]]:
    """Where a command writes, and a function that gives the end of what it wrote."""
    place: tuple[int, Callable[[], bytes]]
    with ExitStack() as stack:
        try:
            if shutil.disk_usage(log.parent).free < _KEPT_BYTES:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            file = stack.enter_context(log.open("ab", buffering=0))
            file.write(heading.encode(errors="replace"))
            place = file.fileno(), partial(_end_of_log, log, file.tell())
        except OSError:
            # A command that puts the device back must work on a full disk too.
            place = stack.enter_context(_in_memory())
        yield place


def _end_of_log(log: Path, begins: int) -> bytes:
    with log.open("rb") as written:
        written.seek(max(begins, log.stat().st_size - _KEPT_BYTES))
        return written.read()


@contextmanager
def _in_memory() -> Iterator[tuple[int, Callable[[], bytes]]]:
    reading, writing = os.pipe()
    kept = bytearray()

    def drain() -> None:
        with os.fdopen(reading, "rb", buffering=0) as pipe:
            while chunk := pipe.read(_KEPT_BYTES):
                kept[:] = (kept + chunk)[-_KEPT_BYTES:]

    drainer = threading.Thread(target=drain, name="command output", daemon=True)
    drainer.start()
    with os.fdopen(writing, "wb") as pipe:

        def read_back() -> bytes:
            pipe.close()
            drainer.join(supervisor.GRACE_S)
            return bytes(kept)

        yield writing, read_back


def _wait(process: subprocess.Popen[bytes], timeout_s: float, meanwhile: Callable[[], None]) -> int | None:
    deadline = time.monotonic() + timeout_s
    try:
        while process.poll() is None and time.monotonic() < deadline:
            meanwhile()
            time.sleep(0.02)
        return process.poll()
    finally:
        # A supervisor that was killed leaves its command running.
        if process.poll() is None or process.returncode < 0:
            _end(process)


def _end(process: subprocess.Popen[bytes]) -> None:
    signal_group(process.pid, force=False)
    with suppress(subprocess.TimeoutExpired):
        process.wait(supervisor.GRACE_S)
    signal_group(process.pid, force=True)
    try:
        process.wait(_DYING_S)
    except subprocess.TimeoutExpired as error:
        raise CommandError(
            f"A command could not be ended, and still runs under process {process.pid}.",
            hint="End that process yourself. One that is stuck in a USB driver may need its device unplugged.",
        ) from error
