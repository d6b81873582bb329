"""`python supervisor.py LEASE SECONDS PROGRAM...`: holds a command to its time limit, whatever becomes of its job.

A lease is a file that is locked for as long as the command runs. This imports little, and is run by its path without
`site`, so that it adds little to a command's time.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

if __name__ == "__main__":
    # The folder that holds the package, which only `site` would add.
    sys.path.append(os.path.normpath(f"{__file__}/../../../.."))

from ampdiff.system.groups import leading_group, signal_group, start_member
from ampdiff.system.locks import try_lock

NO_LEASE = "-"
#: As shells have it.
NOT_STARTED = 126
_SIGNALLED = 128
#: A flasher that is asked to end may first free its probe.
GRACE_S = 2.0


def _take_lease(path: str, limit_s: float) -> int:
    """Exits if the lease is gone: the job died first, and the device may have passed to another."""
    with suppress(FileNotFoundError):
        descriptor = os.open(path, os.O_RDWR)
        while not try_lock(descriptor):
            time.sleep(0.005)
        if os.fstat(descriptor).st_nlink:
            with suppress(OSError):  # on a full disk, the lock alone must do
                os.write(descriptor, f"{os.getpid()} {time.monotonic() + limit_s}".encode())
            return descriptor
    sys.exit(NOT_STARTED)


def _wait(process: subprocess.Popen[bytes], limit_s: float) -> int:
    """At the limit the whole group ends, and this process with it."""
    try:
        return process.wait(limit_s)
    except subprocess.TimeoutExpired:
        signal_group(os.getpid(), force=False)
        with suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_S)
        signal_group(os.getpid(), force=True)
        raise


def main() -> None:
    lease, seconds, *command = sys.argv[1:]
    # The command gets that signal too, and its end is still to be waited for.
    signal.signal(signal.SIGTERM, lambda *_: None)
    held = [] if lease == NO_LEASE else [_take_lease(lease, float(seconds))]
    with ExitStack() as stack:
        try:
            stack.enter_context(leading_group())
            process = start_member(command, held)
        except OSError as error:
            print(f"It could not be started: {error.strerror}.", file=sys.stderr)
            sys.exit(NOT_STARTED)
        code = _wait(process, float(seconds))
    if held:
        # A server that the command left behind, as build tools do, has the lock too, and must not keep the device.
        with suppress(OSError):
            os.unlink(lease)  # noqa: PTH108 - pathlib is slow to import
    sys.exit(code if code >= 0 else _SIGNALLED - code)


if __name__ == "__main__":
    main()
