"""A scope's export of the volts across a shunt, in each maker's layout, with made-up values."""

import pytest
from pytest import approx
from support.captures import load, refusal, table

TIMES, VOLTS = ["-5.0e-01", "0.0", "5.0e-01", "1.0"], [0.01, 0.02, 0.03, 0.04]
MILLIVOLTS = [volts * 1000 for volts in VOLTS]
TEKTRONIX = (
    "Model,MDO3014\nFirmware Version,1.26\n\nWaveform Type,ANALOG\nHorizontal Units,s\nSample Interval,0.5\n"
    "Record Length,4\nProbe Attenuation,10\nVertical Units,V\nVertical Scale,0.01\n,\nLabel,\nTIME,CH1"
)
NOTES = ["Record Length,4.0e+00,", "Vertical Units,V,", "Source,CH1,", ",,"]
LAYOUTS = {
    "Tektronix": table(TEKTRONIX, TIMES, VOLTS),
    "Tektronix TDS": table("", NOTES, [f"  {time}" for time in TIMES], VOLTS, [""] * 4).lstrip(),
    "Rigol": table("X,CH1,Start,Increment,\nSequence,Volt,-5.0e-01,5.0e-01", range(4), VOLTS, [""] * 4),
    "Rigol with times": table("X,CH1,\nSecond,Volt,", TIMES, VOLTS, [""] * 4),
    "Rigol with units in headings": table("Time(s),CH1V", TIMES, VOLTS),
    "Rigol with its step in the header": table(
        "Time(s),CH1(V),t0 = -0.5s, tInc = 0.5s,", TIMES, VOLTS, [""] * 4, [""] * 4
    ),
    "Rigol with its step and no times": table(
        "CH1(V),t0 = -0.5s, tInc = 5.0e-01s,", VOLTS, [""] * 4, [""] * 4
    ),
    "Siglent": table(
        "Record Length,Analog:4\nSample Rate,2.0\nVertical Scale,CH1: 0.05\nSecond,Volt", TIMES, VOLTS
    ),
    "Siglent with units in notes": table(
        "Record Length,Analog:4\nVertical Units,CH1:V,,\nHorizontal Units,us\nSource,CH1\nSecond,Value",
        TIMES,
        VOLTS,
    ),
    "Keysight": table("x-axis,1\nsecond,Volt", TIMES, VOLTS),
    "PicoScope": table("Time,Channel A\n(ms),(mV)\n", [-500, 0, 500, 1000], MILLIVOLTS),
    "PicoScope in German": table("Zeit;Kanal A\n(s);(V)\n", TIMES, VOLTS, separator=";").replace(".", ","),
    "Saleae": table("Time [s],Channel 0", TIMES, VOLTS),
    "Saleae with a trigger, and a channel that its user named": table(
        "Trigger [s],Time [s],Current", [0, 0.5] * 2, TIMES, VOLTS
    ),
    "a shunt monitor": table("time_s,bus_V,shunt_mV", TIMES, [3.3] * 4, MILLIVOLTS),
}


def assert_right(loaded):
    assert loaded.times == approx([0, 0.5, 1, 1.5]) and loaded.column() == approx([1e-3, 2e-3, 3e-3, 4e-3])


@pytest.mark.parametrize("name", LAYOUTS)
def test_volts_need_a_shunt_and_nothing_else(file, name):
    path = file(LAYOUTS[name])
    refused = refusal(path)
    assert [need.flag for need in refused.needs] == ["--shunt"] and "--unit current" not in refused.hint
    assert_right(loaded := load(path, shunt_ohm=10))
    assert not loaded.warnings


@pytest.mark.parametrize(("role", "unit"), [("current", "mA"), ("power", "mW"), ("energy", "J")])
def test_volts_cannot_be_relabelled(file, role, unit):
    refused = refusal(file(LAYOUTS["PicoScope"]), columns={role: "Channel A"}, units={role: unit})
    assert "holds volts" in refused.message and "--shunt" in refused.hint


def test_a_column_that_is_only_called_shunt_is_not_offered_as_a_current(file):
    path = file(table("Time [s],Shunt", TIMES, VOLTS))
    assert refusal(path).needs[0].flag == "--shunt"
    assert_right(load(path, shunt_ohm=10, units={"voltage": "V"}))


def test_of_two_channels_one_is_chosen_and_the_other_may_be_the_supply(file):
    path = file(table("Time (s),CH1 (V),CH2 (mV)", TIMES, [3.0] * 4, MILLIVOLTS))
    assert "--column voltage=" in refusal(path, shunt_ohm=10).hint
    assert_right(loaded := load(path, shunt_ohm=10, columns={"voltage": "CH2"}))
    assert loaded.capture.info.quantities == ("current_a",)
    both = load(path, shunt_ohm=10, columns={"current": "CH2", "voltage": "CH1"})
    assert both.trace.stats("power_w").mean == approx(7.5e-3)
    assert "more than a shunt drops" in load(path, shunt_ohm=10, columns={"voltage": "CH1"}).warnings


def test_a_current_probe_needs_no_shunt(file):
    header = TEKTRONIX.replace("Units,V", "Units,V,A") + ",CH2"
    assert_right(load(file(table(header, TIMES, [3.0] * 4, [volts / 10 for volts in VOLTS]))))


def test_a_supplys_voltage_is_not_divided_by_the_shunt(file):
    loaded = load(file(table("time_s,voltage_V,current_mA", TIMES, [3.3] * 4, [1, 2, 3, 4])), shunt_ohm=10)
    assert_right(loaded)
    assert "--shunt was not used" in loaded.warnings


def test_an_overrange_is_an_overload(file):
    assert "overload" in load(file(LAYOUTS["PicoScope"].replace("30.0", "∞")), shunt_ohm=10).warnings


def test_logic_levels_are_not_volts(file):
    path = file(table("Time [s],Channel 0", TIMES, [0, 1, 0, "X"]))
    assert "logic levels" in refusal(path, shunt_ohm=1).message


def test_an_older_tektronix_names_nothing_and_ends_its_rows_with_commas(file):
    path = file(table("", TIMES, VOLTS, [""] * 4).lstrip().replace(",\n", ",\r\n")[:-3] + "\r\n")
    assert "--shunt" in refusal(path).hint
    assert [need.shown for need in refusal(path, shunt_ohm=10).needs] == [
        "voltage=UNIT",
        "time=1",
        "time=UNIT",
    ]
    assert_right(load(path, shunt_ohm=10, columns={"time": "1"}, units={"voltage": "V", "time": "s"}))


def test_a_channel_that_was_named_current_may_hold_a_shunts_volts(file):
    path = file(table("Time [s],Current", TIMES, VOLTS))
    assert "--shunt" in refusal(path).hint
    assert "--unit voltage=" in refusal(path, shunt_ohm=10).hint
    assert "holds volts" in refusal(path, shunt_ohm=10, units={"current": "A"}).message
    for columns in ({}, {"voltage": "Current"}):
        assert load(path, shunt_ohm=10, units={"voltage": "V"}, columns=columns).stats.mean == approx(2.5e-3)
