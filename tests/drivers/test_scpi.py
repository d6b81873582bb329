import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from pydantic import ValidationError
from support.contract import make_driver, opened
from support.pty_device import PtyDevice, needs_pty
from support.scpi import DIALECTS, Instrument

from ampdiff.core.errors import DeniedError, InputError, UnavailableError
from ampdiff.drivers.base import Output
from ampdiff.drivers.scpi.profiles import PROFILES

SUPPLIES = sorted(set(PROFILES) - {"keysight-34465a"})


def connected(instrument, profile, **settings):
    return opened(driver="scpi", profile=profile, resource=instrument.resource, pause_s=0, **settings)


@contextmanager
def bench(profile, **settings):
    with Instrument(profile) as instrument, connected(instrument, profile, **settings) as driver:
        yield instrument, driver


@pytest.mark.parametrize("profile", SUPPLIES)
def test_a_supply_is_read_and_set_on_its_own_channel(profile):
    with bench(profile, channel=DIALECTS[profile][1]) as (instrument, driver):
        *others, own = instrument.channels
        own.ohms = 50
        assert driver.read(5).current_a == pytest.approx(0.1)
        assert driver.output == Output(on=True, voltage_v=5, current_limit_a=1)
        assert not instrument.powered_at and "*RST" not in instrument.commands

        driver.set_output(Output(on=False))
        assert not own.on and driver.output.on is False
        wanted = Output(on=True, voltage_v=3.3, current_limit_a=0.5)
        driver.set_output(wanted)
        assert driver.output == wanted and instrument.powered_at == [(3.3, 0.5)]
        assert driver.read(5).current_a == pytest.approx(0.066)
        assert all(other.on and other.set_v == 5 for other in others) and not instrument.errors


@pytest.mark.parametrize("profile", sorted(set(SUPPLIES) - {"rs-ngx"}))
def test_reaching_the_current_limit_is_reported(profile):
    with bench(profile, channel=DIALECTS[profile][1]) as (instrument, driver):
        driver.read(5)
        assert "current limit" not in str(driver.info.warnings)
        instrument.channels[-1].ohms = 1
        assert driver.read(5).current_a == 1
        assert "current limit" in driver.info.warnings[0]


@pytest.mark.parametrize(
    ("reply", "missing"),
    [
        ("+9.90000000E+37", "overload"),
        ("-9.9E37", "overload"),
        ("+9.91E+37", "not measured"),
        ("NaN", "not measured"),
    ],
)
def test_a_sentinel_is_no_value(reply, missing):
    with bench("keysight-34465a", range_a=0.1) as (instrument, driver):
        assert driver.read(5).current_a == 0.05 and "CONF:CURR:DC 0.1" in instrument.commands
        instrument.replies["READ?"] = reply
        reading = driver.read(5)
        assert reading.current_a is None and missing in reading.missing


@pytest.mark.parametrize("reply", ["3.3", "3.3,1,2", "3.3,inf", "ERROR", "1" * 10_000])
def test_a_reply_of_another_shape_is_garbled(reply):
    with bench("rs-ngx") as (instrument, driver):
        instrument.replies["READ?"] = reply
        with pytest.raises(UnavailableError, match="garbled"):
            driver.read(5)


def test_a_late_reply_is_never_taken_for_the_next():
    with bench("keysight-e363xx") as (instrument, driver):
        instrument.late = "MEAS:CURR? (@1)"
        with pytest.raises(UnavailableError, match="in time"):
            driver.read(0.5)
        instrument.late = None
        reading = driver.read(5)
        assert (reading.voltage_v, reading.current_a) == (5, 0.05)


@pytest.mark.parametrize("profile", ["keithley-2400", "keithley-2450", "rs-ngx"])
def test_a_source_meter_is_not_asked_to_measure_while_off(profile):
    with bench(profile) as (instrument, driver):
        instrument.channels[0].on = False
        assert "output is off" in driver.read(5).missing
        assert driver.output.on is False and not instrument.errors


def test_a_2400_in_compliance_gives_the_voltage_that_it_measures():
    with bench("keithley-2400") as (instrument, driver):
        instrument.channels[0].ohms = 2
        assert driver.read(5).voltage_v == 2


@pytest.mark.parametrize(
    ("identity", "profiles"),
    [
        ("Siglent Technologies,SPD3303X,1,1,1", ["siglent-spd"]),
        ("Siglent Technologies,SPD1168X,1,1,1", ["siglent-spd"]),
        ("Siglent Technologies,SPD3303X-E,1,1,1", ["siglent-spd-10ma"]),
        ("Siglent, SPD3303C, 1, 1", ["siglent-spd-10ma"]),
        ("Keysight Technologies,E36313A,1,1", ["keysight-e363xx"]),
        ("Agilent Technologies,E3631A,0,1", []),
        ("Rohde&Schwarz,NGU401,1,1", ["rs-ngx"]),
        ("Rohde&Schwarz,NGE103B,1,1", []),
    ],
)
def test_a_profile_takes_only_the_models_that_it_describes(identity, profiles):
    assert [
        name for name, profile in PROFILES.items() if re.match(profile["idn"], identity, re.I)
    ] == profiles


