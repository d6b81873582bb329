"""The `power` fixture, in a user's own test suite."""

import subprocess
import sys
from xml.etree import ElementTree

from support.bench import STEADY

SUITE = """
import sys, time
import pytest

def test_nothing_heavy_is_loaded_until_it_is_used():
    assert "ampdiff.pytest_plugin" in sys.modules
    assert not {"numpy", "pydantic", "ampdiff.project"} & set(sys.modules)

def measured(power):
    with power.measure() as run:
        time.sleep(0.3)
    return run

def test_passes(power):
    run = measured(power)
    assert run.mean_current_a == pytest.approx(0.245, rel=0.01)
    assert run.energy_j == pytest.approx(run.mean_power_w * run.duration_s, rel=0.01)
    assert run.charge_c == pytest.approx(run.sleep_current_a * run.duration_s, rel=0.01)
    assert run.peak_current_a > run.mean_current_a
    run.assert_below(mean_current="300 mA", mean_power="1 W")
    measured(power).assert_no_worse_than(run)

def test_over_budget(power):
    measured(power).assert_within_budgets()

def test_worse(power):
    measured(power).assert_no_worse_than("thrifty.csv")

def test_misspelt(power):
    measured(power).assert_below(mean_curent="1 A")

def test_raises_inside(power):
    with power.measure():
        raise RuntimeError("the board fell off the desk")
"""


def test_a_suite_measures_and_fails_readably(bench):
    bench.configure(STEADY + '[[budgets]]\nmean_current = "200 mA"\n')
    (bench.folder / "test_board.py").write_text(SUITE, encoding="utf-8")
    rows = "".join(f"{at / 100},{100 + at % 3}\n" for at in range(300))
    (bench.folder / "thrifty.csv").write_text(f"time (s),current (mA)\n{rows}", encoding="utf-8")
    command = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", "--junitxml=results.xml"]
    done = subprocess.run(command, cwd=bench.folder, capture_output=True, encoding="utf-8", errors="replace")
    cases = ElementTree.parse(bench.folder / "results.xml").iter("testcase")
    failures = {case.get("name"): fault.get("message") for case in cases for fault in case.iter("failure")}
    assert "4 failed, 2 passed" in done.stdout, done.stdout
    assert "mA, over its budget of 200 mA" in failures["test_over_budget"]
    assert "Worse: +14" in failures["test_worse"]
    assert "Did you mean mean_current" in failures["test_misspelt"]
    assert "fell off the desk" in failures["test_raises_inside"]
    assert "power.py" not in done.stdout
    assert not any(session.is_recording() for session in bench.project.store.sessions())
