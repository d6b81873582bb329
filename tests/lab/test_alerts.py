"""Alerts from a running session."""

from dataclasses import replace
from functools import partial

import numpy as np
import psutil
from support.bench import SIM, until
from support.stored import LEAKY_TAG, TAG, store

from ampdiff.core.blocks import Marker
from ampdiff.core.trace import MemoryTrace
from ampdiff.drivers.sim import Board, Wake, simulate, update_state
from ampdiff.live.watching import Watch
from ampdiff.store.sessions import Session


def events(bench, boards, seconds, *, every_s=2, budget="", markers=()):
    """What a watcher says, and when, as a session of these boards in turn grows."""
    traces = [
        simulate(board, seconds, rate_hz=500, seed=at, voltage_v=None) for at, board in enumerate(boards)
    ]
    blocks = [block for trace in traces for block in trace.blocks()]
    joined = replace(blocks[0], current_a=np.concatenate([block.current_a for block in blocks]))
    project = bench.configure(f"{SIM}[device]\nmeasure_s = 4\n{budget}").project
    folder = store(project, None, MemoryTrace(traces[0].info, [joined]), markers=markers).folder
    watch, found = Watch(project.config.settings), []
    for now_s in range(1, len(boards) * seconds, every_s):
        session = Session(folder)
        session.streams["main"].end_s = now_s
        found += [(event, now_s // seconds) for event, _ in watch.look(session, None, {})]
    return found


def test_each_shift_and_each_breach_is_told_once(bench):
    found = events(bench, [TAG, LEAKY_TAG, TAG, LEAKY_TAG], 16, budget='[[budgets]]\nmean_current = "200 uA"')
    assert [part for event, part in found if event == "level_shift"] == [1, 2, 3]
    assert [part for event, part in found if event == "budget"] == [1, 3]


def test_a_rare_wake_is_neither_a_shift_nor_a_breach(bench):
    board = Board(wakes=[Wake(period_s=11, duration_s=0.1, current_a=0.01)])
    assert events(bench, [board], 90, every_s=5, budget='[[budgets]]\nmean_current = "130 uA"') == []


def test_a_change_of_mode_is_no_shift(bench):
    assert events(bench, [TAG, LEAKY_TAG], 12, markers=[Marker(12, "mode tx", "mode")]) == []


def test_the_command_gets_an_envelope_and_the_watcher_ends_with_the_session(firmware):
    def watchers():
        return [each for each in psutil.process_iter(["cmdline"]) if session in (each.info["cmdline"] or ())]

    def told():
        return [alert["data"]["event"] for alert in firmware.alerts]

    device, budget = f"on_alert = {firmware.command('alert')}", '[[budgets]]\nmean_current = "5 mA"'
    bench = firmware.configure(device=device, rest=budget, flashes=False).bench
    set_state = partial(update_state, firmware.outside / "board.json")
    session = bench.ok("start_power_logging")["session"]
    until(lambda: told() == ["budget"])
    assert watchers()
    set_state(fault="unplugged")
    until(lambda: "meter_lost" in told())
    set_state(fault=None)
    bench.wait_logged(session, bench.session(session).duration_s + 2)
    bench.ok("stop_power_logging")
    until(lambda: not watchers())
    assert told() == ["budget", "meter_lost"]
    alert = firmware.alerts[0]
    assert (alert["status"], alert["error"], alert["data"]["session"]) == ("ok", None, session)
    assert "10.0 mA, over its budget of 5.00 mA" in alert["summary"]
