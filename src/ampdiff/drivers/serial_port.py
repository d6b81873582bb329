"""Finds, opens and reads a serial port, with errors that say what to do."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import Field, model_validator

from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.drivers import tap
from ampdiff.drivers.base import Driver, MeterSettings
from ampdiff.drivers.offer import UsbId
from ampdiff.system import WINDOWS
from ampdiff.system.ports import canonical_port, owning_group, port_path, tune_port

if TYPE_CHECKING:
    from serial.tools.list_ports_common import ListPortInfo

#: Streams are read this long at a time: shorter reads cost much more per sample.
BATCH_S = 0.08
_MOST_BYTES = 65536
_UNPLUGGED_HINT = "Check the USB cable and the port's name; `ampdiff init --list` shows what is plugged in."


class PortSettings(MeterSettings):
    port: str | None = Field(None, min_length=1)
    #: The USB serial number, which survives a replug.
    serial: str | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _not_both(self) -> Self:
        if self.port and self.serial:
            raise ValueError("give `port` or `serial`, not both")
        return self


class NamedPortSettings(PortSettings):
    """For a meter with no USB id of its own, whose port is therefore never guessed."""

    @model_validator(mode="after")
    def _named(self) -> Self:
        if not (self.port or self.serial):
            raise ValueError("give the meter's `port`, or its USB `serial` number")
        return self


def usb_ports() -> "list[ListPortInfo]":
    """The USB serial ports that the system lists. None is opened."""
    from serial.tools import list_ports

    return sorted(port for port in list_ports.comports() if port.vid is not None)


def _listed(port: str, ports: "list[ListPortInfo]") -> "ListPortInfo | None":
    return next((known for known in ports if canonical_port(known.device) == canonical_port(port)), None)


def _identity(settings: PortSettings, usb_id: UsbId | None) -> str:
    """One name for a device, whether the settings give its serial number, its port or a link to that."""
    if settings.serial:
        return f"serial:{settings.serial.upper()}"
    ports = usb_ports()
    if settings.port is None:
        numbers = {port.serial_number for port in ports if (port.vid, port.pid) == usb_id}
        return f"serial:{str(numbers.pop()).upper()}" if len(numbers) == 1 else f"usb:{usb_id}"
    if (found := _listed(settings.port, ports)) and found.serial_number:
        # Cheap bridges all carry one number, and so do the ports of a multi-port bridge.
        alone = sum(port.serial_number == found.serial_number for port in ports) == 1
        if alone or (found.vid, found.pid) == usb_id:
            return f"serial:{found.serial_number.upper()}"
    return f"port:{canonical_port(settings.port)}"


def find_port(settings: NamedPortSettings) -> str:
    if settings.port:
        return settings.port
    ports = _with_serial(usb_ports(), settings.serial, "serial port")
    if len(ports) > 1:
        names = ", ".join(port.device for port in ports)
        raise InputError(
            f"Several ports have the serial number {settings.serial}: {names}.", hint="Set `port` instead."
        )
    return ports[0].device


def find_ports(settings: PortSettings, usb_id: UsbId, model: str) -> list[str]:
    """Every port of one meter that has a USB id of its own. Another device's port is never among them."""
    ports = usb_ports()
    own = [port for port in ports if (port.vid, port.pid) == usb_id]
    if settings.port:
        found = _listed(settings.port, ports)
        if found is None:
            return [settings.port]
        if found not in own:
            raise UnavailableError(
                f"{settings.port} is not a {model}: it is {found.description} "
                f"({found.vid:04x}:{found.pid:04x}).",
                hint="Ports are renumbered after a replug. Set `serial` instead of `port`.",
            )
        siblings = [port for port in own if port is not found and port.serial_number == found.serial_number]
        return [settings.port, *(port.device for port in siblings)]
    own = _with_serial(own, settings.serial, model)
    if len(numbers := sorted({str(port.serial_number) for port in own})) > 1:
        raise InputError(
            f"More than one {model} is plugged in.", hint=f"Set `serial` to one of: {', '.join(numbers)}."
        )
    return [port.device for port in own]


def usb_interface(port: str) -> int | None:
    """The number of the USB interface behind a port. macOS does not tell it."""
    found = _listed(port, usb_ports())
    match = re.search(r":\w+\.(\d+)$", found.location or "") if found else None
    return int(match[1]) if match else None


