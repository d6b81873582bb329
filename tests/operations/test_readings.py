import json
from types import SimpleNamespace

import pytest
from support.answers import as_model, said
from support.bench import SIM, STEADY, until
from support.http_meter import HttpMeter

from ampdiff.live.readings import noise_note


def http(meter, name="main"):
    return f'[meters.{name}]\ndriver = "http"\nprofile = "realtime"\nurl = "{meter.url}"\n'


def test_a_steady_reading_states_its_noise(bench):
    bench.configure(STEADY.replace("1000", "5")).ok("read_power_now")
    answer = bench.call("read_power_now")
    (reading,) = answer["data"]["readings"]
    assert reading["current_a"] == pytest.approx(0.245, rel=0.02)
    assert reading["power_w"] == pytest.approx(reading["current_a"] * reading["voltage_v"], rel=1e-3)
    assert 1e-4 < reading["noise_a"] < 4e-3
    assert "(simulated)" in answer["summary"] and "are noise" in answer["summary"]


def test_a_bursty_load_points_to_the_window(bench):
    assert any(
        "read_power_stats" in warning for warning in bench.configure(SIM).ok("read_power_now")["warnings"]
    )
    answer = bench.call("read_power_stats", window="5m")
    assert "Only" in answer["summary"] and answer["data"]["duration_s"] < 300
    assert answer["data"]["current_a"]["mean"] == pytest.approx(151e-6, rel=0.3)


def test_a_model_gets_all_of_six_bursty_rails_and_one_warning(bench):
    names = ["main", "radio", "sensor", "display", "flash", "modem"]
    bench.configure("".join(SIM.replace("main", name) + "rate_hz = 2000\n" for name in names))
    model = as_model(bench.project, patience_s=None)

    def all_bursty():
        answer = model.call("read_power_now", {}).as_json()
        return answer["summary"].count("and peak") == len(names) and answer

    answer = until(all_bursty)
    assert [reading["meter"] for reading in answer["data"]["readings"]] == names
    text = json.dumps(answer, ensure_ascii=False)
    assert text.count("bursty") == 1 and len(text.encode()) <= 2048
    assert answer["data"]["warnings"][0].startswith(f"{', '.join(names)}: bursty load")


def test_a_window_from_the_first_sample_on_knows_that_the_output_was_on(bench):
    bench.configure(SIM + "max_voltage_v = 3.6\n").ok("read_power_now")
    assert bench.call("read_power_stats", window="5m")["summary"].startswith("Only")


def test_shares_count_a_fed_rail_once_and_a_dead_meter_hides_nothing(bench):
    with (
        HttpMeter(current_a=0.4, voltage_v=5) as main,
        HttpMeter(current_a=0.1, voltage_v=5) as fed,
        HttpMeter() as dead,
    ):
        dead.unplug()
        bench.configure(http(main) + http(fed, "fed") + 'fed_by = "main"\n' + http(dead, "dead"))
        data = until(lambda: len((data := bench.ok("read_power_now"))["readings"]) == 2 and data)
    assert [reading["share"] for reading in data["readings"]] == pytest.approx([0.75, 0.25], abs=0.01)
    assert (data["total"]["current_a"], data["unavailable"]) == (pytest.approx(0.4, rel=0.02), ["dead"])


@pytest.mark.parametrize("fault", ["silent", "garbage", 500])
def test_a_failing_meter_is_unavailable_and_recovers(bench, fault):
    with HttpMeter(current_a=0.25) as meter:
        bench.configure(http(meter)).ok("read_power_now")
        meter.fault = fault
        answer = until(lambda: (answer := bench.call("read_power_now"))["status"] != "ok" and answer)
        assert (answer["status"], answer["data"]) == ("unavailable", {"warnings": []})
        assert (
            "main" in answer["summary"]
            and answer["error"]["time"][:10] in answer["summary"]
            and answer["error"]["hint"]
        )
        meter.fault = None
        assert bench.ok("read_power_now")["readings"][0]["current_a"] == pytest.approx(0.25, rel=0.02)


def test_two_failed_polls_are_retried_unseen(bench):
    with HttpMeter() as meter:
        session = bench.configure(http(meter)).ok("start_power_logging")["session"]
        meter.fail_next = 2
        until(lambda: meter.fail_next == 0)
        bench.wait_logged(session, bench.session(session).duration_s + 1.5)
        assert not [
            gap for gap in bench.session(session).streams["main"].gaps() if "unavailable" in gap.reason
        ]


def test_a_counter_that_resets_is_not_negative_energy(bench):
    with HttpMeter() as meter:
        before = bench.configure(http(meter)).ok("read_power_now")["readings"][0]["energy_j"]
        meter.reset_counter()
        asked = len(meter.requests)
        until(lambda: len(meter.requests) > asked + 6)
        assert before <= bench.ok("read_power_now")["readings"][0]["energy_j"] < before + 100


def test_rails_share_one_clock_and_can_be_queried_live(bench):
    bench.configure(STEADY + SIM.replace("main", "radio"))
    until(lambda: len(bench.ok("read_power_now")["readings"]) == 2)
    session = bench.ok("start_power_logging", name="both")["session"]
    bench.wait_logged(session, 1.5)
    marked_s = bench.ok("mark_power_event", label="boot")["time_s"]
    live = bench.ok("analyze_power_session", session="both", meter="main", start_s=0.25, end_s=0.75)
    assert (live["state"], live["samples"], live["coverage"]) == ("recording", 500, pytest.approx(1))
    bench.ok("stop_power_logging")
    main, radio = bench.session(session).streams.values()
    assert main.end_s == pytest.approx(radio.end_s, abs=0.002)
    assert [main.markers()[0].time_s, radio.markers()[0].time_s] == pytest.approx([marked_s] * 2, abs=1e-5)


@pytest.mark.parametrize(
    ("noise", "ticks", "repeated", "words"),
    [
        (1e-3, 150, False, "under 2.0 mA"),
        (1e-3, 3, False, "under 4.3 mA"),
        (0.0, 50, False, "no noise over the last 10 s"),
        (None, 1, True, "no noise over the last 10 s"),
        (None, 2, True, "not known yet"),
    ],
)
def test_noise_is_stated_no_finer_than_it_is_known(noise, ticks, repeated, words):
    reading = SimpleNamespace(
        noise=noise, noise_ticks=ticks, repeated=repeated, recent_s=10, quantity="current_a"
    )
    assert words in said(noise_note(reading, None))
