"""Tables that mean something other than they seem to at first."""

from datetime import datetime
from itertools import accumulate

import pytest
from pytest import approx
from support.captures import load, refusal, table

from ampdiff.analysis.explain import explain
from ampdiff.core.errors import InputError
from ampdiff.formats.capture import ReadOptions

ROWS = range(20)
MILLIAMPS = [10, 30] * 10


def log(header, line):
    """A row a second. `line` is given the second as `t`, and the current as `ma` and `a`."""
    return "".join(
        [header, "\n", *(line.format(t=t, ma=ma, a=ma / 1e3) + "\n" for t, ma in enumerate(MILLIAMPS))]
    )


def assert_right(loaded):
    assert (loaded.stats.mean, loaded.stats.covered_s) == approx((0.02, 20))


PLAIN = {
    "joulescope statistics": ("#time,current,voltage,power,charge,energy", "{t},{a},1,{a},0,0"),
    "joulescope waveform": ("# time,JS220-001234.i,JS220-001234.v", "{t},{a},3.3"),
    "unpadded time": ("Date,Time,I (mA)", "2024/3/14,9:5:{t},{ma}"),
    "unpadded date and time": ("Time,I (mA)", "2024/3/4 9:5:{t},{ma}"),
    "chinese time": ("时间,电流(mA)", "2024年03月14日 09时15分{t:02}秒,{ma}"),
    "durations": ("state,duration_s,current_mA", "run,1,{ma}"),
    "steps": ("dt_ms,current_mA", "1000,{ma}"),
    "a duration beside the time": ("time_s,current_mA,duration_ms", "{t},{ma},3"),
    "a row a quantity": ("time_s,quantity,value,unit", "{t},voltage,3.3,V\n{t},current,{ma},mA"),
    "a line a quantity": (
        "",
        "09:15:{t:02}.120 -> Bus Voltage: 3.30 V\n09:15:{t:02}.120 -> Current: {ma} mA\n09:15:{t:02}.120 -> ",
    ),
    "a setting that looks like a current": ("time_s,fuse,current", "{t},2A,{ma} mA"),
    "a unit on each line": ("", "17600000{t:02} {ma}000 DC µA"),
    "a unit in a column of its own": ("time_s,current,mode,display", "{t},{ma},DC,mA"),
    "a phase is no unit": ("time_s,current_mA,phase", "{t},{ma},A"),
    "a clock for each channel": (
        "Time Voltage [s],Voltage [V],Time Current [s],Current [A]",
        "0.{t:02},3.3,{t},{a}",
    ),
    "clocks with one name": ("t_s,u_V,t_s,i_A", "0.{t:02},3.3,{t},{a}"),
    "numbered clocks that are no start and end": ("t0_s,i_A,t1_s,u_V", "{t},{a},5{t:02},3.3"),
    "clocks after their channels": ("u_V,time1 (s),i_A,time2 (s)", "3.3,0.{t:02},{a},{t}"),
    "times from and to that are no pair": (
        "time_s,current_mA,time_to_empty_s,time_from_boot_s",
        "{t},{ma}.0,9000,1{t:02}",
    ),
    "a start that is its end": ("start_s,end_s,current_mA", "{t},{t},{ma}"),
    "three decimals before a whole number": ("time_ms,current_mA,rpm", "{t}000,{ma}.000,4{t:02}"),
    "an unclear energy beside the current": ("t_s\ti_mA\tenergy_J\tu_V", "{t}\t{ma}\t1,4{t:02}\t3"),
    "a state that alternates": ("time_s,led,current_mA", "{t},{ma},{ma}"),
}


@pytest.mark.parametrize("name", PLAIN)
def test_loggers_need_no_flags(file, name):
    assert_right(load(file(log(*PLAIN[name]))))


def test_a_multimeters_reading_number_is_not_its_reading(file):
    assert_right(
        load(file(log("Sample interval:,1.000000\nReading #,Reading", "{t},{a}")), units={"current": "A"})
    )


def test_a_usb_testers_read_times_are_not_its_current(file):
    header = "Read times - Current graph,Current(A) - Current graph"
    assert_right(load(file(log(header, "{t},{a}")), rate_hz=1))


