"""The clock behind samples and markers."""

import subprocess
import sys
import time

from ampdiff.recorder.clock import Clock
from ampdiff.system.clock import precise_time


def test_the_recorders_clock_does_not_move_in_windows_ticks(monkeypatch):
    # Before Python 3.13, two readings of `time.monotonic` within 15.6 ms are equal there.
    if sys.platform == "win32":
        monkeypatch.setattr(time, "monotonic", lambda: 1000.0)
    clock = Clock(lambda *_: None)
    before_s = clock.now()
    time.sleep(0.001)
    assert clock.now() > before_s


def test_all_processes_share_it():
    script = "from ampdiff.system.clock import precise_time; print(precise_time())"
    before = precise_time()
    theirs = float(subprocess.check_output([sys.executable, "-c", script]))
    assert before < theirs < precise_time()
