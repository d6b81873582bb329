"""`ask`, `chat` and `transcript`, as a user runs them."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.bench import AMPDIFF
from support.model_server import ModelServer, Says

from ampdiff import Agent, InputError, Result, ScriptedModel, tool
from ampdiff.agent.page import transcript_page
from ampdiff.agent.transcript import find_transcript, list_transcripts, load_transcript
from ampdiff.text.reply import reply_to

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs ptys and signals")
WITH_SCRIPT = '[device]\nflash = ["sh", "flash.sh"]\n'


def writes(*names):
    return Says(calls=[("write_file", {"file_path": name, "content": "text\n"}) for name in names])


def model_flags(server):
    return ["--model", "openai:local", "--base-url", server.url]


def test_without_a_model_it_says_how_to_set_one(bench):
    done = bench.run("ask", "What does it draw?")
    assert done.returncode == 2 and "--model openai:NAME" in done.stderr and "[agent]" in done.stderr


def test_a_guard_still_fills_the_data_and_yes_does_not_cover_scripts(bench):
    bench.configure(WITH_SCRIPT)
    with ModelServer(writes("a.txt", "flash.sh")) as server:
        done = bench.run("ask", "Write.", *model_flags(server), "--max-steps", 1, "--yes", "--json")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["status"], answer["error"]["code"]) == (2, "error", "max_steps")
    data = answer["data"]
    assert (data["stop_reason"], data["steps"], data["usage"]["input_tokens"]) == ("max_steps", 1, 1000)
    assert "Wrote 1 line to a.txt" in data["answer"] and Path(data["transcript"]).is_file()
    assert not (bench.folder / "flash.sh").exists()


@posix_only
def test_the_answer_streams_and_ctrl_c_leaves_a_chat_to_resume(bench):
    bench.configure("")
    with ModelServer(writes("a.txt"), Says("Half\x1b and the rest", stalls=True), Says("Resumed.")) as server:
        command = [*AMPDIFF, "ask", "First question", *model_flags(server)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(
            command,
            cwd=bench.folder,
            encoding="utf-8",
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **pipes,
        ) as asking:
            assert asking.stdout.read(5) == "Half\ufffd"
            asking.send_signal(signal.SIGINT)
            _, steps = asking.communicate(timeout=60)
        assert asking.returncode == 2 and "Traceback" not in steps
        assert all(text in steps for text in ("→ write_file(", "← denied", "(interrupted)", "chat --resume"))
        done = bench.run("chat", "--resume", "last", *model_flags(server), input="Two\n\nThree\n", stdin=None)
    assert (done.returncode, done.stdout) == (0, "Resumed.\nResumed.\n")
    assert [turn.question for turn in find_transcript(bench.project, "last").turns][1:] == ["Two", "Three"]
    assert all(text in json.dumps(server.requests[-1]) for text in ("First question", "denied", "Two"))


@posix_only
def test_a_terminal_offers_yes_no_and_always(bench):
    bench.configure(WITH_SCRIPT)
    names = ["yes.txt", "no.txt", "always.txt", "unasked.txt", "flash.sh"]
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"y\nwhat\nno\na\na\nn\n")
    with ModelServer(writes(*names), Says("Done.")) as server:
        done = bench.run("ask", "Write.", *model_flags(server), stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert done.stdout == "Done.\n"
    assert [name for name in names if (bench.folder / name).exists()] == [
        "yes.txt",
        "always.txt",
        "unasked.txt",
    ]
    assert "+++ no.txt\n@@ -0,0 +1 @@\n+text\n" in done.stderr and "Write unasked.txt?" not in done.stderr
    assert done.stderr.count("[y]es, [n]o: ") == 2


def test_the_page_shows_steps_repeats_and_guards_as_text(bench):
    @tool(effect="read")
    def draw():
        """Make a picture."""
        return Result("<script>alert(1)</script>", warnings=["<b>careful</b>"], image=b"PNG")

    model = ScriptedModel(["", *[("draw", {})] * 3])
    run = Agent(model, config=bench.configure("").config, tools=[draw]).ask("<i>功耗</i>?")
    written = bench.json("transcript", "-o", "page.html")["data"]
    page = (bench.folder / "page.html").read_text(encoding="utf-8")
    assert written["transcript"] == run.transcript.stem
    assert page == transcript_page(load_transcript(run.transcript))
    assert not any(tag in page for tag in ("<script", "<i>", "<b>careful"))
    assert page.count(">repeat<") == 2 and page.count("base64,UE5H") == 3
    assert page.replace("</span>", "").count("tokens in") == 5
    assert all(text in page for text in ("功耗", "Guard: circuit_breaker", "The reply was empty", "$0.0000"))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("{", "damaged"),
        ("[]", "damaged"),
        ('{"format": 1, "turns": [3]}', "damaged"),
        ('{"format": 2}', "newer"),
    ],
)
def test_a_bad_transcript_is_named_and_hides_no_other(bench, content, said):
    run = Agent(ScriptedModel(["Yes."]), config=bench.configure("").config).ask("Fine?")
    run.transcript.with_name("bad.json").write_text(content, encoding="utf-8")
    with pytest.raises(InputError, match=said):
        find_transcript(bench.project, "bad")
    with pytest.raises(InputError, match="no transcript 'other'"):
        find_transcript(bench.project, "other")
    (row,) = reply_to(list_transcripts(bench.project, 50)).data["transcripts"]
    assert (row["transcript"], row["question"], row["stop_reason"]) == (
        run.transcript.stem,
        "Fine?",
        "answered",
    )
