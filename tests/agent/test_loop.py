"""The loop and its guards, with scripted models."""

import itertools
import json
import os
import threading
import time
from typing import Annotated

import pytest
from support.answers import allow_tools
from support.bench import STEADY, until
from support.firmware import Firmware

import ampdiff
from ampdiff import Agent, InputError, ScriptedModel, tool
from ampdiff.agent import waiting
from ampdiff.agent.figures import unsupported
from ampdiff.agent.transcript import find_transcript, load_transcript
from ampdiff.core.units import iso_time
from ampdiff.findings.explanations import still_analysing
from ampdiff.recorder import client
from ampdiff.system.processes import spawn_detached

WRITE = ("write_file", {"file_path": "a.txt", "content": "a"})


@pytest.fixture
def ask(bench):
    bench.configure("")

    def run(moves, **options):
        return Agent(ScriptedModel(moves), config=bench.config, **options).ask("What does it draw?")

    return run


def calls_of(run):
    return load_transcript(run.transcript).turns[-1].calls


def last(results):
    return json.loads(results[-1])


@tool(effect="read")
def echo(word: Annotated[str, "Any"]):
    """Say it back."""
    return word


def test_reads_run_together_and_changes_in_order(ask):
    together, order = threading.Barrier(3, timeout=30), []

    @tool(effect="read")
    def look():
        """Wait for the other looks."""
        together.wait()
        order.append("look")
        return {"seen": True}

    @tool(effect="write")
    def change(step: Annotated[int, "Which"]):
        """Note a step."""
        order.append(step)
        return ampdiff.Result("Changed.", {"step": step})

    step = [("change", {"step": 1}), *[("look", {})] * 3, ("change", {"step": 2}), ("change", {"step": 3})]
    run = ask(
        [step, lambda results: str(last(results)["data"])], tools=[look, change], approve=lambda *_: True
    )
    assert order == [1, "look", "look", "look", 2, 3]
    assert (run.answer, run.steps) == ("{'step': 3}", 2)


def test_a_refusal_goes_back_as_denied_and_is_not_asked_again(ask, bench):
    asked = []
    run = ask([WRITE, WRITE, lambda results: last(results)["status"]], approve=lambda *a: asked.append(a))
    assert (run.answer, len(asked)) == (
        "denied",
        1,
    ) and "Denied, and so not done: write_file." in run.warnings
    assert calls_of(ask([WRITE, "No."]))[0].status == "denied"
    assert not (bench.folder / "a.txt").exists()
    allow_tools(bench.project, "write_file")
    assert calls_of(ask([WRITE, "Yes."]))[0].status == "ok"


def test_approval_holds_only_for_the_diff_that_was_shown(ask, bench):
    def meanwhile_edited(name, approval):
        (bench.folder / "a.txt").write_text("mine", encoding="utf-8")
        return True

    assert calls_of(ask([WRITE, "Done."], approve=meanwhile_edited))[0].status == "denied"
    assert (bench.folder / "a.txt").read_text(encoding="utf-8") == "mine"


def test_a_tool_cannot_take_another_tools_name(ask):
    with pytest.raises(InputError, match="'echo' already"):
        ask([], tools=[echo, echo])
    with pytest.raises(InputError, match="not a tool"):
        ask([], tools=[print])


def test_the_step_limit_gives_what_was_learned(ask):
    run = ask((("echo", {"word": f"finding {n}"}) for n in itertools.count(1)), tools=[echo])
    assert (run.stop_reason, run.steps) == ("max_steps", 20)
    assert "finding 20" in run.answer and "--max-steps" in run.answer


def test_the_time_limit_ends_a_tool_that_hangs(ask):
    release = threading.Event()

    @tool(effect="read")
    def hang():
        """Never answer."""
        release.wait()

    run = ask([("hang", {})], tools=[hang], timeout_s=0.3)
    release.set()
    assert run.stop_reason == "timeout"


