import numpy as np
import pytest
from pytest import approx
from support.answers import said
from support.waveforms import Waveform, beacon

from ampdiff.analysis import survey
from ampdiff.analysis.explain import explain
from ampdiff.analysis.sections import between_markers, line_states
from ampdiff.core.blocks import Block, Gap, Marker, take, uneven
from ampdiff.core.meter import MeterInfo
from ampdiff.core.trace import MemoryTrace


def caveats(found):
    return said(found.caveats)


def test_a_beacon():
    found = explain(beacon().trace())
    (wake,) = found.activities
    assert found.floor.value == approx(3e-6, rel=0.01)
    assert (wake.count, wake.regular) == (30, True)
    assert (wake.period_s, wake.duration_s, wake.charge, wake.peak) == approx(
        (1, 0.005, 40e-6, 8e-3), rel=0.02
    )
    assert wake.share + found.floor_share == approx(1)
    assert wake.spans(0, 3).shape == (3, 2)
    assert not (found.warnings or found.digest or found.startup or found.unfit)


@pytest.mark.parametrize("seed", range(4))
def test_a_tag_whose_plateaus_matter_most(seed):
    tag = Waveform(120, 1e-6, rate_hz=10_000, noise_a=0.4e-6, seed=seed).every(0.05, 0.005, 10e-6)
    tag.every(4, 0.003, 10e-3).every(1, 0.001, 0.5e-3).every(10.3, 1, 0.3e-3, first_s=2)
    found = explain(tag.trace())
    plateau, radio, spike = found.activities
    assert found.floor.value == approx(2e-6, rel=0.03)
    assert (plateau.period_s, plateau.duration_s, plateau.charge) == approx((10.3, 1, 302e-6), rel=0.02)
    assert plateau.share > 0.7
    assert (radio.period_s, radio.charge) == approx((4, 30e-6), rel=0.02)
    assert (spike.period_s, spike.charge) == approx((1, 0.5e-6), rel=0.1)
    assert found.mean.value == approx(2e-6 + 300e-6 / 10.3 + 7.5e-6 + 0.5e-6, rel=0.01)
    assert not found.digest


@pytest.mark.parametrize(
    ("period_s", "length_s", "pulse_a"), [(0.012, 2e-5, 1e-3), (0.1, 4e-5, 4e-3), (0.3, 0.03, 1e-5)]
)
def test_regulator_pulses_belong_to_the_floor(period_s, length_s, pulse_a):
    wave = beacon(12, floor_a=0.5e-6, rate_hz=50_000).every(period_s, length_s, pulse_a)
    found = explain(wave.trace())
    assert len(found.activities) == 1
    assert found.floor.value == approx(0.5e-6 + pulse_a * length_s / period_s, rel=0.05)


@pytest.mark.parametrize("hz", [50, 50.03, 60])
@pytest.mark.parametrize("rate_hz", [200, 2000])
def test_hum_as_large_as_the_floor_and_one_long_wake_with_dips(hz, rate_hz):
    wave = Waveform(20, 0.8e-3, rate_hz=rate_hz).hum(0.8e-3, hz).add(5, 10, 15e-3).add(6, 1, 80e-3)
    wave.add(8, 0.2, -15e-3).add(11, 0.1, -15e-3).add(13, 0.3, -13e-3)
    found = explain(wave.trace())
    (wake,) = found.activities
    assert found.floor.value == approx(0.8e-3, rel=0.02)
    assert (wake.count, wake.period_s) == (1, None)
    assert (wake.duration_s, wake.charge) == approx((10, 0.2296), rel=0.02)
    assert found.too_short
    assert "too short" in caveats(found)


@pytest.mark.parametrize("hz", [50, 50.03, 60])
def test_a_plateau_lower_than_the_hum(hz):
    found = explain(Waveform(60, 0.8e-3).hum(0.8e-3, hz).every(5, 1, 0.5e-3, first_s=2).trace())
    (wake,) = found.activities
    assert (wake.count, found.floor.value) == (12, approx(0.8e-3, rel=0.02))


@pytest.mark.parametrize(
    "wave",
    [
        Waveform(60, 0.245, rate_hz=5, noise_a=1e-3),
        Waveform(60, 0.245, rate_hz=5, noise_a=0),
        Waveform(10, 5e-3, noise_a=2e-3),
        Waveform(10, 5e-3).hum(4e-3),
        Waveform(0.2, 5e-3, rate_hz=10_000).hum(4e-3),
        Waveform(0.1, 0.5, rate_hz=200),
        Waveform(20, 1e-6).every(0.05, 0.005, 10e-6),
    ],
)
def test_a_steady_load_has_no_floor_and_no_activities(wave):
    found = explain(wave.trace())
    assert (found.floor, found.activities, found.digest, found.unfit) == (None, [], [], None)
    assert found.mean.value == approx(wave.current_a.mean(), rel=1e-3)


