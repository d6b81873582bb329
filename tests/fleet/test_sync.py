import json
import shutil
import subprocess
import threading
import time

import httpx2
import pytest
from support.answers import ask, pin_baseline, sync
from support.bench import AMPDIFF, STEADY, until
from support.clickhouse import PASSWORD, Relay
from support.servers import certificate
from support.stored import TAG, store_board

from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.drivers.sim import Simulation
from ampdiff.fleet import sync as syncing
from ampdiff.fleet.schema import SECOND
from ampdiff.store.sessions import Manifest, Rail
from ampdiff.store.writer import StreamWriter

TOTALS = "SELECT count(), uniqExact(stream, time), sum(charge_c) FROM seconds"


def assert_holds_exactly(fleet, *sessions):
    """Even without FINAL, no second is there twice."""
    charge_c = sum(session.streams["main"].stats("current_a").integral for session in sessions)
    rows, distinct, by_seconds = fleet.one(TOTALS)
    assert rows == distinct
    assert by_seconds == pytest.approx(charge_c, rel=1e-7)
    assert fleet.one("SELECT sum(charge_c) FROM minutes FINAL") == [pytest.approx(charge_c, rel=1e-7)]
    held = fleet.rows("SELECT session, state FROM sessions FINAL")
    assert sorted((row["session"], row["state"]) for row in held) == sorted((s.id, s.state) for s in sessions)


def test_results_and_provenance_arrive_once(any_fleet):
    project = any_fleet.bench(board="SN-1", batch="B7").project
    known = {"commit": "ab" * 20, "dirty": True, "mode": "sleep"}
    session = store_board(project, "夜 'soak'", TAG, 70.5, rate_hz=1000, provenance=known, started_at=1.79e9)
    assert sync(project).data == {"sessions": 1, "seconds": 71}
    assert sync(project).data == {"sessions": 0, "seconds": 0}
    assert_holds_exactly(any_fleet, session)
    assert any_fleet.one("SELECT toUInt32(min(time)), toUInt32(max(time)) FROM seconds") == [
        1.79e9,
        1.79e9 + 70,
    ]

    # What is known of a session stays as it was when the bench gets another board, and its row is sent again.
    project = any_fleet.bench(board="SN-2").project
    pin_baseline(project, session.id)
    assert sync(project).data == {"sessions": 1, "seconds": 0}
    assert sync(project).data["sessions"] == 0
    (row,) = any_fleet.rows("SELECT * FROM sessions FINAL")
    labels = [row[key] for key in ("bench", "board", "batch", "name", "git_commit", "dirty", "mode", "doubt")]
    assert labels == ["bench", "SN-1", "B7", "夜 'soak'", known["commit"], 1, "sleep", ""]
    assert row["pinned_at"] == pytest.approx(time.time(), abs=600)
    assert row["mean_current_a"] == pytest.approx(TAG.mean_current_a, rel=0.02)
    assert row["mean_power_w"] == pytest.approx(3.3 * TAG.mean_current_a, rel=0.02)
    assert row["sleep_current_a"] == pytest.approx(TAG.sleep_current_a, rel=0.05)
    assert json.loads(row["details"])["manifest"]["provenance"] == known


def test_a_growing_session_is_shipped_bit_by_bit(any_fleet):
    project = any_fleet.bench().project
    session = project.store.create(Manifest(rails=[Rail(name="main")], started_at=time.time() - 200))
    meter = Simulation(TAG, rate_hz=977)
    writer, shipped = StreamWriter(session.folder / "main", meter.info), []
    for samples in (500, 2500, 55_000, 3000, 70_000):
        writer.append(meter.take(samples))
        writer.commit()
        shipped.append(sync(project).data["seconds"])
    assert shipped == [0, 2, 56, 3, 72]
    assert ask(project).data["boards"][0]["covered_s"] == pytest.approx(133)
    writer.close()
    assert sync(project).data["seconds"] == 2
    assert_holds_exactly(any_fleet, project.store.get(session.id))