def test_ctrl_c_keeps_the_transcript_and_it_can_be_resumed(ask, bench):
    def interrupt(name, approval):
        # What a killed process would leave.
        assert find_transcript(bench.project, "last").turns[0].calls[0].result.count("first")
        raise KeyboardInterrupt

    step = [("echo", {"word": "second"}), WRITE]
    run = ask([("echo", {"word": "first"}), step], tools=[echo], approve=interrupt)
    assert run.stop_reason == "interrupted" and "first" in run.answer and "second" in run.answer
    assert [call.status for call in calls_of(run)] == ["ok", "ok", None]
    resumed = Agent(ScriptedModel([" / ".join]), config=bench.config).ask("Go on.", resume="last")
    assert "first" in resumed.answer and "ended before this call returned" in resumed.answer
    assert len(load_transcript(run.transcript).turns) == 2


@pytest.mark.parametrize(
    ("moves", "steps"),
    [
        ([("no_such_tool", {})], 3),
        ([("echo", {"wrd": "a"}), ("echo", {"wrd": "b"})], 3),
        ([""], 3),
        ([("clock", {})], 3),
        ([("clock", {}), ("echo", {"word": "a"})], 6),
        (
            [("echo", {"word": "a"}), ("read_file", {"file_path": "x"}), [("clock", {}), ("list_files", {})]],
            9,
        ),
    ],
)
def test_the_breaker_ends_a_run_that_goes_round(ask, moves, steps):
    ticks = itertools.count(1)

    @tool(effect="read")
    def clock():
        """The same thing, at another time."""
        tick = next(ticks)
        now = time.time() + 61.7 * tick
        data = {"time": iso_time(now), "unix": int(now), "timestamp": tick, "level": 3}
        return ampdiff.Result(f"Seen at {time.strftime('%H:%M:%S', time.gmtime(now))}, {tick} s ago.", data)

    run = ask(itertools.cycle(moves), tools=[echo, clock])
    assert (run.stop_reason, run.steps) == ("circuit_breaker", steps)


def test_progress_does_not_trip_the_breaker(ask):
    counts = itertools.count()

    @tool(effect="read")
    def count():
        """Something new each time."""
        return {"count": next(counts)}

    missing = [("read_file", {"file_path": name}) for name in ("a.c", "b.c", "c.c")]
    at_once = [("no_such_tool", {})] * 3
    run = ask([*[("count", {})] * 5, *missing, at_once, "Done."], tools=[count])
    assert run.stop_reason == "answered"


def test_noise_does_not_hide_a_loop_but_polling_is_no_loop(ask, bench):
    bench.configure(STEADY)
    session = bench.ok("start_power_logging")["session"]
    run = ask(itertools.repeat(("read_power_now", {})))
    assert (run.stop_reason, run.steps, run.running) == ("circuit_breaker", 3, [session])
    assert f"Still running: session {session}." in run.answer and "simulated" in run.warnings[0]
    assert [call.repeat for call in calls_of(run)] == [False, True, True]
    # It has no end, so there is nothing to wait for.
    assert ask([*[("get_job", {"job": session, "wait": True})] * 6, "It runs."]).stop_reason == "answered"


def test_waiting_for_a_session_takes_no_steps(ask, bench):
    bench.configure(STEADY).ok("read_power_now")
    start = ("start_power_logging", {"duration": "1s"})
    run = ask(
        [
            *(start, ("get_job", {"job": "last", "wait": True})),
            *(start, ("analyze_power_session", {"session": "last"})),
            lambda results: " ".join(json.loads(results[n])["data"]["state"] for n in (1, 3)),
        ]
    )
    assert (run.answer, run.running) == ("done complete", [])


@pytest.mark.parametrize("call", [("read_power_now", {}), ("start_power_logging", {"duration": "0.2s"})])
def test_waiting_for_a_meter_to_start_takes_no_steps(ask, bench, monkeypatch, call):
    bench.configure(STEADY)

    def spawn_late(*arguments):
        threading.Timer(client.PATIENCE_S + 0.2, spawn_detached, arguments).start()

    monkeypatch.setattr(client, "spawn_detached", spawn_late)
    run = ask([call, lambda results: last(results)["status"]])
    assert (run.answer, run.steps) == ("ok", 2)


