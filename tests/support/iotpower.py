"""IoT Power meters: a V1 on a pty, and a CC as a backend beneath the real pyusb."""

import errno
import struct
import time
from array import array
from types import SimpleNamespace

import numpy as np
import usb.backend
import usb.core
from support.pty_device import Pace, PtyDevice

V1_ZEROS_UA = (0.5, 2.0, 100.0, 1000.0)


def v1_frame(kind, length, body):
    return (bytes([0x55, 0xAA, length, kind]) + body).ljust(70, b"\0") + b"\r\n"


def v1_samples(volt_code, current_code, current_range=1, kind=1):
    return v1_frame(1, 0x40, bytes([kind, current_range]) + struct.pack(">HH", volt_code, current_code) * 16)


def v1_status(on=False, millivolts=0, limit=0, in_ma=True, zeros_ua=(0, 0, 0, 0)):
    fields = struct.pack(">BHHB2xf4f", in_ma, limit, millivolts, on, 0, *zeros_ua)
    return v1_frame(4, 0x2F, b"\1\0" + b"0123456789abcdef" + bytes(3) + fields)


class V1(PtyDevice):
    """Its output stays as it is when the port closes."""

    def __init__(self, link, amperes=1e-3, *, on=False, millivolts=5000, limit=2000, rate_hz=10_000):
        super().__init__(link)
        self.amperes, self.on, self.millivolts, self.limit, self.in_ma = amperes, on, millivolts, limit, True
        self.accepts_voltage = True
        self.ignored_requests = 0
        #: Each Set output command, in hex.
        self.commands = []
        self._pace = Pace(rate_hz / 16)
        self._pending = b""

    def on_bytes(self, data):
        self._pending += data
        while len(self._pending) >= 6 and len(self._pending) >= (size := 6 + self._pending[2]):
            command, self._pending = self._pending[:size], self._pending[size:]
            assert command[:2] == b"\xaa\x55" and command[-2:] == b"\r\n" and command[3] in (4, 6)
            if command[3] == 6:
                self._set(command)
            elif self.ignored_requests:
                self.ignored_requests -= 1
            else:
                self.send(v1_status(self.on, self.millivolts, self.limit, self.in_ma, V1_ZEROS_UA))

    def _set(self, command):
        flags, self.limit, millivolts = struct.unpack_from(">BxH2xH", command, 4)
        self.on, self.in_ma = bool(flags & 0x40), bool(flags & 0x80)
        self.millivolts = millivolts if self.accepts_voltage else self.millivolts
        self.commands.append(command.hex())
        self.send(v1_frame(6, 6, b""))

    def on_tick(self):
        microamps = self.amperes * 1e6 * self.on
        index = 1 if microamps < 2000 else 2 if microamps < 200_000 else 3
        offset = 2 * self.limit + 130 if index == 2 and self.limit < 200 else V1_ZEROS_UA[index]
        code = round((microamps + offset) / (0.05, 0.5, 50, 500)[index])
        self.send(v1_samples(round(self.millivolts * self.on / 1.221), code, index) * self._pace.due())


CC_CALIBRATION = (1e-5, 0.0, 0.0015, -0.5, 0.125, 0.0, 15.0, 0.0)


def cc_status(calibration=CC_CALIBRATION):
    return b"\xaa\x55\x40\x00\x04\x04" + struct.pack("<8f", *calibration) + bytes(24) + b"\n\r"


def cc_samples(number, volt_code=3300, current_word=0x8000 | 80):
    """By default 3.3 V and 996.7 µA. `volt_code` is a level, or a waveform that repeats."""
    samples = np.column_stack([np.resize(volt_code, 800), np.full(800, current_word)]).astype("<u2").tobytes()
    return b"\xaa\x55\x8c\x0c\x01\x04" + samples + struct.pack("<I", number % 2**32) + b"\n\r"


