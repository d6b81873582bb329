import json
import os

import numpy as np
import pytest
from pydantic import ValidationError
from support.contract import level, make_driver, opened

from ampdiff.core.blocks import join
from ampdiff.core.errors import UnavailableError
from ampdiff.drivers.base import Output
from ampdiff.drivers.sim import Board, Simulation, Wake, simulate, update_state

CLEAN = Board(noise_a=0, resolution_a=0, drift=0)
STEADY = {"driver": "sim", "wakes": [], "sleep_current_a": 0.1, "drift": 0}


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    class Clock:
        now = 1000.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds + 1e-9

    monkeypatch.setattr("ampdiff.drivers.sim.driver.time", made := Clock())
    monkeypatch.setattr("ampdiff.drivers.sim.driver.precise_time", made.monotonic)
    return made


def currents(board, duration_s, **options):
    return join(list(Simulation(board, **options).blocks(duration_s))).current_a


def wake_starts(samples, above_a=4e-3):
    return np.flatnonzero(np.diff((samples > above_a).astype(int)) == 1)


@pytest.mark.parametrize("rate_hz", [5, 333, 100_000])
def test_the_mean_is_the_true_answer_at_any_rate(rate_hz):
    board = Board(hum_a=2e-6, drift=0)
    assert board.mean_current_a == pytest.approx(151e-6)
    trace = simulate(board, 30, rate_hz=rate_hz, start_s=0.05)
    assert trace.stats("current_a").mean == pytest.approx(151e-6, rel=0.006)
    assert trace.info.simulated and trace.stats("voltage_v").mean == pytest.approx(3.3, abs=1e-3)


def test_floor_wakes_and_noise_are_as_declared():
    samples = currents(Board(drift=0), 60, start_s=0.05)
    asleep = samples[samples < 8e-6].astype(float)
    assert (asleep.mean(), asleep.std()) == pytest.approx((5e-6, 3e-7), rel=0.02)
    assert np.allclose(asleep / 1e-7, np.rint(asleep / 1e-7), atol=1e-3)
    periods_s = np.diff(wake_starts(samples)) / 10_000
    assert periods_s.mean() == pytest.approx(0.25, rel=1e-3)
    assert periods_s.std() == pytest.approx(0.25 * 0.002 * 2**0.5, rel=0.2)


def test_random_wakes_keep_their_mean_rate():
    board = CLEAN.changed(wakes=[Wake(period_s=0.1, duration_s=0.002, current_a=0.01, random=True)])
    samples = currents(board, 400, rate_hz=1000)
    waits = np.diff(wake_starts(samples))
    assert samples.mean() == pytest.approx(board.mean_current_a, rel=0.05)
    assert waits.std() / waits.mean() == pytest.approx(1, abs=0.1)


def test_samples_depend_on_the_seed_and_not_on_the_blocks():
    board = Board(hum_a=1e-6, drift=0.05, resolution_a=0)
    pieces = join(list(Simulation(board, seed=3).blocks(8, 0.0137))).current_a
    assert np.allclose(pieces, Simulation(board, seed=3).take(80_000).current_a, rtol=1e-5, atol=1e-9)
    assert not np.allclose(pieces, currents(board, 8, seed=4), rtol=1e-5, atol=1e-9)


def test_hum_drift_and_run_spread_have_their_stated_sizes():
    steady = CLEAN.changed(wakes=[], sleep_current_a=1)
    spectrum = np.abs(np.fft.rfft(currents(steady.changed(hum_a=0.1), 1) - 1)) / 5000
    assert spectrum.argmax() == 50 and spectrum.max() == pytest.approx(0.1, rel=0.01)
    wander = Simulation(steady.changed(drift=0.02), rate_hz=5).take(200_000).current_a
    assert (wander.mean(), wander.std()) == pytest.approx((1, 0.02), rel=0.05)
    runs = [currents(steady.changed(run_spread=0.03), 0.001, run=run)[0] for run in range(200)]
    assert np.std(runs) == pytest.approx(0.03, rel=0.15)


