"""Tells whether a person is at a stream, and reads what other programs print."""

import locale
import sys
from contextlib import suppress
from typing import IO, Any

#: For a command. On Windows, Python would write to a file in the code page, and die of a character that it lacks.
UTF8_OUTPUT = {"PYTHONIOENCODING": "utf-8"} if sys.platform == "win32" else {}


def is_terminal(stream: IO[Any] | None) -> bool:
    if stream is None or not stream.isatty():
        return False
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        from ampdiff.system import win32

        # `isatty` holds for any character device, NUL among them. A stream with no file is taken at its word.
        with suppress(OSError):
            handle = msvcrt.get_osfhandle(stream.fileno())
            return bool(win32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return True


def output_encodings() -> list[str]:
    """List those that programs here may write in, the likeliest first."""
    # Windows has a second code page, for console programs such as cmd.exe.
    console = ["oem"] if sys.platform == "win32" else []
    return ["utf-8", locale.getencoding(), *console]


def decoded(output: bytes, expected: str | None = None) -> str:
    """Read a program's output line by line, since the tools that it runs may each have their own encoding.

    Some bytes are valid in several, as 模式 in GBK is in UTF-8. Then the one that shows `expected` is taken.
    """
    encodings = output_encodings()
    lines = output.split(b"\n")
    sought = set((expected or "").splitlines()) - {""}
    return "\n".join(_decoded_line(line, encodings, sought) for line in lines)


def _decoded_line(line: bytes, encodings: list[str], sought: set[str]) -> str:
    readings = []
    for encoding in encodings:
        with suppress(UnicodeDecodeError):
            readings.append(line.decode(encoding))
    for reading in readings:
        if any(part in reading for part in sought):
            return reading
    return readings[0] if readings else line.decode(errors="replace")
