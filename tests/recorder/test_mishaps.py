"""What users do to a project while its recorders run."""

import sqlite3
import sys

import psutil
import pytest
from support.bench import STEADY, is_alive, until
from support.http_meter import HttpMeter
from support.stored import store_board

from ampdiff.core.errors import DeniedError
from ampdiff.drivers.meters import load_meter
from ampdiff.drivers.sim import Board
from ampdiff.live.recording import mark_event, stop_session
from ampdiff.project.context import Context
from ampdiff.project.housekeeping import delete_sessions
from ampdiff.recorder import limits
from ampdiff.recorder.client import RecorderLink
from ampdiff.recorder.control import Control

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows does not delete open files")


def http(meter, name):
    return f'[meters.{name}]\ndriver = "http"\nprofile = "realtime"\nurl = "{meter.url}"\ninterval_s = 0.2\n'


def test_a_session_is_marked_and_stopped_whatever_becomes_of_the_configuration(bench):
    first = bench.configure(STEADY).ok("start_power_logging", name="浸泡")["session"]
    edited = bench.configure(STEADY.replace("0.245", "0.1")).ok("start_power_logging", duration="10ms")
    assert any("earlier settings" in warning for warning in edited["warnings"])
    bench.wait_ended(edited["session"])
    assert mark_event(bench.configure("[broken").project, "undecodable \udcff").session == first
    bench.config.unlink()
    assert str(bench.config) in bench.json("stop")["error"]["hint"]
    stopped = bench.call("stop_power_logging")
    assert stopped["data"]["state"] == "complete" and first in stopped["summary"]


@posix_only
def test_deleted_folders_leave_no_recorder_logging_for_ever(bench):
    deleted, kept = (bench.configure(STEADY).ok("start_power_logging")["session"] for _ in range(2))
    (link,) = bench.project.links()
    pid = bench.pid()
    (bench.project.store.folder / deleted).rename(bench.folder / "trash")
    until(lambda: link.status().sessions == [kept])
    link.control.folder.rename(bench.folder / "more trash")
    until(lambda: not is_alive(pid))
    assert bench.session(kept).streams["main"].reason == "the recorder's folder was deleted"


def test_a_recorder_that_dies_while_it_is_asked_to_stop_has_stopped(bench, monkeypatch):
    session = bench.session(bench.configure(STEADY).ok("start_power_logging")["session"])
    recorder = psutil.Process(bench.pid())

    def send(link, name, **arguments):
        recorder.kill()
        return lambda: link._await_reply(-1, float("inf"))

    monkeypatch.setattr(RecorderLink, "send", send)
    assert stop_session(session).state == "interrupted"


def test_a_meter_that_is_silent_at_the_start_joins_and_one_device_is_logged_once(bench):
    with HttpMeter() as main, HttpMeter(current_a=0.1) as late:
        late.fault = "silent"
        bench.configure(http(main, "main") + http(late, "late") + http(main, "twin"))
        started = bench.ok("start_power_logging")
        assert (
            sum("same device" in text and "not in this session" in text for text in started["warnings"]) == 1
        )
        late.fault = None
        until(lambda: bench.session(started["session"]).streams["late"].stats("current_a"))
        stopped = bench.ok("stop_power_logging")
    assert (stopped["state"], len(stopped["rails"])) == ("complete", 2)
    assert stopped["rails"]["late"]["current_a"] == pytest.approx(0.1, rel=0.05)


def test_a_window_dates_each_rail_by_its_own_recorder(bench):
    bench.configure(STEADY + 'fed_by = "feed"\n' + STEADY.replace("main", "feed")).ok(
        "read_power_now", meter="main"
    )
    feed = bench.ok("read_power_stats", meter="feed")
    assert bench.ok("read_power_stats")["started_at"] >= feed["started_at"]


def test_the_limits_of_another_device_do_not_apply_to_the_open_one(bench):
    table = '[meters.main]\ndriver = "ppk2"\nport = "{}"\nmode = "{}"\nmax_voltage_v = {}\n'.format
    here, there = (bench.folder / "here").as_posix(), (bench.folder / "there").as_posix()
    opened = load_meter(bench.configure(table(here, "source", 3.3)).config, "main")
    bench.configure(table(here, "source", 3.6))
    assert limits.reloaded(opened).settings.max_voltage_v == 3.6
    for edited in (table(there, "source", 5), table(here, "ampere", 5)):
        bench.configure(edited)
        with pytest.raises(DeniedError, match="another device or mode"):
            limits.reloaded(opened)


def test_a_damaged_session_can_be_deleted(bench):
    session = store_board(bench.configure(STEADY).project, "run", Board())
    (session.folder / "session.json").write_text("{", encoding="utf-8")
    delete_sessions(Context(bench.project), [session.id], None)
    assert not session.folder.exists()


def test_a_command_outwaits_a_locked_database(bench, monkeypatch):
    session = bench.configure(STEADY).ok("start_power_logging")["session"]
    reply, refusals = Control.reply, [sqlite3.OperationalError("database is locked")] * 2

    def locked_at_first(control, command_id):
        if refusals:
            raise refusals.pop()
        return reply(control, command_id)

    monkeypatch.setattr(Control, "reply", locked_at_first)
    assert mark_event(bench.project, "radio off").session == session
