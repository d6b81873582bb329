"""The device's end of a pseudo-terminal, behind a link that stays the same across a replug."""

import os
import select
import sys
import threading
import time

import pytest

_NO_PTY = "Windows has no pseudo-terminals"
needs_pty = pytest.mark.skipif(sys.platform == "win32", reason=_NO_PTY)


class PtyDevice:
    """Subclasses answer in `on_bytes` and stream in `on_tick`. Both run on the device's own thread."""

    tick_s = 0.01
    #: Once the pty has been full for this long, what the device sends is lost, as it is in a real meter.
    buffer_s = 10.0

    def __init__(self, link):
        self.link = link
        self.port = str(link)
        #: Where on the USB bus the system lists it.
        self.location = None
        self.received = b""
        self.dropped_bytes = 0
        self.connected = False
        #: "silent" or "garbled" replaces all that the device sends.
        self.fault = None
        self._thread = None

    def __enter__(self):
        self.plug()
        return self

    def __exit__(self, *_):
        self.unplug()

    def plug(self):
        tty = pytest.importorskip("tty", reason=_NO_PTY)

        self._master, slave = os.openpty()
        tty.setraw(slave)
        self.link.symlink_to(os.ttyname(slave))
        os.close(slave)
        os.set_blocking(self._master, False)
        self._unsent, self._full_since, self._full_s = bytearray(), None, 0
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def unplug(self):
        if self._thread is not None:
            self._stop.set()
            self._thread.join()
            self._thread = None
            self.link.unlink()
            os.close(self._master)
            self._set_connected(False)

    def send(self, data):
        if self.fault is None and self.connected:
            if self._full_s > self.buffer_s:
                self.dropped_bytes += len(data)
            else:
                self._unsent += data

    def on_bytes(self, data):
        pass

    def on_tick(self):
        pass

    def on_hang_up(self):
        pass

    def _set_connected(self, connected):
        if self.connected and not connected:
            self._unsent.clear()
            self._full_since, self._full_s = None, 0
            self.on_hang_up()
        self.connected = connected

    def _run(self):
        while not self._stop.is_set():
            data = self._read()
            self._set_connected(data is not None)
            if data:
                self.received += data
                self.on_bytes(data)
            self.on_tick()
            if self.fault == "garbled" and self.connected and not self._unsent:
                self._unsent += b"\xff\xfe\xfd garbage\n" * 20
            self._write()
            if self.connected:
                select.select([self._master], [self._master] if self._unsent else [], [], self.tick_s)
            else:
                time.sleep(self.tick_s)

    def _read(self):
        """None while no program has the port open."""
        try:
            return os.read(self._master, 4096) or None
        except BlockingIOError:
            return b""
        except OSError:
            return None

    def _write(self):
        tried = time.monotonic()
        try:
            while self._unsent:
                del self._unsent[: os.write(self._master, self._unsent[:4096])]
                self._full_since, self._full_s = None, 0
        except OSError:
            self._full_since = self._full_since or tried
            self._full_s = tried - self._full_since


class Pace:
    """How many items are due by the host's clock."""

    def __init__(self, rate_hz):
        self.rate_hz = rate_hz
        self._at = time.monotonic()

    def due(self):
        count = int((time.monotonic() - self._at) * self.rate_hz)
        self._at += count / self.rate_hz
        return count


class LineDevice(PtyDevice):
    """A sketch or a firmware log: prints `text` over and over, and whatever `say` is given."""

    def __init__(self, link, text=b"", rate_hz=20):
        super().__init__(link)
        self.text, self._pace, self._said = text, Pace(rate_hz), []

    def say(self, *pieces):
        """Each piece is written on its own."""
        self._said += pieces

    def on_tick(self):
        self.send(self.text * self._pace.due())
        if self._said and self.connected:
            self.send(self._said.pop(0))


class CurrentRanger(LineDevice):
    """Silent until `u` toggles its logging."""

    def __init__(self, link, line=b"1234.56e-6\r\n", logging=False, rate_hz=600):
        super().__init__(link, line if logging else b"", rate_hz)
        self._line = line

    def on_bytes(self, data):
        for command in data.decode():
            if command == "u":
                self.text = b"" if self.text else self._line
            if command in "uU":
                self.send(b"USB_LOGGING_ENABLED\r\n" if self.text else b"USB_LOGGING_DISABLED\r\n")


def list_usb_ports(monkeypatch, *ports):
    """Makes these (device, USB id, serial number) the only ports that the system lists."""
    from serial.tools.list_ports_common import ListPortInfo

    listed = []
    for device, usb_id, serial in ports:
        listed.append(port := ListPortInfo(device.port, skip_link_detection=True))
        (port.vid, port.pid), port.serial_number = usb_id, serial
        port.location = device.location
    monkeypatch.setattr("serial.tools.list_ports.comports", lambda: listed)
