"""USB and serial meters through a real recorder process."""

import os
from pathlib import Path

import pytest
import tomlkit
from support.bench import until
from support.iotpower import V1
from support.ppk2 import Ppk2
from support.pty_device import CurrentRanger, LineDevice

from ampdiff.core.errors import DeniedError
from ampdiff.recorder.client import MeterLink

LIMITS = {"voltage_v": 3.3, "max_voltage_v": 3.6}


def configure(bench, **meters):
    bench.configure(tomlkit.dumps({"meters": meters}))


def supply(bench, **arguments):
    return bench.call("set_power_supply", meter="main", approve=lambda *_: True, **arguments)


def state(bench):
    meter = bench.ok("list_meters")["meters"][0]
    return meter["state"], meter["output"]


def replug(bench, device):
    device.unplug()
    until(lambda: state(bench) == ("unavailable", "unknown"))
    device.plug()
    until(lambda: state(bench)[0] != "unavailable")


def log_more(bench, session, seconds, meter="main"):
    def covered_s():
        return bench.session(session).streams[meter].stats("current_a").covered_s

    before_s = covered_s()
    until(lambda: covered_s() > before_s + seconds)


def finish(bench, session):
    bench.ok("stop_power_logging")
    return bench.wait_ended(session).streams


def test_ppk2_is_powered_only_within_limits_and_comes_back_off(bench, tmp_path):
    with Ppk2(tmp_path / "ppk2", 1e-3, millivolts=5000) as ppk2, LineDevice(tmp_path / "log") as firmware:
        entry = {"driver": "ppk2", "port": ppk2.port, "mode": "source", "log_port": firmware.port}
        configure(bench, main=entry | LIMITS | {"min_voltage_v": 1.8})
        bench.ok("read_power_now")
        assert bench.call("read_power_now")["summary"].startswith("main's output is off")

        assert [supply(bench, on=True, voltage_v=volts)["status"] for volts in (3.61, 1.7)] == ["denied"] * 2
        assert supply(bench, on=True, current_limit_a=0.1)["status"] == "denied"
        # The recorder holds the limits itself, as the file has them now, whatever a client has checked.
        link = MeterLink(bench.project.config.meters["main"], patient=True)
        configure(bench, main=entry | LIMITS | {"max_voltage_v": 3.4})
        with pytest.raises(DeniedError, match=r"limit of 3\.4 V"):
            link.send("switch", lifetime_s=30, on=True, voltage_v=3.5)()
        assert set(ppk2.commands) == {"07", "19", "06"}

        assert bench.ok("set_power_supply", meter="main", on=True)["voltage_v"] == 3.3
        session = bench.ok("start_power_logging")["session"]
        firmware.say(b"\x1b[32mradio on\x1b[0m\r\n")
        log_more(bench, session, 0.6)
        powered_s = bench.session(session).duration_s
        replug(bench, ppk2)
        log_more(bench, session, 0.1)
        assert (state(bench), ppk2.powered_at) == (("logging", "off"), [(2, 3300)])
        stream = finish(bench, session)["main"]

    powered = stream.window(powered_s - 0.3, powered_s)
    assert (powered.output, stream.output) == ("on", "off")
    assert powered.stats("power_w").mean == pytest.approx(3.3e-3, rel=0.01)
    assert any("unavailable" in gap.reason for gap in stream.gaps())
    assert [marker.label for marker in stream.markers() if marker.kind == "log"] == ["radio on"]
    assert stream.info.details["spike_filter"] is True


def test_restore_power_repeats_the_last_setting_unless_it_was_switched_off(bench, tmp_path):
    with Ppk2(tmp_path / "ppk2") as ppk2:
        configure(bench, main={"driver": "ppk2", "port": ppk2.port, "restore_power": True} | LIMITS)
        bench.ok("set_power_supply", meter="main", on=True, voltage_v=3.0)
        until(lambda: ppk2.on)
        ppk2.mode, ppk2.millivolts = 2, 5000
        replug(bench, ppk2)
        until(lambda: state(bench)[1] == "on" and ppk2.on)
        assert ppk2.powered_at == [(1, 3000)] * 2

        # Switching off needs no limit.
        configure(bench, main={"driver": "ppk2", "port": ppk2.port, "restore_power": True, "voltage_v": 3.3})
        assert bench.ok("set_power_supply", meter="main", on=False)["output"] == "off"
        replug(bench, ppk2)
        assert (state(bench)[1], len(ppk2.powered_at)) == ("off", 2)


