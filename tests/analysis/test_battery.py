import re

import pytest
from support.answers import said
from support.stored import LEAKY_TAG, TAG, store, store_board
from support.waveforms import Waveform, beacon, staged

from ampdiff.analysis.battery import estimate_life
from ampdiff.analysis.cells import CELLS
from ampdiff.analysis.explain import explain
from ampdiff.core.errors import InputError
from ampdiff.core.notes import UnanswerableError
from ampdiff.drivers.sim import Board, Wake, simulate
from ampdiff.project.settings.battery import parse_battery
from ampdiff.text.topics.battery import format_range


def steady(current_a):
    return Board(wakes=[], sleep_current_a=current_a, noise_a=current_a / 500, resolution_a=0, drift=0)


def life(board, battery, *, voltage_v=3.0, **options):
    rail = explain(simulate(board, 10, rate_hz=2000, voltage_v=voltage_v))
    return estimate_life([rail], parse_battery(battery), **options)


@pytest.mark.parametrize(
    ("text", "title", "capacity_ah", "in_series"),
    [
        (" CR 2032 ", "CR2032", 0.235, None),
        ("2 × AA", "alkaline AA", 3.0, 2),
        ("3xaaa", "alkaline AAA", 1.15, 3),
        ("AA_Lithium", "lithium AA", 3.5, None),
        ("Li-SOCl2", "Li-SOCl2 AA", 2.6, None),
        ("18650", "Li-ion 18650", 3.35, None),
        ("500 mAh LiPo", "LiPo", 0.5, None),
        ("lipo:1,200mAh", "LiPo", 1.2, None),
        ("lipo-500mah", "LiPo", 0.5, None),
        ("lipo 3.7Wh", "LiPo", 1.0, None),
        ("2.4Ah", None, 2.4, None),
    ],
)
def test_a_battery_is_named_as_people_type_it(text, title, capacity_ah, in_series):
    battery = parse_battery(text)
    assert (battery.cell and battery.cell.title, battery.in_series) == (title, in_series)
    assert battery.capacity_ah == pytest.approx(capacity_ah)


@pytest.mark.parametrize(
    "text", ["", "1000", "0mAh", "-5mAh", "1,5Ah", "lipo", "0xaa", "2x500mAh", "x" * 9999]
)
def test_an_unclear_battery_is_refused_with_a_next_step(text):
    with pytest.raises(InputError) as refusal:
        parse_battery(text)
    assert refusal.value.hint


@pytest.mark.parametrize("name", [name for name, cell in CELLS.items() if cell.capacity_ah])
def test_a_light_load_gets_about_the_rated_capacity(name):
    cell = CELLS[name]
    found = life(steady(cell.capacity_ah / 1200), name, voltage_v=cell.nominal_v)
    low, high = found.range_days
    assert 35 < low < found.days < high < 53
    assert found.days == pytest.approx(50, rel=0.15)
    assert set(found.assumptions) == {"capacity", "self_discharge", "cutoff", "pulse_sag", "regulator"}


def test_self_discharge_bounds_the_life_of_a_tiny_load():
    found = life(steady(1e-6), "lipo 2000mAh")
    assert found.days == pytest.approx(1 / (1e-6 * 24 / 2 + 0.24 / 365.25), rel=0.02)


def test_a_life_beyond_the_shelf_life_is_flagged():
    assert "ageing" in said(life(steady(1e-6), "cr2032").warnings[0])


def test_pulses_and_a_higher_cutoff_cost_capacity_at_the_same_mean():
    pulsed = Board(sleep_current_a=1e-5, wakes=[Wake(period_s=1, duration_s=0.005, current_a=0.025)])
    smooth = life(steady(pulsed.mean_current_a), "cr2032")
    assert life(pulsed, "cr2032", cutoff_v=2.5).days < life(pulsed, "cr2032").days < 0.9 * smooth.days


def test_a_coin_cell_is_said_not_to_carry_a_strong_radio_or_a_heavy_load():
    radio = Board(wakes=[Wake(period_s=1, duration_s=0.005, current_a=0.15)])
    assert "cannot supply the 150 mA wakes" in said(life(radio, "cr2032").obstacle)
    heavy = life(steady(0.245), "cr2032")
    assert heavy.days is None and "cannot supply a mean of" in said(heavy.obstacle)


def test_a_quieter_stage_does_not_let_a_coin_cell_carry_a_long_transmission():
    rail = explain(staged(((0.5, 8e-3), (0.06, 0.11), (1.1, 0.012)), wakes=4, period_s=5).trace(volts=3.0))
    assert "cannot supply the 110 mA wakes" in said(estimate_life([rail], parse_battery("cr2032")).obstacle)


def test_cells_in_series_or_a_converter_make_up_the_voltage():
    assert life(steady(1e-3), "aa", voltage_v=3.3).battery == "2 × alkaline AA"
    boosted = life(steady(1e-3), "1xaa", voltage_v=3.3)
    assert boosted.current_a == pytest.approx(1e-3 * 3.3 / 1.5 / 0.85, rel=0.01)
    stepped_down = life(steady(1e-3), "li-ion", voltage_v=1.8, efficiency=0.9)
    assert stepped_down.current_a == pytest.approx(1e-3 * 1.8 / 3.6 / 0.9, rel=0.01)


