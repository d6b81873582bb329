"""What a process may take of the computer."""

import os
import sys

#: Enough for a recorder to come first.
_NICENESS = 10


def lower_priority() -> None:
    if sys.platform != "win32":
        os.nice(_NICENESS)


def allow_open_files(count: int) -> None:
    """macOS starts a process with room for 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count:
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(count, hard) if hard >= 0 else count, hard))
