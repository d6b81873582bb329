import json
from contextlib import closing

import numpy as np
import pytest
from support.bench import until
from support.contract import make_driver, next_data, opened
from support.ppk2 import OPEN_CIRCUIT_A, Ppk2
from support.pty_device import PtyDevice, list_usb_ports, needs_pty

from ampdiff.core.errors import DeniedError, InputError, UnavailableError
from ampdiff.drivers.base import Output
from ampdiff.drivers.serial_port import SerialPort

pytestmark = needs_pty
PPK2 = (0x1915, 0xC00A)


@pytest.fixture
def ppk2(tmp_path):
    with Ppk2(tmp_path / "ppk2") as device:
        yield device


def test_opening_only_looks_even_at_a_unit_left_streaming(ppk2):
    ppk2.streaming, ppk2.digital = True, 0xA6
    with opened(driver="ppk2", port=ppk2.port, mode="source") as meter:
        block = next_data(meter)
        assert ppk2.commands == ["07", "19", "06"]
        # The 5 V that the unit was left at is not even reported, lest it be taken as the target's.
        assert meter.output == Output(on=False)
        assert block.current_a.mean() == pytest.approx(OPEN_CIRCUIT_A, abs=0.03e-6)
        assert (block.start_s, block.interval_s, set(block.digital)) == (0, 1e-5, {0xA6})
        assert meter.info.details["spike_filter"] and meter.info.details["calibration"]["R"][0] == 1001.5


@pytest.mark.parametrize(("mode", "number"), [("source", 2), ("ampere", 1)])
def test_mode_and_voltage_are_set_and_read_back_before_power(ppk2, mode, number):
    ppk2.mode = 3 - number
    with opened(driver="ppk2", port=ppk2.port, mode=mode) as meter:
        meter.set_output(Output(on=True, voltage_v=3.3))
        assert meter.output == Output(on=True, voltage_v=3.3)
        block = next_data(meter, lambda block: block.current_a.min() > 0.9e-3)
        assert block.current_a[-1] == pytest.approx(1e-3, rel=0.005)
        assert block.start_s > 0.6
        assert ppk2.commands[3:] == ["0c00", "07", f"110{number}", "0d0ce4", "19", "06", "0c01"]
        assert ppk2.powered_at == [(number, 3300)]

        meter.set_output(Output(on=False))
        meter.set_output(Output(on=True, voltage_v=3.3))
        until(lambda: ppk2.commands[10:] == ["0c00", "0c01"])
    until(lambda: not ppk2.on and not ppk2.streaming)


def test_commands_agree_with_nordics_program(ppk2, vectors):
    commands = json.loads((vectors / "ppk2-words.json").read_text(encoding="utf-8"))["commands"]
    with opened(driver="ppk2", port=ppk2.port, mode="source") as meter:
        meter.set_output(Output(on=True, voltage_v=0.8))
        until(lambda: ppk2.on)
    names = {command["hex"]: command["name"] for command in commands}
    assert [names[sent] for sent in ppk2.commands[3:10]] == [
        *("output_off", "stop", "mode_source", "voltage_800_mV", "get_metadata", "start", "output_on")
    ]


def test_a_voltage_that_did_not_take_is_never_switched_on(ppk2):
    ppk2.accepts_voltage = False
    with opened(driver="ppk2", port=ppk2.port, mode="source") as meter:
        for _ in range(2):
            with pytest.raises(UnavailableError, match="did not take source mode at 1800 mV"):
                meter.set_output(Output(on=True, voltage_v=1.8))
        next_data(meter)
        assert (meter.output, ppk2.powered_at) == (Output(on=False), [])


def test_what_the_unit_cannot_do_is_refused_with_nothing_sent(ppk2):
    with opened(driver="ppk2", port=ppk2.port, mode="source") as meter:
        for wanted in (
            {},
            {"voltage_v": 0.79},
            {"voltage_v": 5.01},
            {"voltage_v": 3, "current_limit_a": 0.1},
        ):
            with pytest.raises(DeniedError):
                meter.set_output(Output(on=True, **wanted))
        next_data(meter)
        assert ppk2.received.hex() == "071906"


