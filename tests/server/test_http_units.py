"""The manual's unit that logs across reboots, run as systemd would run it."""

import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support.bench import AMPDIFF, STEADY, is_alive, until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

UNIT = (Path(__file__).parents[2] / "examples/systemd/ampdiff-log.service").read_text(encoding="utf-8")
START, STOP = (
    re.search(rf"^{key}=\S+ (.*)", UNIT, re.MULTILINE)[1].split() for key in ("ExecStart", "ExecStop")
)


def test_the_logging_unit_closes_its_session_on_a_stop_and_exits_on_a_crash(bench):
    def start():
        known = {session.id for session in bench.project.store.sessions()}
        main = subprocess.Popen([*AMPDIFF, *START], cwd=bench.folder, stderr=subprocess.DEVNULL)
        (session,) = until(lambda: {session.id for session in bench.project.store.sessions()} - known, 120)
        bench.wait_logged(session, 0.5)
        return main, session, psutil.Process(bench.pid())

    bench.configure(STEADY)
    main, first, recorder = start()
    assert bench.run(*STOP).returncode == 0
    main.terminate()
    recorder.terminate()
    main.wait(60)
    until(lambda: not is_alive(recorder.pid))
    assert bench.session(first).state == "complete"

    main, second, recorder = start()
    recorder.kill()
    main.wait(120)  # which is what makes systemd start it again
    assert bench.session(second).state == "interrupted"
    assert bench.session(second).duration_s >= 0.5
