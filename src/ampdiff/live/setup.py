"""Finds the USB meters that are plugged in, and writes a first `ampdiff.toml`. No device is opened."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ampdiff.answers.setup import NewConfig, NewMeter, UsbDevice, UsbDevices
from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.core.files import write_atomically
from ampdiff.core.notes import error_note, note
from ampdiff.drivers import iotpower_cc, iotpower_v1, joulescope
from ampdiff.drivers.ppk2 import driver as ppk2
from ampdiff.drivers.serial_port import usb_ports
from ampdiff.drivers.usb_device import usb_devices
from ampdiff.findings.caveats import simulated_label


@dataclass(frozen=True)
class MeterTable:
    """One meter's table. None is a question that nobody has answered."""

    device: UsbDevice
    mode: str | None = None
    voltage_v: float | None = None
    max_voltage_v: float | None = None
    max_current_a: float | None = None


#: The voltages that each driver with an output can supply, or carry.
VOLTAGE_RANGES = {
    "ppk2": (ppk2.LOWEST_V, ppk2.HIGHEST_V),
    "iotpower-v1": (0.001, iotpower_v1.HIGHEST_V),
    "joulescope": (0.001, 15.0),
}
_SIMULATED = MeterTable(
    UsbDevice(description="Simulated board", usb_id="", driver="sim"), voltage_v=3.3, max_voltage_v=3.6
)
_PORTLESS = {
    iotpower_cc.USB_ID: ("IoT Power CC", "iotpower-cc"),
    **{
        model.usb_id: (f"Joulescope {name.upper()}", "joulescope")
        for name, model in joulescope.MODELS.items()
    },
}
_HEADER = """\
# One device under test. `ampdiff doctor` checks its meters, and `ampdiff read` reads them.
# The limits here are the operator's: ampdiff refuses any request beyond them.
"""
_OTHER_METERS = """
# More meters: ppk2, iotpower-v1, iotpower-cc, joulescope, serial-lines, scpi, http, mqtt, replay, sim.
# [meters.radio]
# driver = "serial-lines"      # a sketch that prints lines such as `3.30 V 12.5 mA`
# port = "/dev/ttyUSB0"
# fed_by = "main"              # this rail's draw is already inside main's
"""


def find_devices() -> UsbDevices:
    """List what is plugged in, judged by USB ids alone."""
    devices: list[UsbDevice] = []
    for port in usb_ports():
        usb_id = _usb_id(port.vid, port.pid)
        if (port.vid, port.pid) == ppk2.USB_ID:
            # Its two ports are one device.
            if not any(each.driver == "ppk2" and each.serial == port.serial_number for each in devices):
                devices.append(
                    UsbDevice(
                        description="Nordic PPK2", usb_id=usb_id, driver="ppk2", serial=port.serial_number
                    )
                )
        elif (port.vid, port.pid) == iotpower_v1.USB_ID:
            devices.append(
                UsbDevice(
                    description="IoT Power V1",
                    usb_id=usb_id,
                    driver="iotpower-v1",
                    certain=False,
                    port=port.device,
                )
            )
        else:
            devices.append(
                UsbDevice(description=port.product or "Serial port", usb_id=usb_id, port=port.device)
            )
    try:
        for found in usb_devices(*_PORTLESS):
            model, driver = _PORTLESS[found.idVendor, found.idProduct]
            devices.append(
                UsbDevice(description=model, usb_id=_usb_id(found.idVendor, found.idProduct), driver=driver)
            )
    except UnavailableError as error:
        return UsbDevices(
            devices=tuple(devices), caveats=(note("only_serial_ports", error=error_note(error)),)
        )
    return UsbDevices(devices=tuple(devices))


def _usb_id(vendor: int | None, product: int | None) -> str:
    return f"{vendor:04x}:{product:04x}"


def refuse_existing(path: Path) -> None:
    if path.exists():
        hint = "Edit it: `ampdiff init --list` shows what is plugged in. To start again, delete it first."
        raise InputError(f"{path} exists already.", hint=hint, code="config_exists")


def write_config(path: Path, entries: Sequence[MeterTable]) -> NewConfig:
    """With no entry, the file gets a simulated meter, so that every command can be tried."""
    refuse_existing(path)
    named = {
        "main" if number == 1 else f"rail{number}": entry
        for number, entry in enumerate(entries or [_SIMULATED], 1)
    }
    devices = [vars(entry.device) for entry in entries]
    twins = [name for name, entry in named.items() if devices.count(vars(entry.device)) > 1]
    tables = [_table(name, entry, name in twins) for name, entry in named.items()]
    write_atomically(path, _HEADER + "".join(tables) + _OTHER_METERS)
    warnings = []
    for name, entry in named.items():
        if entry.device.driver in VOLTAGE_RANGES and entry.max_voltage_v is None:
            warnings.append(note("limits_missing", meter=name))
        if name in twins:
            warnings.append(note("serial_missing", meter=name))
    meters = tuple(
        NewMeter(name=name, driver=entry.device.driver, description=entry.device.description)
        for name, entry in named.items()
    )
    return NewConfig(
        path=str(path), meters=meters, caveats=tuple(warnings), labels=simulated_label(not entries)
    )


def _line(key: str, value: str | float | None, comment: str = "", example: str | float = "") -> str:
    """A key with no value is commented out, with an example."""
    # A JSON string is a TOML string.
    text = f"{key} = {json.dumps(example if value is None else value, ensure_ascii=False)}"
    if value is None:
        text = f"# {text}"
    return f"{text:<30} # {comment}\n" if comment else f"{text}\n"


def _table(name: str, entry: MeterTable, has_twin: bool) -> str:
    device = entry.device
    lines = [
        f"\n[meters.{name}]\n",
        _line("driver", device.driver),
        _line("description", device.description, "say which rail it measures: an AI sees this"),
    ]
    if device.port:
        lines.append(_line("port", device.port))
    elif device.serial or has_twin:
        lines.append(_line("serial", device.serial, "tells units apart, and survives a replug", "..."))
    if device.driver == "ppk2":
        meaning = '"source" powers the target; "ampere" is in series with another supply'
        lines.append(_line("mode", entry.mode, meaning, "ampere"))
    if device.driver in (*VOLTAGE_RANGES, "sim"):
        lines.append(_line("voltage_v", entry.voltage_v, "the target's supply voltage", 3.3))
        lines.append(
            _line("max_voltage_v", entry.max_voltage_v, "without it, nothing may switch this on", 3.6)
        )
        lines.append(_line("restore_power", None, "switch on again after a replug", True))
    if device.driver == "iotpower-v1":
        lines.append(_line("max_current_a", entry.max_current_a, "twice the target's peak is best", 0.5))
    if device.driver != "sim":
        lines.append(_line("log_port", None, "the target's own log, as markers", "/dev/ttyUSB1"))
    return "".join(lines)
