import json
import math
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.bench import until
from support.contract import make_driver, next_data, opened
from support.iotpower import (
    CC_CALIBRATION,
    V1,
    Cc,
    cc_samples,
    cc_status,
    plug_usb,
    v1_frame,
    v1_samples,
    v1_status,
)
from support.pty_device import needs_pty

from ampdiff.core.errors import DeniedError, InputError, UnavailableError
from ampdiff.drivers import iotpower_cc, iotpower_v1
from ampdiff.drivers.base import Output


def load(vectors, model):
    return json.loads((vectors / f"iot-power-{model}.json").read_text(encoding="utf-8"))


def pieces(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def decode_v1(data, size=10_000):
    decoder = iotpower_v1.Decoder()
    return np.concatenate([decoder.decode(piece) for piece in pieces(data, size)], axis=1)


def decode_cc(data, size=10_000):
    decoder = iotpower_cc.Decoder()
    return [block for piece in pieces(data, size) for block in decoder.decode(piece)]


def test_v1_frame_vectors(vectors):
    for frame in load(vectors, "v1")["frames"]:
        amperes, volts = decode_v1(v1_status() + bytes.fromhex(frame["hex"]), 5)
        if not frame["accepted"]:
            assert len(amperes) == 0
            continue
        # The vendor's library gives 0 for an invalid sample.
        assert np.nan_to_num(amperes) * 1e3 == pytest.approx(frame["current_mA"], rel=1e-9, abs=1e-12)
        valid = ~np.isnan(amperes)
        assert volts[valid] == pytest.approx(np.array(frame["voltage_V"])[valid])
        assert valid.sum() == {"class1_range4": 0, "class2_all_ranges": 12}.get(frame["name"], 16)


def test_v1_command_vectors(vectors):
    request, *commands = load(vectors, "v1")["commands"]
    assert bytes.fromhex(request["hex"]) == iotpower_v1.STATUS_REQUEST
    for call in (call for call in commands if call["hex"]):
        setting = iotpower_v1.Setting(
            call["on"], call["voltage_mV"], call["limit"], call["limit_unit"] == "mA"
        )
        assert setting.command() == bytes.fromhex(call["hex"])


@pytest.mark.parametrize(
    ("status", "current_range", "microamps"),
    [
        ({"on": True, "millivolts": 3300, "limit": 500}, 1, 50 - 2),
        ({"on": True, "millivolts": 3300, "limit": 500}, 2, 5000 - 3),
        ({"on": True, "millivolts": 3300, "limit": 100}, 2, 5000 - 330),
        ({"on": True, "millivolts": 3400, "limit": 100}, 2, 5000),
        ({"on": False, "millivolts": 3400, "limit": 100}, 3, 50_000 - 4),
        ({}, 4, math.nan),
    ],
)
def test_v1_correction_follows_the_latest_status(status, current_range, microamps):
    data = v1_status() + v1_status(**status, zeros_ua=(1, 2, 3, 4)) + v1_samples(2703, 100, current_range)
    assert decode_v1(data)[0] * 1e6 == pytest.approx([microamps] * 16, nan_ok=True)


def test_v1_converts_nothing_before_a_believable_status():
    frame = v1_samples(2703, 100)
    damaged = (
        v1_status(zeros_ua=(0, math.nan, 0, 0))
        + v1_status(zeros_ua=(0, 1e30, 0, 0))
        + v1_status(limit=10_000)
    )
    assert decode_v1(frame + damaged + frame + v1_status() + v1_frame(3, 4, b"") + frame).shape == (2, 16)


@given(st.integers(0, 71), st.integers(1, 200))
def test_v1_damaged_frame_is_a_gap_of_its_length(lost_byte, size):
    frame = v1_samples(0x55AA & 0xFFF, 0x0D0A)
    amperes, _ = decode_v1(v1_status() + frame + frame[:lost_byte] + frame[lost_byte + 1 :] + frame * 2, size)
    assert np.isnan(amperes).tolist() == [False] * 16 + [True] * 16 + [False] * 32


@pytest.fixture
def v1(tmp_path):
    with V1(tmp_path / "v1") as device:
        yield device


@needs_pty
class TestV1Driver:
    def test_opening_changes_nothing_and_asks_until_it_is_answered(self, v1):
        v1.on, v1.millivolts, v1.ignored_requests = True, 3300, 2
        with opened(driver="iotpower-v1", port=v1.port) as meter:
            block = next_data(meter)
            assert meter.output == Output(on=True, voltage_v=3.3, current_limit_a=2)
        assert (block.current_a.mean(), block.voltage_v.mean()) == pytest.approx((1e-3, 3.3), rel=1e-3)
        assert (v1.commands, v1.on) == ([], True)

    def test_settings_are_sent_whole_and_read_back(self, v1):
        with opened(driver="iotpower-v1", port=v1.port) as meter:
            meter.set_output(Output(on=True, voltage_v=3.3, current_limit_a=0.5))
            assert next_data(meter).current_a == pytest.approx(1e-3)
            meter.set_output(Output(on=True, voltage_v=1.8))
            meter.set_output(Output(on=True, voltage_v=1.8, current_limit_a=1.5e-3))
            meter.set_output(Output(on=False))
            assert meter.output == Output(on=False, voltage_v=1.8, current_limit_a=1.5e-3)
        assert [command[8:-4] for command in v1.commands] == [
            *("c00001f400000ce4", "c00001f400000708", "400005dc00000708", "000005dc00000708")
        ]

    def test_what_it_cannot_do_is_refused_not_rounded(self, v1):
        with opened(driver="iotpower-v1", port=v1.port) as meter:
            for volts, limit in ((None, 0.1), (5.001, 0.1), (3.3, 2.001), (3.3, 0.0025), (3.3, 0)):
                with pytest.raises(DeniedError):
                    meter.set_output(Output(on=True, voltage_v=volts, current_limit_a=limit))
            next_data(meter)
        assert v1.commands == []

    def test_a_wrong_read_back_switches_off(self, v1):
        v1.accepts_voltage = False
        with opened(driver="iotpower-v1", port=v1.port) as meter:
            with pytest.raises(UnavailableError, match="shows 5000 mV"):
                meter.set_output(Output(on=True, voltage_v=3.3, current_limit_a=0.1))
            until(lambda: len(v1.commands) == 2 and not v1.on)

    def test_a_status_beyond_what_a_command_carries_is_read_but_never_sent_back(self, v1):
        v1.on, v1.millivolts, v1.limit = True, 5100, 9999
        with opened(driver="iotpower-v1", port=v1.port) as meter:
            assert meter.output == Output(on=True, voltage_v=5.1, current_limit_a=9.999)
            with pytest.raises(DeniedError, match="9999 mA"):
                meter.set_output(Output(on=True, voltage_v=3.3))
            meter.set_output(Output(on=False))
        assert (v1.on, v1.millivolts, v1.limit, len(v1.commands)) == (False, 5000, 2000, 1)

    def test_the_front_panel_is_followed(self, v1):
        with opened(driver="iotpower-v1", port=v1.port) as meter:
            v1.on = True
            next_data(meter, lambda _: meter.output.on)


def test_cc_conversion_vectors(vectors):
    known = load(vectors, "cc")
    assert bytes.fromhex(known["status_request_hex"]) == iotpower_cc.STATUS_REQUEST
    for unit in known["conversions"]:
        for sample in unit["samples"]:
            frame = cc_samples(0, *np.frombuffer(bytes.fromhex(sample["hex"]), "<u2"))
            [block] = decode_cc(bytes.fromhex(unit["status_hex"]) + frame)
            expected = np.array([sample.get("current_A"), sample.get("voltage_V")], float)
            assert [block.current_a[0], block.voltage_v[0]] == pytest.approx(expected, rel=1e-6, nan_ok=True)


@pytest.mark.parametrize("size", [1, 64, 100_000])
def test_cc_stream_vector(vectors, size):
    stream = load(vectors, "cc")["stream"]
    blocks = decode_cc(bytes.fromhex(stream["hex"]), size)
    assert [block.start_s for block in blocks] == pytest.approx(
        [0, 0.08, 0.16 + 0.08 * stream["missing_packets"]]
    )
    for block, frame in zip(blocks, stream["frames"], strict=True):
        assert np.isnan(block.current_a).sum() == frame["invalid_samples"]
        energy_j = np.nansum(block.current_a * block.voltage_v) * block.interval_s
        assert [np.nanmean(block.current_a), np.nanmean(block.voltage_v), energy_j] == pytest.approx(
            [frame["mean_current_A"], frame["mean_voltage_V"], frame["energy_J"]], rel=1e-5
        )


def test_cc_packet_numbers_wrap_skip_repeat_and_restart():
    numbers = [2**32 - 1, 0, 0, 3, 2, 4, 900_000, 900_001, 1]
    blocks = decode_cc(cc_status() + b"\xaa\x55\x8c".join(map(cc_samples, numbers)), 999)
    assert [round(block.start_s / 0.08) for block in blocks] == [0, 1, 4, 5, 6, 7, 8]


def test_cc_needs_its_calibration_and_reads_range_0_as_invalid():
    bad = cc_status((0, *CC_CALIBRATION[1:])) + cc_status((*CC_CALIBRATION[:7], math.nan))
    bad += cc_status((3e38, *CC_CALIBRATION[1:]))
    good, invalid = decode_cc(
        bad + cc_samples(0) + cc_status() + cc_samples(1, 3300, 0xB050) + cc_samples(2, 3300, 80)
    )
    assert (good.current_a[0], good.voltage_v[0]) == pytest.approx((996.7e-6, 3.3))
    assert np.isnan(invalid.current_a).all()


def test_cc_is_chosen_by_serial_and_only_ever_asked_for_its_status(monkeypatch):
    first, second, stranger = Cc("A1"), Cc("B2"), Cc("B2", usb_id=(0x1209, 1))
    plug_usb(monkeypatch, stranger, first, second)
    with pytest.raises(InputError, match="one of: A1, B2"):
        make_driver({"driver": "iotpower-cc"}).open()
    with opened(driver="iotpower-cc", serial="b2") as meter:
        assert next_data(meter).current_a == pytest.approx(996.7e-6)
        assert meter.info.details["calibration"] == pytest.approx(CC_CALIBRATION)
    assert set(second.written) == {iotpower_cc.STATUS_REQUEST}
    assert (first.written, stranger.opened, second.claimed) == ([], 0, False)


@pytest.mark.parametrize("settings", [{"wiring": "two-wire"}, {}, {"voltage_v": 3.3}])
def test_cc_gives_no_voltage_however_plausible_unless_it_has_four_leads(monkeypatch, settings):
    plug_usb(monkeypatch, Cc())
    with opened(driver="iotpower-cc", **settings) as meter:
        assert next_data(meter).voltage_v is None
    assert ("Set `wiring`" in " ".join(meter.info.warnings)) == ("wiring" not in settings)


NO_CURRENT = 0x4000 | 3


@pytest.mark.parametrize(
    ("settings", "load", "volts"),
    [
        ({"wiring": "four-wire"}, {}, 3.3),
        ({"wiring": "four-wire"}, {"volt_code": 20}, math.nan),
        ({"wiring": "four-wire"}, {"volt_code": 0, "current_word": NO_CURRENT}, 0),
        ({"wiring": "four-wire", "voltage_v": 3.3}, {"volt_code": 300}, 0.3),
    ],
)
def test_cc_gives_no_power_from_an_implausible_voltage(monkeypatch, settings, load, volts):
    plug_usb(monkeypatch, device := Cc())
    vars(device).update(load)
    with opened(driver="iotpower-cc", **settings) as meter:
        block = next_data(meter)
    assert block.voltage_v == pytest.approx(np.full(800, volts), nan_ok=True)
    assert np.isfinite(block.current_a).all()
    warnings = " ".join(meter.info.warnings)
    assert ("no voltage or power" in warnings) == math.isnan(volts)


@pytest.mark.parametrize("ignored", [2, 3])
def test_cc_is_asked_three_times_in_six_seconds_and_never_once_calibrated(monkeypatch, ignored):
    plug_usb(monkeypatch, device := Cc())
    device.ignored_requests = ignored
    clock = SimpleNamespace(monotonic=lambda: now_s)
    monkeypatch.setattr(iotpower_cc, "time", clock)
    now_s = 0
    with opened(driver="iotpower-cc") as meter:
        for second in range(6):
            now_s = second
            meter.read(0.02)
        now_s += 60
        if ignored == 3:
            with pytest.raises(UnavailableError, match="no valid calibration"):
                meter.read(0.02)
        else:
            assert len(next_data(meter)) == len(next_data(meter)) == 800
    assert len(device.written) == 3


@pytest.mark.parametrize("settings", [{}, {"serial": "A1"}])
@pytest.mark.parametrize(("fault", "code"), [("forbidden", "permission"), ("busy",) * 2, ("unplugged",) * 2])
def test_cc_says_why_it_cannot_be_opened(monkeypatch, settings, fault, code):
    plug_usb(monkeypatch, device := Cc())
    device.fault = fault
    with pytest.raises(UnavailableError) as caught, opened(driver="iotpower-cc", **settings):
        pass
    assert caught.value.code == code
    assert ('ATTR{idProduct}=="7301"' in caught.value.hint) == (
        fault == "forbidden" and sys.platform == "linux"
    )


@pytest.mark.parametrize("settings", [{}, {"serial": "A1"}])
@pytest.mark.parametrize("fault", ["driverless", "unbound"])
def test_cc_names_the_driver_that_windows_lacks(monkeypatch, settings, fault):
    monkeypatch.setattr("ampdiff.system.WINDOWS", True)
    plug_usb(monkeypatch, device := Cc())
    device.fault = fault
    with (
        pytest.raises(UnavailableError, match="no WinUSB driver") as caught,
        opened(driver="iotpower-cc", **settings),
    ):
        pass
    assert ":7301" in caught.value.hint
