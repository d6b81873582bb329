"""The search, on real git graphs and simulated traces."""

import pytest

from ampdiff.analysis.compare import compare
from ampdiff.analysis.explain import explain
from ampdiff.analysis.judgement import Rule
from ampdiff.drivers.sim import Board, Wake, simulate
from ampdiff.lab.graph import GitGraph
from ampdiff.lab.search import Search


def steady(milliamps):
    return Board(sleep_current_a=milliamps / 1000, wakes=[], noise_a=1e-5, run_spread=0.003)


class Line:
    """Commits "0" to "32" in a line. `board_at(commit, runs so far)` gives None for a broken build."""

    def __init__(self, board_at):
        self.board_at, self.flashed = board_at, []

    def measure(self, commit):
        if (board := self.board_at(commit, len(self.flashed))) is None:
            return None
        self.flashed.append(commit)
        return explain(simulate(board, 4, rate_hz=500, seed=len(self.flashed)))

    def compare(self, before, after, confidence):
        return compare(before, after, Rule(confidence=confidence))

    def path(self, old, new):
        return [str(at) for at in range(int(old), int(new) + 1)]

    def branches(self, parent, merge):
        return []


def search(milliamps_at):
    def board_at(commit, runs):
        milliamps = milliamps_at(int(commit), runs)
        return None if milliamps is None else steady(milliamps)

    line = Line(board_at)
    return Search(line, line).run("0", "32"), line.flashed


@pytest.mark.parametrize("culprit", [1, 13, 32])
def test_a_clear_step_takes_the_ends_the_halvings_and_a_confirmation(culprit):
    found, flashed = search(lambda at, runs: 11 if at >= culprit else 10)
    assert (found.outcome, found.before, found.after) == ("commit", str(culprit - 1), str(culprit))
    assert len(flashed) == 2 + 5 + 2
    assert flashed[-2:] == [found.before, found.after]


@pytest.mark.parametrize("last", [10, 8])
def test_nobody_is_blamed_unless_the_bad_end_draws_more(last):
    found, flashed = search(lambda at, runs: last if at > 20 else 10)
    assert (found.outcome, flashed) == ("no_regression", ["0", "32"])


def test_broken_builds_are_stepped_around():
    found, _ = search(lambda at, runs: None if 12 <= at <= 19 else 11 if at >= 25 else 10)
    assert (found.outcome, found.after) == ("commit", "25")


def test_a_culprit_among_broken_builds_gives_the_narrowest_range():
    found, _ = search(lambda at, runs: None if 12 <= at <= 19 else 11 if at >= 15 else 10)
    assert (found.outcome, found.before, found.after) == ("range", "11", "20")


def test_a_dead_board_is_skipped_and_not_taken_for_a_good_one():
    found, _ = search(lambda at, runs: 0.001 if at == 16 else 11 if at >= 5 else 10)
    assert (found.outcome, found.after) == ("commit", "5")


def test_an_end_that_cannot_be_measured_is_named():
    found, _ = search(lambda at, runs: None if at == 32 else 10)
    assert (found.outcome, found.after) == ("unusable", "32")


def test_a_run_in_between_is_repeated():
    found, flashed = search(lambda at, runs: 10.2 if runs == 2 else 10.4 if at >= 7 else 10)
    assert flashed[2:4] == ["16", "16"]
    assert (found.outcome, found.after) == ("commit", "7")


def test_a_misleading_run_fails_its_confirmation_and_the_search_starts_again():
    found, _ = search(lambda at, runs: 11 if at >= 25 or runs == 2 else 10)
    assert (found.outcome, found.after) == ("commit", "25")


def test_a_small_early_step_does_not_hide_the_large_one():
    found, _ = search(lambda at, runs: 10 + 0.35 * (at >= 6) + 2 * (at >= 27))
    assert found.after == "27"


def test_slow_creep_blames_nobody():
    found, _ = search(lambda at, runs: 10 * 1.005**at)
    assert found.outcome == "gradual"
    assert found.overall.verdict == "worse"


def test_of_two_like_steps_the_first_is_found_with_its_share():
    found, _ = search(lambda at, runs: 10 + 2 * (at >= 6) + 2 * (at >= 27))
    assert found.after == "6"
    assert found.share == pytest.approx(0.5, abs=0.05)


def test_a_doubled_sleep_floor_is_followed_though_the_average_hides_it():
    radio = Wake(period_s=0.25, duration_s=0.02, current_a=10e-3)
    line = Line(lambda commit, runs: Board(sleep_current_a=6e-6 if int(commit) >= 9 else 3e-6, wakes=[radio]))
    found = Search(line, line).run("0", "32")
    assert not found.overall.is_real
    assert (found.outcome, found.after) == ("commit", "9")


@pytest.mark.parametrize("guilty", ["main", "branch", "merge"])
def test_the_culprit_is_found_on_either_side_of_a_merge_or_in_it(firmware, guilty):
    """The branch forks before the good commit, and so lacks a saving that the good commit has."""
    firmware.git("branch", "feature")
    good = firmware.commit("Save power", {"main.ma": 5})
    culprits = {"main": firmware.commit("On main", {"a.ma": 2 * (guilty == "main")})}
    firmware.git("checkout", "-q", "feature")
    firmware.commit("Innocent")
    culprits["branch"] = firmware.commit("On the branch", {"b.ma": 2 * (guilty == "branch")})
    firmware.commit("Innocent too")
    firmware.git("checkout", "-q", "main")
    firmware.git("merge", "--no-commit", "--no-ff", "feature")
    culprits["merge"] = firmware.commit("Merge", {"c.ma": 2 * (guilty == "merge")})
    bad = firmware.commit("Later")

    def board_at(commit, runs):
        return steady(sum(map(float, firmware.git("grep", "-h", ".", commit, "--", "*.ma").split())))

    found = Search(Line(board_at), GitGraph(firmware.folder)).run(good, bad)
    assert (found.outcome, found.after) == ("commit", culprits[guilty])
