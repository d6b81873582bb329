"""`analyze` and `compare` on stored sessions, through the tools and the command line."""

import json
import threading

import numpy as np
import pytest
from pytest import approx
from support.answers import as_model
from support.bench import until
from support.waveforms import Waveform, beacon, modem

from ampdiff.analysis.explain import explain
from ampdiff.core.blocks import Block, Gap, Marker
from ampdiff.core.meter import MeterInfo
from ampdiff.core.trace import MemoryTrace
from ampdiff.core.units import format_moment
from ampdiff.findings import analyzing, explanations
from ampdiff.store.sessions import Manifest, Rail
from ampdiff.store.writer import StreamWriter

NOON = 1_800_000_000.0


@pytest.fixture
def save(bench):
    bench.configure("")

    def store(name, rails, *, fed_by=None, keep_samples=True, **manifest):
        rails = rails if isinstance(rails, dict) else {"main": rails}
        with bench.project.store.draft(name) as folder:
            for rail, trace in rails.items():
                trace = trace.trace(volts=3.3) if isinstance(trace, Waveform) else trace
                writer = StreamWriter(folder / rail, trace.info, keep_samples=keep_samples)
                for block in trace.blocks():
                    writer.append(block)
                for marker in trace._markers():
                    writer.mark(marker)
                writer.close()
            listed = [Rail(name=rail, fed_by=(fed_by or {}).get(rail)) for rail in rails]
            Manifest(rails=listed, started_at=NOON, **manifest).save(folder)
        return name

    return store


def analyzed(bench, session, **arguments):
    return bench.call("analyze_power_session", session=session, **arguments)


def compared(bench, baseline, candidate, **arguments):
    return bench.call("compare_power_sessions", baseline=[baseline], candidate=[candidate], **arguments)


def size(answer):
    return len(json.dumps(answer).encode())


def sensor(added_a=0.0, **options):
    return Waveform(30, 1e-6 + added_a, **options).every(2, 0.02, 1e-3, first_s=0.3)


@pytest.mark.parametrize("keep_samples", [True, False])
def test_the_answer_for_a_beacon(bench, save, keep_samples):
    answer = analyzed(bench, save("a", beacon(), keep_samples=keep_samples))
    data = answer["data"]
    assert (data["sleep_current_a"], data["long_run_current_a"]) == approx((3e-6, 43e-6), rel=0.01)
    assert [(each.pop("id"), each.pop("episode")) for each in data["activities"]] == [("A1", "E1")]
    assert data["activities"] == [
        approx(
            {
                "first_s": 0.21,
                "mean_a": 8e-3,
                "count": 30,
                "period_s": 1,
                "duration_s": 0.005,
                "charge_c": 40e-6,
                "peak_a": 8e-3,
                "share": 0.93,
            },
            rel=0.02,
        )
    ]
    assert "sleep floor 3.00 µA" in answer["summary"]


def test_a_steady_load_a_window_and_a_dead_board(bench, save):
    save("a", Waveform(60, 0.245, rate_hz=5, noise_a=1e-3).add(30, 30, 0.1))
    answer = analyzed(bench, "a", start_s=0, end_s=25)
    assert "A steady load" in answer["summary"]
    assert (answer["data"]["sleep_current_a"], answer["data"]["activities"]) == (None, [])
    assert answer["data"]["current_a"]["mean"] == approx(0.245, rel=0.002)
    assert analyzed(bench, save("b", Waveform(10, 0.17e-6)))["summary"].startswith("It reads a flat 170 nA")
    off = Waveform(10, 0.17e-6).trace(markers=[Marker(0, "off", "output")])
    assert analyzed(bench, save("c", off))["summary"].startswith("main's output is off")


def test_a_fed_rail_is_counted_once(bench, save):
    whole = beacon()
    whole.current_a += sensor().current_a
    rails = {"main": whole, "sensor": sensor(), "motor": Waveform(30, 20e-6).trace(volts=5)}
    data = analyzed(bench, save("a", rails, fed_by={"sensor": "main"}))["data"]
    assert (data["current_a"], data["charge_c"]) == (None, None)
    assert data["power_w"]["mean"] == approx(54e-6 * 3.3 + 100e-6, rel=0.01)
    shares = {name: rail["share"] for name, rail in data["rails"].items()}
    assert shares == approx({"main": 0.51, "motor": 0.36, "sensor": 0.13}, abs=0.01)