def test_a_voltage_that_is_not_measured_follows_the_front_panel():
    with bench("keithley-2450") as (instrument, driver):
        instrument.channels[0].set_v = 1.8
        assert driver.read(5).voltage_v is None and driver.output.voltage_v == 1.8


@pytest.mark.parametrize(
    ("flaw", "message"),
    [
        ({"most_v": 3}, "Data out of range"),
        ({"ignored": {"SOUR:VOLT 3.3"}}, "shows 5 V"),
        ({"ignored": {"SOUR:CURR 0.1"}}, "shows 1 A"),
        ({"ignored": {"OUTP ON"}}, "did not switch"),
    ],
)
def test_the_output_stays_off_unless_the_settings_took(flaw, message):
    with bench("rigol-dp800") as (instrument, driver):
        instrument.channels[0].on = False
        vars(instrument).update(flaw)
        with pytest.raises(UnavailableError, match=f"{message}.*is off"):
            driver.set_output(Output(on=True, voltage_v=3.3, current_limit_a=0.1))
        assert not instrument.powered_at


def test_a_value_beyond_the_rating_sends_nothing():
    with bench("rigol-dp800", channel=3) as (instrument, driver):
        sent = list(instrument.commands)
        with pytest.raises(DeniedError, match="0 to 5 V"):
            driver.set_output(Output(on=True, voltage_v=12))
        assert instrument.commands == sent


def test_two_meters_share_the_selected_channel():
    with (
        bench("rigol-dp800") as (instrument, first),
        connected(instrument, "rigol-dp800", channel=2) as second,
    ):
        instrument.channels[1].ohms = 50
        with ThreadPoolExecutor() as pool:
            seen = pool.map(lambda driver: {driver.read(30).current_a for _ in range(8)}, (first, second))
        assert list(seen) == [{0.05}, {0.1}] and first.identity != second.identity


@pytest.mark.parametrize(
    ("profile", "flaw", "settings", "message"),
    [
        ("rigol-dp800", {"identity": "ACME,X1,0,1"}, {}, "not a Rigol"),
        ("siglent-spd", {"identity": "Siglent,SPD3303X-E,0,1"}, {}, 'profile = "siglent-spd-10ma"'),
        ("rigol-dp800", {}, {"channel": 4}, "no channel 4"),
        ("rigol-dp800", {"identity": "RIGOL TECHNOLOGIES,DP899,0,1"}, {"channel": 4}, "out of range"),
        ("keithley-2400", {"function": "CURR"}, {}, "Set it to VOLT"),
    ],
)
def test_the_wrong_instrument_or_state_is_refused(profile, flaw, settings, message):
    with Instrument(profile) as instrument, pytest.raises(InputError, match=message):
        vars(instrument).update(flaw)
        with connected(instrument, profile, **settings):
            pass


@needs_pty
@pytest.mark.parametrize("ending", [b"\n", b"\r", b"\r\n", b"\n\r"])
def test_an_instrument_on_a_serial_port(tmp_path, ending):
    instrument, port = Instrument("keithley-2400"), PtyDevice(tmp_path / "port")

    def answer(_):
        lines = port.received.split(b"\n")[len(instrument.commands) : -1]
        port.send(b"".join(map(instrument.hear, lines)).replace(b"\n", ending))

    port.on_bytes = answer
    with port, opened(driver="scpi", profile="keithley-2400", resource=f"ASRL{port.port}::INSTR") as driver:
        assert driver.read(5).current_a == 0.05


def test_a_users_own_profile():
    measure = {"READ?": ["voltage", "current"]}
    with Instrument("rs-ngx") as instrument, connected(instrument, None, measure=measure) as driver:
        assert driver.read(5).current_a == 0.05 and driver.control is None
        assert instrument.commands == ["*IDN?", "READ?"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"profile": None}, "give a `profile`"),
        ({"profile": "rigol"}, "rigol-dp800"),
        ({"profile": "keysight-34465a"}, "range_a"),
        ({"profile": "keithley-2400", "channel": 2}, "channel 2"),
        ({"profile": "siglent-spd", "channel": 3}, "channel 3"),
        ({"resource": "?*"}, "TCPIP::HOST"),
        ({"set_voltage": "VOLT 30"}, "{value}"),
        ({"idn": "("}, "regular expression"),
    ],
)
def test_bad_settings_name_the_cause(settings, message):
    with pytest.raises(ValidationError, match=message):
        make_driver({"driver": "scpi", "profile": "rs-ngx", "resource": "ASRL1::INSTR"} | settings)


def test_spellings_of_a_resource_are_one_device():
    names = ["TCPIP0::bench::inst0::INSTR", "TCPIP::Bench::INSTR", "TCPIP::bench"]
    assert (
        len({make_driver({"driver": "scpi", "profile": "rs-ngx", "resource": n}).identity for n in names})
        == 1
    )


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyvisa", None)
    with pytest.raises(InputError, match=r"\.\[scpi\]"), bench("rs-ngx"):
        pass
