"""What a model is told besides the question, and the extra help that a small one gets."""

import json
import sys
from pathlib import Path

import pytest
from support.answers import allow_tools
from support.bench import SIM
from support.model_server import ModelServer, Says
from support.stored import store_board

from ampdiff import Agent, ScriptedModel
from ampdiff.agent.transcript import load_transcript

SMALL = "[agent]\ncontext_tokens = 8192\n"
LOOK = ("list_meters", {})
DONE = Says("Done.")


@pytest.fixture
def ask(bench):
    def run(*replies, config=SIM + SMALL, question="Which meters?"):
        with ModelServer(*replies) as server:
            agent = Agent("openai:local", config=bench.configure(config).config, base_url=server.url)
            answered = agent.ask(question)
        return load_transcript(answered.transcript).turns[-1], server.requests

    return run


def last_message(request):
    return request["messages"][-1]["content"]


def test_the_question_follows_the_names_on_the_bench(ask, bench):
    store_board(bench.configure(SIM).project, 'say "before"', duration_s=1)
    for name in ("notes.txt", ".env", "keys.env", *(f"z{number}" for number in range(10))):
        (bench.folder / name).touch()
    turn, (request,) = ask(DONE, config=SIM)
    told = last_message(request)
    assert '"main" (MCU rail)' in told and r'"say \"before\""' in told and '"notes.txt"' in told
    assert "and 3 more" in told and "env" not in told and "ampdiff.toml" not in told
    assert told.endswith("Request: Which meters?") and turn.question == "Which meters?"


def test_a_folder_that_is_no_project_is_not_listed(monkeypatch):
    (Path.home() / "diary.txt").touch()
    monkeypatch.chdir(Path.home())
    with ModelServer(DONE) as server:
        Agent("openai:local", base_url=server.url).ask("Hello")
    assert last_message(server.requests[0]) == "Hello"


@pytest.mark.parametrize(
    ("config", "options"),
    [(SIM, ["session", "meter", "start_s", "end_s"]), (SIM + SMALL, ["session", "start_s", "end_s"])],
)
def test_only_a_small_model_is_spared_the_rare_options(ask, config, options):
    _, (request,) = ask(DONE, config=config)
    offered = {tool["function"]["name"]: tool["function"]["parameters"] for tool in request["tools"]}
    assert list(offered["analyze_power_session"]["properties"]) == options
    assert "mode" not in offered["measure_power_change"]["properties"]


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (LOOK, "Give the answer (用中文) if"),
        (("read_file", {"file_path": "missing"}), "Correct it"),
        (("write_file", {"file_path": "a", "content": ""}), "Say what happened"),
    ],
)
def test_a_small_model_is_reminded_of_the_request_after_a_result(ask, call, advice):
    _, requests = ask(Says(calls=[call]), Says("好。"), question="有哪些电表？")
    assert last_message(requests[1]).startswith("Request: 有哪些电表？\n")
    assert advice in last_message(requests[1])
    assert ask(Says(calls=[call]), DONE, config=SIM)[1][1]["messages"][-1]["role"] == "tool"


def test_only_the_first_call_of_a_small_models_reply_runs(ask):
    turn, requests = ask(Says(calls=[LOOK, ("list_files", {})]), DONE)
    assert [call.tool for call in turn.calls] == ["list_meters"]
    assert sum(len(message.get("tool_calls", ())) for message in requests[1]["messages"]) == 1


def test_a_small_model_must_ask_twice_to_repeat_a_call(ask):
    turn, requests = ask(*[Says(calls=[LOOK])] * 3, DONE)
    assert [len(step.calls) for step in turn.steps] == [1, 0, 1, 0]
    assert "done already" in last_message(requests[2]) and turn.answer == "Done."


def test_a_call_is_no_repeat_after_a_change(ask, bench):
    read, write = ("read_file", {"file_path": "a"}), ("write_file", {"file_path": "a", "content": "new"})
    (bench.folder / "a").touch()
    allow_tools(bench.configure(SIM + SMALL).project, "write_file")
    turn, _ = ask(Says(calls=[read]), Says(calls=[read, write]), Says(calls=[read]), DONE)
    assert [call.tool for call in turn.calls] == ["read_file", "write_file", "read_file"]
    assert "new" in turn.calls[-1].result


@pytest.mark.parametrize("question", ["What did the session 休眠 draw?", "平均電流はいくらですか"])
def test_only_a_chinese_question_asks_for_chinese(ask, question):
    assert "中文" not in last_message(ask(Says(calls=[LOOK]), DONE, question=question)[1][1])


def test_a_small_model_is_asked_once_to_put_its_answer_into_chinese(ask):
    assert ask(DONE, Says("好。"), question="有哪些电表？")[0].answer == "好。"
    assert ask(DONE, DONE, question="有哪些电表？")[0].answer == "Done."


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_files_name_that_is_no_text_does_no_harm(ask, bench):
    (bench.folder / "a\udcff").touch()
    assert ask(DONE)[0].answer == "Done."


def test_a_small_model_that_invents_its_figure_is_sent_back_once(ask):
    invented = Says("It draws 5 mA.")
    turn, requests = ask(invented, invented)
    assert "No tool gave" in last_message(requests[1])
    assert turn.answer == "It draws 5 mA." and "5 mA" in turn.warnings[0]
    assert len(ask(Says("3 mA is 2 mA above 1 mA."), question="Is 3 mA more than 1 mA?")[1]) == 1


@pytest.mark.parametrize(
    ("settings", "is_helped"),
    [("small_model = true", True), ("small_model = false\ncontext_tokens = 16000", False), ("", False)],
)
def test_a_key_forces_the_help_on_or_off(bench, settings, is_helped):
    seen = []
    model = ScriptedModel([("list_meters", {}), lambda results: seen.extend(results) or "Done."])
    Agent(model, config=bench.configure(f"{SIM}[agent]\n{settings}\n").config).ask("Which meters?")
    assert ("data" not in json.loads(seen[0])) == is_helped