class Cc:
    def __init__(self, serial="A1", usb_id=(0x1209, 0x7301)):
        self.serial, self.usb_id = serial, usb_id
        self.calibration = CC_CALIBRATION
        #: "silent", "garbled", "unplugged", "busy" or "forbidden".
        self.fault = None
        self.volt_code, self.current_word = 3300, 0x8000 | 80
        self.ignored_requests = 0
        self.written = []
        self.opened = 0
        self.claimed = False
        self._restart()

    def _restart(self):
        self._unsent, self._number, self._pace = cc_samples(0)[-1000:], 1, Pace(12.5)

    def _read(self, size):
        for _ in range(self._pace.due()):
            self._unsent += cc_samples(self._number, self.volt_code, self.current_word)
            self._number += 1
        data, self._unsent = self._unsent[:size], self._unsent[size:]
        return {"silent": b"", "garbled": bytes(len(data))}.get(self.fault, data)


def _error(number):
    return usb.core.USBError(errno.errorcode[number], errno=number)


class UsbBus(usb.backend.IBackend):
    """Stands where libusb would."""

    def __init__(self, *devices):
        self.devices = list(devices)

    def enumerate_devices(self):
        return [device for device in self.devices if device.fault != "unplugged"]

    def get_device_descriptor(self, device):
        vendor, product = device.usb_id
        return _Descriptor(idVendor=vendor, idProduct=product, iSerialNumber=3, bNumConfigurations=1)

    def get_configuration_descriptor(self, device, config):
        return _Descriptor(bNumInterfaces=1, bConfigurationValue=1)

    def get_interface_descriptor(self, device, interface, alternate, config):
        if alternate:
            raise IndexError
        return _Descriptor(bNumEndpoints=2)

    def get_endpoint_descriptor(self, device, index, interface, alternate, config):
        return _Descriptor(bEndpointAddress=(0x02, 0x81)[index], bmAttributes=2, wMaxPacketSize=64)

    def open_device(self, device):
        if device.fault == "forbidden":
            raise _error(errno.EACCES)
        if device.fault == "driverless":
            raise NotImplementedError("Operation not supported or unimplemented on this platform")
        if device.fault == "unbound":
            raise _error(errno.ENOENT)
        device.opened += 1
        return device

    def close_device(self, device):
        pass

    def get_configuration(self, device):
        return 1

    def claim_interface(self, device, interface):
        if device.fault == "busy" or device.claimed:
            raise _error(errno.EBUSY)
        device.claimed = True
        device._restart()

    def release_interface(self, device, interface):
        device.claimed = False

    def ctrl_transfer(self, device, kind, request, value, index, buffer, timeout):
        text = device.serial.encode("utf-16-le") if value & 0xFF else b"\x09\x04"
        return _fill(buffer, bytes([len(text) + 2, 3]) + text)

    def bulk_write(self, device, endpoint, interface, data, timeout):
        assert endpoint == 0x02
        device.written.append(bytes(data))
        if len(device.written) > device.ignored_requests:
            device._unsent += cc_status(device.calibration)
        return len(data)

    def bulk_read(self, device, endpoint, interface, buffer, timeout):
        assert endpoint == 0x81 and timeout > 0
        deadline = time.monotonic() + timeout / 1000
        while not (data := device._read(len(buffer))):
            if time.monotonic() > deadline:
                raise usb.core.USBTimeoutError("timed out", errno=errno.ETIMEDOUT)
            time.sleep(0.005)
        if device.fault == "unplugged":
            raise _error(errno.ENODEV)
        return _fill(buffer, data)


def _fill(buffer, data):
    buffer[: len(data)] = array("B", data)
    return len(data)


class _Descriptor(SimpleNamespace):
    def __getattr__(self, name):
        return 0


def plug_usb(monkeypatch, *devices):
    """Makes these the only devices that pyusb sees."""
    bus = UsbBus(*devices)
    monkeypatch.setattr("libusb_package.get_libusb1_backend", lambda: bus)
    return bus
