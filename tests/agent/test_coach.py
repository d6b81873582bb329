"""What a model is told besides the question, and the extra help that a small one gets."""

import json
import re
import sys
from pathlib import Path

import pytest
from support.answers import allow_tools
from support.bench import SIM
from support.model_server import FORMATS, Fails, ModelServer, Says
from support.stored import store_board

from ampdiff import Agent, ScriptedModel
from ampdiff.agent.figures import unsupported
from ampdiff.agent.transcript import load_transcript

SMALL = "[agent]\ncontext_tokens = 8192\n"
MODEM = '[meters.modem]\ndriver = "sim"\n'
LOOK = ("list_meters", {})
DONE = Says("Done.")


@pytest.fixture
def ask(bench):
    def run(*replies, config=SIM + SMALL, question="Which meters?", wire="chat", resume=None):
        with ModelServer(*replies) as server:
            agent = Agent(
                f"{FORMATS[wire]}:local", config=bench.configure(config).config, base_url=server.url
            )
            answered = agent.ask(question, resume=resume)
        return load_transcript(answered.transcript).turns[-1], server.requests

    return run


def last_message(request):
    return request["messages"][-1]["content"]


def offered(request):
    return {tool["function"]["name"]: tool["function"]["parameters"] for tool in request["tools"]}


def requires_call(request):
    choice = request["tool_choice"]
    is_chosen = choice == "required" or (isinstance(choice, dict) and choice["type"] == "any")
    return is_chosen or "response_format" in request


def written(tool, **arguments):
    return json.dumps({"name": tool, "arguments": arguments})


def test_the_question_follows_the_names_on_the_bench(ask, bench):
    store_board(bench.configure(SIM).project, 'say "before"', duration_s=1)
    for name in ("notes.txt", ".env", "keys.env", *(f"z{number}" for number in range(10))):
        (bench.folder / name).touch()
    turn, (request,) = ask(DONE, config=SIM)
    told = last_message(request)
    assert '"main" (MCU rail)' in told and r'"say \"before\""' in told and '"notes.txt"' in told
    assert "and 3 more" in told and "env" not in told and "ampdiff.toml" not in told
    assert told.endswith("Request: Which meters?") and turn.question == "Which meters?"


def test_the_sessions_and_files_that_a_question_names_are_pointed_out(ask, bench):
    for name in ("rev", "rev-a"):
        store_board(bench.configure(SIM).project, name, duration_s=1)
    (bench.folder / "src").mkdir()
    (bench.folder / "limits.md").touch()
    turn, _ = ask(DONE, config=SIM, question="比较rev-a和limits.md, then other.md and src/main.c.")
    assert 'names saved sessions: "rev-a".' in turn.preface
    assert re.search(r'names files: "limits.md"\W+(and )?"src/main.c"\.', turn.preface)
    assert "The request names" not in ask(DONE, config=SIM)[0].preface


def test_a_folder_that_is_no_project_is_not_listed(monkeypatch):
    (Path.home() / "diary.txt").touch()
    monkeypatch.chdir(Path.home())
    with ModelServer(DONE) as server:
        Agent("openai:local", base_url=server.url).ask("Hello")
    assert last_message(server.requests[0]) == "Hello"


@pytest.mark.parametrize(("config", "is_shown"), [(SIM, True), (SIM + SMALL, False)])
def test_only_a_small_model_is_spared_the_rare_options(ask, config, is_shown):
    tools = offered(ask(DONE, config=config)[1][0])
    assert ("meter" in tools["analyze_power_session"]["properties"]) == is_shown
    assert "mode" not in tools["measure_power_change"]["properties"]


@pytest.mark.parametrize(
    ("tool", "option"),
    [
        ("analyze_power_session", "between"),
        ("estimate_battery_life", "what_if"),
        ("inspect_power_wakes", "at"),
        ("read_power_trace", "match"),
    ],
)
def test_a_small_model_can_ask_about_stretches_suppositions_wakes_and_the_log(ask, tool, option):
    options = offered(ask(DONE)[1][0])[tool]["properties"]
    assert option in options and "@40s..70s" in options["session"]["description"]