@pytest.mark.parametrize(
    "heading, first, second, late",
    [("ch", 1, 2, ".01"), ("index", 0, 1, ".002"), ("what", "mcu", "radio", "")],
)
def test_sensors_that_take_turns_are_not_averaged_together(file, heading, first, second, late):
    path = file(log(f"time_s,{heading},current_mA", f"{{t}},{first},{{ma}}\n{{t}}{late},{second},500"))
    assert f"--column series={first}" in refusal(path).hint
    assert_right(load(path, columns={"series": str(first)}))


def test_a_series_that_is_not_there_is_refused(file):
    assert "'x'" in refusal(file(log("time_s,current_mA", "{t},{ma}")), columns={"series": "x"}).message


def test_a_rail_keeps_to_its_own_voltage_and_power(file):
    path = file(log("time_s,ch1_V,ch1_mA,ch1_mW,ch2_V,ch2_mA", "{t},5,100,500,3,{ma}"))
    loaded = load(path, columns={"current": "ch2_mA"})
    assert loaded.trace.stats("power_w").mean == approx(0.06)


@pytest.mark.parametrize("heading", ["Vsh_mV", "U (uV)"])
def test_a_shunts_voltage_is_not_the_supply(file, heading):
    loaded = load(file(log(f"time_s,{heading},I_mA", "{t},{ma},{ma}")), voltage_v=3)
    assert loaded.trace.stats("power_w").mean == approx(0.06)


@pytest.mark.parametrize("mark", [-9999, -999.9, 4294967295])
def test_a_mark_for_no_reading_is_a_gap(file, mark):
    loaded = load(file(table("time_s,current_mA", range(22), [10, 30, mark, mark, *MILLIAMPS[2:]])))
    assert_right(loaded)
    assert f"is {mark} in 2 rows" in loaded.warnings


@pytest.mark.parametrize("mark, usual", [(65535, 5), (9999, 5), (-999, -5)])
@pytest.mark.parametrize("count", [1, 3])
def test_a_mark_that_could_be_a_reading_is_a_question(file, mark, usual, count):
    values = [usual] * 4 + [mark] * count + [usual] * 4
    path = file(table("time_s,current_uA", range(len(values)), values))
    assert "--unit outliers=gap" in refusal(path).hint
    assert load(path, units={"outliers": "gap"}).stats.mean == approx(usual / 1e6)
    assert load(path, units={"outliers": "keep"}).stats.mean == approx(sum(values) / len(values) / 1e6)


@pytest.mark.parametrize(("header", "joint"), [("time_s,current", " "), ("time_s,current,unit", ",")])
def test_a_mark_is_found_where_each_cell_has_its_own_unit(file, header, joint):
    cells = [f"5000{joint}uA", f"5{joint}mA", f"9999{joint}mA", f"5{joint}mA"] * 3
    path = file(table(header, range(12), cells))
    assert "is 9999 in 3 rows" in refusal(path).message
    assert load(path, units={"outliers": "gap"}).stats.mean == approx(5e-3)


@pytest.mark.parametrize("further", [65535, 2147483647, 9.9e37])
def test_a_mark_is_found_behind_a_larger_one(file, further):
    path = file(table("time_s,current_mA", range(12), [5, 5, 9999, 5, further, 5, 9999, 5, 5, 5, 5, 5]))
    assert "--unit outliers=gap" in refusal(path).hint
    assert load(path, units={"outliers": "gap"}).stats.mean == approx(5e-3)


def test_a_last_burst_is_not_held_for_as_long_as_the_sleep_before_it(file):
    starts_s = [hour * 7260 + later_s for hour in range(10) for later_s in (0, 7200)]
    loaded = load(file(table("time_s,power_W", starts_s, [1, 2000] * 10)))
    assert loaded.stats.mean == approx((7200 + 60 * 2000) / 7260)
    found = explain(loaded.trace)
    assert (found.floor.value, found.activities[0].period_s) == approx((1, 7260))


def test_nines_among_like_readings_are_readings(file):
    loaded = load(file(table("time_s,current_uA", range(4), [9000, 9999, 9999, 2])))
    assert (loaded.stats.mean, loaded.warnings) == (approx(7250e-6), "")


