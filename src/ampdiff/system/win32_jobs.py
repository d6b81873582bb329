"""Job objects, with which Windows ends a process together with all that it started."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes.wintypes import BOOL, DWORD

assert sys.platform == "win32"

from ampdiff.system import win32  # noqa: E402

_EXTENDED_LIMITS = 9
_KILL_ON_JOB_CLOSE = 0x2000


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", DWORD),
        ("working_set", win32.SIZE_T * 2),
        ("process_limit", DWORD),
        ("affinity", win32.SIZE_T),
        ("classes", DWORD * 2),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory", win32.SIZE_T * 4),
    )


def is_in_job(process: int = win32.THIS_PROCESS) -> bool:
    answer = BOOL()
    win32.IsProcessInJob(process, None, ctypes.byref(answer))
    return bool(answer)


@contextmanager
def descendants_end_with_us() -> Iterator[None]:
    """If this process is killed within the block, so is all that it started there."""
    # The only handle. Windows closes it when this process ends.
    job = win32.CreateJobObject(None, None)
    _set_flags(job, _KILL_ON_JOB_CLOSE)
    win32.AssignProcessToJobObject(job, win32.THIS_PROCESS)
    yield
    _set_flags(job, 0)


def _set_flags(job: int, flags: int) -> None:
    limits = _Limits(flags=flags)
    win32.SetInformationJobObject(job, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits))
