"""One connection to an instrument, on which a reply always belongs to the query before it."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from filelock import FileLock

from ampdiff.core.background import within
from ampdiff.core.errors import AmpdiffError, InputError, UnavailableError, extra_hint
from ampdiff.core.files import digest, user_folder
from ampdiff.drivers import tap
from ampdiff.drivers.profile import fill
from ampdiff.drivers.scpi.settings import ScpiSettings

T = TypeVar("T")
_LONGEST_REPLY = 4096
_MOST_LEFT_OVER = 32
_IDENTITY = re.compile(r"[A-Za-z][^,]*,.+,")
_CHECK = "Check its cable, `resource`, and that no other program is connected to it."


class GarbledError(UnavailableError):
    def __init__(self, query: str, reply: str) -> None:
        super().__init__(
            f"The instrument's reply to {query} is garbled: {reply[:60]!a}.", hint="Check `profile`."
        )


class Link:
    """Not used again after any failure, since a late reply would then be taken for the next one."""

    def __init__(self, settings: ScpiSettings) -> None:
        try:
            import pyvisa

            self._manager = pyvisa.ResourceManager("@py")
        except (ImportError, ValueError) as error:
            hint = extra_hint("scpi")
            raise InputError("The scpi driver needs its extra.", hint=hint, code="missing_extra") from error
        self._settings = settings
        self._resource: Any = None
        self._is_serial = False
        self.closed = False
        self.identity = ""

    def run(self, work: Callable[[], T], timeout_s: float) -> T:
        """Do `work` with the instrument to ourselves, as its selected channel is shared by all meters."""
        settings = self._settings
        name = digest(settings.instrument)

        def exclusively() -> T:
            lock = FileLock(user_folder() / "instruments" / f"{name}.lock")
            with lock.acquire(timeout=timeout_s, poll_interval=0.005):
                if self._resource is None:
                    self._connect(timeout_s)
                self._resource.timeout = timeout_s * 1000
                return work()

        try:
            return within(timeout_s, exclusively)
        except Exception as error:  # PyVISA-py raises plain Exception, besides its own and OSError.
            self.close()
            if isinstance(error, AmpdiffError):
                raise
            late = isinstance(error, TimeoutError) or "VI_ERROR_TMO" in str(error)
            problem = "it did not answer in time" if late else " ".join(str(error).split()).rstrip(".")
            raise UnavailableError(f"Cannot read {settings.resource}: {problem}.", hint=_CHECK) from error

    def write(self, command: str, value: float | None = None) -> None:
        if self.closed:
            raise TimeoutError
        settings = self._settings
        numbers = {"channel": settings.channel, "range_a": settings.range_a, "value": value}
        line = fill(command, {key: f"{n:.9g}" for key, n in numbers.items() if n is not None})
        self._resource.write(line)
        tap.carried("host", f"{line}\n".encode())
        time.sleep(settings.pause_s)

    def ask(self, query: str) -> str:
        self.write(query)
        return self._read(query)

    def errors(self) -> list[str]:
        """Empties the instrument's error queue."""
        found: list[str] = []
        while (query := self._settings.get_error) and len(found) < _MOST_LEFT_OVER:
            if re.match(r"[+-]?0+\b", reply := self.ask(query)):
                break
            found.append(ascii(reply[:80]))
        return found

    def close(self) -> None:
        self.closed = True
        with suppress(Exception):
            self._resource.close()

    def _connect(self, timeout_s: float) -> None:
        from pyvisa.rname import InvalidResourceName, parse_resource_name

        name = self._settings.resource
        try:
            self._is_serial = parse_resource_name(name).interface_type == "ASRL"
        except InvalidResourceName as error:
            raise InputError(f"{name!r} is not a VISA resource.", hint="Correct `resource`.") from error
        self._resource = self._manager.open_resource(
            name,
            open_timeout=max(round(timeout_s * 1000), 1),
            timeout=timeout_s * 1000,
            read_termination="\n",
            write_termination="\n",
        )
        if self._is_serial:
            self._resource.baud_rate = self._settings.baud
        if self.closed:
            self.close()
        tap.opened("scpi")
        # Replies that an earlier connection gave up on may come first.
        reply = self.ask("*IDN?")
        for _ in range(_MOST_LEFT_OVER):
            if _IDENTITY.match(reply) and reply.isprintable():
                self.identity = reply[:200]
                return
            reply = self._read("*IDN?")
        raise GarbledError("*IDN?", reply)

    def _read(self, query: str) -> str:
        if self._is_serial:
            reply = self._read_serial_line()
        else:
            reply = self._resource.read_bytes(_LONGEST_REPLY, break_on_termchar=True)
        tap.carried("meter", reply)
        if len(reply) >= _LONGEST_REPLY:
            raise GarbledError(query, reply.decode(errors="replace"))
        return reply.decode(errors="replace").strip()

    def _read_serial_line(self) -> bytes:
        """On RS-232 the front panel chooses CR, LF or both. The second of a pair starts the next read."""
        line = b""
        while len(line) < _LONGEST_REPLY:
            line += self._resource.read_bytes(1)
            if line.endswith((b"\r", b"\n")) and line.strip():
                break
        return line
