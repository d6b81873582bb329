"""What holds for any trace, tried on devices drawn from a seed."""

from functools import cache

import numpy as np
import pytest
from pytest import approx
from support.waveforms import Waveform

from ampdiff.analysis import tuning
from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain

DURATION_S = 120
seeds = pytest.mark.parametrize("seed", range(16))


def device(seed, run=0):
    """A beacon that, by its seed's bits, boots, connects, has a plateau, or begins on a higher floor."""
    design = np.random.default_rng(seed)
    floor_a = design.uniform(2e-6, 2e-5)
    period_s = design.uniform(0.6, 1.6)
    wave = Waveform(DURATION_S, floor_a, rate_hz=1000, seed=100 * run + seed)
    wave.every(period_s, 0.005, design.uniform(3e-3, 9e-3), spread=0.02)
    floors_a = [floor_a]
    if seed & 1:
        wave.add(0, design.uniform(2, 6), 0.02)
    if seed & 2:
        wave.every(0.05, 0.002, 0.012, first_s=75, until_s=design.uniform(90, 100))
    if seed & 4:
        wave.every(4.3, 0.6, 3e-4)
    if seed & 8:
        wave.add(0, 65, 40 * floor_a)
        floors_a.append(41 * floor_a)
    return wave, floors_a


def episodes_of(found, kind):
    return [episode for episode in found.episodes if episode.kind == kind.kind]


@cache
def explained(seed, run=0):
    return explain(device(seed, run)[0].trace())


@seeds
def test_episodes_tile_the_trace_and_their_charges_add_up(seed):
    episodes = explained(seed).episodes
    assert [each.start_s for each in episodes] == [0, *(each.end_s for each in episodes[:-1])]
    assert episodes[-1].end_s == approx(DURATION_S)
    assert sum(each.charge for each in episodes) == approx(device(seed)[0].current_a.sum() / 1000, rel=1e-4)


@seeds
def test_floor_and_activities_add_up_to_their_episodes(seed):
    found = explained(seed)
    for kind in (found, *found.others):
        wakes = sum(each.count * each.excess.value for each in kind.activities)
        measured = sum(each.charge for each in episodes_of(found, kind))
        # A wake that an edge cuts short is not counted.
        cut = len(episodes_of(found, kind)) * max(each.excess.value for each in kind.activities)
        unexplained = measured - kind.rest.value * kind.routine_s - wakes
        assert -0.01 * measured < unexplained < cut + 0.01 * measured


@seeds
def test_a_floor_is_a_level_at_which_the_device_rests(seed):
    found = explained(seed)
    floors_a = device(seed)[1]
    assert found.rest.value == approx(floors_a[0], rel=0.05)
    for kind in found.others:
        assert any(kind.rest.value == approx(floor_a, rel=0.15) for floor_a in floors_a)


@seeds
def test_a_wake_is_shorter_than_its_period_and_mostly_above_the_floor(seed):
    wave, floors_a = device(seed)
    for _, wake in explained(seed).every_activity:
        assert wake.duration_s < (wake.period_s or DURATION_S)
        assert floors_a[0] < wake.level <= wake.peak
        start_s, end_s = wake.spans()[wake.count // 2]
        awake_s = np.count_nonzero(wave.current_a[wave.span(start_s, end_s)] > 2 * floors_a[0]) / 1000
        assert awake_s > wake.duration_s / 2


@seeds
def test_an_episode_alone_gives_what_the_whole_said_of_it(seed):
    found = explained(seed)
    trace = device(seed)[0].trace()
    for kind in (found, *found.others):
        longest = max(episodes_of(found, kind), key=lambda each: each.end_s - each.start_s)
        alone = explain(trace.window(longest.start_s, longest.end_s))
        assert len(alone.episodes) == 1
        assert (alone.rest.value, alone.mean.value) == approx((kind.rest.value, kind.mean.value), rel=0.06)


@seeds
def test_a_run_keeps_its_figures_against_any_partner_and_the_parts_add_up(seed):
    partner = explained((seed + 5) % 16)
    found = compare([explained(seed)], [partner])
    if not found.judges_mean:
        found = compare([partner], [explained(seed)])
        assert (found.baseline, found.candidate) == approx((partner.mean.value, explained(seed).mean.value))
    else:
        assert (found.baseline, found.candidate) == approx((explained(seed).mean.value, partner.mean.value))
    routine = [part.change for cause, part in found.parts.items() if cause != "startup"]
    assert sum(routine) == approx(found.change)


@seeds
def test_the_same_device_raises_no_alarm(seed):
    assert not compare([explained(seed)], [explained(seed, run=1)]).is_real


@pytest.mark.parametrize("seed", range(1, 16))
def test_nothing_large_is_left_out_of_same(seed):
    costliest = max(explained(seed).episodes, key=lambda each: each.charge)
    wave, _ = device(seed, run=1)
    wave.current_a[wave.span(costliest.start_s, costliest.end_s)] *= 1.3
    assert costliest.charge > tuning.LARGE_PART * sum(each.charge for each in explained(seed).episodes)
    assert compare([explained(seed)], [explain(wave.trace())]).verdict in ("worse", "inconclusive")
