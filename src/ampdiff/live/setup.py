"""Writes a first `ampdiff.toml`."""

import json
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ampdiff.answers.setup import NewConfig, NewMeter, UsbDevice
from ampdiff.core.errors import InputError
from ampdiff.core.files import write_atomically
from ampdiff.core.notes import Note, error_note, note
from ampdiff.drivers.base import Driver
from ampdiff.drivers.catalog import driver_class
from ampdiff.drivers.meters import parse_meter
from ampdiff.drivers.offer import Question, Value, output_questions
from ampdiff.drivers.serial_port import usb_ports
from ampdiff.findings.caveats import simulated_label
from ampdiff.live.device_table import DeviceTable


@dataclass(frozen=True)
class MeterTable:
    """One meter's table."""

    device: UsbDevice
    questions: tuple[Question, ...]
    #: By key. One that is left out has not been answered.
    answers: Mapping[str, Value] = field(default_factory=dict)

    @property
    def driver(self) -> type[Driver]:
        return driver_class(self.device.driver or "")

    def takes(self, key: str) -> bool:
        return key in self.driver.Settings.model_fields


_LOG_PORT = Question(key="log_port", example="/dev/ttyUSB1", comment="the target's own log, as markers")
_SIMULATED = MeterTable(
    UsbDevice(description="Simulated board", usb_id="", driver="sim"),
    output_questions(3.3, 3.6),
    {"voltage_v": 3.3, "max_voltage_v": 3.6},
)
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


def blank_table(device: UsbDevice) -> MeterTable:
    """The table of a device that has a driver, with that driver's questions unanswered."""
    questions = {question.key: question for question in driver_class(device.driver or "").questions}
    questions.setdefault(_LOG_PORT.key, _LOG_PORT)
    return MeterTable(device, tuple(questions.values()))


def refuse_existing(path: Path) -> None:
    if path.exists():
        hint = "Edit it: `ampdiff init --list` shows what is plugged in. To start again, delete it first."
        raise InputError(f"{path} exists already.", hint=hint, code="config_exists")


def meter_ports(entries: Sequence[MeterTable]) -> list[str]:
    """All the ports of these meters, also of one that is known by its serial number."""
    serials = {entry.device.serial for entry in entries} - {None}
    by_serial = [port.device for port in usb_ports() if port.serial_number in serials]
    return [*by_serial, *(entry.device.port for entry in entries if entry.device.port)]


def write_config(path: Path, entries: Sequence[MeterTable], device: DeviceTable) -> NewConfig:
    """With no entry, the file gets a simulated meter, so that every command can be tried."""
    refuse_existing(path)
    named = {
        "main" if number == 1 else f"rail{number}": entry
        for number, entry in enumerate(entries or [_SIMULATED], 1)
    }
    tables = []
    caveats: list[Note] = []
    for name, entry in named.items():
        needs_serial = entry.takes("serial") and _has_twin(entry, entries)
        table = _table(name, entry, needs_serial)
        tables.append(table)
        caveats += _left_to_do(name, entry, table, path)
        if needs_serial:
            caveats.append(note("serial_missing", meter=name))
    write_atomically(path, _HEADER + "".join(tables) + _OTHER_METERS + device.text)
    meters = tuple(
        NewMeter(name=name, driver=entry.device.driver, description=entry.device.description)
        for name, entry in named.items()
    )
    return NewConfig(
        path=str(path),
        meters=meters,
        toolchain=device.toolchain,
        caveats=(*caveats, *device.caveats),
        labels=simulated_label(not entries),
    )


def _has_twin(entry: MeterTable, entries: Sequence[MeterTable]) -> bool:
    """Whether another table would lead its driver to the same device."""
    places = [(each.device.driver, each.device.port, each.device.serial) for each in entries]
    return places.count((entry.device.driver, entry.device.port, entry.device.serial)) > 1


def _left_to_do(name: str, entry: MeterTable, table: str, path: Path) -> Iterator[Note]:
    if entry.driver.control and "max_voltage_v" not in entry.answers:
        yield note("limits_missing", meter=name)
    try:
        parse_meter(name, tomllib.loads(table)["meters"][name], path)
    except InputError as error:
        yield error_note(error)


def _line(key: str, value: Value | None, comment: str = "", example: Value = "") -> str:
    """A key with no value is commented out, with an example."""
    # A JSON string is a TOML string.
    text = f"{key} = {json.dumps(example if value is None else value, ensure_ascii=False)}"
    if value is None:
        text = f"# {text}"
    return f"{text:<30} # {comment}\n" if comment else f"{text}\n"


def _table(name: str, entry: MeterTable, needs_serial: bool) -> str:
    device = entry.device
    lines = [
        f"\n[meters.{name}]\n",
        _line("driver", device.driver),
        _line("description", device.description, "say which rail it measures: an AI sees this"),
    ]
    if device.port and entry.takes("port"):
        lines.append(_line("port", device.port))
    elif device.serial or needs_serial:
        lines.append(_line("serial", device.serial, "tells units apart, and survives a replug", "..."))
    for question in entry.questions:
        lines.append(_line(question.key, entry.answers.get(question.key), question.comment, question.example))
    return "".join(lines)