@pytest.mark.parametrize("period_s", [0.0075, 0.02, 0.03, 0.05])
def test_sleep_between_wakes_closer_than_a_few_bins(period_s):
    found = explain(beacon(4, period_s=period_s, length_s=0.0015, rate_hz=20_000).trace())
    (wake,) = found.activities
    assert found.floor.value == approx(3e-6, rel=0.03)
    assert (wake.period_s, wake.duration_s) == approx((period_s, 0.0015), rel=0.03)


@pytest.mark.parametrize("duty", [0.3, 0.6, 0.9])
def test_a_device_that_is_awake_much_of_the_time(duty):
    found = explain(beacon(period_s=2, length_s=2 * duty).trace())
    (wake,) = found.activities
    assert (found.floor.value, wake.duration_s) == approx((3e-6, 2 * duty), rel=0.02)
    assert found.mean.value == approx(8e-3 * duty, rel=0.01)


def test_an_event_of_a_few_milliseconds():
    found = explain(Waveform(0.006, 1e-6, rate_hz=1e6).add(0.001, 0.003, 3e-3).trace())
    assert (found.activities[0].duration_s, found.floor.value) == approx((0.003, 1e-6), rel=0.02)


@pytest.mark.parametrize("duration_s", [20.5, 25, 29.9])
def test_the_average_is_over_whole_cycles(duration_s):
    found = explain(Waveform(duration_s, 5e-6).every(5, 0.1, 10e-3, first_s=0.2).trace())
    assert found.mean.value == approx(205e-6, rel=0.005)


@pytest.mark.parametrize("delay_s", [0, 0.4])
def test_start_up_is_set_apart(delay_s):
    wave = Waveform(40, 3e-6).add(delay_s, 2, 15e-3).every(1, 0.005, 8e-3, first_s=3)
    found = explain(wave.trace())
    assert (found.startup.end_s, found.startup.charge) == approx((2 + delay_s, 30e-3), rel=0.02)
    assert found.mean.value == approx(43e-6, rel=0.01)
    assert len(found.activities) == 1


def test_time_before_the_power_comes_on_is_not_the_floor():
    wave = Waveform(60, 1e-7).add(5, 60, 5e-6).add(5, 0.5, 12e-3).every(1, 0.005, 8e-3, first_s=6)
    found = explain(wave.trace())
    assert (found.floor.value, found.mean.value) == approx((5.1e-6, 45.1e-6), rel=0.02)


def test_a_fast_opening_phase_is_start_up():
    wave = Waveform(100, 3e-6).every(0.1, 0.005, 8e-3, until_s=15).every(1, 0.005, 8e-3, first_s=15.5)
    found = explain(wave.trace())
    assert found.startup.end_s == approx(15, abs=1)
    assert found.mean.value == approx(43e-6, rel=0.02)


def test_a_wake_whose_charge_varies_is_one_kind():
    wave = Waveform(100, 3e-6).every(2, 0.05, 8e-3, spread=0.25)
    assert [wake.count for wake in explain(wave.trace()).activities] == [50]


def test_every_tenth_wake_that_sends_is_a_kind_of_its_own():
    wave = Waveform(100, 3e-6).every(1, 0.005, 3e-3, first_s=0.5).every(10, 0.05, 20e-3, first_s=4.5)
    found = explain(wave.trace())
    assert [(wake.count, round(wake.period_s)) for wake in found.activities] == [(10, 10), (90, 1)]
    assert not found.digest


def test_gaps_are_not_sleep_and_hide_no_missed_wake():
    found = explain(beacon(100).trace(gaps=[Gap(40, 45.5, "unplugged")]))
    assert found.mean.value == approx(43e-6, rel=0.01)
    assert [(each.kind, each.time_s) for each in found.digest] == [("gap", 40)]
    assert "unplugged" in said(found.digest[0])


def test_the_digest_puts_the_costliest_first():
    wave = Waveform(1200, 3e-6, rate_hz=500).every(2, 0.01, 8e-3, first_s=1, skip=(100, 101, 102, 250))
    wave.add(501, 30, 7e-3).add(900, 300, 20e-6).add(700.2, 0.05, 60e-3)
    found = explain(wave.trace(markers=[Marker(700.21, "flash erase", "log")]))
    assert [(each.kind, round(each.time_s)) for each in found.digest] == [
        ("stuck", 501),
        ("level_shift", 900),
        ("unusual", 700),
        ("missed", 201),
    ]
    assert "flash erase" in said(found.digest[2])
    assert "3 times" in said(found.digest[3])


