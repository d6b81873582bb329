import numpy as np
import pytest

from ampdiff.core.blocks import Block, Gap
from ampdiff.core.meter import MeterInfo
from ampdiff.core.trace import MemoryTrace
from ampdiff.drivers.base import Reading
from ampdiff.recorder.live import EnergyCounter, LiveReading
from ampdiff.recorder.timeline import Timeline

INFO = MeterInfo(model="test", quantities=("current_a",))


def drained(timeline, now_s):
    pieces = timeline.drain(now_s, everything=True)
    return MemoryTrace(
        INFO, [p for p in pieces if isinstance(p, Block)], gaps=[p for p in pieces if isinstance(p, Gap)]
    )


def streamed(arrivals):
    timeline = Timeline(INFO)
    timeline.restart(0.0, exact=False)
    for index, arrival_s in enumerate(arrivals):
        timeline.add_block(arrival_s, Block(start_s=index / 10, interval_s=1e-3, current_a=np.ones(100)))
    return drained(timeline, arrivals[-1])


def test_late_delivery_is_no_gap():
    arrivals = np.arange(1, 301) / 10 + np.random.default_rng(0).uniform(0, 0.05, 300)
    arrivals[100:108] = arrivals[108]
    trace = streamed(arrivals)
    assert (trace.gaps(), trace.stats("current_a").samples) == ([], 30_000)


def test_a_third_of_the_rate_is_a_third_of_the_coverage():
    assert streamed(np.arange(1, 301) * 0.3).coverage == pytest.approx(1 / 3, abs=0.02)


@pytest.mark.parametrize("ppm", [-100, 100])
def test_a_drifting_crystal_follows_the_host_without_loss(ppm):
    arrivals = np.arange(1, 36_001) / 10 * (1 + ppm * 1e-6)
    trace = streamed(arrivals)
    assert (trace.gaps(), trace.stats("current_a").samples) == ([], 3_600_000)
    assert trace.end_s == pytest.approx(arrivals[-1], abs=0.04)


def test_a_reading_stands_until_the_next_but_not_past_its_expiry():
    timeline = Timeline(INFO)
    for time_s, current_a in [(0, 1.0), (3, 5.0), (4, 2.0), (20, 2.0)]:
        timeline.add_reading(time_s, Reading(current_a=current_a), stands_s=4)
    trace = drained(timeline, 22)
    assert trace.stats("current_a").integral == pytest.approx(3 + 5 + 8 + 4)
    assert [(gap.start_s, gap.end_s) for gap in trace.gaps()] == [(8, 20)]


@pytest.mark.parametrize(
    ("counter", "used"),
    [([100, 110, 0, 1, 2, 5], 15), ([100, 110, 0, 111, 112], 12), ([100, 110, 90, 91, 92, 93], 13)],
    ids=["reset", "glitch", "set back"],
)
def test_an_energy_counter_never_falls_or_jumps(counter, used):
    totals = list(map(EnergyCounter().total, counter))
    assert totals == sorted(totals)
    assert totals[-1] - totals[0] == used


def snapshot(readings):
    live = LiveReading()
    for index, reading in enumerate(readings):
        live.add_reading(index / 5, reading, None, mains=False)
    return vars(live.snapshot(0.0, mains=False))


def test_a_reading_is_the_mean_of_five_polls():
    assert snapshot([Reading(current_a=value) for value in (9, 9, 1, 2, 3, 4, 5)])["current_a"] == 3


def test_repeated_replies_do_not_shrink_the_noise():
    values = np.random.default_rng(0).normal(0.245, 0.001, 30)
    repeated = [Reading(current_a=values[poll // 5], stamp=poll // 5, energy_j=poll) for poll in range(150)]
    assert snapshot(repeated)["noise_a"] == pytest.approx(0.001, rel=0.3)
    assert snapshot(repeated[:5])["noise_a"] is None


def test_wakes_are_bursty_and_noise_is_not():
    noise = np.random.default_rng(0).normal(0, 1e-6, 50)
    assert not snapshot([Reading(current_a=value) for value in noise])["bursty"]
    assert not snapshot([Reading(current_a=0.2 + value * 1e3) for value in noise])["bursty"]
    assert snapshot([Reading(current_a=value + 0.01 * (index == 7)) for index, value in enumerate(noise)])[
        "bursty"
    ]


def noisy(*levels):
    noise = np.random.default_rng(0).normal(0, 0.001, len(levels))
    return [Reading(current_a=level) for level in levels + noise]


@pytest.mark.parametrize(("old", "new"), [(0.2, 0.5), (0.5, 0.2), (0.2, 0.22)])
@pytest.mark.parametrize("since", [4, 40])
def test_a_step_is_no_burst_and_leaves_the_old_level_out(old, new, since):
    found = snapshot(noisy(*[old] * 30, *[new] * since))
    assert not found["bursty"]
    assert (found["step"]["from"], found["current_a"]) == pytest.approx((old, new), abs=0.002)
    assert found["noise_a"] == pytest.approx(0.001, rel=0.4)


def test_a_long_wake_and_a_ramp_are_no_step():
    wake = snapshot(noisy(*[0.2] * 30, *[0.5] * 10, *[0.2] * 10))
    assert (wake["step"], wake["bursty"]) == (None, True)
    assert snapshot(noisy(*np.linspace(0.2, 0.3, 40)))["step"] is None


def test_rounding_is_no_noise():
    readings = [Reading(current_a=0.1 * (index + 1) / (index + 1), stamp=index) for index in range(50)]
    assert len({reading.current_a for reading in readings}) > 1
    assert snapshot(readings)["noise_a"] == 0


def test_only_a_reply_with_a_timestamp_can_be_stuck():
    assert snapshot([Reading(current_a=1, stamp=7)] * 301)["stamp_stuck_s"] == pytest.approx(60)
    assert snapshot([Reading(current_a=1)] * 301)["stamp_stuck_s"] == 0