def test_rails_at_one_voltage_add_their_currents(bench, save):
    data = analyzed(bench, save("a", {"mcu": beacon(), "sensor": sensor()}))["data"]
    assert (data["current_a"]["mean"], data["sleep_current_a"]) == approx((54e-6, 4e-6), rel=0.01)
    assert [wake["share"] for wake in data["activities"]] == approx([40 / 54, 10 / 54], abs=0.01)


@pytest.mark.parametrize("fed", [True, False])
@pytest.mark.parametrize("culprit", ["main", "sensor"])
def test_a_comparison_names_the_rail(bench, save, fed, culprit):
    def session(name, added_a):
        child = sensor(added_a * (culprit == "sensor"), noise_a=5e-8)
        main = beacon().add(0, 30, added_a * (culprit == "main"))
        main.current_a += child.current_a * fed
        return save(name, {"main": main, "sensor": child}, fed_by={"sensor": "main"} if fed else {})

    answer = compared(bench, session("a", 0), session("b", 20e-6))
    data = answer["data"]
    assert (data["verdict"], data["cause"], data["rail"]) == ("worse", "sleep_floor", culprit)
    assert data["change"] == approx(20e-6, rel=0.01)
    assert answer["summary"].startswith(f"Worse on {culprit}")


def test_a_rail_that_feeds_another_is_given_only_its_own_change(bench, save):
    def session(name, added_a, peak_a):
        child = sensor(added_a, noise_a=5e-8)
        main = beacon(peak_a=peak_a)
        main.current_a += child.current_a
        return save(name, {"main": main, "sensor": child}, fed_by={"sensor": "main"})

    summary = compared(bench, session("a", 0, 8e-3), session("b", 30e-6, 12e-3))["summary"]
    assert summary.startswith("Worse on sensor: +50") and " in all, " in summary
    assert "Apart from what it feeds, main is worse by about 20 µA" in summary


def test_a_small_rail_that_changed_is_mentioned_and_a_dead_one_is_never_better(bench, save):
    save("a", {"main": Waveform(30, 20e-3), "sensor": sensor()})
    answer = compared(bench, "a", save("b", {"main": Waveform(30, 20e-3), "sensor": sensor(11e-6)}))
    assert answer["data"]["verdict"] == "same"
    assert "sensor is worse by 100%" in answer["summary"]
    save("c", {"main": Waveform(30, 0.17e-6), "sensor": sensor()})
    assert compared(bench, "a", "c")["data"]["verdict"] == "inconclusive"


def test_power_is_judged_where_there_is_no_current(bench, save):
    def plug(watts):
        block = Block(start_s=0.0, interval_s=1.0, power_w=np.random.default_rng(0).normal(watts, 0.1, 120))
        return MemoryTrace(
            MeterInfo(model="plug", quantities=("power_w",), mains=True, resolution_w=0.1), [block]
        )

    data = compared(bench, save("a", plug(20)), save("b", plug(18)))["data"]
    assert (data["verdict"], data["basis"], data["change"]) == (
        "better",
        "mean_power_w",
        approx(-2, rel=0.01),
    )
    assert "cannot judge sleep current" in " ".join(analyzed(bench, "a")["data"]["warnings"])
    assert compared(bench, "a", save("c", Waveform(30, 6)))["data"]["basis"] == "mean_power_w"
    assert "--voltage" in compared(bench, "a", save("d", Waveform(30, 6).trace()))["error"]["hint"]


def test_another_mode_and_a_simulated_meter_are_said(bench, save):
    save("a", beacon().trace(simulated=True), provenance={"mode": "sleep"})
    answer = compared(bench, "a", save("b", beacon().trace(simulated=True), provenance={"mode": "active"}))
    assert "Simulated" in answer["summary"]
    assert "mode differs (sleep, active)" in answer["data"]["warnings"][0]