@pytest.mark.parametrize(
    ("config", "required"), [(SIM + MODEM + SMALL, ["meter"]), (SIM + MODEM, []), (SIM + SMALL, [])]
)
def test_a_small_model_has_to_name_one_of_several_meters(ask, config, required):
    schema = offered(ask(DONE, config=config)[1][0])["read_power_stats"]
    assert schema.get("required", []) == required
    assert ("omit" in schema["properties"]["meter"]["description"]) == (not required)


@pytest.mark.parametrize("wire", FORMATS)
def test_only_a_small_model_has_to_open_with_a_call(ask, wire):
    turn, requests = ask(Says(calls=[LOOK]), DONE, wire=wire)
    assert [requires_call(request) for request in requests] == [True, False] and turn.answer == "Done."
    assert not requires_call(ask(DONE, wire=wire, resume="last")[1][0])
    assert not requires_call(ask(DONE, wire=wire, config=SIM)[1][0])


def test_text_that_runs_on_where_a_call_is_required_is_abandoned(ask):
    endless = Says("Happy to help. " * 40, stalls=True)
    turn, requests = ask(endless, Says("Try list_files."), endless, DONE)
    assert [requires_call(request) for request in requests] == [True, False, True, False]
    assert "no other text" in last_message(requests[0]) and "no tool call" in last_message(requests[1])
    assert turn.answer == "Done." and turn.steps[0].usage.output_tokens > 0
    thinks = Says(calls=[LOOK], reasoning="Let me think. " * 40)
    assert len(ask(thinks, DONE)[0].calls) == 1


def test_a_chat_server_is_given_the_schema_of_a_required_call(ask):
    turn, (first, second) = ask(Says(written("list_meters")), DONE)
    calls = [each["properties"] for each in first["response_format"]["json_schema"]["schema"]["anyOf"]]
    assert {call["name"]["const"]: call["arguments"]["properties"] for call in calls} == {
        name: schema["properties"] for name, schema in offered(first).items()
    }
    assert first["tool_choice"] == "auto" and first["tools"] == second["tools"]
    assert [call.status for call in turn.calls] == ["ok"] and not turn.usage.estimated
    assert second["messages"][2]["tool_calls"][0]["function"]["name"] == "list_meters"


def test_a_means_of_requiring_a_call_is_dropped_once_the_server_refuses_it(ask):
    no_schema = Fails(400, {"message": "anyOf is not allowed here"})
    no_choice = Fails(400, {"message": "This model does not support this tool_choice"})
    turn, requests = ask(no_schema, no_choice, Says("Try list_files."), DONE)
    assert ["response_format" in request for request in requests] == [True, False, False, False]
    assert [requires_call(request) for request in requests] == [True, True, False, False]
    assert turn.answer == "Done."
    turn, requests = ask(no_choice)
    assert (turn.stop_reason, len(requests)) == ("model_error", 3)


def test_a_call_that_runs_on_as_text_is_taken_without_waiting_for_the_end(ask):
    turn, _ = ask(Says(written("list_meters") + " This call lists them." * 40, stalls=True), DONE)
    assert [call.status for call in turn.calls] == ["ok"] and not turn.steps[0].guards


def test_a_long_call_is_not_taken_for_text_that_runs_on(ask):
    turn, _ = ask(Says(written("write_file", file_path="a", content="word " * 200)), DONE)
    assert [call.status for call in turn.calls] == ["denied"]


