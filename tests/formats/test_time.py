"""Uneven, disordered and broken clocks, holes, and energy counters."""

import random
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from support.captures import load, refusal, table

from ampdiff.core.errors import InputError
from ampdiff.formats.table import ordering, spill, timeline


@pytest.fixture(params=[None, 32], ids=["one span", "many spans"])
def read(request, file, monkeypatch):
    """Long files are worked through in spans, whose edges must not show."""
    if request.param:
        for module in (ordering, spill, timeline):
            monkeypatch.setattr(module, "BLOCK_SAMPLES", request.param)
        monkeypatch.setattr(ordering, "_ZONE_ROWS", 8)
        monkeypatch.setattr(ordering, "_PROBE_ROWS", 4)
    return lambda times, amps, header="t_s,i_a": load(file(table(header, times, amps)))


def test_uneven_rows_are_weighted_by_time(read):
    loaded = read([0, 1, 2, 8, 9], [1, 1, 10, 1, 1])
    assert (loaded.stats.mean, loaded.trace.coverage) == approx((6.4, 1))


def test_rows_that_share_a_stamp_share_its_time(read):
    counts = [3, 7, 1, 50, 4] * 8
    loaded = read(np.repeat(range(40), counts), np.repeat([1, 2, 3, 4, 5] * 8, counts))
    assert loaded.stats.samples == sum(counts)
    assert loaded.trace.window(0, 35).stats("current_a").mean == approx(3)


def test_a_slow_stretch_is_not_a_run_of_holes(read):
    loaded = read([*np.arange(100) / 1000, *range(1, 6)], [1] * 105)
    assert loaded.trace.coverage == approx(1) and not loaded.warnings


@pytest.mark.parametrize("missing", [range(30, 31), range(32, 34), range(10, 80)])
def test_missing_rows_are_a_gap(read, missing):
    rows = [n for n in range(100) if n not in missing]
    loaded = read([n / 1000 for n in rows], [9 if n == missing[0] - 1 else 1 for n in rows])
    assert loaded.trace.coverage == approx(len(rows) / 100) and "1 hole" in loaded.warnings
    assert loaded.stats.mean == approx((len(rows) + 8) / len(rows))
    assert all(block.interval_s == 0.001 for block in loaded.trace.blocks())


def test_a_hole_in_jittery_times(read):
    times = np.cumsum(np.random.default_rng(1).uniform(0.5, 1.5, 100)) + 900 * (np.arange(100) >= 50)
    assert read(times, [1] * 100).trace.coverage == approx(0.1, abs=0.01)


@pytest.mark.parametrize("steps", [[10] * 30 + [17], [1] * 20 + [2]], ids=["late", "coarse clock"])
def test_a_loop_that_sometimes_takes_longer_loses_no_rows(read, steps):
    times = np.cumsum(steps * 20)
    assert read(times, [1] * len(times), "millis,i_a").trace.coverage == approx(1)


def test_a_clock_coarser_than_the_rate_gives_even_samples(read):
    loaded = read(np.arange(400) // 4, range(400), "t_ms,i_a")
    assert loaded.capture.info.rate_hz == 4000 and all(block.interval_s for block in loaded.trace.blocks())


def test_rows_stamped_as_their_packet_arrived_weigh_the_same(read):
    stamps_ns = [
        1_700_000_000 * 10**9 + packet * 10**8 + row * 3000 for packet in range(20) for row in range(10)
    ]
    loaded = read(stamps_ns, list(range(10)) * 20, "time,i_a")
    assert (loaded.stats.mean, loaded.trace.coverage) == approx(
        (4.5, 1), rel=1e-4
    ) and "packets" in loaded.warnings


def test_times_rounded_for_printing_are_even(read):
    loaded = read([f"{n / 3000:.4f}" for n in range(3001)], [1] * 3001)
    assert loaded.capture.info.rate_hz == 3000 and next(loaded.trace.blocks()).interval_s


@pytest.mark.parametrize("cell", ["", "NaN", "inf", "9.9E37", "-9.91e+37", "ovf", "#N/A", "OVERLOAD"])
def test_invalid_values_count_in_coverage_and_not_in_the_mean(read, cell):
    loaded = read(range(4), [2, cell, 4, 3])
    assert (loaded.stats.mean, loaded.trace.coverage) == approx((3, 0.75))


ORDERS = {
    "reversed": lambda rows: rows[::-1],
    "shuffled": lambda rows: random.Random(1).sample(rows, len(rows)),
    "swapped": lambda rows: [*rows[:40], rows[41], rows[40], *rows[42:]],
    "one late": lambda rows: [*rows[1:70], rows[0], *rows[70:]],
    "one early": lambda rows: [*rows[:5], rows[90], *rows[5:90], *rows[91:]],
    "block moved": lambda rows: [*rows[:20], *rows[60:80], *rows[20:60], *rows[80:]],
    "halves swapped": lambda rows: [*rows[50:], *rows[:50]],
}


@pytest.mark.parametrize("origin", [0, 1_700_000_000])
@pytest.mark.parametrize("order", ORDERS)
def test_rows_out_of_order_are_sorted(read, order, origin):
    rows = ORDERS[order](list(range(100)))
    loaded = read([origin + n for n in rows], rows)
    assert loaded.column().tolist() == list(range(100)) and loaded.capture.duration_s == 100
    assert "sorted" in loaded.warnings


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("micros,i_a", [(2**32 - 40_500 + 1000 * n) % 2**32 for n in range(100)]),
        ("micros,i_a", [(2**31 - 40_500 + 1000 * n + 2**31) % 2**32 - 2**31 for n in range(100)]),
        ("t_ms,i_a", [2000 * n % 2**16 for n in range(100)]),
        ("t_s,i_a", [(2**32 - 40_500 + 1000 * n) % 2**32 / 1e6 for n in range(100)]),
        ("time,i_a", [f"{n % 24}:00:00" for n in range(100)]),
    ],
)
def test_a_clock_that_wraps_is_unwrapped(read, header, times):
    loaded = read(times, range(100), header)
    assert loaded.column().tolist() == list(range(100)) and "unwrapped" in loaded.warnings
    assert loaded.durations == approx(loaded.durations[0])


