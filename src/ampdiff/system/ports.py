"""How each system names serial ports and USB devices, and gives access to them."""

import errno
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from ampdiff import system

#: Windows keeps 4 kB by default, which a fast meter fills in a few milliseconds.
_RECEIVE_BYTES = 1 << 20


def port_path(name: str, folder: Path) -> str:
    """Give what to open for a configured port. Except on Windows, that is a path, which may be relative."""
    return name if sys.platform == "win32" else str(folder / name)


def canonical_port(port: str) -> str:
    if sys.platform == "win32":
        return port.upper().removeprefix("\\\\.\\")
    # macOS has two names for each port.
    return re.sub(r"^/dev/tty\.", "/dev/cu.", os.path.realpath(port))


def tune_port(port: Any, *, hang_up: bool) -> None:
    """Set up a port that pyserial has opened. With `hang_up`, DTR and RTS drop when it closes."""
    if sys.platform == "win32":
        port.set_buffer_size(rx_size=_RECEIVE_BYTES)
        return
    import fcntl
    import termios

    descriptor = port.fileno()
    modes = termios.tcgetattr(descriptor)
    modes[2] = modes[2] | termios.HUPCL if hang_up else modes[2] & ~termios.HUPCL
    termios.tcsetattr(descriptor, termios.TCSANOW, modes)
    # pyserial's lock binds only programs that ask for it. The first call fails on a pty, which is
    # meant: it would stay barred after this process is killed.
    with suppress(OSError):
        fcntl.ioctl(descriptor, termios.TIOCMGET, bytes(4))
        fcntl.ioctl(descriptor, termios.TIOCEXCL)


def owning_group(port: str) -> str:
    """`dialout` on Debian, `uucp` on Arch."""
    if sys.platform != "win32":
        with suppress(OSError, KeyError):
            if (group := Path(port).group()) != "root":
                return group
    return "dialout"


def has_udev() -> bool:
    return sys.platform == "linux"


def lacks_winusb(error: Exception) -> bool:
    """Say whether pyusb could not open a device because Windows has bound no suitable driver to it."""
    # libusb says "not supported" or "not found", by its version and the device's kind.
    is_unsupported = isinstance(error, NotImplementedError)
    return system.WINDOWS and (is_unsupported or getattr(error, "errno", None) == errno.ENOENT)
