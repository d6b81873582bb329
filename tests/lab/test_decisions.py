"""Ranking and stopping, on simulated traces."""

from dataclasses import replace

import numpy as np
import pytest
from support.answers import said
from support.stored import TAG

from ampdiff.analysis.explain import explain
from ampdiff.analysis.judgement import Change
from ampdiff.core.trace import MemoryTrace
from ampdiff.drivers.sim import Board, simulate
from ampdiff.lab.ranking import rank
from ampdiff.lab.stopping import early_looks, has_settled, is_clear


def ranked(milliamps, *, spread=0.002, warming=0.0, repeats=3):
    order = []

    def measure(setting):
        order.append(setting)
        level_a = milliamps[setting] / 1000 * (1 + warming * len(order))
        board = Board(sleep_current_a=level_a, wakes=[], noise_a=level_a / 100, run_spread=spread, drift=0)
        return explain(simulate(board, 1, rate_hz=500, seed=len(order)))

    return rank(len(milliamps), measure, repeats), order


def test_modes_are_interleaved_and_ranked_lowest_first_with_ties():
    ranking, order = ranked([10.5, 10, 30, 10])
    assert order[:12] == [0, 1, 2, 3, 3, 2, 1, 0, 0, 1, 2, 3]
    assert {place.setting: place.rank for place in ranking.places} == {1: 1, 3: 1, 0: 3, 2: 4}
    assert {place.setting: place.tied_with for place in ranking.places} == {1: [3], 3: [1], 0: [], 2: []}
    assert all(
        abs(place.mean - [10.5, 10, 30, 10][place.setting] / 1000) < place.margin for place in ranking.places
    )
    assert ranking.is_clear


def test_a_board_that_warms_up_does_not_break_a_tie():
    ranking, _ = ranked([10, 10, 10], warming=0.01)
    assert [place.rank for place in ranking.places] == [1, 1, 1]


def test_it_goes_on_while_unclear_and_says_when_time_ran_out():
    ranking, _ = ranked([10, 10.1], spread=0.15)
    assert (ranking.rounds, ranking.is_clear) == (9, False)
    assert [place.rank for place in ranking.places] == [1, 1]


def test_a_dead_board_does_not_win():
    ranking, order = ranked([10, 0, 12])
    assert [place.setting for place in ranking.places] == [0, 2]
    assert "unpowered or dead" in said(ranking.unfit[1])
    assert order.count(1) == 1


@pytest.mark.parametrize(
    ("verdicts", "budgets", "share", "clear"),
    [
        (["worse", "worse"], [], 0.25, True),
        (["same"], [True], 0.25, False),
        (["better", "same"], [True], 0.5, True),
        (["same", "inconclusive"], [], 0.5, False),
        (["worse"], [None], 0.5, False),
        ([], [True], 0.5, False),
    ],
)
def test_a_run_ends_early_only_when_everything_is_decided(verdicts, budgets, share, clear):
    run = explain(simulate(TAG, 3, rate_hz=1000))
    changes = [Change(verdict=verdict, baseline=1, candidate=1, margin=0) for verdict in verdicts]
    assert is_clear(run, changes, budgets, share) is clear
    assert not is_clear(replace(run, too_short=True), changes, budgets, share)


def test_a_short_run_is_not_cut_shorter():
    assert (early_looks(30), early_looks(5), early_looks(2)) == ([7.5, 15], [2.5], [])


@pytest.mark.parametrize("board", [TAG, Board(sleep_current_a=1e-4, wakes=[], noise_a=1e-5)])
@pytest.mark.parametrize(("charging_a", "settled"), [(0, True), (6e-5, False)])
def test_a_falling_level_has_not_settled(board, charging_a, settled):
    trace = simulate(board, 9, rate_hz=1000)
    (block,) = trace.blocks()
    decay = (charging_a * np.exp(-np.arange(len(block)) / 2000)).astype(np.float32)
    trace = MemoryTrace(trace.info, [replace(block, current_a=block.current_a + decay)])
    assert has_settled(explain(trace.window(0, 3)), explain(trace.window(6))) is settled