def test_old_firmware_blank_constants_and_an_unheld_current_limit(ppk2):
    ppk2.metadata = {"VDD": None, "mode": None, "R4": "-nan"}
    with opened(driver="ppk2", port=ppk2.port, mode="source", max_current_a=0.1, spike_filter=False) as meter:
        meter.set_output(Output(on=True, voltage_v=1.8, current_limit_a=0.1))
        assert meter.output == Output(on=True, voltage_v=1.8)
        assert "no calibration for R4" in meter.info.warnings[0]
        assert meter.info.details["spike_filter"] is False


def test_lost_bytes_are_nan_and_the_clock_runs_on(ppk2):
    with opened(driver="ppk2", port=ppk2.port) as meter:
        next_data(meter)
        ppk2.send(b"\xff" * 5)
        ppk2.samples_sent += 10
        block = next_data(meter, lambda block: np.isnan(block.current_a).any())
        assert next_data(meter).start_s == pytest.approx(block.end_s)


def test_the_data_port_is_found_among_a_units_two(ppk2, tmp_path, monkeypatch):
    with PtyDevice(tmp_path / "a-shell") as shell, PtyDevice(tmp_path / "other") as other:
        list_usb_ports(monkeypatch, (shell, PPK2, "E2A1"), (ppk2, PPK2, "E2A1"), (other, (0x239A, 1), "X"))
        ways = [{}, {"serial": "e2a1"}, {"port": shell.port}, {"port": ppk2.port}]
        assert len({make_driver({"driver": "ppk2"} | way).identity for way in ways}) == 1
        for way in ways[1:3]:
            with opened(driver="ppk2", **way) as meter:
                assert len(next_data(meter))
        with (
            pytest.raises(UnavailableError, match=r"not a PPK2.*239a:0001"),
            opened(driver="ppk2", port=other.port),
        ):
            pass
        assert other.received == b""


@pytest.mark.parametrize("locations", [(None, None), ("1-2:1.3", "1-2:1.1")])
def test_a_busy_shell_does_not_end_the_search_and_a_busy_data_port_is_named(
    ppk2, tmp_path, monkeypatch, locations
):
    with PtyDevice(tmp_path / "a-shell") as shell:
        shell.location, ppk2.location = locations
        list_usb_ports(monkeypatch, (shell, PPK2, "E2A1"), (ppk2, PPK2, "E2A1"))
        with closing(SerialPort(shell.port, 115200)), opened(driver="ppk2") as meter:
            assert len(next_data(meter))
        with (
            closing(SerialPort(ppk2.port, 115200)),
            pytest.raises(UnavailableError, match="ppk2 is busy"),
            opened(driver="ppk2"),
        ):
            pass


def test_the_shell_is_left_alone_where_the_system_tells_the_ports_apart(ppk2, tmp_path, monkeypatch):
    with PtyDevice(tmp_path / "a-shell") as shell:
        shell.location, ppk2.location = "1-1:x.3", "1-1:x.1"
        list_usb_ports(monkeypatch, (shell, PPK2, "E2A1"), (ppk2, PPK2, "E2A1"))
        with opened(driver="ppk2") as meter:
            next_data(meter)
        assert shell.received == b""


def test_two_units_or_none(ppk2, tmp_path, monkeypatch):
    with PtyDevice(tmp_path / "second") as second:
        list_usb_ports(monkeypatch, (ppk2, PPK2, "AA"), (second, PPK2, "BB"))
        with pytest.raises(InputError, match="one of: AA, BB"):
            make_driver({"driver": "ppk2"}).open()
        with pytest.raises(UnavailableError, match="No PPK2 with the serial number CC"):
            make_driver({"driver": "ppk2", "serial": "CC"}).open()