def test_a_long_sleep_can_be_held(file):
    path = file(table("time_s,current_mA", [*ROWS, 20, *range(1000, 1020)], [100] * 20 + [1] + [100] * 20))
    assert "--unit gap=hold" in load(path).warnings
    held = load(path, units={"gap": "hold"})
    assert (held.stats.integral, held.trace.coverage) == approx((4.98, 1))
    with pytest.raises(InputError, match="cannot be 'fill'"):
        ReadOptions(units={"gap": "fill"})


def test_the_time_that_a_task_took_is_not_the_clock(file):
    took = [50 + t * 7 % 11 for t in ROWS]
    stamps = [1_710_000_000 + t // 4 * 4 for t in ROWS]
    assert_right(load(file(table("timestamp,loop_time_ms,current_mA", stamps, took, MILLIAMPS))))
    assert "--rate" in refusal(file(table("inference_time_ms,current_mA", took, MILLIAMPS))).hint


def test_unix_times_that_a_spreadsheet_rounded_are_refused(file):
    stamps = [f"{1.71e12 + t * 1e6:.5E}" for t in ROWS]
    assert "rounded" in refusal(file(table("timestamp,current_mA", stamps, MILLIAMPS))).message


def test_points_that_may_mark_thousands_are_reported(file):
    path = file(log("Zeit (s);Strom (uA)", "{t};{ma}.000"))
    assert "--unit decimal=comma" in load(path).warnings
    assert_right(load(path, units={"decimal": "comma"}))


def test_what_goes_up_and_down_is_not_taken_for_a_counter(file):
    history = file(log("entity_id,state,last_changed", "sensor.washer,{ma},2024-01-01T00:00:{t:02}Z"))
    assert "--unit power=UNIT" in refusal(history).hint
    assert load(history, units={"power": "W"}).stats.mean == approx(20)
    assert "--column power=state --unit power=W" in refusal(history, units={"energy": "Wh"}).hint
    assert "running total" in refusal(file(log("time_s,Total energy (J)", "{t},{ma}"))).message


def test_a_temperature_is_not_an_energy(file):
    history = file(log("entity_id,state,last_changed", "sensor.temperature,{t},2024-01-01T00:00:{t:02}Z"))
    assert "No column is clearly" in refusal(history).message


def test_a_unit_that_first_appears_far_down(file):
    cells = ["1 mA"] * 10_000 + ["3000 µA"] * 10_000
    assert load(file(table("time_s,current", range(20_000), cells))).stats.mean == approx(0.002)


@pytest.mark.parametrize("millis", [[100, 1100] * 10, [312, 315, 311, 314] * 5])
def test_a_clock_that_starts_again_at_each_wake_is_not_sorted(file, millis):
    path = file(table("millis,current_mA", millis, MILLIAMPS))
    assert "starts again" in refusal(path).message
    assert_right(load(path, rate_hz=1))


def test_a_counters_spike_of_several_readings_is_no_energy(file):
    loaded = load(file(table("time_s,energy_J", ROWS, [100 + 5 * t + 1e6 * (t in (7, 8, 9)) for t in ROWS])))
    assert (loaded.stats.integral, loaded.trace.coverage) == approx((95, 1))


def test_a_day_that_begins_with_its_heaviest_load_is_no_spike(file):
    day = [1, 500, *range(501, 523)]
    assert load(file(table("time_s,energy_J", range(48), day * 2))).stats.integral == approx(521 * 2 + 1)


def test_a_counter_that_leaps_for_good_is_a_question(file):
    path = file(table("time_s,energy_J", ROWS, [100 + 5 * t + 1e5 * (t > 9) for t in ROWS]))
    assert "leaps 1 time" in refusal(path).message
    assert load(path, units={"outliers": "gap"}).stats.mean == approx(5)
    assert load(path, units={"outliers": "keep"}).stats.integral == approx(1e5 + 95)


def test_so_is_a_leap_among_steps_that_vary(file):
    steps = [15_000 if t == 30 else 50 if t % 7 == 0 else 10 for t in range(60)]
    assert "leaps 1 time" in refusal(file(table("time_s,energy_J", range(60), accumulate(steps)))).message


def test_a_counter_that_is_set_back_counts_on(file):
    loaded = load(file(table("time_s,energy_J", range(400), [5000 + t - 90 * (t > 99) for t in range(400)])))
    assert (loaded.stats.min, loaded.stats.max) == approx((1, 1)) and "set back" in loaded.warnings


@pytest.mark.parametrize("header", ["charge (mAh),x", "x,energy (J)"])
@pytest.mark.parametrize("factor", [1, 2])
def test_a_files_own_counter_checks_its_samples(file, header, factor):
    charges, energies = ([t * each * factor for t in range(50)] for each in (1 / 3.6, 3))
    columns = (range(50), [1.0] * 50, [3.0] * 50, charges, energies)
    loaded = load(file(table(f"time_s,current_A,voltage_V,{header}", *columns)))
    assert loaded.stats.integral == approx(50) and ("disagrees" in loaded.warnings) == (factor == 2)


def test_a_header_with_no_rows_under_an_instruments_notes(file):
    assert refusal(file("Style,Standard\nCount,0\nIndex,Reading,Unit,Date,Time\n")).code == "no_samples"


@pytest.mark.filterwarnings("error")
def test_a_counter_read_twice_in_next_to_no_time(file):
    assert load(file(table("time_s,energy_J", [0, 1e-320, 1, 2, 3], [1, 2, 3, 4, 5]))).stats.mean == approx(1)


def test_a_two_wire_setting_is_not_two_watts(file):
    loaded = load(file(log("time_s,Reading,Unit,Value,Unit,Sense", "{t},{a},Amp DC,3.3,Volt DC,2W")))
    assert loaded.trace.stats("power_w").mean == approx(0.066)


def test_mw_is_a_question_that_offers_milliwatts(file):
    assert "--unit power=mW" in refusal(file(log("ElapsedSeconds,PowerMW", "{t},8150"))).hint


@pytest.mark.parametrize(
    "header, first, second",
    [
        ("start_ms,end_ms", "0,1000", "4000,7000"),
        (
            "Start time,End time",
            "2024-03-14 23:59:54,2024-03-14 23:59:55",
            "2024-03-14 23:59:58,2024-03-15 00:00:01",
        ),
        ("Date,From,To", "2024-03-14,23:59:54,23:59:55", "2024-03-14,23:59:58,00:00:01"),
        ("time_s,end_s", "0,1", "4,7"),
        ("timestamp_s,end_time_s", "0,1", "4,7"),
        ("tstart_s,tend_s", "0,1", "4,7"),
        ("t0_s,t1_s", "0,1", "4,7"),
        ("End (s),Begin (ms)", "1,0", "7,4000"),
    ],
)
def test_rows_last_from_their_start_to_their_end(file, header, first, second):
    loaded = load(file(f"{header},current_mA\n{first},100\n{second},20\n"))
    assert loaded.times == approx([0, 4]) and loaded.durations == approx([1, 3])
    assert loaded.stats.mean == approx(0.04)


@pytest.mark.parametrize("last", [14, 15])
def test_a_utilitys_quarter_hours(file, last):
    rows = [
        f"2024-03-14,{h}:{m:02},{h + (m + last) // 60}:{(m + last) % 60:02},0.25"
        for h in (10, 11)
        for m in (0, 15, 30, 45)
    ]
    loaded = load(file(table("DATE,START TIME,END TIME,Consumption (kWh)", rows)))
    assert (loaded.stats.mean, loaded.stats.covered_s) == approx((1000, 7200))


@pytest.mark.parametrize(
    "header, line",
    [("Time", "{day:.8f}"), ("timestamp", "{day:.6f}"), ("Date,Time", "45365,{part:.9f}")],
)
def test_a_spreadsheets_serial_dates(file, header, line):
    stamps = [line.format(day=45365.5 + t / 86400, part=0.5 + t / 86400) for t in ROWS]
    assert_right(loaded := load(file(table(f"{header},current_mA", stamps, MILLIAMPS))))
    assert loaded.capture.started_at == datetime(2024, 3, 14, 12).timestamp()


@pytest.mark.parametrize("step", [1, 0.01, 0.00625, 0.010037])
def test_seconds_of_the_size_of_a_serial_date_are_not_days(file, step):
    path = file(table("time,current_mA", [f"{45365 + t * step:.6f}" for t in ROWS], MILLIAMPS))
    assert "--unit time=" in refusal(path).hint


@pytest.mark.parametrize("scales", [(1, 1000), (1000, 1)])
def test_a_counter_whose_unit_changes_is_refused(file, scales):
    totals = [round((0.1 + 0.01 * hour) * scales[hour >= 50], 3) for hour in range(100)]
    path = file(table("time_s,energy_kWh", range(0, 360_000, 3600), totals))
    assert "After 50 readings" in refusal(path).message and "unit had changed" in refusal(path).message


def test_a_daily_counter_that_restarts_at_a_thousandth_keeps_its_unit(file):
    totals = [0.001 * (1 + minute % 1000) for minute in range(3000)]
    assert load(file(table("time_s,energy_kWh", range(0, 180_000, 60), totals))).stats.mean == approx(60)


@pytest.mark.parametrize("mark", [6553.5, 655.35, 65.535, 3276.7, 999.9])
def test_a_registers_end_in_tenths_is_a_question(file, mark):
    path = file(table("time_s,power_W", range(100), [mark if t % 25 == 3 else 5.0 for t in range(100)]))
    assert "far from all others" in refusal(path).message
    assert load(path, units={"outliers": "gap"}).stats.mean == approx(5)


OVERLAPS = {
    "one inside another": "start_s,end_s,current_mA\n0,10,1\n2,3,100\n10,20,1\n12,13,100\n",
    "two readings of one time": "start_s,end_s,energy_J\n0,10,1\n10,20,1\n10,20,2\n20,30,1\n",
    "energy counted twice": "start_s,end_s,energy_J\n0,10,3\n5,15,1\n10,20,2\n15,25,1\n",
}


@pytest.mark.parametrize("text", OVERLAPS.values(), ids=OVERLAPS)
def test_rows_that_cover_the_same_time_are_refused(file, text):
    error = refusal(file(text))
    assert "cover the same time" in error.message and "--rate" not in error.hint


def test_overlapping_downloads_count_each_interval_once(file):
    hours = [*range(15), *range(8, 23)]
    starts, ends = ([f"2024-01-13 {hour + later:02}:00" for hour in hours] for later in (0, 1))
    loaded = load(file(table("start,end,energy_J", starts, ends, [7] * len(hours))))
    assert loaded.stats.integral == approx(23 * 7) and "holds twice" in loaded.warnings


def test_the_letter_that_ends_a_plugs_name_is_no_ampere(file):
    def history(entity):
        rows = (f"{entity},{1000 + 10 * hour},2024-01-01T{hour:02}:00:00.000Z\n" for hour in range(12))
        return file("entity_id,state,last_changed\n" + "".join(rows))

    assert "gives no unit" in refusal(history("sensor.plug_a")).message
    assert load(history("sensor.plug_current_a")).stats.min == approx(1000)


def test_a_bare_v_of_3300_is_not_taken_for_volts(file):
    path = file(log("time_s,current_mA,v", "{t},{ma},3300"))
    loaded = load(path)
    assert not loaded.trace.info.mains and not loaded.trace.stats("voltage_v") and "mV" in loaded.warnings
    assert load(path, units={"voltage": "mV"}).trace.stats("power_w").mean == approx(0.066)


def test_a_voltage_that_stops_gives_no_power_for_the_whole(file):
    header, volts = "time_s,current_mA,voltage_V", [3] * 80 + [""] * 20
    loaded = load(file(table(header, range(100), [1] * 80 + [50] * 20, volts)))
    assert loaded.capture.info.quantities == ("current_a",) and "wrong mean power" in loaded.warnings
    steady = load(file(table(header, range(100), [1] * 100, volts)))
    assert steady.trace.stats("power_w").mean == approx(3e-3) and "missing for 20%" in steady.warnings
