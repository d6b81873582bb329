"""`python supervisor.py LEASE SECONDS PROGRAM...`: holds a command to its time limit, whatever becomes of its job.

A lease is a file that is locked for as long as the command runs. This imports only the standard library, and is run
by its path, so that it adds little to a command's time.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

NO_LEASE = "-"
#: As shells have it.
NOT_STARTED = 126
_SIGNALLED = 128
#: A flasher that is asked to end may first free its probe.
GRACE_S = 2.0
#: Windows forbids reading what is locked, so the lock lies beyond the lease's text.
_LOCKED_BYTE = 4096


def try_lock(descriptor: int) -> bool:
    """It lasts until the file is closed, by this process and by all that inherited it."""
    try:
        if sys.platform == "win32":
            import msvcrt

            os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
            try:
                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            finally:
                os.lseek(descriptor, 0, os.SEEK_SET)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def signal_group(leader: int, *, force: bool) -> None:
    """Ask a supervisor, its command and their children to end, or make them."""
    if sys.platform == "win32":
        taskkill = os.path.expandvars(r"%SystemRoot%\System32\taskkill.exe")
        subprocess.run([taskkill, "/T", "/F", "/PID", str(leader)], capture_output=True, check=False)
    else:
        with suppress(OSError):
            os.killpg(leader, signal.SIGKILL if force else signal.SIGTERM)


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


def main() -> None:
    lease, seconds, *command = sys.argv[1:]
    # The command gets that signal too, and its end is still to be waited for.
    signal.signal(signal.SIGTERM, lambda *_: None)
    held = [] if lease == NO_LEASE else [_take_lease(lease, float(seconds))]
    try:
        # With the lock inherited, the device stays busy even if this process is killed too.
        process = subprocess.Popen(command, pass_fds=[] if sys.platform == "win32" else held)
    except OSError as error:
        print(f"It could not be started: {error.strerror}.", file=sys.stderr)
        sys.exit(NOT_STARTED)
    try:
        code = process.wait(float(seconds))
    except subprocess.TimeoutExpired:
        signal_group(os.getpid(), force=False)
        with suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_S)
        signal_group(os.getpid(), force=True)
        raise
    if held:
        # A server that the command left behind, as build tools do, has the lock too, and must not keep the device.
        with suppress(OSError):
            os.unlink(lease)  # noqa: PTH108 - pathlib is slow to import
    sys.exit(code if code >= 0 else _SIGNALLED - code)


if __name__ == "__main__":
    main()