def _with_serial(ports: "list[ListPortInfo]", serial: str | None, what: str) -> "list[ListPortInfo]":
    found = [port for port in ports if not serial or (port.serial_number or "").upper() == serial.upper()]
    if not found:
        wanted = f" with the serial number {serial}" if serial else ""
        raise UnavailableError(f"No {what}{wanted} is plugged in.", hint=_UNPLUGGED_HINT, code="unplugged")
    return found


class SerialPort:
    """An open port that no other program may open.

    DTR and RTS stay as the system raises them, since boards wire a change in either to their reset pin.
    With `hang_up` false they also stay up after closing, so that opening again resets nothing.
    """

    def __init__(self, name: str, baud: int, *, hang_up: bool = False, rts: bool = True) -> None:
        import serial

        self.name = name
        self._serial = serial.Serial(baudrate=baud, timeout=BATCH_S, write_timeout=1, exclusive=True)
        self._serial.port, self._serial.rts = name, rts
        try:
            self._serial.open()
            tune_port(self._serial, hang_up=hang_up)
        except Exception as error:  # Besides OSError, pyserial lets ValueError and termios.error through.
            self.close()
            raise _cannot_open(name, error) from error
        tap.opened("serial")

    def read(self, timeout_s: float) -> bytes:
        """Whatever arrives in `timeout_s`, or in `BATCH_S` if that is shorter."""
        with self._in_use():
            if self._serial.timeout != (wait_s := min(timeout_s, BATCH_S)):
                self._serial.timeout = wait_s
            data = self._serial.read(_MOST_BYTES)
        tap.carried("meter", data)
        return data

    def read_soon(self, timeout_s: float) -> bytes:
        """What has arrived, as soon as anything has: for data that is timed on arrival."""
        with self._in_use():
            if self._serial.timeout != timeout_s:
                self._serial.timeout = timeout_s
            first = self._serial.read(1)
            data = first and first + self._serial.read(self._serial.in_waiting)
        tap.carried("meter", data)
        return data

    def write(self, data: bytes) -> None:
        with self._in_use():
            self._serial.write(data)
        tap.carried("host", data)

    def close(self) -> None:
        with suppress(OSError):
            self._serial.close()

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UnavailableError(
                f"{self.name} was unplugged, or another program is reading it.",
                hint="Check the USB cable, and close any serial monitor or vendor program.",
                code="unplugged",
            ) from error


class PortDriver(Driver):
    """A meter on a serial port. Its `open` sets `_port`."""

    #: The meter's own USB id, if it has one.
    usb_id: ClassVar[UsbId | None] = None

    def __init__(self, settings: PortSettings, folder: Path) -> None:
        if settings.port:
            settings = settings.model_copy(update={"port": port_path(settings.port, folder)})
        super().__init__(settings, folder)
        self._port: SerialPort | None = None

    @property
    def identity(self) -> str:
        return _identity(self.settings, self.usb_id)

    @property
    def port(self) -> SerialPort:
        assert self._port is not None, "the meter is not open"
        return self._port

    def close(self) -> None:
        if self._port is not None:
            self._port.close()
            self._port = None


def _cannot_open(name: str, error: Exception) -> UnavailableError:
    number = getattr(error, "errno", None)
    # On Windows pyserial keeps only the text of the cause, and a port in use is "access denied".
    if number in (errno.EBUSY, errno.EAGAIN) or "PermissionError(" in str(error):
        finder = "" if WINDOWS else f" `lsof {name}` names it."
        return UnavailableError(
            f"{name} is busy: another program has it open.",
            hint=f"Close the vendor's program or the serial monitor.{finder}",
            code="busy",
        )
    if number in (errno.EACCES, errno.EPERM):
        return UnavailableError(
            f"This user has no permission to open {name}.",
            hint=f"Run `sudo usermod -aG {owning_group(name)} $USER`, then log out and in again.",
            code="permission",
        )
    if number in (errno.ENOENT, errno.ENODEV, errno.ENXIO) or "FileNotFoundError(" in str(error):
        return UnavailableError(f"There is no port {name}.", hint=_UNPLUGGED_HINT, code="unplugged")
    return UnavailableError(f"{name} cannot be used as a serial port: {error}.", hint=_UNPLUGGED_HINT)
