"""Each vendor's layout, with made-up values."""

import json
import shutil
import struct
import zipfile
import zlib
from datetime import datetime

import numpy as np
import pyjls
import pytest
from pytest import approx
from scipy.signal import lfilter
from support.captures import load, refusal, table

import ampdiff
from ampdiff.analysis.explain import explain
from ampdiff.core.errors import InputError
from ampdiff.formats.table import spill
from ampdiff.project.context import Context
from ampdiff.project.importing import open_file
from ampdiff.project.project import Project

KEITHLEY = """Style,Standard
Append Mode,1
Fill Mode,1
Capacity,100000
Count,3
Base Time Seconds,1717406102
Base Time Fractional,.250000000
Index,Reading,Unit,Range Digits,Disp Digits,Math,Start Group,Limit1 High,Terminal,Date,Time,Fractional Seconds
1,1.0E-03,Amp DC,0.01,5.5,F,T,F,Front,06/03/2024,09:15:02,.250000000
2,2.0E-03,Amp DC,0.01,5.5,F,F,F,Front,06/03/2024,09:15:02,.750000000
3,3.0E-03,Amp DC,0.01,5.5,F,F,F,Front,06/03/2024,09:15:03,.250000000
"""
MONSOON = (
    "Time (ms),Main Avg Current (mA),Main Avg Power (mW),Main Avg Voltage (V)"
    ",Main Min Current (mA),USB Avg Current (mA)"
)
MONSOON_ROWS = table("", ["0.0", "500.0", "1000.0"], [1.0, 2.0, 3.0], [4.0, 8.0, 12.0], *[[4.0] * 3] * 3)
LAYOUTS = {
    "Keithley buffer": KEITHLEY,
    "Keysight data log": 'N6705B exported datalog\n\n"Date: Mon Jun 03 2024"\n\n'
    '"Sample interval: 0.5"\n"Trigger sample: 0"\n'
    + table('Sample,"Curr avg 1","Volt avg 1","Curr max 1"', range(3), [1e-3, 2e-3, 3e-3], [4] * 3, [9] * 3),
    "Monsoon": MONSOON + MONSOON_ROWS,
    "Monsoon ": MONSOON + MONSOON_ROWS.replace(".", ","),
    "IoT Power recorder": "\ufeff"
    + table(
        "time,Voltage(V),Current(mA),raw voltage data(V),raw current data(mA)",
        [1717406102000000000, "1.7174061025e+18", 1717406103000000000],
        [4] * 3,
        [1, 2, 3],
        *[[9] * 3] * 2,
    ),
    "ST LPM01A": "####\n# Average: 0.002 Ah (2 mAh)\n"
    + table(
        "Current (uA),rx timestamp (us),board timestamps (ms)",
        [1000, 2000, 3000],
        [0, 500000, 1000000],
        [7, 7, 8],
    ),
    "Otii": table(
        '"Timestamp (S)","Arc Main Current (A)","Arc ADC Current (A)","Arc Main Energy (J)"',
        [0, 0.5, 1],
        ['"0.001"', '"0.002"', '"0.003"'],
        *[[9] * 3] * 2,
    ),
    "Otii ": table('"Timestamp","Value"', [0, 0.5, 1], [0.001, 0.002, 0.003]),
    "Nordic Power Profiler": table("Timestamp(ms),Current(uA)", [7000, 7500, 8000], [1000, 2000, 3000]),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts_need_no_flags(file, name):
    loaded = load(file(LAYOUTS[name], "Main current - Arc.csv"))
    assert loaded.capture.format == f"{name.strip()} CSV"
    assert loaded.times == approx([0, 0.5, 1], abs=1e-6) and loaded.column() == approx([1e-3, 2e-3, 3e-3])


def test_keithley_dates_have_the_month_first_and_volts_are_not_amperes(file):
    assert load(file(KEITHLEY)).capture.started_at == datetime(2024, 6, 3, 9, 15, 2, 250000).timestamp()
    assert refusal(file(KEITHLEY.replace("Amp DC", "Volt DC"))).code == "ambiguous_file"
    mixed = load(file(KEITHLEY.replace("3.0E-03,Amp DC", "3.3,Volt DC")))
    assert mixed.stats.max == approx(2e-3) and "another quantity" in mixed.warnings


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("D0-D7", ["10000000", "0X000001", "--------"]),
        ("D0-D7", ["10000000", "1000001", "0"]),
        ("D0,D1,D7", ["1,0,0", "0,X,1", "-,-,-"]),
        ("logic_bits", [1, 130, 0]),
    ],
)
def test_digital_lines(file, header, cells):
    loaded = load(file(table(f"Timestamp(ms),Current(uA),{header}", [0, 1, 2], [1, 2, 3], cells)))
    assert loaded.column("digital").tolist() == [1, 130, 0]