def test_waiting_for_an_analysis_takes_no_steps(ask):
    looks = itertools.count()

    @tool(effect="read")
    def analysis():
        """Ready at the third look."""
        if next(looks) < 2:
            raise still_analysing()
        return "Ready."

    run = ask([("analysis", {}), lambda results: last(results)["summary"]], tools=[analysis])
    assert (run.answer, run.steps) == ("Ready.", 2)


def test_waiting_for_a_job_takes_no_steps(ask, bench, monkeypatch):
    firmware = Firmware(bench).configure()
    hold = firmware.flag("hold-build")
    monkeypatch.setattr(waiting, "_SOON_S", 0)
    run = ask(
        [("measure_power_change", {}), ("get_job", {"job": "last"})], max_steps=2, approve=lambda *_: True
    )
    (job,) = run.running
    assert f"Still running: job {job}." in run.answer

    def let_it_finish(event):
        if event.kind == "waiting":
            until(lambda: firmware.journal)
            hold.unlink(missing_ok=True)

    poll = ("get_job", {"job": job})
    run = ask([poll, poll, "Measured."], on_event=let_it_finish)
    assert [json.loads(call.result)["data"]["state"] for call in calls_of(run)] == ["running", "done"]
    monkeypatch.setattr(waiting, "_SOON_S", 120)
    run = ask(
        [("measure_power_change", {}), lambda results: last(results)["data"]["state"]],
        approve=lambda *_: True,
    )
    assert run.answer == "done"


@pytest.mark.parametrize("wrapping", ["{}", "```json\n{}\n```", "{}\nIt is 3.8 V."])
def test_a_reply_that_opens_with_a_calls_json_is_run_under_the_same_rules(ask, wrapping):
    look, write = (
        json.dumps({"name": name, "arguments": given}) for name, given in (("list_meters", {}), WRITE)
    )
    run = ask([wrapping.format(look), wrapping.format(write), '{"name": "main", "arguments": {}}'])
    assert [call.status for call in calls_of(run)] == ["ok", "denied"] and run.stop_reason == "answered"


def test_an_answer_that_echoes_its_call_is_an_answer(ask):
    text = '{"name": "list_meters", "arguments": {}}\n\nThere is none.'
    assert ask([("list_meters", {}), text]).answer == text


def test_only_text_that_is_no_call_is_shown_as_text(ask):
    events = []
    ask(['{"name": "list_meters", "arguments": {}}', '{"meters": 0}'], on_event=events.append)
    assert [event.text for event in events if event.kind == "text"] == ['{"meters": 0}']


def test_a_call_written_after_other_words_is_never_run(ask):
    text = "Try " + json.dumps({"name": WRITE[0], "arguments": WRITE[1]})
    run = ask([text], approve=lambda *_: True)
    assert (run.answer, calls_of(run)) == (text, [])


def test_a_full_disk_does_not_cost_the_answer(ask, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    run = ask([("list_meters", {}), "None."])
    assert (run.answer, run.warnings[-1]) == (
        "None.",
        "The transcript could not be saved: No space left on device.",
    )


def test_a_figure_that_no_tool_gave_is_pointed_out(ask):
    run = ask(
        [("echo", {"word": "151.3 µA at 3.30 V"}), "About 0.15 mA at 3.3 V, peaking at 12 mA."], tools=[echo]
    )
    assert "No tool gave these figures of the answer: 12 mA." in run.warnings


@pytest.mark.parametrize(
    ("answer", "foreign"),
    [
        ("电流为151微安，峰值8毫安", []),
        ("电流为151毫安", ["151mA"]),
        ("151 uA, or 1.51e-4 A; 1,225 mW", []),
        ("151 µW", ["151 µW"]),
        ("3 Vias at 25 C; record for 30 s", []),
        ("10 mC, or 2.78 µAh, in 500 ms", []),
        ("12 mC and 3 mJ in 10 毫秒", ["12 mC", "3 mJ", "10 ms"]),
    ],
)
def test_figures_are_compared_by_value_and_unit(answer, foreign):
    assert (
        unsupported(answer, ['{"summary":"151.3 µA, 1.225 W, 10.0 mC in 0.5 s","data":{"peak_a":0.00801}}'])
        == foreign
    )