def test_watt_hours_need_a_voltage():
    assert life(steady(0.01), "3Wh").days == pytest.approx(life(steady(0.01), "1000mAh").days, rel=0.01)
    with pytest.raises(UnanswerableError, match="without_voltage"):
        life(steady(0.01), "3Wh", voltage_v=None)


def test_a_fed_rail_is_not_counted_twice(bench):
    rails = {"main": simulate(steady(2e-3), 2), "sensor": simulate(steady(1e-3), 2)}
    store(bench.configure("").project, "fed", rails, fed_by={"sensor": "main"})
    store(bench.project, "apart", rails)
    for name, current_a in (("fed", 2e-3), ("apart", 3e-3)):
        data = bench.ok("estimate_battery_life", session=name, battery="1000mAh")
        assert data["battery_current_a"] == pytest.approx(current_a, rel=0.01)


def test_an_unpowered_target_gets_no_battery_life(bench):
    store_board(bench.configure("").project, "dead", Board(wakes=[], sleep_current_a=0), 3)
    assert bench.call("estimate_battery_life", session="dead", battery="aa")["error"]["code"] == "unfit"


def test_a_comparison_says_how_many_days_were_lost_or_won(bench):
    store_board(bench.configure("").project, "old", TAG)
    store_board(bench.project, "new", LEAKY_TAG, seed=1)
    assert "battery" not in bench.ok("compare_power_sessions", baseline=["old"], candidate=["new"])
    assert "No battery" in bench.call("estimate_battery_life", session="old")["summary"]

    bench.configure('[battery]\ncell = "cr2032"\n')
    lost = bench.call("compare_power_sessions", baseline=["old"], candidate=["new"])
    days, alone = lost["data"]["battery"], bench.ok("estimate_battery_life", session="old")
    assert days["baseline_days"] == pytest.approx(alone["life_days"], rel=0.01)
    assert days["candidate_days"] == pytest.approx(days["baseline_days"] * 133 / 433, rel=0.05)
    alone = [bench.call("estimate_battery_life", session=name)["summary"] for name in ("old", "new")]
    was, now = (re.search(r"about (\S+) days", summary)[1] for summary in alone)
    assert f"{was} days to {now} days, {float(was) - float(now):.3g} days lost" in lost["summary"]
    won = bench.json("compare", "new", "old", "--battery", "2xaa")
    assert "2 × alkaline AA" in won["summary"] and "days won" in won["summary"]


def test_an_unknown_cell_in_the_configuration_is_named(bench):
    answer = bench.configure('[battery]\ncell = "cr9999"\n').call("estimate_battery_life", session="last")
    assert "battery.cell" in answer["summary"] and "cr2032" in answer["summary"]


def test_a_life_counts_every_episode_and_not_only_the_quietest(bench):
    connects = beacon(120).every(0.05, 0.002, 10e-3, first_s=50, until_s=80)
    store(bench.configure("").project, "tag", connects.trace(volts=3.0))
    found = bench.ok("estimate_battery_life", session="tag", battery="200mAh")
    assert found["battery_current_a"] == pytest.approx(43e-6 + 400e-6 / 4, rel=0.03)
    assert "The routine alone draws 4" in " ".join(found["warnings"])


def test_a_comparison_admits_that_the_peaks_may_reset_the_device(bench):
    bench.configure('[battery]\ncell = "cr2032"\n')
    for name, length_s in (("old", 0.06), ("new", 0.09)):
        wave = Waveform(60, 5e-6).every(5, 1.5, 0.01, first_s=1).every(5, length_s, 0.1, first_s=1.5)
        store(bench.project, name, wave.trace(volts=3.3))
    spiked = Waveform(60, 5e-6).every(5, 1.5, 0.01, first_s=1).every(5, 0.001, 0.1, first_s=1.5)
    store(bench.project, "spiked", spiked.trace(volts=3.3))
    assert "may reset the device" in " ".join(bench.ok("estimate_battery_life", session="spiked")["warnings"])
    found = bench.call("compare_power_sessions", baseline=["old"], candidate=["new"])
    assert "lost, if a capacitor carries the wakes" in found["summary"]


@pytest.mark.parametrize(
    ("days", "written"), [((117, 133), "110 to 140 days"), ((1.5, 2.3), "36 h to 2.3 days")]
)
def test_a_range_is_rounded_outwards_so_that_it_holds_the_life(days, written):
    assert format_range(*days) == written


def test_a_wake_that_comes_to_need_a_capacitor_wins_no_days(bench):
    bench.configure('[battery]\ncell = "cr2032"\n')
    for name, wake_a in (("old", 0.06), ("new", 0.12)):
        store(bench.project, name, Waveform(60, 5e-6).every(5, 0.06, wake_a, first_s=1).trace(volts=3.0))
    days = bench.ok("compare_power_sessions", baseline=["old"], candidate=["new"])["battery"]
    assert days["candidate_days"] < 0.6 * days["baseline_days"]