def test_shelly_downloads_that_overlap_count_once(file):
    rows = [f"2025-04-11 {n // 6:02}:{n % 6}0,{10 + n % 5},0.00\n" for n in range(30)]
    loaded = load(
        file("Date/time UTC,Active energy Wh (A),Returned energy Wh (A)\n" + "".join(rows[:20] + rows[10:]))
    )
    assert loaded.stats.integral == approx(360 * 3600) and loaded.capture.duration_s == 5 * 3600
    assert loaded.capture.info.mains and "twice" in loaded.warnings


def test_shelly_pro(file):
    header = "timestamp,total_act_energy,fund_act_energy,total_act_ret_energy,max_act_power,avg_voltage,avg_current"
    loaded = load(file(table(header, [1717406100, 1717406160], [1, 2], *[[9, 9]] * 3, [230] * 2, [1, 1])))
    assert loaded.stats.mean == approx(90)


def test_home_assistant(file):
    days = [f"2024-01-{day:02}T00:00:00.000Z" for day in (1, 2, 3, 31)]
    meter = table("entity_id,state,last_changed", ["sensor.meter"] * 4, [10, "unavailable", 12, 34], days)
    assert "--unit energy=UNIT" in refusal(file(meter)).hint
    assert load(file(meter.replace(".meter", ".meter_wh"))).stats.integral == approx(24 * 3600)
    loaded = load(file(meter), units={"energy": "kWh"})
    assert (loaded.stats.integral, loaded.trace.coverage) == approx((24 * 3.6e6, 1))
    both = file(meter + table("", ["sensor.plug_power"] * 4, [5, 5, 35, 35], days))
    assert "--column series=sensor.meter" in refusal(both).hint
    assert "--unit power=" in refusal(both, columns={"series": "sensor.plug_power"}).hint
    assert load(both, columns={"series": "sensor.plug_power"}, units={"power": "W"}).stats.mean == approx(
        1025 / 31
    )


def ppk2(path, samples, metadata=None):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        about = {"samplesPerSecond": 1000, "startSystemTime": 1718000000000}
        archive.writestr("metadata.json", metadata or json.dumps({"metadata": about, "formatVersion": 2}))
        archive.writestr(
            "session.raw", b"".join(struct.pack("<f", i) + struct.pack(">H", word) for i, word in samples)
        )
    return path


def test_an_archive_with_a_garbled_name_is_damaged(tmp_path):
    with zipfile.ZipFile(path := ppk2(tmp_path / "a.ppk2", [(5, 0x5555)]), "a") as archive:
        archive.writestr("µ", "")
    path.write_bytes(path.read_bytes().replace("µ".encode(), b"\xff\xff"))
    assert "damaged" in str(refusal(path))


def test_ppk2(tmp_path):
    samples = [(5, 0x5556), (0.2, 0x5555), (0.2, 0x5555), (7, 0x955D), (0.2, 0x5555)]
    loaded = load(ppk2(tmp_path / "a.ppk2", samples))
    assert (
        loaded.column() == approx([5e-6, np.nan, np.nan, 7e-6, 2e-7], nan_ok=True)
        and "lost" in loaded.warnings
    )
    assert loaded.column("digital").tolist() == [1, 0, 0, 130, 0]
    assert (loaded.capture.started_at, loaded.capture.duration_s) == (1718000000, 0.005)