@pytest.mark.parametrize(
    "runs",
    [
        [range(60), range(40)],
        [range(3), range(3)],
        [range(500, 560), range(40)],
        [range(50, 60), range(2, 92)],
        [range(20), range(30), range(1, 51)],
        [range(1_700_000_000, 1_700_000_060), range(1_700_000_030, 1_700_000_070)],
        [range(1_700_000_000, 1_700_000_060), range(40)],
    ],
    ids=str,
)
def test_a_clock_that_restarts_is_never_sorted_together(read, runs):
    times = [n for run in runs for n in run]
    loaded = read(times, range(len(times)))
    assert loaded.column().tolist() == list(range(len(times))) and loaded.capture.duration_s == len(times)
    assert "restarted" in loaded.warnings and len(loaded.capture.markers) == len(runs) - 1


def test_the_end_of_summer_time_is_an_hour_more(read):
    moments = [datetime(2024, 10, 27) + timedelta(minutes=n - 60 * (n >= 180)) for n in range(0, 300, 5)]
    assert read(moments, [1] * 60, "time,i_a").capture.duration_s == 5 * 3600


@given(st.lists(st.integers(0, 40), min_size=2, max_size=40).filter(lambda times: len(set(times)) > 1))
def test_whatever_the_clock_does_every_row_is_kept_once(tmp_path_factory, times):
    path = tmp_path_factory.getbasetemp() / "clock.csv"
    path.write_text(table("t_s,i_a", times, range(len(times))), encoding="utf-8")
    try:
        assert sorted(load(path).column()) == list(range(len(times)))
    except InputError as error:
        assert "starts again every row or two" in error.message and len(times) > 12


def test_a_sparse_voltage_is_held_but_not_across_an_outage(file, read):
    volts = [3 + n // 4 % 2 if n % 4 == 0 and not 40 <= n < 80 else "" for n in range(100)]
    loaded = load(file(table("t_s,i_a,u_v", range(100), [1] * 100, volts)))
    assert loaded.column("voltage_v")[:8].tolist() == [3] * 4 + [4] * 4
    assert np.isnan(loaded.column("voltage_v")[44:80]).all() and loaded.trace.coverage == 1


@pytest.mark.parametrize(
    ("readings", "used", "warning"),
    [
        ([100, 101, 102, 103, 104, 105], 5, ""),
        ([100, 101, 102, 0, 1, 2], 4, "reset"),
        ([100, 101, 102, 0.5, 1.5, 2.5], 4.5, "reset"),
        ([5000, 5001, 5002, 400, 401, 402], 4, "reset"),
        ([100, 101, 0, 0, 104, 105], 5, "came back"),
        ([100, 101, 99, 100, 102, 103], 3, "came back"),
        ([100, 101, 9999, 103, 104, 105], 5, "came back"),
        ([0, 5001, 5002, 5003, 5004, 5005], 4, "came back"),
        ([100, 101, "unavailable", "", 104, 105], 5, ""),
        ([0, 1, 2, 3, 0, 1, 2, 3, 0, 1], 7, "reset"),
    ],
    ids=str,
)
def test_energy_counters(read, readings, used, warning):
    loaded = read(range(len(readings)), readings, "time (h),Total energy (kWh)")
    assert loaded.stats.integral == approx(used * 3.6e6) and loaded.stats.min >= 0
    assert warning in loaded.warnings if warning else not loaded.warnings


def test_energy_is_a_total_or_an_amount_by_its_values_or_by_a_flag(file):
    header = "time (h),energy_wh"
    assert load(file(table(header, range(5), [1, 2, 4, 5, 7]))).stats.integral == approx(6 * 3600)
    assert load(file(table(header, range(40), [1, 3] * 20))).stats.integral == approx(80 * 3600)
    unclear = file(table(header, range(4), [5, 5, 5, 5]))
    assert "--column counter=energy_wh" in refusal(unclear).hint
    assert load(unclear, columns={"energy": "energy_wh"}).stats.mean == approx(5)
    assert load(unclear, columns={"counter": "energy_wh"}).stats.mean == 0


def test_dates_whose_parts_change_in_width_keep_their_spacing(file):
    stamps = [
        "9/30/2024 11:59:59.5 PM",
        "10/1/2024 12:00:00 AM",
        "10/1/2024 12:00:00.25 AM",
        "10/1/2024 12:00:01 AM",
    ]
    loaded = load(file(table("time,current_mA", stamps, [1, 2, 3, 4])))
    assert loaded.times == approx([0, 0.5, 0.75, 1.5])
