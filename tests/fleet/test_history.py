import json
import subprocess
from dataclasses import replace

import pytest
from support.answers import check_session, pin_baseline, said, sync
from support.stored import LEAKY_TAG, TAG, store, store_board
from support.waveforms import modem

from ampdiff.core.blocks import Marker
from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.drivers.sim import Board, simulate
from ampdiff.findings.comparing import comparison_of
from ampdiff.fleet.history import earlier_sessions


def measure(project, board=TAG, *, seed=0, **known):
    return store_board(project, None, board, 8, rate_hz=2000, seed=seed, provenance=known)


def found(project, session):
    found = earlier_sessions(project, session)
    return [other and other.id for other in (found.previous, found.baseline)]


def test_a_fresh_runner_gets_a_real_verdict(any_fleet):
    def runner(name, board, seed):
        bench = any_fleet.bench(name, board="SN-1")
        bench.configure(bench.config.read_text(encoding="utf-8") + '[battery]\ncell = "cr2032"\n')
        measure(bench.project, board, seed=seed)
        return bench

    first = runner("first", TAG, 1).project
    assert check_session(first, "last").data["against_baseline"] is None
    sync(first)

    same = check_session(runner("second", TAG, 2).project, "last")
    assert (same.data["passed"], same.data["against_baseline"]["verdict"]) == (True, "same")
    assert any(warning.startswith("From the fleet") and "first" in warning for warning in same.warnings)

    leaky = runner("third", LEAKY_TAG, 3)
    against = check_session(leaky.project, "last").data["against_baseline"]
    assert (against["verdict"], against["cause"]) == ("worse", "sleep_floor")
    assert against["change"] == pytest.approx(300e-6, rel=0.02)
    assert against["battery"]["change_days"] < 0
    # Its own first measurement must not become the baseline, and so hide the regression the second time.
    measure(leaky.project, LEAKY_TAG, seed=4)
    again = check_session(leaky.project, "last").data
    assert (again["passed"], again["against_previous"]["verdict"]) == (False, "same")


def test_a_fresh_runner_learns_the_benchs_scatter_from_the_fleet(fleet):
    def steady(project, milliamps):
        return store_board(project, None, Board(wakes=[], sleep_current_a=milliamps / 1000), 2, rate_hz=200)

    first = fleet.bench("first", board="SN-1").project
    for milliamps in (10, 10.5, 9.6, 10.2, 9.7, 10.4, 10.1, 9.5, 10.3):
        steady(first, milliamps)
    sync(first)
    for name, milliamps, passed in (("second", 10.6, True), ("third", 14, False)):
        project = fleet.bench(name, board="SN-1").project
        checked = check_session(project, steady(project, milliamps).id).data
        assert (checked["passed"], len(checked["against_previous"]["sessions"])) == (passed, 9)


@pytest.mark.parametrize("marked", [False, True])
def test_a_shipped_session_compares_exactly_as_its_samples_do(fleet, marked):
    def two_rails(project, board, seed):
        rails = {
            "main": simulate(board, 8, rate_hz=2000, seed=seed),
            "lcd": simulate(Board(wakes=[], sleep_current_a=1e-4), 8, rate_hz=2000, seed=seed, voltage_v=5.0),
        }
        windows = [Marker(at, "infer", "window", at + 1, 10) for at in range(1, 7)] * marked
        return store(project, None, rails, markers=windows)

    there, here = fleet.bench("there").project, fleet.bench("here").project
    original, candidate = two_rails(there, TAG, 1), two_rails(here, LEAKY_TAG, 2)
    sync(there)
    shipped = earlier_sessions(here, candidate).baseline
    direct, remote = (comparison_of([baseline], [candidate]) for baseline in (original, shipped))
    assert (direct.verdict, direct.rail) == ("worse", "main")
    assert replace(remote, warnings=(), rails={}, wakes=()) == replace(
        direct, warnings=(), rails={}, wakes=()
    )
    assert "another board" in said(remote.warnings)


def test_a_shipped_session_keeps_the_doubt_that_it_ever_settled(fleet):
    there, here = fleet.bench("there").project, fleet.bench("here").project
    store(there, None, modem(17).trace())
    sync(there)
    candidate = store(here, None, modem(90).trace())
    shipped = earlier_sessions(here, candidate).baseline
    assert comparison_of([shipped], [candidate]).refusal.code == "ends_soon_after_startup"


def test_only_like_and_fit_sessions_count_and_the_newest_pin_wins(fleet):
    there = fleet.bench("there", board="SN-1").project
    oldest, good = measure(there), measure(there)
    measure(there, mode="sleep")
    measure(there, purpose="bisect")
    store_board(there, None, TAG, 3, rate_hz=2000, provenance={"board": "SN-2"})
    store_board(there, None, TAG, 3, rate_hz=2000, markers=[Marker(0, "off", "output")])
    store(there, None, simulate(TAG, 3, rate_hz=2000, voltage_v=1.8))
    sync(there)
    here = fleet.bench("here", board="SN-1").project
    session = measure(here)
    sync(here)
    assert found(here, session) == [good.id, oldest.id]
    pin_baseline(there, good.id)
    sync(there)
    assert found(here, session) == [good.id, good.id]


def test_pinning_in_one_mode_keeps_the_baseline_of_another(fleet):
    there, here = fleet.bench("there", board="SN-1").project, fleet.bench("here", board="SN-1").project
    first, asleep, active = (
        measure(there, mode="sleep"),
        measure(there, mode="sleep"),
        measure(there, mode="on"),
    )
    for pinned in (asleep, active):
        pin_baseline(there, pinned.id)
        sync(there)
    assert found(here, measure(here, mode="sleep")) == [asleep.id, asleep.id]
    assert sync(there).data["sessions"] == 0
    pin_baseline(there, first.id)
    pin_baseline(there, active.id)
    sync(there)
    assert found(here, measure(here, mode="sleep"))[1] == first.id


def test_the_previous_measurement_is_the_nearest_ancestors(fleet):
    there, here = fleet.bench("there").project, fleet.bench("here").project

    def git(*arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments]
        return subprocess.check_output(command, cwd=here.root, encoding="utf-8").strip()

    def commit():
        git("commit", "--quiet", "--allow-empty", "--message", "change")
        return git("rev-parse", "HEAD")

    git("init", "--quiet")
    root, parent, head = commit(), commit(), commit()
    of_parent, _, _ = (measure(there, commit=name) for name in (parent, root, "f" * 40))
    measure(there, commit=head, dirty=True)
    sync(there)
    assert found(here, measure(here, commit=head))[0] == of_parent.id


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"details_format": 99}, "newer ampdiff"),
        ({"details": "{"}, "cannot be read"),
        ({"details": "[]"}, "cannot be"),
    ],
)
def test_details_that_cannot_be_read_are_not_passed_over(fleet, changes, said):
    there, here = fleet.bench("there").project, fleet.bench("here").project
    measure(there)
    sync(there)
    (row,) = fleet.rows("SELECT * FROM sessions FINAL")
    row |= changes | {"version": int(row["version"]) + 1}
    fleet.server.run(f"INSERT INTO sessions FORMAT JSONEachRow {json.dumps(row)}", fleet.database)
    with pytest.raises(InputError, match=said):
        found(here, measure(here))


def test_an_outage_is_no_pass(own_fleet):
    project = own_fleet.bench().project
    measure(project)
    with pytest.raises(UnavailableError, match="cannot be reached"):
        check_session(project, "last")
    assert not (project.data_folder / "baseline").exists()
