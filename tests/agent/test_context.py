import json
from itertools import pairwise

from support.model_server import ModelServer, Says

from ampdiff import Agent, ScriptedModel, tool
from ampdiff.agent import context
from ampdiff.agent.transcript import load_transcript
from ampdiff.drivers.sim import Board, Simulation
from ampdiff.store.sessions import Manifest, Rail, new_id
from ampdiff.store.writer import StreamWriter

GOAL = "Why did the sleep current rise?"


def save_session(project, name, board):
    simulation = Simulation(board, rate_hz=2000)
    with project.store.draft(session := new_id()) as folder:
        writer = StreamWriter(folder / "main", simulation.info)
        for block in simulation.blocks(12):
            writer.append(block)
        writer.close()
        Manifest(rails=[Rail(name="main")], name=name).save(folder)
    return session


def investigation(bench):
    """29 steps: each of seven builds is analyzed, compared and looked at closely, and its source is read."""
    sessions = [save_session(bench.project, f"v{n}", Board(sleep_current_a=5e-6 * (n + 1))) for n in range(8)]
    moves = [("analyze_power_session", {"session": "v0"})]
    for n in range(1, 8):
        source = "".join(f"    configure_peripheral({pin}, MODE_{n});\n" for pin in range(60))
        (bench.folder / f"v{n}.c").write_text(source, encoding="utf-8")
        moves += [
            ("analyze_power_session", {"session": f"v{n}"}),
            ("compare_power_sessions", {"baseline": [f"v{n - 1}"], "candidate": [f"v{n}"]}),
            ("analyze_power_session", {"session": f"v{n}", "start_s": 4}),
            ("read_file", {"file_path": f"v{n}.c"}),
        ]
    return sessions[0], moves


def test_compaction_halves_a_long_investigation_and_keeps_its_start(bench, monkeypatch):
    first, moves = investigation(bench.configure('[meters.main]\ndriver = "sim"\n'))
    limits = {"config": bench.config, "max_steps": 30, "max_tokens": 10**7, "max_cost_usd": 100}
    with ModelServer(
        *(Says(calls=[move], usage=None) for move in moves), Says("Done.", usage=None)
    ) as server:
        run = Agent("openai:local", base_url=server.url, **limits).ask(GOAL)
    assert (run.stop_reason, run.steps) == ("answered", 30)
    assert {call.status for call in load_transcript(run.transcript).turns[0].calls} == {"ok"}
    conversations = [request["messages"] for request in server.requests]
    for messages in conversations:
        assert messages[:2] == conversations[0] and messages[1]["content"].endswith(GOAL)
        made = [call["id"] for message in messages for call in message.get("tool_calls", ())]
        assert made == [message["tool_call_id"] for message in messages if message["role"] == "tool"]
    oldest = conversations[-1][3]["content"]
    assert first in oldest and "averaged 151" in oldest and "sleep 5.0" in oldest and len(oldest) < 200
    # Once shortened, a result never changes again.
    assert all(len({json.dumps(m[n]) for m in conversations if len(m) > n}) <= 2 for n in range(60))
    # So after the first compaction, a request differs from the one before only in its last few steps.
    assert all(new[: len(old) - 8] == old[:-8] for old, new in pairwise(conversations[9:]))

    monkeypatch.setattr(context, "compact", lambda turns: 0)
    uncompacted = Agent(ScriptedModel([*moves, "Done."]), **limits).ask(GOAL)
    print(f"{run.usage.input_tokens} of {uncompacted.usage.input_tokens} input tokens")
    assert run.usage.input_tokens <= uncompacted.usage.input_tokens / 2


def test_a_small_context_is_kept_to_over_a_long_chat(bench):
    bench.configure("[agent]\ncontext_tokens = 4096\n")
    (bench.folder / "a.txt").write_text("many words\n" * 150, encoding="utf-8")
    transcript = None
    for number in range(12):
        model = ScriptedModel([("read_file", {"file_path": "a.txt"}), lambda results: results[-1][:600]])
        run = Agent(model, config=bench.config).ask(f"Question {number}", resume=transcript)
        transcript = run.transcript
        assert "many words" in run.answer
    turns = load_transcript(transcript).turns
    assert max(step.usage.input_tokens for turn in turns for step in turn.steps) < 4096
    history = context.history(turns)
    questions = [entry.rpartition("Request: ")[2] for entry in history if isinstance(entry, str)]
    assert questions[0] == "Question 0" and "Question 11" in questions and "Question 1" not in questions


def test_a_huge_result_is_cut(bench):
    @tool(effect="read")
    def dump():
        """Far too much."""
        return {"samples": list(range(100_000))}

    model = ScriptedModel([("dump", {}), lambda results: results[0]])
    answer = Agent(model, config=bench.configure("").config, tools=[dump]).ask("Dump it.").answer
    assert len(answer) < 17_000 and "too long" in json.loads(answer)["summary"]
