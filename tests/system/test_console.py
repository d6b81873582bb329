"""Terminals, pipes and code pages. `.ci/windows` runs these in code pages 1252 and 936."""

import io
import json
import locale
import subprocess
import sys

import pytest
from support.bench import AMPDIFF, STEADY
from support.systems import WINDOWS, windows_only

from ampdiff.cli import output
from ampdiff.project.checkout.commands import run_command
from ampdiff.system.console import decoded

#: In GBK, the last one's bytes are valid UTF-8 too.
REPLIES = {"cp1252": ["réglé à 5 µA"], "cp936": ["已进入睡眠", "模式"]}


def printed_by(script, folder, **options):
    command = [sys.executable, "-S", "-c", script]
    return run_command(
        command, folder=folder, project_root=folder, log=folder / "log", timeout_s=60, **options
    )


@pytest.fixture(params=REPLIES)
def code_page(request, monkeypatch):
    """Windows' own is used as it is. Elsewhere one is made up."""
    if not WINDOWS:
        monkeypatch.setattr(locale, "getencoding", lambda: request.param)
    elif locale.getencoding() != request.param:
        pytest.skip("Windows is in another code page")
    return request.param


def test_a_commands_output_is_read_in_the_code_page(code_page, tmp_path):
    for reply in REPLIES[code_page]:
        script = f"import sys; sys.stdout.buffer.write({reply.encode(code_page)!r})"
        assert printed_by(script, tmp_path, expected=reply) == reply


def test_each_line_may_have_its_own_encoding(code_page):
    reply = REPLIES[code_page][0]
    assert decoded("5 µA ✓\n".encode() + reply.encode(code_page)) == f"5 µA ✓\n{reply}"


def test_a_python_script_may_print_any_character(tmp_path):
    assert printed_by(r"print('5 \xb5A \u2713')", tmp_path).strip() == "5 µA ✓"


def test_piped_json_reads_the_same_in_any_code_page(bench):
    bench.configure(STEADY.replace("MCU rail", "主电源 µ"))
    printed = subprocess.check_output([*AMPDIFF, "--json", "meters"], cwd=bench.folder)
    for code_page in REPLIES:
        assert json.loads(printed.decode(code_page))["data"]["meters"][0]["description"] == "主电源 µ"


@windows_only
def test_nul_is_not_a_terminal(bench):
    done = bench.configure(STEADY + "max_voltage_v = 3.6\n").run(
        "supply", "main", "--on", "--voltage", "3", stdin=subprocess.DEVNULL
    )
    assert "no terminal to ask at" in done.stderr
    assert "[y/N]" not in done.stderr


def test_the_end_of_input_at_a_question_is_a_no(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr(output.options, "yes", False)
    assert output.confirm("Power the target?") is False
