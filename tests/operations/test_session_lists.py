"""A model can reach every session, and is told truly how many it was shown."""

import json

import pytest
from support.answers import as_model
from support.bench import STEADY
from support.stored import TAG, store, store_board

from ampdiff.drivers.sim import simulate


def store_many(bench, count, name="run{}"):
    """Give their ids, newest first."""
    project = bench.project
    for at in range(count):
        store_board(project, name.format(at), duration_s=1, rate_hz=500)
    return [session.id for session in project.store.sessions()]


def listed(bench, **arguments):
    answer = as_model(bench.project).call("list_power_sessions", arguments).as_json()
    assert len(json.dumps(answer, ensure_ascii=False).encode()) <= 2048
    return answer["summary"], answer["data"], [row["session"] for row in answer["data"]["sessions"]]


def test_twenty_sessions_fit(bench):
    every = store_many(bench.configure(""), 22)
    summary, data, shown = listed(bench, limit=20)
    assert (shown, data["next_offset"]) == (every[:20], 20)
    assert summary.startswith("20 of 22 sessions, newest first, with simulated means:")
    assert listed(bench, offset=20)[2] == every[20:]
    assert listed(bench, offset=22)[0] == "That offset skips every session: the total is 22."


def test_pages_that_end_early_reach_every_session(bench):
    every = store_many(bench.configure(""), 30, "an overnight soak with the radio on, number {}")
    seen, offset = [], 0
    while offset is not None:
        summary, data, shown = listed(bench, limit=100, offset=offset)
        assert summary.startswith(f"{len(shown)} of 30 sessions")
        assert [session for session in every if session in summary] == shown
        seen += shown
        offset = data["next_offset"]
        assert (f"give offset {offset}." in summary) == (offset is not None)
    assert seen == every


def test_an_older_session_that_is_recording_is_never_cut(bench):
    recording = bench.configure(STEADY).ok("start_power_logging")["session"]
    store_many(bench, 30, "an overnight soak with the radio on, number {}")
    for limit in (20, 100):
        summary, data, shown = listed(bench, limit=limit)
        assert shown[-1] == recording and f"{recording}: recording" in summary
        assert data["next_offset"] == len(shown) - 1 < 20


def test_rails_beyond_the_second_are_counted(bench):
    trace = simulate(TAG, 1, rate_hz=500)
    store(bench.configure("").project, "six", {f"rail{at}": trace for at in range(6)})
    assert "(simulated) and 4 more; " in bench.run("sessions").stdout


@pytest.mark.anyio
async def test_the_resource_is_not_cut(bench):
    every = store_many(bench.configure(""), 30)
    async with bench.mcp() as client:
        data = json.loads((await client.read_resource("ampdiff://sessions")).contents[0].text)["data"]
    assert [row["session"] for row in data["sessions"]] == every and "shortened" not in data
