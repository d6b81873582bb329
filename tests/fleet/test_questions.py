import json
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from support.answers import as_model, ask, sync
from support.bench import SIM
from support.clickhouse import Relay
from support.stored import TAG, store, store_board

from ampdiff.core.blocks import Marker
from ampdiff.core.errors import InputError
from ampdiff.drivers.sim import Board, simulate
from ampdiff.fleet.outliers import stand_out
from ampdiff.project.project import Project

OLD, NEW = "a1b2" + "0" * 36, "a1b2" + "f" * 36


def measure(project, serial, board=TAG, *, batch="B1", commit=NEW, age_s=60, dirty=False, **options):
    known = {"board": serial, "batch": batch, "commit": commit, "dirty": dirty}
    started_at = time.time() - age_s
    return store_board(
        project, None, board, 4, rate_hz=1000, provenance=known, started_at=started_at, **options
    )


def steady(current_a):
    return Board(wakes=[], sleep_current_a=current_a, drift=0)


def means(result):
    return [(row["board"], pytest.approx(row["mean_current_a"], rel=0.01)) for row in result.data["boards"]]


def test_boards_are_ranked_across_benches_and_commits(any_fleet):
    first, second = any_fleet.bench("one").project, any_fleet.bench("two").project
    measure(first, "A", steady(1e-3))
    measure(first, "A", steady(3e-3), dirty=True)
    measure(first, "B", steady(9e-3), commit=OLD, age_s=3 * 86400)
    measure(second, "B", steady(5e-3))
    measure(second, "C", steady(4e-3), batch="B2")
    measure(second, "D", steady(8e-3), markers=[Marker(0, "off", "output")])
    with pytest.raises(InputError, match="Nothing has been synced"):
        ask(first)
    sync(first)
    sync(second)

    ranking = ask(first)
    assert means(ranking) == [("B", 5e-3), ("C", 4e-3), ("A", 2e-3), ("D", 8e-3)]
    assert (ranking.data["basis"], ranking.data["median"]) == (
        "mean_current_a",
        pytest.approx(4e-3, rel=0.01),
    )
    assert "output was off" in ranking.summary.splitlines()[-1]
    assert "simulated" in ranking.summary
    assert means(ask(first, window_s=7 * 86400))[0] == ("B", 7e-3)
    assert means(ask(first, batch="B2")) == [("C", 4e-3)]
    assert means(ask(first, "commit", commit="A1B20")) == [("B", 9e-3)]
    assert means(ask(first, "commit", commit=NEW))[:3] == [("B", 5e-3), ("C", 4e-3), ("A", 1e-3)]
    for mistake, said in [
        ({"commit": "a1b2"}, "2 commits"),
        ({"commit": "beef"}, "no data at commit beef"),
        ({"commit": "v1"}, "names no commit"),
        ({"batch": "B3"}, "Did you mean"),
        ({"meter": "mian"}, "Did you mean main"),
    ]:
        with pytest.raises(InputError, match=said):
            ask(first, **mistake)


def test_boards_at_different_voltages_are_ranked_by_power(fleet):
    project = fleet.bench().project
    for serial, current_a, volts in (("low", 2e-3, 1.8), ("high", 1e-3, 5.0)):
        store(
            project,
            None,
            simulate(steady(current_a), 3, rate_hz=100, voltage_v=volts),
            provenance={"board": serial},
        )
    bare = simulate(steady(1.0), 3, rate_hz=100)
    blocks = [replace(block, voltage_v=None) for block in bare.blocks()]
    store(
        project,
        None,
        type(bare)(replace(bare.info, quantities=("current_a",)), blocks),
        provenance={"board": "?"},
    )
    sync(project)
    ranking = ask(project)
    assert [row["board"] for row in ranking.data["boards"]] == ["high", "low", "?"]
    assert (ranking.data["basis"], ranking.data["boards"][-1]["mean_power_w"]) == ("mean_power_w", None)
    assert any("no voltage" in warning for warning in ranking.warnings)


