"""One damaged session hides no other, is listed as damaged, and gives what can still be read."""

import json
import sqlite3
from contextlib import closing

import pytest
from support.bench import STEADY
from support.firmware import Firmware
from support.stored import TAG, store, store_board

from ampdiff.drivers.sim import simulate
from ampdiff.store.sessions import Manifest, Rail


def changed(**keys):
    def change(folder):
        path = folder / "session.json"
        path.write_text(json.dumps(json.loads(path.read_bytes()) | keys))

    return change


def cut(share):
    def change(folder):
        text = (folder / "session.json").read_bytes()
        (folder / "session.json").write_bytes(text[: int(len(text) * share)])

    return change


def without_row(key):
    def change(folder):
        with closing(sqlite3.connect(folder / "main" / "stream.db")) as db, db:
            db.execute("DELETE FROM meta WHERE key = ?", (key,))

    return change


DAMAGE = {
    "created_at": changed(created_at="yesterday"),
    "started_at": changed(started_at=1e300),
    "name": changed(name=7),
    "provenance": changed(provenance=[]),
    "commit": changed(provenance={"commit": 5}),
    "rails": changed(rails=[{"name": "../other"}]),
    "format": changed(format="1"),
    "half": cut(0.7),
    "empty": cut(0),
    "info": without_row("info"),
    "end_s": without_row("end_s"),
    "state": without_row("state"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_session_is_listed_and_salvaged(bench, program, damage):
    program("git")
    provenance = {"commit": Firmware(bench).first, "dirty": False, "verified": True}
    project = bench.configure(STEADY).project
    store_board(project, "sound", duration_s=1, provenance=provenance)
    victim = store_board(project, "victim", duration_s=1, provenance=provenance)
    mean = victim.streams["main"].stats("current_a").mean
    DAMAGE[damage](victim.folder)

    listed = bench.call("list_power_sessions")
    assert [row["session"] for row in listed["data"]["sessions"] if "damage" in row] == [victim.id]
    assert listed["summary"].count("damaged") == 1
    assert bench.ok("analyze_power_session", session="sound")["duration_s"] == 1
    bench.ok("get_recent_commits")
    salvaged = bench.ok("analyze_power_session", session=victim.id)
    assert salvaged["current_a"]["mean"] == pytest.approx(mean, rel=0.01)
    assert any("damaged" in warning for warning in salvaged["warnings"])


def test_the_commands_go_on_among_damaged_and_newer_sessions(bench, program):
    program("git")
    provenance = {"commit": Firmware(bench).first, "dirty": False, "verified": True}
    project = bench.configure(STEADY).project
    changes = {name: DAMAGE[name] for name in ("provenance", "info", "half")} | {"later": changed(format=99)}
    store_board(project, "sound", duration_s=1, provenance=provenance)
    for name, change in changes.items():
        change(store_board(project, name, duration_s=1, provenance=provenance).folder)
    listed = bench.run("sessions").stdout
    assert (listed.count("damaged"), "'later': stored by a newer ampdiff" in listed) == (3, True)
    assert bench.json("log")["status"] == bench.json("analyze", "sound")["status"] == "ok"
    assert bench.json("delete", "last")["error"]["code"] == "newer_format"


def test_rails_are_not_added_up_once_it_is_lost_which_feeds_which(bench):
    trace = simulate(TAG, 1, rate_hz=1000)
    victim = store(
        bench.configure(STEADY).project, "both", {"main": trace, "radio": trace}, fed_by={"radio": "main"}
    )
    cut(0.1)(victim.folder)
    assert bench.call("analyze_power_session", session="last")["error"]["code"] == "damaged_session"


def test_what_a_client_left_half_started_is_listed_and_can_be_deleted(bench):
    sessions = bench.configure(STEADY).project.store
    (sessions.folder / "20260101-120000-abcd").mkdir(parents=True)
    sessions.create(Manifest(rails=[Rail(name="main")], created_at=1.0))
    assert bench.run("sessions").stdout.count("damaged") == 2
    assert bench.run("delete", "20260101-120000-abcd").returncode == 0
    assert len(sessions.every()) == 1