@pytest.mark.parametrize("added_a", [1e-6, 3e-6, 300e-6])
@pytest.mark.parametrize("length_s", [100, 300])
def test_wakes_are_counted_across_a_shift_of_the_floor(added_a, length_s):
    found = explain(beacon(600, rate_hz=400).add(300, length_s, added_a).trace())
    assert sum(wake.count for _, wake in found.every_activity) == approx(600, abs=2)
    assert found.floor.value == approx(3e-6, rel=0.01)
    shifts = sorted(each.time_s for each in found.digest if each.kind == "level_shift")
    assert shifts == approx([300, 400] if length_s == 100 else [300], abs=1)


def test_drift_a_new_period_and_wakes_that_stop():
    drifting = beacon(900, rate_hz=400)
    drifting.current_a += drifting.times_s / 900 * 2e-6
    assert [each.kind for each in explain(drifting.trace()).digest] == ["drift"]
    faster = Waveform(200, 3e-6).every(2, 0.005, 8e-3, until_s=120).every(0.5, 0.005, 8e-3, first_s=120.5)
    assert [(each.kind, each.time_s) for each in explain(faster.trace()).digest] == [
        ("period_shift", approx(120, abs=3))
    ]
    dying = Waveform(100, 3e-6).every(1, 0.005, 8e-3, until_s=60)
    assert [(each.kind, each.time_s) for each in explain(dying.trace()).digest] == [
        ("stopped", approx(60, abs=1))
    ]


def test_a_steady_load_that_steps():
    found = explain(Waveform(600, 0.245, rate_hz=5, noise_a=1e-3).add(350, 250, 0.05).trace())
    assert found.floor is None
    assert [(each.kind, each.time_s) for each in found.digest] == [("level_shift", approx(350, abs=1))]


def test_pages_join_without_losing_or_splitting_a_wake(monkeypatch):
    trace = beacon(200, period_s=0.7, length_s=0.3).trace()
    whole = explain(trace)
    monkeypatch.setattr(survey, "_PAGE_BINS", 1500)
    paged = explain(trace)
    assert [wake.count for wake in paged.activities] == [wake.count for wake in whole.activities]
    assert paged.mean.value == approx(whole.mean.value, rel=1e-4)


def test_past_the_limit_on_wakes_the_mean_still_covers_everything(monkeypatch):
    monkeypatch.setattr(survey, "_PAGE_BINS", 1500)
    monkeypatch.setattr(survey, "MOST_WAKES", 40)
    wave = beacon(200).every(1, 0.005, 8e-3, first_s=100.1)
    found = explain(wave.trace())
    assert found.activities[0].count < 70
    assert found.mean.value == approx(wave.current_a.mean(), rel=1e-3)
    assert "too many" in caveats(found)


def test_uneven_times_are_weighted():
    times_s = np.cumsum(np.random.default_rng(0).uniform(2e-4, 2e-3, 20_000))
    current_a = np.where(times_s % 2 > 1.9, 5e-3, 1e-5)
    block = uneven(times_s, np.diff(times_s, append=times_s[-1] + 1e-3), current_a=current_a)
    found = explain(MemoryTrace(MeterInfo(model="log", quantities=("current_a",)), [block]))
    assert (found.floor.value, found.mean.value) == approx((1e-5, 2.6e-4), rel=0.01)


def test_a_meter_that_is_too_slow_or_too_coarse_says_so():
    assert "too slow" in caveats(explain(beacon(200, period_s=5, length_s=0.2, rate_hz=5).trace()))
    assert "too coarse" in caveats(explain(beacon(length_s=0.1).trace(resolution_a=1e-4)))


@pytest.mark.parametrize(
    ("trace", "why"),
    [
        (Waveform(10, 0.17e-6).trace(resolution_a=2e-7), "unpowered or dead"),
        (Waveform(10, 0, noise_a=0).trace(), "unpowered or dead"),
        (beacon().scale(-1).trace(), "swapped"),
        (beacon().trace(volts=0.01), "unpowered"),
        (beacon().trace(markers=[Marker(0, "off", "output")]), "was off"),
        (beacon().trace(markers=[Marker(0, "unknown", "output")]), "may have been off"),
        (beacon().trace(gaps=[Gap(5, 20, "lost")]), "only 50%"),
        (beacon().trace(gaps=[Gap(0, 30, "lost")]), "no samples"),
    ],
)
def test_unfit_for_a_verdict(trace, why):
    assert why in said(explain(trace).unfit)