def eventful():
    wave = Waveform(900, 3e-6, rate_hz=400).every(2, 0.01, 8e-3, first_s=1, skip=(50, 51)).add(501, 30, 7e-3)
    for number in range(8):
        wave.every(7.1 + number * 3, 0.02, 1e-4 * 1.7**number)
    marks = [Marker(time_s, f"阶段 {time_s} " + "x" * 100) for time_s in range(5, 900, 40)]
    digital = (wave.times_s // 9 % 64).astype(np.uint8)
    return wave.trace(volts=3.3, markers=marks, gaps=[Gap(700, 720, "lost")], digital=digital)


def test_replies_stay_small_and_keep_what_matters_most(bench, save):
    def told(tool, **arguments):
        return as_model(bench.project, patience_s=None).call(tool, arguments).as_json()

    answer = told("analyze_power_session", session=save("long", eventful()))
    assert size(answer) <= 2048
    assert f"At {format_moment(NOON + 501)[11:]} (501 s): stuck awake" in answer["summary"]
    assert size(told("compare_power_sessions", baseline="long", candidate=save("short", beacon()))) <= 2048
    many = save("many", {f"rail_{number}": Waveform(5, 1e-3, rate_hz=20) for number in range(30)})
    assert size(told("analyze_power_session", session=many)) <= 2048
    assert len(bench.json("analyze", "long", "--all")["data"]["markers"]) > 20


def test_a_tool_answers_with_what_is_ready_and_then_remembers(bench, save, monkeypatch):
    release, calls = threading.Event(), []

    def slow(*arguments):
        calls.append(release.wait(60))
        return explain(*arguments)

    monkeypatch.setattr(explanations, "explain", slow)
    call = as_model(bench.project, patience_s=-1.0).call
    save("a", beacon())
    first = call("analyze_power_session", {"session": "a"})
    assert (first.data["pending"], first.data["current_a"]["mean"]) == (True, approx(43e-6, rel=0.01))
    assert "More is coming" in first.summary
    assert call("compare_power_sessions", {"baseline": ["a"], "candidate": ["a"]}).error["code"] == "pending"
    release.set()
    until(lambda: call("analyze_power_session", {"session": "a"}).data["activities"])
    assert calls == [True]


def test_a_long_session_is_not_worked_out_twice(bench, save, monkeypatch):
    first = analyzed(bench, save("a", beacon(700, rate_hz=400)))
    monkeypatch.setattr(analyzing, "analyze_traces", None)
    assert analyzed(bench, "a") == first
    monkeypatch.undo()
    (bench.session("a").folder / "analysis.json").write_text("[", encoding="utf-8")
    assert analyzed(bench, "a") == first


def test_the_command_line(bench, save):
    for seed in range(2):
        save(f"a{seed}", beacon(seed=seed))
        save(f"b{seed}", beacon(period_s=0.97, seed=seed))
    runs = ("-b", "a0", "-b", "a1", "-c", "b0", "-c", "b1")
    assert bench.json("compare", *runs)["data"]["cause"] == "wake_rate"
    assert bench.run("compare", "a0", "b0", "--min-effect", "4", "--tolerance", "8").stdout.startswith("Same")
    assert bench.json("compare", "a0")["error"]["code"] == "bad_arguments"


@pytest.mark.parametrize(
    "arguments", [{"operations": [0]}, {"operations": [1, 2, 3]}, {"operations": [5]}, {"meter": "x"}]
)
def test_bad_arguments(bench, save, arguments):
    answer = compared(bench, save("a", beacon(5)), "a", **arguments)
    assert answer["status"] == "error"
    assert answer["error"]["code"] != "internal"


def test_figures_that_reach_over_a_gap_say_so(bench, save):
    info, current = MeterInfo(model="test", quantities=("current_a",)), np.full(4000, 0.01)
    current[2500:] = np.nan
    holed, empty = (
        MemoryTrace(info, [Block(start_s=0, interval_s=1e-3, current_a=a)], [Marker(2, "radio")])
        for a in (current, current * np.nan)
    )
    save("holed", {"main": holed, "modem": empty})
    answer = bench.call("analyze_power_session", session="holed", meter="main")
    assert "20.0 mC, estimated from the 25% that has samples" in answer["summary"]
    assert [row.get("coverage") for row in answer["data"]["markers"]] == [None, 0.25]
    assert "since modem has no samples" in bench.call("analyze_power_session", session="holed")["summary"]


@pytest.mark.parametrize("others", [{}, {"sensor": beacon()}])
def test_readings_that_wrapped_give_no_figure_and_the_reason(bench, save, others):
    wave = Waveform(60, 1e-4, rate_hz=100, noise_a=4e-5).every(2, 0.2, 0.05)
    wave.current_a %= 20.0
    answer = analyzed(bench, save("a", {"main": wave} | others))
    data = answer["data"]
    assert (data["current_a"], data["charge_c"], data["rails"]["main"]["current_a"]) == (None, None, None)
    assert "no figures" in answer["summary"]
    assert "wrapped round an unsigned range" in " ".join(data["warnings"])


def spoiled(fault):
    """Give readings whose mean is far from the truth, and the words that say why."""
    wave = Waveform(60, 1e-4, rate_hz=100, noise_a=4e-5).every(2, 0.2, 0.05)
    if fault == "negatives":
        return wave.current_a % 20.0, "wrapped round an unsigned range"
    if fault == "peaks":
        return np.where(wave.current_a > 0.03, wave.current_a - 0.08, wave.current_a + 0.02), "a signed range"
    return wave.current_a * 1000, "cannot read over 1 A"


@pytest.mark.parametrize("fault", ["negatives", "peaks", "range"])
def test_no_other_answer_gives_a_mean_of_false_readings(bench, fault):
    bench.configure("")
    current_a, reason = spoiled(fault)
    rows = "".join(f"{at * 10},{level * 1e6:.3f}\n" for at, level in enumerate(current_a))
    header = "Timestamp(ms),Current(uA)" if fault == "range" else "time_ms,current_uA"
    path = bench.project.root / "a.csv"
    path.write_text(f"{header}\n{rows}")
    imported = bench.call("import_power_trace", path=str(path))
    assert "no mean" in imported["summary"] and reason in " ".join(imported["data"]["warnings"])
    listed = bench.call("list_power_sessions")
    assert "cannot be true" in listed["summary"] and "averaged" not in listed["summary"]
    assert reason in " ".join(bench.ok("read_power_trace", session="a")["warnings"])
    report = path.with_suffix(".md")
    bench.json("report", "a", "a", "-o", str(report))
    assert "95% interval" not in report.read_text(encoding="utf-8")
    assert bench.ok("compare_power_sessions", baseline=["a"], candidate=["a"])["parts"] == {}
    drawn = bench.json("plot", "a", "-o", str(path.with_suffix(".svg")))
    assert "cannot be true" in drawn["summary"] and "mean" not in drawn["summary"].partition("Wrote")[0]
    assert reason in " ".join(drawn["data"]["warnings"])


def test_noise_around_zero_keeps_its_mean_in_the_list(bench, save):
    save("a", Waveform(30, 1e-6, noise_a=2e-5))
    assert "cannot be true" not in bench.call("list_power_sessions")["summary"]


@pytest.mark.parametrize(("noise_a", "words"), [(1e-8, "zero is off"), (5e-5, "the floor is under")])
def test_the_meters_zero_is_blamed_only_for_a_floor_that_is_surely_negative(bench, save, noise_a, words):
    wave = Waveform(5, 0.0, noise_a=noise_a)
    wave.current_a -= wave.current_a.mean() + 4e-7
    wave.every(1, 0.005, 1e-2)
    assert words in " ".join(analyzed(bench, save("a", wave))["data"]["warnings"])


def test_both_readings_of_a_level_that_may_be_no_power_are_told(bench, save):
    save("pressed", beacon().between(5e-7, 4, 8).trace())
    found = analyzed(bench, "pressed")
    assert (found["data"]["sleep_current_a"], found["data"]["long_run_current_a"]) == (None, None)
    assert "no power, or asleep at 50" in found["summary"] and "rests at 3" in found["summary"]
    assert "Sleep floor" not in found["summary"] and "record the voltage" in json.dumps(found)
    assert [each.get("may_be_sleep") for each in found["data"]["episodes"]] == [True, None, True]


@pytest.mark.parametrize("wave", [modem(5), Waveform(60, 0.095, rate_hz=200).between(7e-7, 12, 8)])
def test_wakes_with_no_known_sleep_current_are_no_steady_load(bench, save, wave):
    found = analyzed(bench, save("a", wave.trace()))
    assert found["data"]["sleep_current_a"] is None and found["data"]["activities"]
    assert "steady" not in found["summary"]


def test_sessions_are_listed_though_the_pins_are_damaged(bench, save):
    save("a", beacon(2))
    (bench.project.data_folder / "baseline").write_text("a yesterday")
    assert [row["session"] for row in bench.call("list_power_sessions")["data"]["sessions"]] == ["a"]
