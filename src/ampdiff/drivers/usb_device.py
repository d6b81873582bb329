"""Lists USB devices that have no serial port, and says how to gain access to one."""

from typing import Any

from ampdiff.core.errors import UnavailableError
from ampdiff.drivers.offer import UsbId
from ampdiff.system import WINDOWS
from ampdiff.system.ports import has_udev


def usb_devices(*usb_ids: UsbId) -> list[Any]:
    """pyusb's devices with any of these ids. None is opened."""
    import libusb_package
    import usb.core

    try:
        devices = usb.core.find(find_all=True, backend=libusb_package.get_libusb1_backend())
        return [device for device in devices if (device.idVendor, device.idProduct) in usb_ids]
    except (usb.core.NoBackendError, usb.core.USBError) as error:
        raise UnavailableError(
            f"USB devices cannot be listed here: {error}.",
            hint="In a container or virtual machine, pass the USB bus through.",
        ) from error


def winusb_hint(usb_id: UsbId) -> str:
    return (
        "Install the WinUSB driver for the device {:04X}:{:04X}, with the maker's program or with Zadig."
    ).format(*usb_id)


def access_hint(usb_id: UsbId) -> str:
    if WINDOWS:
        return (
            f"Close the vendor's program, and replug the meter. If that does not help: {winusb_hint(usb_id)}"
        )
    if not has_udev():
        return "Close the vendor's program, and replug the meter."
    rule = 'SUBSYSTEM=="usb", ATTR{{idVendor}}=="{:04x}", ATTR{{idProduct}}=="{:04x}", MODE="0666"'
    return (
        f"Add the udev rule `{rule.format(*usb_id)}` to /etc/udev/rules.d/70-ampdiff.rules, "
        "run `sudo udevadm control --reload`, and replug the meter."
    )