@pytest.mark.parametrize("seed", range(60))
def test_any_samples_at_all_get_finite_figures(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([1, 2, 3, 7, 25, 300, 12_000]))
    shapes = [
        rng.lognormal(-8, 3, count),
        rng.standard_cauchy(count) * 1e-3,
        np.cumsum(rng.normal(0, 1e-3, count)),
        np.repeat(rng.choice([0, 1e-6, 1e-3, np.nan], count), 30)[:count],
        np.arange(count) % 2 * 1e-2,
        np.linspace(0, 1, count) ** 4,
    ]
    block = Block(
        start_s=0.0, interval_s=float(rng.choice([1e-6, 1e-3, 0.2, 600])), current_a=shapes[seed % 6]
    )
    with np.errstate(all="raise", under="ignore"):
        found = explain(MemoryTrace(MeterInfo(model="any", quantities=("current_a",)), [block]))
    figures = [(wake.charge, wake.duration_s, wake.share, wake.load.error) for wake in found.activities]
    assert np.isfinite(figures).all()
    assert np.isfinite([found.mean.value, found.mean.error]).all() or "no samples" in said(found.unfit)


def test_figures_between_markers_and_per_line_state():
    wave = Waveform(30, 1e-3, noise_a=0).add(10, 5, 4e-3)
    digital = np.zeros(len(wave.current_a), np.uint8)
    digital[wave.span(10, 15)] = 0b101
    trace = wave.trace(
        markers=[Marker(10, "radio"), Marker(15, "idle"), Marker(12, "x", "log")], digital=digital
    )
    assert [(each.label, each.charge_c) for each in between_markers(trace)] == [
        ("(start)", approx(10e-3)),
        ("radio", approx(25e-3)),
        ("idle", approx(15e-3)),
    ]
    states = {state.bits: (state.duration_s, state.mean) for state in line_states(trace)[0]}
    assert states == {0: approx((25, 1e-3)), 5: approx((5, 5e-3))}


def test_how_the_samples_are_cut_into_blocks_does_not_matter():
    wave = beacon(20, floor_a=50e-6, noise_a=60e-6, rate_hz=10_000)
    whole = wave.trace()
    (block,) = whole.blocks()
    cut = MemoryTrace(whole.info, [take(block, first, first + 1001) for first in range(0, len(block), 1001)])
    assert [wake.count for wake in explain(cut).activities] == [20]
    assert explain(cut).floor.value == approx(explain(whole).floor.value, rel=0.01)


def test_many_small_gaps():
    gaps = [Gap(start_s, start_s + 0.03, "lost") for start_s in np.arange(0.2, 99, 0.77)]
    found = explain(beacon(100, length_s=0.05).trace(gaps=gaps))
    assert (len(found.activities), found.unfit) == (1, None)
    assert found.mean.value == approx(403e-6, rel=0.02)


def test_wakes_that_come_in_pairs_keep_their_cycle():
    wave = Waveform(200, 3e-6, rate_hz=500).every(10, 0.1, 11e-3, first_s=1).every(10, 0.1, 11e-3, first_s=2)
    found = explain(wave.trace())
    assert found.mean.value == approx(223e-6, rel=0.005)
    assert found.mean.error < 1e-6
    assert not (found.digest or found.startup)


def test_the_last_digit_of_a_coarse_log_is_no_activity():
    wave = beacon(60, length_s=0.1, rate_hz=100, floor_a=3e-4, noise_a=3e-4)
    wave.current_a = np.round(wave.current_a, 3)
    found = explain(wave.trace())
    assert [wake.count for wake in found.activities] == [60]
    assert found.floor.value == approx(wave.current_a[wave.current_a < 4e-3].mean(), rel=0.05)


def test_a_connection_in_the_middle_of_advertising():
    wave = Waveform(120, 2e-6).every(1, 0.003, 8e-3, until_s=50).every(1, 0.003, 8e-3, first_s=80.5)
    found = explain(wave.every(0.05, 0.001, 6e-3, first_s=50, until_s=80).trace())
    assert [each.role for each in found.episodes] == ["routine", "other", "routine"]
    assert [each.end_s for each in found.episodes] == approx([50, 80, 120], abs=0.6)
    assert (found.mean.value, found.others[0].mean.value) == approx((26e-6, 122e-6), rel=0.02)
    assert not found.digest


def test_a_steady_load_after_its_inrush():
    found = explain(Waveform(60, 0.245, rate_hz=5, noise_a=1e-3).add(0, 3, 0.2).trace())
    assert (found.floor, found.startup.end_s, found.mean.value) == (None, approx(3), approx(0.245, rel=0.002))


def test_long_work_under_the_usual_wakes_is_not_a_floor():
    found = explain(beacon(60).add(20, 10, 25e-3).trace())
    assert found.floor.value == approx(3e-6, rel=0.01)
    assert [wake.count for wake in found.activities] == [1, approx(60, abs=2)]
