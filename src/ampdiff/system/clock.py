"""The clock that samples and markers are timed by."""

import sys
import time


def precise_time() -> float:
    """Give seconds on a monotonic clock that all processes share. Never compare it with `time.monotonic`."""
    if sys.platform == "win32":
        # There `time.monotonic` moves in steps of 15.6 ms, before Python 3.13.
        return time.perf_counter()
    return time.monotonic()