def deliver_part(body, forward):
    forward(body[: len(body) // SECOND.itemsize // 2 * SECOND.itemsize])


def deliver_without_reply(body, forward):
    forward(body)


def lose(body, forward):
    pass


@pytest.mark.parametrize(
    ("table", "fault"),
    [("seconds", deliver_part)]
    + [
        (table, fault)
        for table in ("seconds", "minutes", "sessions")
        for fault in (lose, deliver_without_reply)
    ],
)
def test_a_break_in_any_step_of_a_batch_loses_and_doubles_nothing(fleet, monkeypatch, table, fault):
    monkeypatch.setattr(syncing, "_CHUNK_S", 60)
    monkeypatch.setattr(syncing, "_BATCH_ROWS", 100)
    with Relay(fleet.server.url) as relay:
        project = fleet.bench(url=relay.url).project
        sessions = [store_board(project, None, TAG, 150.5, rate_hz=100, seed=seed) for seed in (1, 2)]

        def meddle(query, body, forward):
            is_second_batch = sum(sent.startswith(f"INSERT INTO {table}") for sent in relay.queries) == 2
            return (
                fault(body, forward)
                if is_second_batch and query.startswith(f"INSERT INTO {table}")
                else forward(body)
            )

        relay.meddle = meddle
        with pytest.raises(UnavailableError):
            sync(project)
        assert 0 < sync(project).data["seconds"] < 302
    assert_holds_exactly(fleet, *sessions)


def test_an_insert_that_lands_after_its_killed_sender_was_replaced_counts_once(fleet):
    arrived, held = threading.Event(), []

    def hold(query, body, forward):
        if not query.startswith("INSERT INTO seconds"):
            return forward(body)
        held.append(lambda: forward(body))
        arrived.set()
        until(lambda: process.poll() is not None)
        return None

    with Relay(fleet.server.url) as relay:
        relay.meddle, bench = hold, fleet.bench(url=relay.url)
        session = store_board(bench.project, None, TAG, 90, rate_hz=1000)
        with subprocess.Popen([*AMPDIFF, "fleet", "sync"], cwd=bench.folder) as process:
            assert arrived.wait(120)
            process.kill()
    assert fleet.bench().json("fleet", "sync")["data"]["seconds"] == 90
    assert held[0]().status_code == 200
    charge_c = pytest.approx(session.streams["main"].stats("current_a").integral, rel=1e-7)
    assert fleet.one(f"{TOTALS} FINAL") == [90, 90, charge_c]
    assert ask(bench.project).data["boards"][0]["covered_s"] == pytest.approx(90)


def test_following_outlasts_outages_and_the_recorder_does_not_notice(own_fleet, bench, monkeypatch):
    monkeypatch.setattr(syncing, "FOLLOW_EVERY_S", 0.05)
    bench.configure(STEADY + own_fleet.section(board="SN-1"))
    session = bench.ok("start_power_logging")["session"]
    bench.configure(STEADY + own_fleet.section(board="SN-2"))
    rounds = syncing.follow(bench.project)
    for _ in range(2):
        assert isinstance(next(rounds), UnavailableError)
        own_fleet.server.start()
        until(lambda: getattr(next(rounds), "seconds", 0))
        own_fleet.server.kill()
    assert bench.ok("stop_power_logging")["coverage"] > 0.99
    own_fleet.server.start()
    until(lambda: getattr(next(rounds), "sessions", 0))
    assert_holds_exactly(own_fleet, bench.session(session))
    assert own_fleet.rows("SELECT board FROM sessions FINAL") == [{"board": "SN-1"}]


def test_a_damaged_session_holds_up_no_other_and_a_copy_counts_once(fleet):
    project = fleet.bench().project
    damaged, sound = (store_board(project, None, TAG, 3, rate_hz=1000) for _ in range(2))
    (damaged.folder / "main" / "stream.db").write_bytes(b"not a database" * 100)
    (warning,) = sync(project).warnings
    assert damaged.id in warning
    restored = fleet.bench("restored").project
    shutil.copytree(sound.folder, restored.store.folder / sound.id)
    assert sync(restored).data["sessions"] == 0
    assert_holds_exactly(fleet, sound)


def test_tls_needs_a_trusted_certificate(fleet, program, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    paths = certificate(program, tmp_path)
    with Relay(fleet.server.url, paths) as relay:
        with pytest.raises(InputError, match="not trusted"):
            sync(fleet.bench(url=relay.url).project)
        assert "up to date" in sync(fleet.bench(url=relay.url, ca_file=str(paths[0])).project).summary


def test_logins(fleet, monkeypatch):
    project = fleet.bench(username="bench", password_env="FLEET_PASSWORD").project
    store_board(project, None, TAG, 3, rate_hz=1000)
    with pytest.raises(InputError, match="FLEET_PASSWORD is not set"):
        sync(project)
    monkeypatch.setenv("FLEET_PASSWORD", "wrong-secret")
    with pytest.raises(InputError, match="refused the login") as raised:
        next(syncing.follow(project))
    assert "wrong-secret" not in str(raised.value)
    monkeypatch.setenv("FLEET_PASSWORD", PASSWORD)
    viewer = fleet.bench("desk", username="viewer", password_env="FLEET_PASSWORD").project
    with pytest.raises(InputError, match="may select, insert"):
        sync(viewer)
    sync(project)
    assert ask(viewer).data["total"] == 1


@pytest.mark.parametrize(
    "url", ["http://me:hunter2@127.0.0.1:1", "http://127.0.0.1:1/?password=hunter2", "db:8123"]
)
def test_a_bad_url_is_refused_without_being_shown(bench, url):
    with pytest.raises(InputError, match=r"fleet\.url") as raised:
        sync(bench.configure(f'[fleet]\nurl = "{url}"\n').project)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("status", [200, 400, 404])
def test_another_kind_of_server_is_named_as_such(bench, status):
    with Relay("") as other:
        other.meddle = lambda *request: httpx2.Response(status, text="<html>")
        with pytest.raises(InputError, match="does not answer as ClickHouse"):
            sync(bench.configure(f'[fleet]\nurl = "{other.url}"\n').project)
