"""A lock on an open file, which the system frees however its process ends."""

import os
import sys

#: Windows forbids reading what is locked, so the lock lies beyond the file's text.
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
