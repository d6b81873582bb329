"""Finds the USB meters that are plugged in, and writes a first `ampdiff.toml`. No device is opened."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.core.files import write_atomically
from ampdiff.core.result import Result
from ampdiff.drivers import iotpower_cc, iotpower_v1, joulescope
from ampdiff.drivers.ppk2 import driver as ppk2
from ampdiff.drivers.serial_port import usb_ports
from ampdiff.drivers.usb_device import usb_devices


@dataclass(frozen=True)
class Device:
    description: str
    usb_id: str
    #: None for a serial port that no meter's id explains.
    driver: str | None = None
    #: False where other products share the id.
    certain: bool = True
    port: str | None = None
    serial: str | None = None


@dataclass(frozen=True)
class Entry:
    """One meter's table. None is a question that nobody has answered."""

    device: Device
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
_SIMULATED = Entry(Device("Simulated board", "", "sim"), voltage_v=3.3, max_voltage_v=3.6)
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


def find_devices() -> tuple[list[Device], list[str]]:
    """What is plugged in, judged by USB ids alone, and any warnings."""
    devices: list[Device] = []
    for port in usb_ports():
        usb_id, shown_id = (port.vid, port.pid), f"{port.vid:04x}:{port.pid:04x}"
        if usb_id == ppk2.USB_ID:
            # Its two ports are one device.
            if (unit := Device("Nordic PPK2", shown_id, "ppk2", serial=port.serial_number)) not in devices:
                devices.append(unit)
        elif usb_id == iotpower_v1.USB_ID:
            devices.append(Device("IoT Power V1", shown_id, "iotpower-v1", False, port.device))
        else:
            devices.append(Device(port.product or "Serial port", shown_id, port=port.device))
    try:
        for found in usb_devices(*_PORTLESS):
            model, driver = _PORTLESS[found.idVendor, found.idProduct]
            devices.append(Device(model, f"{found.idVendor:04x}:{found.idProduct:04x}", driver))
    except UnavailableError as error:
        return devices, [f"Only serial ports were searched. {error}"]
    return devices, []


def describe_device(device: Device) -> str:
    where = f" on {device.port}" if device.port else f", serial {device.serial}" if device.serial else ""
    if device.driver is None:
        use = "no known meter, but perhaps a serial-lines sketch or a firmware log"
    else:
        use = f"driver {device.driver}" if device.certain else "or any other board with a CP2102 bridge"
    return f"{'Perhaps an ' * (not device.certain)}{device.description} ({device.usb_id}){where}: {use}."


def list_devices() -> Result:
    devices, warnings = find_devices()
    summary = "\n".join(map(describe_device, devices)) or "No USB meter or serial port is plugged in."
    return Result(summary, {"devices": [asdict(device) for device in devices]}, warnings)


def refuse_existing(path: Path) -> None:
    if path.exists():
        hint = "Edit it: `ampdiff init --list` shows what is plugged in. To start again, delete it first."
        raise InputError(f"{path} exists already.", hint=hint, code="config_exists")


def write_config(path: Path, entries: Sequence[Entry]) -> Result:
    """With no entry, the file gets a simulated meter, so that every command can be tried."""
    refuse_existing(path)
    named = {
        "main" if number == 1 else f"rail{number}": entry
        for number, entry in enumerate(entries or [_SIMULATED], 1)
    }
    devices = [entry.device for entry in entries]
    tables = [_table(name, entry, devices.count(entry.device) > 1) for name, entry in named.items()]
    write_atomically(path, _HEADER + "".join(tables) + _OTHER_METERS)
    warnings = []
    for name, entry in named.items():
        if entry.device.driver in VOLTAGE_RANGES and entry.max_voltage_v is None:
            warnings.append(f"Nothing may switch {name} on until its voltage_v and max_voltage_v are set.")
        if devices.count(entry.device) > 1:
            warnings.append(f"Set {name}'s `serial`: `ampdiff doctor` lists the numbers to choose from.")
    listed = ", ".join(f"{name} ({entry.device.description})" for name, entry in named.items())
    lead = "" if entries else "No USB meter was found or chosen. "
    meters = [{"name": name, "driver": entry.device.driver} for name, entry in named.items()]
    summary = f"{lead}Wrote {path} with {listed}. Next: `ampdiff doctor`."
    return Result(summary, {"path": str(path), "meters": meters}, warnings)


def _line(key: str, value: str | float | None, comment: str = "", example: str | float = "") -> str:
    """A key with no value is commented out, with an example."""
    # A JSON string is a TOML string.
    text = f"{'# ' * (value is None)}{key} = {json.dumps(example if value is None else value, ensure_ascii=False)}"
    return f"{text:<30} # {comment}\n" if comment else f"{text}\n"


def _table(name: str, entry: Entry, has_twin: bool) -> str:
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
