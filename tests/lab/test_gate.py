"""The gate and the history, on stored sessions."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from support.answers import TESTER, as_model, check_session, pin_baseline
from support.bench import SIM
from support.stored import LEAKY_TAG, TAG, store, store_board

from ampdiff.answers.base import Line
from ampdiff.core.blocks import Block
from ampdiff.core.errors import InputError
from ampdiff.core.meter import MeterInfo
from ampdiff.core.trace import MemoryTrace
from ampdiff.drivers.sim import Board, simulate
from ampdiff.operations.dispatcher import Dispatcher
from ampdiff.project.checkout.provenance import checkout_state
from ampdiff.project.project import Project
from ampdiff.render import ci_files
from ampdiff.text.reply import Caveat, Reply


def steady(bench, milliamps, voltage_v=3.3, **provenance):
    board = Board(sleep_current_a=milliamps / 1000, wakes=[], noise_a=milliamps * 1e-6, drift=0)
    trace = simulate(board, 2, rate_hz=500, voltage_v=voltage_v)
    return store(bench.project, None, trace, provenance=provenance).id


def check(bench, session):
    return check_session(bench.project, session).data


def test_small_steps_pass_against_the_previous_and_add_up_against_the_baseline(bench):
    bench.configure(SIM)
    first, second, third = (check(bench, steady(bench, 10 * 1.015**step)) for step in range(3))
    assert (first["passed"], first["against_previous"], first["against_baseline"]) == (True, None, None)
    assert second["passed"] is True
    assert (third["against_previous"]["session"], third["against_previous"]["verdict"]) == (
        second["session"],
        "same",
    )
    assert (third["against_baseline"]["session"], third["against_baseline"]["verdict"]) == (
        first["session"],
        "worse",
    )
    assert third["passed"] is False


def test_a_level_that_moved_during_the_run_is_named(bench):
    current_a = np.repeat([1e-3, 1.5e-3], 4000) + np.random.default_rng(0).normal(0, 1e-6, 8000)
    block = Block(start_s=0, interval_s=0.002, current_a=current_a)
    trace = MemoryTrace(MeterInfo(model="test", quantities=("current_a",), rate_hz=500), [block])
    found = check_session(bench.configure(SIM).project, store(bench.project, None, trace).id)
    assert any("rose from 1.00 mA to 1.50 mA. These figures mix" in warning for warning in found.warnings)


def test_a_floor_that_ends_above_its_budget_does_not_pass(bench):
    halves = [simulate(TAG.changed(sleep_current_a=floor), 20, voltage_v=None) for floor in (5e-6, 70e-6)]
    current_a = np.concatenate([block.current_a for half in halves for block in half.blocks()])
    trace = MemoryTrace(halves[0].info, [Block(start_s=0, interval_s=1e-4, current_a=current_a)])
    project = bench.configure(SIM + '[[budgets]]\nsleep_current = "60 uA"').project
    found = check_session(project, store(project, None, trace).id)
    assert found.data["passed"] is None and "it was 70.0 µA" in found.summary


def test_a_floor_that_drifts_above_its_budget_does_not_pass(bench):
    run = simulate(Board(wakes=[], sleep_current_a=50e-6), 120, rate_hz=1000, voltage_v=None)
    current_a = np.concatenate([block.current_a for block in run.blocks()]) + np.linspace(0, 8e-6, 120_000)
    trace = MemoryTrace(run.info, [Block(start_s=0, interval_s=1e-3, current_a=current_a)])
    project = bench.configure(SIM + '[[budgets]]\nsleep_current = "56.5 uA"').project
    found = check_session(project, store(project, None, trace).id)
    assert found.data["passed"] is None and "After 90 s it was 57" in found.summary


def test_only_like_is_compared_with_like(bench):
    bench.configure(SIM)
    asleep = check(bench, steady(bench, 1, mode="sleep"))
    awake = check(bench, steady(bench, 10, mode="tx"))
    assert (awake["passed"], awake["against_baseline"]) == (True, None)
    check(bench, steady(bench, 1, voltage_v=1.8, mode="sleep"))
    assert check(bench, steady(bench, 1, mode="sleep"))["against_previous"]["session"] == asleep["session"]
    assert check(bench, steady(bench, 12, mode="tx"))["against_baseline"]["session"] == awake["session"]


def test_pinning_accepts_a_change_in_that_mode_alone(bench):
    bench.configure(SIM)
    for mode, milliamps in (("sleep", 1), ("tx", 10)):
        check(bench, steady(bench, milliamps, mode=mode))
        pin_baseline(bench.project, steady(bench, 2 * milliamps, mode=mode))
    assert check(bench, steady(bench, 2, mode="sleep"))["passed"] is True
    assert check(bench, steady(bench, 20, mode="tx"))["passed"] is True


def test_firmware_that_stops_waking_is_not_better_and_not_the_next_yardstick(bench):
    bench.configure(SIM)
    boards = (TAG, TAG.changed(wakes=[]), TAG)
    found = [check(bench, store_board(bench.project, None, board, 4, rate_hz=2000).id) for board in boards]
    assert [each["passed"] for each in found] == [True, None, True]


def test_a_dead_board_cannot_pass_or_become_the_baseline(bench):
    bench.configure(SIM + '[[budgets]]\nmean_current = "1 mA"\n')
    dead = check_session(bench.project, steady(bench, 0))
    assert (dead.data["passed"], dead.data["budgets"][0]["passed"]) == (None, None)
    assert json.loads(ci_files.bencher(dead)) == {}
    assert check(bench, steady(bench, 0.5))["against_baseline"] is None


@pytest.mark.parametrize(
    ("budget", "passed"),
    [
        (
            'mean_current = "150 uA"\nsleep_current = "6 µA"\npeak_current = "9mA"\nmean_power = "0.5 mW"',
            [True] * 4,
        ),
        (
            'mean_current = "120 uA"\nsleep_current = "4 µA"\npeak_current = "7mA"\nmean_power = "0.4 mW"',
            [False] * 4,
        ),
        ('mean_current = "133 uA"\nmeter = "main"', [None]),
        ('mean_current = "1 uA"\nmode = "sleep"', []),
        ('mean_current = "1 A"\nmeter = "other"', [None]),
    ],
)
def test_a_budget_holds_breaks_or_cannot_tell(bench, budget, passed):
    others = '[meters.other]\ndriver = "sim"\n[device.modes.sleep]\ncommand = ["true"]\n'
    bench.configure(f"{SIM}{others}[[budgets]]\n{budget}\n")
    found = check(bench, store_board(bench.project, "run", TAG, 5, rate_hz=2000).id)
    assert [each["passed"] for each in found["budgets"]] == passed


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('[device]\nbuild = "make all"', "write it as a list"),
        ("[device]\nflash = []", "device.flash"),
        ('[device]\nflsh = ["x"]', "device.flsh"),
        ("[device.modes.sleep]\ndescription = 'x'", "either `command` or `send`"),
        ('[device.modes.sleep]\nsend = "sleep"', "serial `port`"),
        ("[[budgets]]\nmean_current = 50", 'such as "50 uA"'),
        ('[[budgets]]\nmean_current = "50 uW"', 'such as "50 uA"'),
        ('[[budgets]]\nmeter = "main"', "at least one of"),
        ('[[budgets]]\nmeter = "mian"\nmean_current = "5 uA"', "'mian'"),
        ('[[budgets]]\nmode = "slep"\nmean_current = "5 uA"', "'slep'"),
    ],
)
def test_a_wrong_table_is_named(bench, table, cause):
    with pytest.raises(InputError) as raised:
        bench.configure(SIM + table).project.config  # noqa: B018
    assert cause in str(raised.value)


def test_the_command_fails_the_build_and_writes_each_format(bench):
    bench.configure(SIM + '[[budgets]]\nsleep_current = "10 uA"\npeak_current = "1 A"\n')
    check(bench, store_board(bench.project, "good", TAG, 5).id)
    store_board(bench.project, "bad", LEAKY_TAG, 5)
    done = bench.run("check", "bad", "--junit", "out/j.xml", "--markdown", "m.md", "--bencher", "b.json")
    assert done.returncode == 1, done.stderr
    assert "sleep floor" in done.stdout
    suite = ElementTree.parse(bench.folder / "out/j.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), len(suite.findall("testcase/failure"))) == (
        "4",
        "3",
        3,
    )
    assert "| against baseline | **failed** | Worse" in (bench.folder / "m.md").read_text(encoding="utf-8")
    metric = json.loads((bench.folder / "b.json").read_bytes())["power"]["mean-current-a"]
    assert metric["lower_value"] < LEAKY_TAG.mean_current_a < metric["upper_value"]


def test_a_file_can_be_checked_and_one_at_its_limit_cannot_tell(bench):
    bench.configure('[[budgets]]\nmean_current = "10 mA"\n')
    rows = "".join(f"{at / 100},{10 + (at * 7 % 11 - 5) / 10}\n" for at in range(396))
    (bench.folder / "run.csv").write_text(f"time (s),current (mA)\n{rows}", encoding="utf-8")
    assert bench.run("check", "run.csv").returncode == 5
    bench.configure('[[budgets]]\nmean_current = "11 mA"\n')
    assert check(bench, str(bench.folder / "run.csv"))["passed"] is True


def test_a_devices_text_stays_text_in_the_reports():
    text = "<img src=x> | [a](b) @team http://a.b \x1b[31m"
    data = {"against_previous": None, "against_baseline": None, "budgets": [], "passed": None}
    result = Reply(lines=[Line(text)], data=data, caveats=[Caveat(text, decisive=True)])
    assert ElementTree.fromstring(ci_files.junit(result)).find(".//skipped").get("message").startswith("<img")
    assert r"\<img src=x\> \| \[a\](b)" in ci_files.markdown(result)
    assert not any(live in ci_files.markdown(result) for live in (" <img", "@team", "http://"))


def test_the_log_flags_steps_and_creep(firmware):
    bench = firmware.configure().bench
    for at, milliamps in enumerate([10, 10.15, None, 10.3, 15, 15]):
        commit = firmware.commit(f"Change {at}", {f"{at}.c": ""})
        if milliamps:
            steady(bench, milliamps, commit=commit, verified=at != 5)
    answer = bench.call("get_recent_commits", limit=6)
    rows = answer["data"]["commits"][::-1]
    assert [row["verdict"] for row in rows] == [None, "same", None, "same", "worse", "same"]
    assert [row["flag"] for row in rows] == [None, None, None, "creep", "step", None]
    assert (rows[4]["subject"], rows[4]["files"]) == ("Change 4", ["4.c"])
    assert rows[4]["mean_current_a"] == pytest.approx(0.015, rel=1e-3)
    assert answer["summary"].count("firmware unverified") == 1

    between = bench.ok(
        "compare_power_sessions", baseline=[rows[1]["session"]], candidate=[rows[4]["session"]]
    )
    assert between["commits"] == [row["commit"] for row in rows[4:1:-1]]
    report = bench.run("report", rows[1]["session"], rows[4]["session"], "--markdown").stdout
    assert f"Commits between them: {rows[4]['commit'][:7]} Change 4; " in report
    for at in range(20):
        firmware.commit(f"A long and wordy subject, as some people write them, number {at}")
    for_model = as_model(Project(bench.config))
    assert len(json.dumps(for_model.call("get_recent_commits", {"limit": 30}).as_json())) < 2048


WORDY = "A long and wordy subject, as some people write them, number {}"


def log_for_model(bench, **arguments):
    answer = as_model(bench.project, patience_s=None).call("get_recent_commits", arguments).as_json()
    assert len(json.dumps(answer, ensure_ascii=False).encode()) <= 2048
    return answer["summary"], answer["data"]


def test_a_model_sees_a_step_and_creep_behind_many_unmeasured_commits(firmware):
    bench = firmware.configure().bench
    for at, milliamps in enumerate([10, 10.15, 10.3, 15, *[None] * 45]):
        commit = firmware.commit(WORDY.format(at), {f"{at}.c": ""})
        if milliamps:
            steady(bench, milliamps, commit=commit)
    summary, data = log_for_model(bench, limit=50)
    assert f"{WORDY.format(3)} [3.c]" in summary and "STEP: worse" in summary and "CREEP" in summary
    assert [row["flag"] for row in data["commits"] if "flag" in row] == ["step", "creep"]
    assert len(data["commits"]) + data["shortened"]["commits"] == 50
    unmeasured = re.findall(r": (\d*) ?not measured", summary)
    assert sum(int(count or 1) for count in unmeasured) == 46


@pytest.mark.parametrize("step_count", [0, 3])
def test_a_model_gets_ten_measured_commits_by_default(firmware, step_count):
    bench = firmware.configure().bench
    commits = []
    for at in range(11):
        commits.insert(0, firmware.commit(WORDY.format(at), {f"humidity_sensor_{at}.c": ""}))
        steady(bench, 10 + 5 * min(at, step_count), commit=commits[0])
    summary, data = log_for_model(bench)
    assert [row["commit"] for row in data["commits"]] == [commit[:12] for commit in commits[:10]]
    assert data["commits"][0]["mean_current_a"] == pytest.approx(0.01 + 0.005 * step_count, rel=1e-3)
    assert summary.count("STEP") == step_count


@pytest.mark.parametrize(("milliamps", "dirty"), [(0, False), (12, True)])
def test_neither_a_dead_board_nor_uncommitted_work_hides_a_step(firmware, milliamps, dirty):
    bench = firmware.configure().bench
    steady(bench, 10, commit=firmware.first)
    steady(bench, milliamps, commit=firmware.commit("Harmless"), dirty=dirty)
    steady(bench, 12, commit=firmware.commit("Regress"))
    latest = bench.ok("get_recent_commits")["commits"][0]
    assert (latest["flag"], latest["against"]) == ("step", firmware.first[:12])


def test_changes_that_were_measured_and_then_committed_are_credited_to_that_commit(firmware):
    bench = firmware.configure().bench
    sessions = []
    for milliamps in (11, 12):
        firmware.write({"main.ma": milliamps})
        sessions.append(steady(bench, milliamps, **checkout_state(firmware.folder)))
    firmware.commit("Use the second attempt")
    new, old = bench.ok("get_recent_commits")["commits"]
    assert (new["session"], new["dirty"]) == (sessions[1], False)
    assert (old["session"], old["dirty"]) == (sessions[0], True)


def test_tools_are_listed_only_where_they_can_work(firmware):
    def listed():
        return set(Dispatcher(firmware.bench.project, TESTER).listed)

    driving = {"set_device_mode", "run_power_experiment", "bisect_power_regression", "resume_job"}
    firmware.configure(flashes=False)
    assert {"measure_power_change", "get_job", "cancel_job", "get_recent_commits"} <= listed()
    assert len(listed()) <= 18
    assert not driving & listed()
    firmware.configure(modes={"sleep": 1})
    assert driving <= listed()


def test_a_regression_stays_in_the_log_when_its_commit_is_measured_in_another_mode(firmware):
    firmware.configure()
    sessions = []
    for asleep in (1, 1.3):
        commit = firmware.commit(f"Sleep at {asleep}", {"main.ma": asleep})
        sessions.append(steady(firmware.bench, asleep, commit=commit, mode="sleep"))
        steady(firmware.bench, 10, commit=commit, mode="tx")
    row = firmware.bench.ok("get_recent_commits")["commits"][0]
    assert (row["flag"], row["mode"], row["against_sessions"]) == ("step", "sleep", sessions[:1])
    assert [(run["mode"], run["verdict"]) for run in row["other_runs"]] == [("tx", "same")]


def test_the_log_of_a_noisy_bench_flags_only_where_a_regression_begins_and_ends(firmware):
    firmware.configure()
    levels = 10 * np.exp(np.random.default_rng(1).normal(0, 0.03, 17)) * ([1] * 10 + [1.6] * 4 + [1] * 3)
    for number, milliamps in enumerate(levels):
        steady(firmware.bench, milliamps, commit=firmware.commit(f"Change {number}"))
    found = firmware.bench.ok("get_recent_commits", limit=9)
    flags = [(row["subject"], row["verdict"]) for row in found["commits"] if row["flag"]]
    assert flags == [("Change 14", "better"), ("Change 10", "worse")]
    assert [step["verdict"] for step in found["steps"]] == ["better", "worse"]
