from support.contract import Rig, between, enrol, setting
from support.iotpower import V1, Cc, plug_usb
from support.joulescope import Joulescope, plug_joulescopes
from support.ppk2 import Ppk2
from support.pty_device import CurrentRanger, LineDevice

LIMITS = {"voltage_v": 3.3, "max_voltage_v": 3.6}


def link(request):
    return request.getfixturevalue("tmp_path") / "port"


def pty_faults(device):
    faults = {name: setting(device, name) for name in ("silent", "garbled")}
    return faults | {"unplugged": between(device.unplug, device.plug)}


@enrol("ppk2")
def ppk2(request):
    with Ppk2(link(request), 1e-3) as device:
        settings = {"driver": "ppk2", "port": device.port, "mode": "source"} | LIMITS
        yield Rig(settings, {"current_a": 1e-3}, pty_faults(device), is_on=lambda: device.on)


@enrol("iotpower-v1")
def iotpower_v1(request):
    with V1(link(request), 0.02) as device:
        settings = {"driver": "iotpower-v1", "port": device.port} | LIMITS
        yield Rig(
            settings, {"current_a": 0.02, "voltage_v": 3.3}, pty_faults(device), is_on=lambda: device.on
        )


@enrol("serial-lines")
def serial_lines(request):
    with LineDevice(link(request), b"3.30 V 0.0030 mA\r\n", rate_hz=10) as device:
        settings = {"driver": "serial-lines", "port": device.port}
        yield Rig(settings, {"current_a": 3e-6, "voltage_v": 3.3}, pty_faults(device))


@enrol("serial-lines", "currentranger")
def currentranger(request):
    with CurrentRanger(link(request)) as device:
        settings = {"driver": "serial-lines", "port": device.port, "profile": "currentranger"}
        yield Rig(settings, {"current_a": 0.00123456}, {"unplugged": between(device.unplug, device.plug)})


@enrol("iotpower-cc")
def iotpower_cc(request):
    plug_usb(request.getfixturevalue("monkeypatch"), device := Cc())
    faults = {name: setting(device, name) for name in ("silent", "garbled", "unplugged")}
    yield Rig(
        {"driver": "iotpower-cc", "wiring": "four-wire"}, {"current_a": 996.7e-6, "voltage_v": 3.3}, faults
    )


@enrol("iotpower-cc", "two-wire")
def iotpower_cc_in_series(request):
    plug_usb(request.getfixturevalue("monkeypatch"), Cc())
    yield Rig({"driver": "iotpower-cc", "wiring": "two-wire"}, {"current_a": 996.7e-6})


@enrol("joulescope")
def joulescope(request):
    plug_joulescopes(request.getfixturevalue("monkeypatch"), device := Joulescope())
    faults = {name: setting(device, name) for name in ("silent", "unplugged")}
    expected = {"current_a": 1e-3, "voltage_v": 3.3}
    yield Rig({"driver": "joulescope"} | LIMITS, expected, faults, is_on=lambda: device.on)