def test_a_small_models_blank_options_are_left_out_only_where_it_reads(ask, bench):
    store_board(bench.configure(SIM).project, "before", duration_s=1)
    blanks = ("analyze_power_session", {"session": "before", "start_s": 0, "end_s": 0, "between": []})
    (call,) = ask(Says(calls=[blanks]), DONE)[0].calls
    assert (call.arguments, call.status) == ({"session": "before"}, "ok")
    assert ask(Says(calls=[blanks]), DONE, config=SIM)[0].calls[0].status == "error"
    supply = ("set_power_supply", {"on": True, "voltage_v": 0})
    assert ask(Says(calls=[supply]), DONE)[0].calls[0].arguments == supply[1]


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (LOOK, "If you have the answer"),
        (("read_file", {"file_path": "missing"}), "Correct it"),
        (("write_file", {"file_path": "a", "content": ""}), "Say what happened"),
    ],
)
def test_a_small_model_is_reminded_of_the_request_after_a_result(ask, call, advice):
    _, requests = ask(Says(calls=[call]), Says("好。"), question="有哪些电表？")
    told = next(each["content"] for each in requests[1]["messages"][3:] if each["role"] == "user")
    assert told.startswith("Request: 有哪些电表？\n") and advice in told
    assert ask(Says(calls=[call]), DONE, config=SIM)[1][1]["messages"][-1]["role"] == "tool"


def test_a_small_model_has_to_correct_its_first_failed_read_but_no_failed_change(ask, bench):
    reads = [Says(calls=[("read_file", {"file_path": name})]) for name in "ab"]
    assert [requires_call(request) for request in ask(*reads, DONE)[1]] == [True, True, False]
    allow_tools(bench.configure(SIM + SMALL).project, "edit_file")
    edit = ("edit_file", {"file_path": "a", "old_text": "x", "new_text": "y"})
    turn, requests = ask(Says(calls=[edit]), DONE)
    assert turn.calls[0].status == "error" and not requires_call(requests[1])


def test_only_a_small_model_is_held_to_one_call_a_step(ask):
    assert ask(DONE)[1][0]["parallel_tool_calls"] is False
    assert "parallel_tool_calls" not in ask(DONE, config=SIM)[1][0]


@pytest.mark.parametrize(
    "text", ["Next comes `list_files`.", "接下来调用list_files。", '{"name": "list_files"}']
)
def test_a_small_model_that_only_names_a_tool_has_to_call_one_once(ask, text):
    turn, requests = ask(Says(calls=[LOOK]), Says(text))
    assert [requires_call(request) for request in requests] == [True, False, True] and turn.answer == text
    assert len(ask(Says(text), config=SIM)[1]) == 1
    assert len(ask(Says(text), question="What does list_files do?")[1]) == 1
    assert len(ask(Says(calls=[("list_files", {})]), Says(text))[1]) == 2


def test_a_small_model_must_ask_twice_to_repeat_a_call(ask):
    turn, requests = ask(*[Says(calls=[LOOK])] * 3, DONE)
    assert [len(step.calls) for step in turn.steps] == [1, 0, 1, 0]
    assert "done already" in last_message(requests[2]) and turn.answer == "Done."


def test_a_call_is_no_repeat_after_a_change(ask, bench):
    read, write = ("read_file", {"file_path": "a"}), ("write_file", {"file_path": "a", "content": "new"})
    (bench.folder / "a").touch()
    allow_tools(bench.configure(SIM + SMALL).project, "write_file")
    turn, _ = ask(Says(calls=[read]), Says(calls=[write]), Says(calls=[read]), DONE)
    assert [call.tool for call in turn.calls] == ["read_file", "write_file", "read_file"]
    assert "new" in turn.calls[-1].result


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_files_name_that_is_no_text_does_no_harm(ask, bench):
    (bench.folder / "a\udcff").touch()
    assert ask(DONE)[0].answer == "Done."


def test_a_small_model_that_invents_its_figure_is_sent_back_once(ask):
    invented = Says("It draws 5 mA.")
    turn, requests = ask(invented, invented)
    assert "No tool gave" in json.dumps(requests[1]) and requires_call(requests[1])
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


def test_a_battery_life_needs_a_source_in_any_unit():
    source = "CR2032: about 137 days (120 to 150 days)."
    assert unsupported("At least 120 days, or about 4.5 months. 2026年", [source]) == []
    assert unsupported("3 days, 或 730 天", [source]) == ["3 days", "730 天"]


def test_a_constant_in_the_firmware_supports_a_figure():
    source = "#define ADV_INTERVAL_MS 500"
    assert unsupported("Every 500 milliseconds, not 250 ms.", [source]) == ["250 ms"]