def test_a_leak_and_a_hog_stand_out_of_their_batch(any_fleet):
    bench = any_fleet.bench()
    project, factors = bench.project, np.random.default_rng(1).lognormal(0, 0.02, 12)
    for number, factor in enumerate(factors):
        wake = TAG.wakes[0].model_copy(update={"current_a": 8e-3 * factor * (1.6 if number == 3 else 1)})
        board = Board(wakes=[wake], sleep_current_a=5e-6 * factor * (1.8 if number == 7 else 1))
        measure(project, f"SN-{number}", board, seed=number)
    measure(project, "other", steady(1.0), batch="B2")
    sync(project)

    found = ask(project, "outliers", batch="B1")
    outliers = [(row["board"], row["basis"], row["change_percent"]) for row in found.data["outliers"]]
    assert outliers == [
        ("SN-7", "sleep_current_a", pytest.approx(80, abs=12)),
        ("SN-3", "mean_current_a", pytest.approx(58, abs=10)),
    ]
    assert found.summary.startswith("2 outliers among 12 boards of batch B1.")
    assert ask(project, "outliers", batch="B2").summary.startswith("Cannot tell")

    reply = as_model(Project(bench.config))
    answer = next(
        filter(lambda a: a.status == "ok", (reply.call("query_power_fleet", {}) for _ in range(20)))
    )
    assert len(json.dumps(answer.as_json(), ensure_ascii=False).encode()) < 2048
    assert (answer.data["total"], answer.data["boards"][0]["board"]) == (13, "other")


def test_rails_are_judged_only_against_their_like(fleet):
    project = fleet.bench().project
    for number in range(5):
        rails = {
            name: simulate(steady(amperes), 3, rate_hz=100) for name, amperes in (("mcu", 1e-3), ("lcd", 0.1))
        }
        store(project, None, rails, provenance={"board": f"SN-{number}", "batch": "rails"})
    plugs = {
        f"plug{number}": simulate(steady(3.0 if number == 2 else 1.0), 3, rate_hz=100) for number in range(6)
    }
    store(project, None, plugs, provenance={"board": "rack", "batch": "plugs"})
    sync(project)
    assert ask(project, "outliers", batch="rails").summary.startswith(
        "No outlier among 10 meters on 5 boards"
    )
    assert ask(project, batch="rails").data["median"] is None
    assert ask(project, batch="rails", meter="lcd").data["median"] == pytest.approx(0.1, rel=0.01)
    assert [row["meter"] for row in ask(project, "outliers").data["outliers"]] == ["plug2"]


@pytest.mark.parametrize("count", [5, 12, 50, 300])
def test_sound_batches_seldom_raise_an_alarm(count):
    batches = np.random.default_rng(count).lognormal(0, 0.2, (400, count))
    assert np.mean([any(stand_out(batch, 0)) for batch in batches]) < 0.05


def test_a_step_of_the_meter_is_no_outlier():
    assert not any(stand_out(np.array([1e-6] * 9 + [2e-6]), 1e-6))
    assert stand_out(np.array([1e-6] * 9 + [2e-6]), 1e-7)[-1]


def test_values_travel_as_data(any_fleet):
    odd = "x' OR 1=1; DROP TABLE seconds -- \\ {since} \t板 %s"
    with Relay(any_fleet.server.url) as relay:
        project = any_fleet.bench(url=relay.url).project
        measure(project, odd, batch=odd)
        measure(project, "plain")
        sync(project)
        assert [row["board"] for row in ask(project, batch=odd).data["boards"]] == [odd]
    assert not any("1=1" in query for query in relay.queries)


def test_the_tool_is_listed_only_with_a_fleet_and_does_not_wait_for_a_silent_one(bench):
    dispatcher = as_model(Project(bench.configure(SIM).config), read_only=True)
    assert "query_power_fleet" not in dispatcher.listed
    assert dispatcher.call("query_power_fleet", {}).error["code"] == "no_fleet"
    answered = threading.Event()
    with Relay("") as silent:
        silent.meddle = lambda *request: answered.wait(100) and None
        bench.configure(f'{SIM}[fleet]\nurl = "{silent.url}"\n')
        assert "query_power_fleet" in dispatcher.listed
        answer = dispatcher.call("query_power_fleet", {})
        answered.set()
    assert (answer.status, "did not answer in time" in answer.summary) == ("unavailable", True)


def test_the_command(fleet):
    bench = fleet.bench()
    measure(bench.project, "A\x1b[2J", steady(1e-3))
    sync(bench.project)
    printed = bench.run("fleet").stdout
    assert "A\ufffd[2J (main, simulated): 1.00 mA over 4 s." in printed
    assert bench.json("fleet", "commit", NEW[:8])["data"]["total"] == 1
    assert bench.json("fleet", "--follow")["error"]["code"] == "bad_arguments"
