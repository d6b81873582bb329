"""The calls into Windows that the standard library does not offer."""

import ctypes
import sys
from collections.abc import Callable
from ctypes.wintypes import BOOL, DWORD, HANDLE, HWND, LPCWSTR, LPVOID, LPWSTR
from typing import Any

assert sys.platform == "win32"

SIZE_T = ctypes.c_size_t
#: Stands for the calling process wherever a handle is wanted.
THIS_PROCESS = -1


def _raise_if_failed(result: Any, *_: object) -> Any:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


def _call(path: str, result: Any, *parameters: Any, raises: bool = True) -> Callable[..., Any]:
    """Declare a function. If it `raises`, a result of zero becomes an `OSError`."""
    library, name = path.split(".")
    function = ctypes.WinDLL(library, use_last_error=True)[name]
    function.restype = result
    function.argtypes = parameters
    if raises:
        function.errcheck = _raise_if_failed
    return function


AssignProcessToJobObject = _call("kernel32.AssignProcessToJobObject", BOOL, HANDLE, HANDLE)
CloseHandle = _call("kernel32.CloseHandle", BOOL, HANDLE, raises=False)
CreateJobObject = _call("kernel32.CreateJobObjectW", HANDLE, LPVOID, LPCWSTR)
CreateProcess = _call(
    "kernel32.CreateProcessW",
    BOOL,
    LPCWSTR,
    LPWSTR,
    LPVOID,
    LPVOID,
    BOOL,
    DWORD,
    LPVOID,
    LPCWSTR,
    LPVOID,
    LPVOID,
)
CreateToolhelp32Snapshot = _call("kernel32.CreateToolhelp32Snapshot", HANDLE, DWORD, DWORD)
DeleteProcThreadAttributeList = _call("kernel32.DeleteProcThreadAttributeList", None, LPVOID, raises=False)
DuplicateHandle = _call("kernel32.DuplicateHandle", BOOL, HANDLE, HANDLE, HANDLE, LPVOID, DWORD, BOOL, DWORD)
GetConsoleMode = _call("kernel32.GetConsoleMode", BOOL, HANDLE, LPVOID, raises=False)
InitializeProcThreadAttributeList = _call(
    "kernel32.InitializeProcThreadAttributeList", BOOL, LPVOID, DWORD, DWORD, LPVOID, raises=False
)
IsProcessInJob = _call("kernel32.IsProcessInJob", BOOL, HANDLE, HANDLE, LPVOID)
OpenProcess = _call("kernel32.OpenProcess", HANDLE, DWORD, BOOL, DWORD)
Process32First = _call("kernel32.Process32FirstW", BOOL, HANDLE, LPVOID, raises=False)
Process32Next = _call("kernel32.Process32NextW", BOOL, HANDLE, LPVOID, raises=False)
SetInformationJobObject = _call("kernel32.SetInformationJobObject", BOOL, HANDLE, ctypes.c_int, LPVOID, DWORD)
SetThreadExecutionState = _call("kernel32.SetThreadExecutionState", DWORD, DWORD, raises=False)
UpdateProcThreadAttribute = _call(
    "kernel32.UpdateProcThreadAttribute", BOOL, LPVOID, DWORD, SIZE_T, LPVOID, SIZE_T, LPVOID, LPVOID
)

GetTokenInformation = _call("advapi32.GetTokenInformation", BOOL, HANDLE, ctypes.c_int, LPVOID, DWORD, LPVOID)
IsTokenRestricted = _call("advapi32.IsTokenRestricted", BOOL, HANDLE, raises=False)
OpenProcessToken = _call("advapi32.OpenProcessToken", BOOL, HANDLE, DWORD, LPVOID)


def desktop_process() -> int:
    """Give the id of the process that draws the desktop, or 0 where there is none."""
    # Declared here, since loading this library takes time, and it is seldom needed.
    window = _call("user32.GetShellWindow", HWND, raises=False)()
    pid = DWORD()
    _call("user32.GetWindowThreadProcessId", DWORD, HWND, LPVOID, raises=False)(window, ctypes.byref(pid))
    return pid.value
