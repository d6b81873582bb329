import math
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx
from support.captures import table

from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.core.trace import MemoryTrace
from ampdiff.formats import replay
from ampdiff.formats.replay import ReplayDriver

FAST = table("t_ms,i_ma", range(1000), range(1000))
SLOW = table("t_s,i_ma", [0, 1, 4, 5], [1, 2, 3, 4])


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now_s=100.0, monotonic=lambda: clock.now_s)
    clock.sleep = lambda seconds: setattr(clock, "now_s", clock.now_s + seconds)
    monkeypatch.setattr(replay, "time", clock)
    monkeypatch.setattr(replay, "_OPEN_S", 60)
    return clock


def driver_for(path, **settings):
    return ReplayDriver(ReplayDriver.Settings(driver="replay", path=path.name, **settings), path.parent)


def play(driver, clock, seconds):
    began_s, blocks = clock.now_s, []
    while not blocks or blocks[-1].end_s < seconds:
        if block := driver.read(0.1):
            assert clock.now_s - began_s - 0.3 < block.end_s <= clock.now_s - began_s + 1e-9
            blocks.append(block)
    return MemoryTrace(driver.info, blocks).window(0, seconds)


@pytest.mark.parametrize(
    ("text", "length_s", "mean_a", "rows"),
    [(FAST, 1, 0.4995, 1000), (SLOW, 6, 0.014 / 6, 4)],
    ids=["fast", "slow"],
)
def test_it_plays_in_real_time_from_the_start_and_goes_round(file, clock, text, length_s, mean_a, rows):
    driver = driver_for(file(text))
    driver.open()
    play(driver, clock, 0.3)
    assert driver.rewind() == approx(length_s)
    played = play(driver, clock, 3 * length_s)
    driver.close()
    first = played.window(0, length_s).stats("current_a")
    assert (first.mean, first.samples) == (approx(mean_a), rows)
    assert (played.stats("current_a").mean, played.coverage) == approx((mean_a, 1))
    assert "not a live meter" in driver.info.warnings[0]


def test_a_very_short_file_keeps_up_without_spinning(file, clock):
    driver = driver_for(file(table("t_us,i_ma", range(0, 60, 10), range(6))), loop=True)
    driver.open()
    assert driver.rewind() == math.inf
    played = play(driver, clock, 1)
    assert len(list(played.blocks())) < 100 and played.stats("current_a").mean == approx(0.0025, rel=1e-3)


def test_a_file_that_is_slow_to_read_is_waited_for(file, monkeypatch):
    go, open_capture = threading.Event(), replay.open_capture
    monkeypatch.setattr(replay, "open_capture", lambda *arguments: go.wait(60) and open_capture(*arguments))
    monkeypatch.setattr(replay, "_OPEN_S", 0.01)
    driver = driver_for(file(FAST))
    with pytest.raises(UnavailableError, match="still being read"):
        driver.open()
    driver.close()
    go.set()
    monkeypatch.setattr(replay, "_OPEN_S", 60)
    driver.open()
    assert driver.rewind() == approx(1)


def test_settings_settle_an_ambiguous_file(file, clock):
    path = file(table("value", [1, 2, 3]))
    with pytest.raises(InputError, match="columns, units, rate_hz and shunt_ohm"):
        driver_for(path).open()
    driver = driver_for(path, columns={"current": "value"}, units={"current": "uA"}, rate_hz=10)
    driver.open()
    assert play(driver, clock, 0.3).stats("current_a").mean == approx(2e-6)


def test_logged_from_start_to_end_it_gives_the_files_figures(bench):
    amps = np.random.default_rng(1).exponential(5, 6000).round(3)
    (bench.folder / "a.csv").write_text(table("t_s,i_ma", np.arange(6000) / 4000, amps), encoding="utf-8")
    bench.configure('[meters.main]\ndriver = "replay"\npath = "a.csv"\n')
    session = bench.wait_ended(bench.ok("start_power_logging")["session"])
    stats = session.streams["main"].stats("current_a")
    assert (stats.samples, stats.integral) == (6000, approx(amps.sum() / 4e6, rel=1e-3))
