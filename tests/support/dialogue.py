"""Plays the meter's side of a dialogue that `ampdiff doctor --save` wrote, over a real link."""

import time
from collections import deque
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from support.contract import make_driver
from support.http_meter import HttpMeter
from support.iotpower import Cc, UsbBus
from support.plugs import MqttDevice
from support.pty_device import PtyDevice
from support.servers import Mosquitto

from ampdiff.core.errors import AmpdiffError
from ampdiff.drivers import tap
from ampdiff.drivers.dialogue import FORMAT, means_of, samples_of
from ampdiff.system.clock import precise_time

_STREAMS = ("serial", "usb", "scpi")


def _message(entry):
    data = bytes.fromhex(entry["hex"]) if "hex" in entry else entry["text"].encode()
    about = {key: entry[key] for key in ("address", "status", "retained") if key in entry}
    return tap.Message(entry["time_s"], entry["from"], data, **about)


def _bytes(connection, speaker):
    return b"".join(message.data for message in connection.said_by(speaker))


class _Script:
    """Gives each of the meter's messages once the host has sent as much as came before it."""

    def __init__(self, saved, connections):
        self._left, self._connections = deque(saved.messages), connections
        self._awaited = 0
        # A line that follows a silence is whole, so the first silence is kept.
        self._silent_s = saved.said_by("meter")[0].time_s if saved.said_by("meter") else 0

    def due(self, sent):
        if not self._connections or precise_time() < self._connections[-1].opened_at + self._silent_s:
            return b""
        data = b""
        while self._left and len(sent) >= self._awaited:
            message = self._left.popleft()
            if message.speaker == "host":
                self._awaited += len(message.data)
            else:
                data += message.data
        return data


@contextmanager
def _pty(request, saved, connections):
    device, script = PtyDevice(request.getfixturevalue("tmp_path") / "replayed"), _Script(saved, connections)
    device.on_tick = lambda: device.connected and device.send(script.due(device.received))
    with device:
        yield {"resource": f"ASRL{device.port}::INSTR"} if saved.kind == "scpi" else {"port": device.port}


@contextmanager
def _usb(request, saved, connections):
    device, script, unsent = Cc(), _Script(saved, connections), bytearray()

    def read(size):
        unsent.extend(script.due(b"".join(device.written)))
        data = bytes(unsent[:size])
        del unsent[:size]
        return data

    device._read, bus = read, UsbBus(device)
    request.getfixturevalue("monkeypatch").setattr("libusb_package.get_libusb1_backend", lambda: bus)
    yield {}


@contextmanager
def _http(request, saved, connections):
    replies = deque((message.status, message.data) for message in saved.said_by("meter"))
    with HttpMeter() as meter:
        meter.routes = SimpleNamespace(get=lambda *_: replies.popleft() if replies else (503, b""))
        yield {"url": meter.url, "request_gap_s": 0}


@contextmanager
def _mqtt(request, saved, connections):
    (folder := request.getfixturevalue("tmp_path") / "replayed").mkdir()
    with Mosquitto(request.getfixturevalue("program"), folder) as broker, MqttDevice(broker) as device:

        def publish(retained):
            for message in saved.said_by("meter"):
                if message.retained == retained:
                    device.publish(message.address, message.data.decode(), retain=retained)

        publish(retained=True)
        yield {"url": broker.url, "once_open": lambda: publish(retained=False)}


_PLAYERS = {"serial": _pty, "scpi": _pty, "usb": _usb, "http": _http, "mqtt": _mqtt}


def _has_heard_all(live, saved):
    if saved.kind in _STREAMS:
        # On a serial port, the second byte of a last line's ending is never read.
        return len(_bytes(live, "meter")) >= len(_bytes(saved, "meter").rstrip(b"\r\n"))
    return len(live.said_by("meter")) >= len(saved.said_by("meter"))


def _read_all(driver, connections, saved, pieces):
    deadline = time.monotonic() + 30
    is_polled = driver.poll_interval_s is not None
    while not (is_polled and pieces and _has_heard_all(connections[-1], saved)):
        assert time.monotonic() < deadline, "the driver did not send what the meter waited for"
        was_over = _has_heard_all(connections[-1], saved)
        if (piece := driver.read(5 if is_polled else 0.1)) is not None:
            pieces.append(piece)
        elif was_over:
            return


def _check_commands(live, saved):
    """How often a periodic request is repeated depends on timing, so either side may have more of them."""
    if saved.kind in _STREAMS:
        now, then = _bytes(live, "host"), _bytes(saved, "host")
    else:
        now, then = ([(each.address, each.data) for each in side.said_by("host")] for side in (live, saved))
    assert now[: len(then)] == then[: len(now)] and bool(now) == bool(then), "the driver sent something else"


def replay(request, document):
    """Assert that the driver sends what it sent then, and reads the same from the same answers."""
    assert document["format"] == FORMAT
    saved = tap.Connection(document["link"], messages=[_message(entry) for entry in document["messages"]])
    if variable := document["settings"].get("token_env"):
        request.getfixturevalue("monkeypatch").setenv(variable, "replayed")
    pieces = []
    with tap.listening() as connections, _PLAYERS[saved.kind](request, saved, connections) as place:
        once_open = place.pop("once_open", lambda: None)
        driver = make_driver(document["settings"] | place)
        try:
            driver.open()
            once_open()
            _read_all(driver, connections, saved, pieces)
        except AmpdiffError:
            if document["problem"] is None:
                raise
        finally:
            driver.close()
    if document["problem"] is not None:
        # When a driver gives up depends on timing, and so does what it has sent by then.
        saved.messages = saved.said_by("host")[:1]
    _check_commands(connections[-1], saved)
    count = samples_of(pieces).shape[1]
    most = document["samples"] + 1 if document["samples"] else 0
    assert document["averaged"] <= count <= most, f"it gave {count} samples, not {document['samples']}"
    means = means_of(pieces, document["averaged"])
    assert means == pytest.approx(document["means"], rel=1e-5), f"it read {means}, not {document['means']}"