@pytest.mark.parametrize(
    "metadata",
    ["{", "[]", '{"metadata": 1}', '{"metadata": {"samplesPerSecond": 0}}', "[" * 99999],
    ids=range(5),
)
def test_ppk2_with_bad_metadata(tmp_path, metadata):
    assert refusal(ppk2(tmp_path / "a.ppk2", [(5, 0)], metadata)).code == "damaged_file"


def bson(**fields):
    kinds = {dict: 3, float: 1, int: 0x10}
    packed = {dict: lambda v: bson(**v), float: struct.Struct("<d").pack, int: struct.Struct("<i").pack}
    body = b"".join(
        bytes([kinds[type(v)]]) + k.encode() + b"\0" + packed[type(v)](v) for k, v in fields.items()
    )
    return struct.pack("<i", len(body) + 5) + body + b"\0"


def ppk(versioned=True, logic=True):
    options = {"samplesPerSecond": 1000, "samplingTime": 1000.0, "timestamp": 2000.0}
    data = bson(version=1, options=options) if versioned else bson(**options) + bson(windowBegin=0)
    data += struct.pack("<I3f", 12, 5, 7, np.nan) + struct.pack("<I3H", 6, 0x5556, 0x9555, 0) * logic
    return zlib.compress(data, wbits=-15)


@pytest.mark.parametrize("versioned", [True, False])
def test_legacy_ppk(file, versioned):
    loaded = load(file(ppk(versioned), "a.ppk"))
    assert loaded.column() == approx([5e-6, 7e-6]) and loaded.column("digital").tolist() == [1, 128]
    assert load(file(ppk(versioned, logic=False), "a.ppk")).capture.info.digital_lines == 0


def jls(path, unclosed=None):
    with pyjls.Writer(str(path)) as writer:
        writer.source_def(source_id=1, name="s", vendor="v", model="m", version="1", serial_number="7")
        for signal, (name, unit, level, first) in enumerate(
            [("current", "A", 0.01, 500), ("voltage", "V", 3, 600)], 1
        ):
            writer.signal_def(signal_id=signal, source_id=1, sample_rate=1000, name=name, units=unit)
            writer.fsr_f32(signal, first, np.full(50_000, level, np.float32))
        writer.utc(1, 1500, 200_000_000 << 30)
        writer.annotation(1, 2500, None, pyjls.AnnotationType.TEXT, 0, "boot")
        if unclosed:
            writer.flush()
            shutil.copyfile(path, unclosed)
    return path


def test_jls(tmp_path):
    loaded = load(jls(tmp_path / "a.jls"))
    assert (loaded.stats.mean, loaded.capture.duration_s) == approx((0.01, 50))
    assert np.isnan(loaded.column("voltage_v")).sum() == 100 and not loaded.warnings
    assert loaded.capture.started_at == 1514764800 + 200_000_000 - 1
    assert [(marker.time_s, marker.label) for marker in loaded.capture.markers] == [(2, "boot")]
    assert "--rate were not used" in load(tmp_path / "a.jls", rate_hz=5).warnings


def annotate(path):
    """As Joulescope's program does: no samples, a nominal 1 MHz, and its own tie to UTC, 4 s into the recording."""
    kinds = pyjls.AnnotationType
    with pyjls.Writer(str(path)) as writer:
        writer.source_def(source_id=1, name="s", vendor="v", model="m", version="1", serial_number="7")
        writer.signal_def(signal_id=1, source_id=1, sample_rate=1_000_000, name="current", units="A")
        writer.utc(1, 0, 200_000_003 << 30)
        writer.utc(1, 10_000_000, 200_000_013 << 30)
        for second, kind, text in [
            (1, kinds.TEXT, "radio"),
            (2, kinds.HMARKER, "3"),
            (2, kinds.VMARKER, "1"),
            (3, kinds.VMARKER, '2a\x1c{"color": 1}'),
            (15, kinds.VMARKER, "2b"),
            (99, kinds.TEXT, "after the end"),
        ]:
            writer.annotation(1, second * 1_000_000, None, kind, 0, text)
    return path


