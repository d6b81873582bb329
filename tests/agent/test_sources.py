"""A request that names a saved session is answered from it, or the result says what was read instead."""

import pytest
from support.bench import SIM
from support.model_server import FORMATS, ModelServer, Says
from support.stored import store_board

from ampdiff import Agent, ScriptedModel

SMALL = "[agent]\nsmall_model = true\n"
MODEM = '[meters.modem]\ndriver = "sim"\n'
LIVE_TOOLS = {"read_power_now", "read_power_stats", "read_power_main", "read_power_modem"}
LIVE = ("read_power_now", {"meter": "main"})
UNREAD = "The request names these saved sessions, which were not read: rev-a."


def analyze(session):
    return "analyze_power_session", {"session": session}


class Watched(ScriptedModel):
    def __init__(self, moves):
        super().__init__(moves)
        self.prompts = []

    def _reply(self, prompt, *others):
        self.prompts.append(prompt)
        return super()._reply(prompt, *others)


@pytest.fixture
def ask(bench):
    def run(question, *moves, sessions=("rev-a",), settings=SMALL, resume=None):
        configured = bench.configure(SIM + MODEM + settings)
        for name in sessions:
            store_board(configured.project, name, duration_s=1)
        model = Watched(moves)
        answered = Agent(model, config=configured.config).ask(question, resume=resume)
        assert answered.stop_reason == "answered"
        answered.warnings[:] = [each for each in answered.warnings if "saved sessions" in each]
        return answered, model.prompts

    return run


@pytest.mark.parametrize(
    ("name", "question"),
    [
        ("rev-a", "Is Rev-A's floor low?"),
        ("旧固件", "旧固件的电流是多少？"),
        ("cold run 2", "Show cold run 2."),
    ],
)
def test_live_meters_are_barred_until_the_named_session_is_read(ask, name, question):
    missing = analyze("other")
    _, prompts = ask(question, missing, analyze(name), LIVE, "Done.", sessions=[name])
    assert [prompt.barred for prompt in prompts] == [LIVE_TOOLS, LIVE_TOOLS, set(), set()]
    assert "start_power_logging" in [tool["name"] for tool in prompts[0].allowed_tools]


@pytest.mark.parametrize(
    ("name", "question"),
    [
        ("rev-a", "Does modem draw more now than in rev-a?"),
        ("rev-a", "Open rev-a.txt and rev-ab."),
        ("sleep", "What is the sleep current?"),
        ("main", "What does main draw?"),
        ("30", "Average the last 30 seconds."),
    ],
)
def test_a_named_meter_or_an_everyday_word_bars_nothing(ask, name, question):
    assert not ask(question, "Done.", sessions=[name])[1][0].barred


@pytest.mark.parametrize("wire", FORMATS)
def test_the_server_is_told_which_calls_are_allowed(bench, wire):
    configured = bench.configure(SIM + SMALL)
    store_board(configured.project, "rev-a", duration_s=1)
    with ModelServer(Says(calls=[analyze("rev-a")]), Says("Done.")) as server:
        Agent(f"{FORMATS[wire]}:local", config=configured.config, base_url=server.url).ask("Show rev-a.")
    first, second = server.requests
    allowed = str(first.get("response_format") or first["tools"])
    assert "'read_power_stats'" not in allowed and "'analyze_power_session'" in allowed
    assert "'read_power_stats'" in str(second["tools"])
    assert (first["tools"] == second["tools"]) == (wire == "chat")


def test_an_answer_from_a_live_meter_is_sent_back_once(ask):
    run, prompts = ask("Show rev-a.", LIVE, "Live.", analyze("rev-a"), "Saved.")
    assert prompts[2].must_call and (run.answer, run.warnings) == ("Saved.", [])
    run, prompts = ask("Show main in rev-a.", LIVE, "Live.", "Still live.")
    assert not prompts[2].must_call and run.answer == "Still live." and UNREAD in run.warnings[0]


def test_an_everyday_word_only_brings_a_warning(ask):
    run, _ = ask("What is the sleep current?", LIVE, "Live.", sessions=["sleep"])
    assert "not read: sleep." in run.warnings[0]


def test_a_word_that_was_taken_for_a_session_is_pointed_out(ask):
    moves = ("What does the gadget draw?", analyze("gadget"), "Saved.")
    assert "also name saved sessions: gadget." in ask(*moves, sessions=["gadget"])[0].warnings[0]
    assert not ask(*moves, sessions=[], settings="")[0].warnings


@pytest.mark.parametrize(
    ("call", "read"),
    [
        (("read_power_modem", {}), "read these live meters: modem."),
        (analyze("last"), "read these sessions or files: last."),
        (("start_power_logging", {"meter": "main", "name": "rev-a", "duration": "0.2s"}), "new recording."),
    ],
)
def test_any_models_result_says_what_was_read_instead(ask, call, read):
    run, prompts = ask("Look at rev-a.", call, "Done.", sessions=["rev-a", "rev-b"], settings="")
    (warning,) = run.warnings
    assert warning.startswith(UNREAD) and warning.endswith(read) and not prompts[0].barred


@pytest.mark.parametrize(
    "call",
    [
        analyze("rev-a@0s..0.5s"),
        ("compare_power_sessions", {"baseline": ["previous"], "candidate": ["last"]}),
        ("list_power_sessions", {}),
    ],
)
def test_a_session_counts_as_read_however_it_was_reached(ask, call):
    assert not ask("Is rev-a as now?", call, LIVE, "Done.", sessions=["rev-a", "rev-b"])[0].warnings


def test_a_later_answer_with_no_call_rests_on_the_earlier_ones(ask):
    ask("What is drawn now?", LIVE, "Live.")
    assert UNREAD in ask("And in rev-a?", "The same.", sessions=[], resume="last")[0].warnings[0]