def test_v1_gets_the_operators_limit_and_its_state_is_read_after_a_replug(bench, tmp_path):
    with V1(tmp_path / "v1", 0.02, millivolts=5000, limit=2000) as v1:
        entry = {"driver": "iotpower-v1", "port": v1.port, "max_current_a": 0.5, "max_voltage_v": 3.6}
        configure(bench, main=entry)
        session = bench.ok("start_power_logging")["session"]
        assert supply(bench, on=True)["error"]["message"] == "No voltage was given for main."
        assert supply(bench, on=True, voltage_v=3.3, current_limit_a=0.6)["status"] == "denied"
        assert v1.commands == []

        bench.ok("set_power_supply", meter="main", on=True, voltage_v=3.3)
        assert (v1.on, v1.millivolts, v1.limit) == (True, 3300, 500)
        replug(bench, v1)
        assert (state(bench), len(v1.commands)) == (("logging", "on"), 1)
        reading = bench.ok("read_power_now")["readings"][0]
        assert (reading["current_a"], reading["voltage_v"]) == pytest.approx((0.02, 3.3), rel=0.01)
        changes = [marker.label for marker in finish(bench, session)["main"].markers()]
        assert changes == ["output on at 3.3 V, limited to 500 mA"]


def test_a_third_of_the_rate_is_poor_coverage_and_a_port_has_one_owner(bench, tmp_path):
    with Ppk2(tmp_path / "ppk2", rate_hz=33_333) as ppk2:
        configure(bench, main={"driver": "ppk2", "port": ppk2.port})
        session = bench.ok("start_power_logging", duration="4s")["session"]
        other = type(bench)(tmp_path / "other")
        other.folder.mkdir()
        configure(other, main={"driver": "ppk2", "port": os.path.realpath(ppk2.port)})
        assert other.call("read_power_now")["error"]["code"] == "meter_busy"
        bench.wait_ended(session)
    assert 0.1 < bench.ok("analyze_power_session", session=session)["coverage"] < 0.5


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    """Recorders import these in place of libusb and of the Joulescope driver."""
    modules = {
        "libusb_package": "from support.iotpower import *\nbus = UsbBus(Cc())\nget_libusb1_backend = lambda: bus",
        "pyjoulescope_driver": "from support.joulescope import *\nDriver.instruments = [Joulescope()]",
    }
    (folder := tmp_path / "stand-ins").mkdir()
    for name, source in modules.items():
        (folder / f"{name}.py").write_text(source, encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(folder), str(Path(__file__).parents[1])]))


def test_one_session_of_every_other_kind(bench, tmp_path, stand_ins):
    with (
        CurrentRanger(tmp_path / "ranger") as ranger,
        LineDevice(tmp_path / "ina", b"3.3 V 3 uA\n", 5) as ina,
    ):
        configure(
            bench,
            cc={"driver": "iotpower-cc", "wiring": "four-wire"},
            scope={"driver": "joulescope"},
            ranger={"driver": "serial-lines", "profile": "currentranger", "port": ranger.port},
            ina={"driver": "serial-lines", "port": ina.port},
        )
        expected = {"cc": 996.7e-6, "scope": 1e-3, "ranger": 1234.56e-6, "ina": 3e-6}
        until(lambda: len(bench.ok("read_power_now")["readings"]) == 4)
        session = bench.ok("start_power_logging")["session"]
        for name in expected:
            until(lambda name=name: bench.session(session).streams[name].stats("current_a").covered_s > 1)
        streams = finish(bench, session)
    means = {name: stream.stats("current_a").mean for name, stream in streams.items()}
    assert means == pytest.approx(expected, rel=1e-4)
    assert (streams["scope"].output, streams["ina"].voltage_assumed) == ("on", False)
    assert streams["ranger"].stats("current_a").samples > 300