def test_markers_beside_a_jls(tmp_path):
    path, notes = jls(tmp_path / "a.jls"), annotate(tmp_path / "a.anno.jls")
    markers = load(path).capture.markers
    assert [marker.label for marker in markers] == ["boot", "radio", "1", "2"]
    assert [*(marker.time_s for marker in markers), markers[-1].end_s] == approx([2, 5, 6, 7, 19])
    assert "'a.jls'" in refusal(notes).hint
    notes.write_bytes(cut := notes.read_bytes()[:-100])
    assert "were left out" in load(path).warnings and notes.read_bytes() == cut


def test_the_cache_notices_new_markers(tmp_path):
    context, path = Context(Project(None)), jls(tmp_path / "a.jls")
    before = open_file(context, path)
    annotate(tmp_path / "a.anno.jls")
    assert open_file(context, path).id != before.id


def nordic_csv(microamps, step_ms=0.01):
    times = [f"{n * step_ms:.2f}" for n in range(len(microamps))]
    return table(
        "Timestamp(ms),Current(uA),D0-D7", times, [f"{i:.3f}" for i in microamps], ["00000000"] * len(times)
    )


@pytest.mark.parametrize("lost", [1, 20, 63])
def test_samples_that_nordics_app_lost_are_gaps_in_its_csv(file, monkeypatch, lost):
    monkeypatch.setattr(spill, "BLOCK_SAMPLES", 90)
    loaded = load(file(nordic_csv(([5000] * 80 + [0.2] * lost) * 5 + [5000] * 80)))
    assert (loaded.stats.min, loaded.stats.samples) == approx((5e-3, 480)) and "lost" in loaded.warnings


def test_so_are_they_where_the_current_alone_was_exported(file):
    cells = (["5000.000"] * 80 + ["0.200"] * 20) * 5 + ["5000.000"]
    assert load(file(table("Current(uA)", cells)), rate_hz=100_000).stats.mean == approx(5e-3)


@pytest.mark.parametrize(
    ("floor", "step_ms"), [([0.2] * 200, 0.01), ([0.21, 0.2, 0.2, 0.24] * 9, 0.01), ([0.2] * 9, 1)]
)
def test_a_true_fifth_of_a_microampere_is_kept(file, monkeypatch, floor, step_ms):
    monkeypatch.setattr(spill, "BLOCK_SAMPLES", 90)
    assert load(file(nordic_csv([5000, *floor, 5000], step_ms))).trace.coverage == approx(1)


def test_what_nordics_app_rounds_and_averages_is_said(file, tmp_path):
    microamps = [0, 0, 0, 0.21] * 10
    for path in (file(nordic_csv(microamps, 1)), ppk2(tmp_path / "a.ppk2", [(i, 0x5555) for i in microamps])):
        loaded = load(path)
        assert (
            "nA higher" in loaded.warnings
            and "up to 150 nA" in loaded.warnings
            and "shorter than 1.00 ms" in loaded.warnings
        )
        assert loaded.capture.info.resolution_a == 2e-7
    assert not load(file(nordic_csv([0, 0.1, 0.15, 3], 1))).warnings


