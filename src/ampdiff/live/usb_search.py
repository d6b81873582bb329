"""Matches what is plugged in with the USB ids that drivers declare. No device is opened."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ampdiff.answers.setup import UsbDevice, UsbDevices
from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.core.notes import Note, error_note, note
from ampdiff.drivers.catalog import driver_class, driver_names
from ampdiff.drivers.offer import UsbId, UsbModel
from ampdiff.drivers.serial_port import usb_ports
from ampdiff.drivers.usb_device import usb_devices

#: One physical device, as each driver that claims its id sees it.
Candidates = tuple[UsbDevice, ...]


class _Claim(NamedTuple):
    driver: str
    model: UsbModel


@dataclass(frozen=True)
class UsbSearch:
    found: tuple[Candidates, ...]
    caveats: tuple[Note, ...]

    def listing(self) -> UsbDevices:
        devices = tuple(device for candidates in self.found for device in candidates)
        return UsbDevices(devices=devices, caveats=self.caveats)


def search_usb() -> UsbSearch:
    claims: list[_Claim] = []
    caveats = []
    for name in driver_names():
        try:
            claims += [_Claim(name, model) for model in driver_class(name).usb_models]
        except InputError as error:
            caveats.append(error_note(error))
    found = list(_on_ports([claim for claim in claims if claim.model.has_port]))
    try:
        found += _portless([claim for claim in claims if not claim.model.has_port])
    except UnavailableError as error:
        caveats.append(note("only_serial_ports", error=error_note(error)))
    return UsbSearch(tuple(found), tuple(caveats))


def _on_ports(claims: Sequence[_Claim]) -> Iterator[Candidates]:
    units_seen = set()
    for port in usb_ports():
        usb_id = (port.vid or 0, port.pid or 0)
        candidates = _candidates(claims, usb_id)
        if not candidates:
            name = port.product or "Serial port"
            yield (UsbDevice(description=name, usb_id=_spelled(usb_id), port=port.device),)
            continue
        # Cheap bridges all carry one serial number, so theirs tells nothing.
        is_bridge = any(claim.model.shares_id for claim in claims if claim.model.usb_id == usb_id)
        serial = None if is_bridge else port.serial_number
        # Ports with one serial number are one device.
        if serial and (usb_id, serial) in units_seen:
            continue
        units_seen.add((usb_id, serial))
        yield tuple(_located(device, port.device, serial) for device in candidates)


def _located(device: UsbDevice, port: str, serial: str | None) -> UsbDevice:
    """Prefers the serial number, which survives a replug, where the driver takes one."""
    if serial and device.driver and "serial" in driver_class(device.driver).Settings.model_fields:
        return replace(device, serial=serial)
    return replace(device, port=port)


def _portless(claims: Sequence[_Claim]) -> list[Candidates]:
    devices = usb_devices(*(claim.model.usb_id for claim in claims))
    return [_candidates(claims, (device.idVendor, device.idProduct)) for device in devices]


def _candidates(claims: Sequence[_Claim], usb_id: UsbId) -> Candidates:
    matching = [claim for claim in claims if claim.model.usb_id == usb_id]
    return tuple(
        UsbDevice(
            description=model.name,
            usb_id=_spelled(usb_id),
            driver=driver,
            certain=len(matching) == 1 and not model.shares_id,
        )
        for driver, model in matching
    )


def _spelled(usb_id: UsbId) -> str:
    vendor, product = usb_id
    return f"{vendor:04x}:{product:04x}"
