import json
import signal
import subprocess
import sys

import pytest
from support.bench import AMPDIFF, SIM, STEADY, is_alive, until

import ampdiff
from ampdiff.core.quantities import typed_quantity


def test_exit_codes_follow_the_status(bench):
    bench.configure(STEADY + "max_voltage_v = 3.6\n" + SIM.replace("main", "dead") + 'fault = "unplugged"\n')
    cases = [
        (0, "ok", ["meters"]),
        (2, "error", ["read", "--no-such-flag"]),
        (2, "error", ["call", "list_meters", "--args", "{"]),
        (2, "error", ["meters", "--config", "missing.toml"]),
        (3, "unavailable", ["read", "dead"]),
        (4, "denied", ["supply", "main", "--off"]),
    ]
    for code, status, arguments in cases:
        done = bench.run(*arguments, "--json")
        assert (done.returncode, json.loads(done.stdout)["status"], done.stderr) == (code, status, "")


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("3.3", "V", 3.3),
        ("3.3v", "V", 3.3),
        ("3300 mV", "V", 3.3),
        ("100mA", "A", 0.1),
        ("1e2 khz", "Hz", 1e5),
    ],
)
def test_a_quantity_may_be_typed_with_its_unit(text, unit, value):
    assert typed_quantity(text, unit) == value


def test_a_rate_in_mhz_is_not_taken_for_millihertz():
    assert (typed_quantity("1MHz", "Hz"), typed_quantity("10khz", "Hz")) == (1e6, 1e4)
    with pytest.raises(ampdiff.InputError):
        typed_quantity("1mhz", "Hz")


@pytest.mark.parametrize("text", ["3,3", "5 mA", "nan", "-1", ""])
def test_anything_else_is_no_voltage(text):
    with pytest.raises(ampdiff.InputError, match="not a quantity in V"):
        typed_quantity(text, "V")


def test_a_person_is_told_of_flags_and_commands_rather_than_tools(bench):
    bench.configure(SIM + "max_voltage_v = 3.3\n")
    supply = ["supply", "main", "--on", "--voltage", "3300mV", "--current-limit", "100mA"]
    assert "pass --yes, or run `ampdiff allow set_power_supply`" in bench.run(*supply).stderr
    until(lambda: "on at 3.3 V, limited to 100 mA" in bench.run(*supply, "--yes").stdout)
    until(lambda: "Use `ampdiff read --window 10s`." in bench.run("read").stdout)
    assert "(off). See `ampdiff mark --help`." in bench.run("mark", "radio", "off").stderr
    assert "needs a path" in bench.json("read", "--config")["summary"]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("", "Add a table such as"),
        ('[meters]\ndriver = "sim"', "a table with its name"),
        ("[meters.main]\ndriver = sim", "needs quotes"),
        (SIM + '[budgets]\nmean_current = "5 uA"', "double brackets"),
    ],
)
def test_a_slip_in_the_configuration_gets_its_own_advice(bench, text, advice):
    with pytest.raises(ampdiff.InputError, match=advice):
        ampdiff.Bench(bench.configure(text).config).read()


def test_help_loads_nothing_heavy():
    code = "import sys\nfrom ampdiff.cli.run import load_commands\nload_commands()\nprint(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"numpy", "pydantic", "mcp", "rich", "pyarrow"}


def test_a_command_is_logged_for_as_long_as_it_runs(bench):
    script = "import time; print('--json noise'); time.sleep(1); raise SystemExit(7)"
    done = bench.configure(STEADY).run(
        "--json", "record", "--name", "run", "--", sys.executable, "-c", script
    )
    assert done.returncode == 7
    data = json.loads(done.stdout)["data"]
    assert (data["state"], data["exit_code"], data["duration_s"] > 1) == ("complete", 7, True)
    assert data["current_a"]["mean"] == pytest.approx(0.245, rel=0.02)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_a_recording_and_prints_it(bench):
    bench.configure(STEADY)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.default_int_handler)}
    with subprocess.Popen(
        [*AMPDIFF, "record", "--json"], cwd=bench.folder, **pipes, **interruptible
    ) as process:
        assert "Logging" in process.stderr.readline()
        bench.wait_logged(bench.project.store.sessions()[0].id, 1)
        process.send_signal(signal.SIGINT)
        assert json.loads(process.stdout.read())["data"]["state"] == "complete"
    assert process.returncode == 0


def test_the_read_command_waits_for_its_window(bench):
    assert bench.configure(STEADY).json("read", "--window", "10s")["data"]["duration_s"] == pytest.approx(10)


def test_release_and_delete_spare_a_running_session(bench):
    session = bench.configure(STEADY).ok("start_power_logging")["session"]
    pid = bench.pid()
    assert bench.json("delete", session)["status"] == "error"
    assert bench.json("release")["status"] == "denied"
    assert bench.json("release", "--yes")["data"]["released"] == ["main"]
    until(lambda: not is_alive(pid))
    assert bench.session(session).state == "complete"
    assert bench.json("delete", session)["status"] == "ok"
    assert list((bench.folder / ".ampdiff/sessions").iterdir()) == []


def test_text_cannot_steer_the_terminal(bench):
    printed = bench.configure(SIM.replace("MCU", r"\u001b[2J\u009b")).run("meters").stdout
    assert "rail" in printed and "\x1b" not in printed and "\x9b" not in printed


def test_the_python_api_records_and_raises(bench):
    api = ampdiff.Bench(bench.configure(STEADY).config)
    assert api.record(duration="1s", name="first").data["charge_c"] == pytest.approx(0.245, rel=0.02)
    assert api.analyze("first", end_s=0.5).data["samples"] == 500
    with pytest.raises(ampdiff.InputError, match="first"):
        api.analyze("second")
    assert api.release().data["released"] == ["main"]
