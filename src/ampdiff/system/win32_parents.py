"""Starts a process as the child of another, which is how Windows lets it be born outside our job objects.

A child takes its job objects, its token and its handles from the parent named in PROC_THREAD_ATTRIBUTE_PARENT_PROCESS.
"""

import ctypes
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from ctypes import byref, sizeof
from ctypes.wintypes import DWORD, HANDLE, LONG, LPVOID, MAX_PATH, WCHAR, WORD

assert sys.platform == "win32"

import msvcrt  # noqa: E402

from ampdiff.system import win32  # noqa: E402
from ampdiff.system.win32_jobs import is_in_job  # noqa: E402

_PROCESS_DUP_HANDLE, _PROCESS_CREATE_PROCESS, _PROCESS_QUERY_INFORMATION = 0x40, 0x80, 0x400
_DUPLICATE_CLOSE_SOURCE, _DUPLICATE_SAME_ACCESS = 0x1, 0x2
_CREATE_UNICODE_ENVIRONMENT, _EXTENDED_STARTUPINFO_PRESENT = 0x400, 0x80000
_ATTRIBUTE_PARENT_PROCESS, _ATTRIBUTE_HANDLE_LIST = 0x20000, 0x20002
_SNAPSHOT_OF_PROCESSES = 0x2
_TOKEN_QUERY = 0x8
_TOKEN_STATISTICS = 10


class _ProcessEntry(ctypes.Structure):
    """PROCESSENTRY32W."""

    _fields_ = (
        ("size", DWORD),
        ("usage", DWORD),
        ("pid", DWORD),
        ("heap", win32.SIZE_T),
        ("module", DWORD),
        ("threads", DWORD),
        ("parent_pid", DWORD),
        ("priority", LONG),
        ("flags", DWORD),
        ("program", WCHAR * MAX_PATH),
    )


class _TokenStatistics(ctypes.Structure):
    """TOKEN_STATISTICS."""

    _fields_ = (("token", ctypes.c_uint64), ("logon", ctypes.c_uint64), ("rest", DWORD * 10))


class _Startup(ctypes.Structure):
    """STARTUPINFOEXW."""

    _fields_ = (
        ("size", DWORD),
        ("names", LPVOID * 3),
        ("window", DWORD * 7),
        ("flags", DWORD),
        ("show", WORD),
        ("reserved_size", WORD),
        ("reserved", LPVOID),
        ("streams", HANDLE * 3),
        ("attributes", LPVOID),
    )


class _Started(ctypes.Structure):
    """PROCESS_INFORMATION."""

    _fields_ = (("process", HANDLE), ("thread", HANDLE), ("pid", DWORD), ("thread_id", DWORD))


def start_outside_jobs(command: Sequence[str], environment: Mapping[str, str], flags: int) -> bool:
    """Start it with our standard streams, under a parent that is in no job object. Say whether there was one."""
    access = _PROCESS_CREATE_PROCESS | _PROCESS_DUP_HANDLE | _PROCESS_QUERY_INFORMATION
    for pid in [win32.desktop_process(), *reversed(_ancestors())]:
        with suppress(OSError), _closing(win32.OpenProcess(access, False, pid)) as parent:
            # The child must have exactly our rights.
            if not is_in_job(parent) and _rights(parent) == _rights(win32.THIS_PROCESS):
                _start_under(parent, command, environment, flags)
                return True
    return False


@contextmanager
def _closing(handle: int | None) -> Iterator[int]:
    try:
        yield handle or 0
    finally:
        win32.CloseHandle(handle)


def _ancestors() -> list[int]:
    """List those that still run, nearest first. Without a desktop, as over SSH, only they can be the parent."""
    parents = {}
    entry = _ProcessEntry(size=sizeof(_ProcessEntry))
    with _closing(win32.CreateToolhelp32Snapshot(_SNAPSHOT_OF_PROCESSES, 0)) as snapshot:
        is_read = win32.Process32First(snapshot, byref(entry))
        while is_read:
            parents[entry.pid] = entry.parent_pid
            is_read = win32.Process32Next(snapshot, byref(entry))
    found = []
    pid = os.getpid()
    # Ids are used again, so the chain may loop. Each link is taken once.
    while (pid := parents.pop(pid, 0)) in parents:
        found.append(pid)
    return found


def _rights(process: int) -> tuple[int, bool]:
    """Give its logon session, which differs by user and by elevation, and whether it is in a sandbox."""
    opened = HANDLE()
    win32.OpenProcessToken(process, _TOKEN_QUERY, byref(opened))
    with _closing(opened.value) as token:
        statistics = _TokenStatistics()
        win32.GetTokenInformation(
            token, _TOKEN_STATISTICS, byref(statistics), sizeof(statistics), byref(DWORD())
        )
        return statistics.logon, bool(win32.IsTokenRestricted(token))


def _start_under(parent: int, command: Sequence[str], environment: Mapping[str, str], flags: int) -> None:
    line = ctypes.create_unicode_buffer(subprocess.list2cmdline(command))
    variables = "".join(f"{name}={value}\0" for name, value in sorted(environment.items()))
    block = ctypes.create_unicode_buffer(variables)
    flags |= _CREATE_UNICODE_ENVIRONMENT | _EXTENDED_STARTUPINFO_PRESENT
    started = _Started()
    with ExitStack() as stack:
        streams = (HANDLE * 3)(*(stack.enter_context(_lent(stream, parent)) for stream in range(3)))
        values = {_ATTRIBUTE_PARENT_PROCESS: (HANDLE * 1)(parent), _ATTRIBUTE_HANDLE_LIST: streams}
        startup = _Startup(
            size=sizeof(_Startup),
            flags=subprocess.STARTF_USESTDHANDLES,
            streams=streams,
            attributes=stack.enter_context(_attribute_list(values)),
        )
        win32.CreateProcess(
            command[0], line, None, None, True, flags, block, None, byref(startup), byref(started)
        )
    win32.CloseHandle(started.thread)
    win32.CloseHandle(started.process)


@contextmanager
def _lent(descriptor: int, parent: int) -> Iterator[HANDLE]:
    """Put an inheritable copy of one of our files in the parent, for the length of the block."""
    ours = msvcrt.get_osfhandle(descriptor)
    copy = HANDLE()
    win32.DuplicateHandle(win32.THIS_PROCESS, ours, parent, byref(copy), 0, True, _DUPLICATE_SAME_ACCESS)
    try:
        yield copy
    finally:
        # The child may be running by now, so this must not look like a failure to start it.
        with suppress(OSError):
            win32.DuplicateHandle(parent, copy, None, None, 0, False, _DUPLICATE_CLOSE_SOURCE)


@contextmanager
def _attribute_list(values: Mapping[int, ctypes.Array[HANDLE]]) -> Iterator[int]:
    size = win32.SIZE_T()
    # The first call only tells the size.
    win32.InitializeProcThreadAttributeList(None, len(values), 0, byref(size))
    attributes = ctypes.create_string_buffer(size.value)
    if not win32.InitializeProcThreadAttributeList(attributes, len(values), 0, byref(size)):
        raise ctypes.WinError(ctypes.get_last_error())
    try:
        for name, value in values.items():
            win32.UpdateProcThreadAttribute(attributes, 0, name, value, sizeof(value), None, None)
        yield ctypes.addressof(attributes)
    finally:
        win32.DeleteProcThreadAttributeList(attributes)