def test_a_floor_that_nordics_app_rounds_to_zero_is_not_called_unpowered(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    microamps = np.random.default_rng(1).normal(0.15, 0.05, 5000)
    found = ampdiff.Bench().analyze(file(nordic_csv(np.where(microamps < 0.2, 0, microamps))))
    said = " ".join([found.summary, *found.warnings])
    assert "lower bound" in said and "unpowered" not in said


def averaged_by_nordics_app(start, length, period=5000, wake_ua=20_000):
    """Wakes over a floor of 5 µA, timed in samples at 100 kS/s, as the app keeps them at 1 kS/s."""
    true = np.where((np.arange(200_000) - start) % period < length, wake_ua, 5.0)
    kept = lfilter([0.01], [1, -0.99], true - 5)[99::100] + 5
    return nordic_csv(kept + np.random.default_rng(start).normal(0, 0.02, len(kept)), 1)


@pytest.mark.parametrize("length", [5, 50, 150])
def test_intervals_allow_for_the_running_average_of_nordics_app(file, tmp_path, monkeypatch, length):
    monkeypatch.chdir(tmp_path)
    early, late = (
        file(averaged_by_nordics_app(at, length), f"{at}.csv") for at in (2000, 2100 - length % 100)
    )
    true_a = (5 + 19_995 * length / 5000) * 1e-6
    for path in (early, late):
        low_a, high_a = explain(load(path).trace).mean.interval()
        assert low_a < true_a < high_a
    assert ampdiff.compare(early, late).data["verdict"] == "inconclusive"


def test_wakes_that_slide_over_that_average_are_judged_as_usual(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = (file(averaged_by_nordics_app(2000, 20, 1037, ua), f"{ua}.csv") for ua in (5000, 7500))
    assert ampdiff.compare(*runs).data["verdict"] == "worse"


def test_an_unclosed_jls_is_read_from_a_copy(tmp_path):
    jls(tmp_path / "a.jls", path := tmp_path / "b.jls")
    unclosed = path.read_bytes()
    loaded = load(path)
    assert loaded.stats.mean == approx(0.01) and "not closed" in loaded.warnings
    assert path.read_bytes() == unclosed


def test_a_jls_that_cannot_be_repaired(tmp_path, file):
    assert refusal(file(jls(tmp_path / "a.jls").read_bytes()[:20_000], "b.jls")).code == "damaged_file"


def stepped_jls(path, voltages=6000, powers=6000):
    """1 mA and then 9 mA at 2 V, with each signal written after the one before."""
    current = np.repeat(np.float32([1e-3, 9e-3]), 3000)
    signals = [
        ("current", "A", current),
        ("voltage", "V", np.full(voltages, 2, np.float32)),
        ("power", "W", 2 * current[:powers]),
    ]
    with pyjls.Writer(str(path)) as writer:
        writer.source_def(source_id=1, name="s", vendor="v", model="m", version="1", serial_number="7")
        for signal, (name, unit, samples) in enumerate(signals, 1):
            writer.signal_def(signal, 1, sample_rate=1000, samples_per_data=160, name=name, units=unit)
            writer.fsr_f32(signal, 0, samples)
    return path


def test_jls_signals_that_end_early_give_no_power_for_the_whole(tmp_path):
    loaded = load(stepped_jls(tmp_path / "a.jls", powers=2000))
    assert loaded.trace.stats("power_w").mean == approx(0.01) and "power is missing" in loaded.warnings
    loaded = load(stepped_jls(tmp_path / "b.jls", voltages=2000, powers=2000))
    assert loaded.capture.info.quantities == ("current_a",) and loaded.stats.mean == approx(5e-3)


@pytest.mark.parametrize("share", [0.45, 0.8])
def test_a_cut_jls_gives_the_right_power_or_none(tmp_path, file, share):
    whole = stepped_jls(tmp_path / "a.jls").read_bytes()
    path = file(cut := whole[: int(len(whole) * share)], "b.jls")
    try:
        loaded = load(path)
    except InputError as error:  # Which cuts can be repaired depends on the library's version.
        assert "cut short" in error.message
    else:
        power = loaded.trace.stats("power_w")
        assert not power or power.mean == approx(2 * loaded.stats.mean)
        assert "cut short" in loaded.warnings
    assert path.read_bytes() == cut


def test_eembc_capture(file):
    path = file(struct.pack("<Bf", 0xF1, 1000) + np.full(4000, 50, "<f4").tobytes(), "trace1-energy.bin")
    assert "no timed window" in load(path).warnings
    file("[0.015, 1, 2, 2.5, 3.5]", "trace1-timestamps.json")
    loaded = load(path)
    assert loaded.stats.mean == approx(0.05)
    assert [(m.kind, m.time_s, m.end_s) for m in loaded.capture.markers] == [
        ("window", 1, 2),
        ("window", 2.5, 3.5),
    ]
    assert refusal(file(bytes(range(99)), "firmware.bin")).code == "unknown_format"


def test_mlperf_results(file):
    trial = {
        "infer": {"iterations": 25},
        "power": {"samples": [2e-5] * 100, "timestamps": [["0", 10], ["1", 90]]},
    }
    loaded = load(file(json.dumps([trial, trial]), "results.json"))
    assert loaded.stats.integral == approx(4e-3)
    assert [(m.time_s, m.end_s, m.operations) for m in loaded.capture.markers] == [
        (0.01, 0.09, 25),
        (0.11, 0.19, 25),
    ]
