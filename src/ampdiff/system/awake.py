"""Asks the system not to sleep. The request ends with this process, however that ends."""

import subprocess
import sys
from contextlib import suppress

_ES_CONTINUOUS, _ES_SYSTEM_REQUIRED = 0x80000000, 0x1


class StayAwake:
    def __init__(self) -> None:
        self._wanted = False
        self._helper: subprocess.Popen[bytes] | None = None

    def set(self, wanted: bool) -> None:
        if wanted == self._wanted:
            return
        self._wanted = wanted
        if sys.platform == "win32":
            from ampdiff.system import win32

            win32.SetThreadExecutionState(
                (_ES_CONTINUOUS | _ES_SYSTEM_REQUIRED) if wanted else _ES_CONTINUOUS
            )
        elif wanted:
            linux = ["systemd-inhibit", "--what=idle:sleep", "--who=ampdiff", "--why=Logging a power meter"]
            inhibitor = ["caffeinate", "-i"] if sys.platform == "darwin" else linux
            with suppress(OSError):
                # `cat` ends when our end of its pipe closes.
                self._helper = subprocess.Popen(
                    [*inhibitor, "cat"], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
                )
        elif self._helper:
            with suppress(subprocess.TimeoutExpired):
                self._helper.communicate(timeout=1)
            self._helper = None