def test_start_up_and_faulty_wakes():
    board = CLEAN.changed(startup_s=0.02, startup_current_a=1e-3)
    samples = currents(board, 3, start_s=0.05, missed=[(0.9, 1.1)], stuck=[(2.05, 2.6)])
    assert samples[:200] == pytest.approx(1.005e-3) and samples[201] == pytest.approx(5e-6)
    starts_s = np.round(wake_starts(samples) / 10_000 + 0.05, 2).tolist()
    assert starts_s == [0.25, 0.5, 0.75, 1.25, 1.5, 1.75, 2.0, 2.05, 2.75, 3.0]
    assert samples[20_001:25_499].min() > 8e-3


def test_the_feeding_rail_draws_more_at_every_moment(clock):
    with opened(driver="sim", noise_a=0) as main, opened(driver="sim", noise_a=0, fed_by="main") as sensor:
        clock.sleep(1.5)
        whole, part = main.read(0).current_a, sensor.read(0).current_a
    assert part.max() > 1e-3 and (whole > part).all()


def test_it_is_paced_and_buffers_two_seconds(clock):
    with opened(driver="sim", rate_hz=5) as driver:
        assert driver.read(0.1) is None
        assert driver.read(1).end_s == pytest.approx(0.2) == clock.now - 1000
        clock.sleep(10)
        late = driver.read(1)
    assert (late.start_s, late.end_s) == pytest.approx((8.2, 10.2))


def test_the_state_file_changes_the_board_its_mode_and_its_fault(tmp_path):
    path, modes = tmp_path / "state.json", {"idle": {"sleep_current_a": 0.01}}
    with opened(tmp_path, **STEADY, modes=modes, state_file="state.json") as driver:
        for change, amperes in [
            ({}, 0.1),
            ({"sleep_current_a": 0.2}, 0.2),
            ({"mode": "idle"}, 0.01),
            ({"mode": None}, 0.2),
        ]:
            update_state(path, **change)
            assert level(driver.read(1), "current_a") == pytest.approx(amperes, rel=1e-3)
        update_state(path, fault="lost_samples")
        assert sum(len(driver.read(1)) for _ in range(10)) == pytest.approx(1000, abs=10)


@pytest.mark.parametrize(("fault", "amperes"), [("missed_wake", 23e-6), ("stuck_wake", 8.023e-3)])
def test_a_wake_fault_lasts_while_it_is_set(clock, fault, amperes):
    with opened(driver="sim", fault=fault) as driver:
        clock.sleep(2)
        assert level(driver.read(0), "current_a") == pytest.approx(amperes, rel=0.05)


def test_flashing_the_same_firmware_again_boots_it(tmp_path):
    update_state(path := tmp_path / "state.json")
    with opened(**STEADY, startup_s=1, startup_current_a=0.1, state_file=path) as driver:
        assert level(driver.read(1), "current_a") == pytest.approx(0.1)
        os.utime(path, (0, 0))
        assert level(driver.read(1), "current_a") == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("text", "message"), [("{", "Invalid JSON"), (json.dumps({"mode": "x"}), "'x'"), ('{"hum": 1}', "hum")]
)
def test_a_bad_state_file_is_borne_for_a_moment_and_then_named(tmp_path, clock, text, message):
    with opened(**STEADY, state_file=tmp_path / "state.json") as driver:
        (tmp_path / "state.json").write_text(text, encoding="utf-8")
        assert driver.read(1)
        clock.sleep(1)
        with pytest.raises(UnavailableError, match=message):
            driver.read(1)


def test_with_a_voltage_limit_it_is_a_supply():
    with opened(**STEADY, voltage_v=3, max_voltage_v=3.6) as driver:
        assert driver.output == Output(on=True, voltage_v=3)
        for wanted, expected in [
            (Output(on=False), (0, 0)),
            (Output(on=True, voltage_v=3.6), (0.11, 3.578)),
            (Output(on=True, voltage_v=3, current_limit_a=0.05), (0.05, 2.99)),
        ]:
            driver.set_output(wanted)
            block = driver.read(1)
            assert (level(block, "current_a"), level(block, "voltage_v")) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "settings",
    [{"mode": "none"}, {"rate_hz": 1}, {"wakes": [{"period_s": 1, "duration_s": 2, "current_a": 1}]}],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        make_driver({"driver": "sim"} | settings)
