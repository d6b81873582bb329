"""A project that came from a stranger does nothing until it is trusted."""

import json
import os
import subprocess
import sys

import pytest
from mcp.types import ElicitResult
from support.bench import AMPDIFF, STEADY, answered, until
from support.http_meter import HttpMeter
from support.scpi import Instrument
from support.stored import store_board

import ampdiff
from ampdiff.core.errors import DeniedError
from ampdiff.core.grants import is_trusted
from ampdiff.recorder.admission import admit
from ampdiff.recorder.client import MeterLink
from ampdiff.recorder.control import Control

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links and ptys")
SECRET = "made-up-secret-123"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("BENCH_SECRET", SECRET)
    with HttpMeter() as meter:
        yield meter


def plug(url, more='token_env = "BENCH_SECRET"', profile="realtime"):
    return f'[meters.main]\ndriver = "http"\nprofile = "{profile}"\nurl = "{url}"\n{more}\n'


def supply(more, resource="TCPIP::127.0.0.1::1::SOCKET"):
    table = f'[meters.main]\ndriver = "scpi"\nprofile = "rigol-dp800"\nresource = "{resource}"\n'
    return f"{table}max_voltage_v = 3.6\n{more}\n"


def refusal(answer):
    return answer["status"], (answer["error"] or {}).get("code")


UNTRUSTED = ("denied", "untrusted")


def test_a_secret_is_sent_only_while_its_keys_are_those_that_were_trusted(bench, server):
    bench.configure(plug(server.url), trusted=False)
    assert refusal(bench.json("read")) == UNTRUSTED
    assert refusal(bench.json("doctor", "--save", "dialogue.json")) == UNTRUSTED
    assert refusal(bench.json("trust")) == UNTRUSTED
    with pytest.raises(DeniedError, match="ampdiff trust"):
        ampdiff.Bench(bench.config).read()
    assert server.requests == []

    assert "BENCH_SECRET" in bench.json("trust", "--yes")["summary"]
    bench.configure(plug(server.url) + 'description = "renamed"\n', trusted=False).ok("read_power_now")
    assert server.requests[0].headers["Authorization"] == f"Bearer {SECRET}"
    with HttpMeter() as other:
        assert refusal(bench.configure(plug(other.url), trusted=False).call("read_power_now")) == UNTRUSTED
        assert other.requests == []

    bench.configure(plug(server.url), trusted=False)
    assert bench.json("trust", "--revoke")["data"]["trusted"] is False
    assert bench.project.recorders() == []
    assert refusal(bench.call("read_power_now")) == UNTRUSTED


def test_trust_lapses_when_another_certificate_is_pinned(bench):
    def pinned(digit):
        return plug("https://127.0.0.1:1") + f'cert_sha256 = "{digit * 64}"\n'

    bench.configure(pinned("a")).project.admit_meters()
    with pytest.raises(DeniedError, match="not trusted"):
        bench.configure(pinned("b"), trusted=False).project.admit_meters()


#: Runs the command line with one USB device, whose driver has `init` write a key that needs trust.
WITH_A_LOCKED_METER = """
import ampdiff, serial.tools.list_ports as ports
from ampdiff.cli import main
from ampdiff.drivers.catalog import BUILT_IN
from serial.tools.list_ports_common import ListPortInfo

class Locked(ampdiff.Driver):
    class Settings(ampdiff.MeterSettings):
        port: str
        token_env: str = "BENCH_SECRET"

    usb_models = (ampdiff.UsbModel(name="Locked", usb_id=(1, 2)),)

    def open(self): ...
    def read(self, timeout_s): ...
    def close(self): ...

port = ListPortInfo("made-up", skip_link_detection=True)
port.vid, port.pid = 1, 2
ports.comports = lambda: [port]
BUILT_IN["locked"] = "__main__:Locked"
main()
"""


def test_init_trusts_what_it_writes(bench, home):
    def status(command):
        words = [sys.executable, "-c", WITH_A_LOCKED_METER, command]
        return subprocess.run(words, cwd=bench.folder, stdin=subprocess.DEVNULL, timeout=60).returncode

    assert (status("init"), status("trust")) == (0, 0)
    (record,) = (home / ".ampdiff" / "trusted").iterdir()
    assert len(json.loads(record.read_bytes())["seals"]) == 1


def test_yes_trusts_for_one_run(bench, server):
    bench.configure(plug(server.url), trusted=False)
    until(lambda: bench.json("read", "--yes")["status"] == "ok")
    assert refusal(bench.call("read_power_now")) == UNTRUSTED
    link = MeterLink(bench.project.config.meters["main"], patient=False)
    until(lambda: not link.is_running(), 30)


def test_a_recorder_does_not_take_its_clients_word(bench, server):
    """The file can change between a client's look and the recorder's."""
    bench.configure(plug(server.url), trusted=False)
    command = [sys.executable, "-m", "ampdiff.recorder", str(bench.config), "main=device"]
    assert "not trusted" in subprocess.run(command, capture_output=True, text=True, timeout=60).stderr
    assert (server.requests, Control("device").status()) == ([], None)


def test_built_in_profiles_and_files_need_no_trust(bench, server):
    rest = f'[fleet]\nurl = "{server.url}"\n[files]\nallow = ["~"]\n[device]\non_alert = ["false"]\n'
    bench.configure(plug(server.url, "") + rest, trusted=False).ok("read_power_now")
    (bench.folder / "a.csv").write_text("time (s),current (A)\n0,1\n1,1\n2,1\n")
    bench.ok("analyze_power_session", session=str(bench.folder / "a.csv"))


def test_the_fleet_gets_no_password(bench, server):
    bench.configure(f'{STEADY}[fleet]\nurl = "{server.url}"\npassword_env = "BENCH_SECRET"\n', trusted=False)
    session = store_board(bench.project, "one", duration_s=1).id
    assert refusal(bench.json("check", session)) == UNTRUSTED
    assert refusal(bench.call("measure_power_change")) == UNTRUSTED
    assert refusal(bench.call("query_power_fleet")) == UNTRUSTED
    assert server.requests == []


def test_logging_does_not_start_with_an_untrusted_alert_command(bench):
    command = json.dumps([sys.executable, "-c", "open('ran', 'w')"])
    bench.configure(
        f'{STEADY}[device]\nsettle_s = 0\nmeasure_s = 0.5\non_alert = {command}\n[[budgets]]\nmean_current = "1 nA"\n',
        trusted=False,
    )
    assert refusal(bench.json("record", "--for", "2s")) == UNTRUSTED
    assert bench.project.store.every() == []
    bench.run("record", "--for", "2s", "--yes")
    until((bench.folder / "ran").exists)


def test_the_agent_sends_nothing_to_a_server_that_the_clone_names(bench, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    bench.configure(f'[agent]\nmodel = "openai:m"\nbase_url = "{server.url}/v1"\n', trusted=False)
    assert refusal(bench.json("ask", "Hello?")) == UNTRUSTED
    assert server.requests == []


def test_folders_widen_only_once_trusted(bench, home):
    (home / "notes.txt").write_text("private")
    text = '[files]\nallow = ["~"]\n'
    bench.configure(text, trusted=False)
    assert refusal(bench.json("call", "read_file", "--args", '{"file_path": "~/notes.txt"}')) == UNTRUSTED
    assert bench.configure(text).project.readable_path("~/notes.txt", confined=True).is_file()


def test_the_users_own_file_is_trusted(home, server):
    (config := home / ".ampdiff" / "ampdiff.toml").parent.mkdir()
    config.write_text(plug(server.url))
    (grant,) = ampdiff.Bench(config)._dispatcher.project.grants()
    assert is_trusted(grant)


@posix_only
@pytest.mark.parametrize(("command", "typed", "code"), [("install", "y", 0), ("read", "n", 4)])
def test_a_terminal_is_shown_the_keys_and_asked_once(bench, server, command, typed, code):
    bench.configure(plug(server.url), trusted=False)
    keyboard, terminal = os.openpty()
    try:
        os.write(keyboard, f"{typed}\n".encode())
        done = bench.run(command, *(["claude-code"] if command == "install" else []), stdin=terminal)
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert (done.returncode, done.stderr.count("Trust it?")) == (code, 1)
    assert f'url = "{server.url}"' in done.stderr
    assert all(map(is_trusted, bench.project.grants())) is (typed == "y")


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_host_is_asked_and_a_refusal_is_not_asked_again(bench, server, mode):
    asked, answers = [], [False, True]

    async def person(context, params):
        asked.append(params.message)
        return ElicitResult(action="accept", content={"ok": answers.pop(0)})

    def table(path):
        return plug(server.url, f'fields = {{ current = {{ at = "{path}", path = "current", unit = "A" }} }}')

    bench.configure(table("/other"), trusted=False)
    async with bench.mcp("--read-only", mode=mode, elicitation_callback=person) as client:
        for _ in range(2):
            assert refusal(await answered(client, "read_power_now")) == UNTRUSTED
        assert (len(asked), server.requests) == (1, [])
        bench.configure(table("/api/v1/realtime"), trusted=False)
        assert (await answered(client, "read_power_now"))["status"] == "ok"
    assert "/api/v1/realtime" in asked[1]


@pytest.mark.anyio
async def test_a_profiles_words_set_no_output_trusted_or_not(bench):
    with Instrument("rigol-dp800") as instrument:
        text = supply('prepare = ["SOUR:VOLT 30", "OUTP ON"]', instrument.resource)
        bench.configure(text, trusted=False)
        async with bench.mcp("--read-only") as client:
            unasked = await answered(client, "read_power_now")
            assert refusal(unasked) == UNTRUSTED
            assert "ampdiff trust --config" in unasked["summary"]
            bench.configure(text)
            assert refusal(await answered(client, "read_power_now")) == ("denied", "beyond_limits")
            bench.configure(supply('prepare = ["XYZZY"]', instrument.resource))
            assert "--read-only" in (await answered(client, "read_power_now"))["summary"]
        assert instrument.commands == []


@pytest.mark.parametrize(
    "text",
    [
        supply('measure = { "MEAS:CURR?;:VOLT 30" = ["current"] }'),
        supply('select = "APPL CH1,30,1"'),
        supply('release = "*RCL 1"'),
        supply('prepare = ["outp on"]'),
        supply('prepare = ["SENS:CURR:PROT 1"]'),
        supply('prepare = ["LEVEL 30"]'),
        supply('prepare = ["smu.source.level = 30"]'),
        supply('get_error = "VSET1:30"'),
        supply('is_on = { query = "OUTP 1;OUTP?" }'),
        supply('set_voltage = "VOLT {value}0"'),
        supply('set_voltage = "VOLT {value};VOLT 30"'),
        supply('set_voltage = "APPL {value},5"'),
        supply('set_current_limit = "VOLT {value}"'),
        supply('set_current_limit = "VSET1:{value}"'),
        supply('set_voltage = "CURR {value}"'),
        supply('prepare = ["VSET1:30?"]'),
        supply('prepare = ["SV30"]'),
        supply('prepare = ["smu.measure.nplc = 1 smu.source.level = 30"]'),
        supply('switch_on = "VOLT MAX;OUTP ON"'),
        plug("http://127.0.0.1:1/cm?cmnd=Power%20On", "", "tasmota"),
        plug("http://127.0.0.1:1", 'fields = { power = { at = "/relay/0?turn=on", unit = "W" } }'),
    ],
)
def test_words_that_would_set_an_output_unchecked_are_refused(bench, text):
    with pytest.raises(DeniedError) as refused:
        admit(bench.configure(text).project.config.meters["main"])
    assert refused.value.code == "beyond_limits"


@pytest.mark.parametrize(
    "more",
    [
        'prepare = ["CONF:CURR:DC 0.1", "CURR:DC:NPLC 1", "*CLS", "SYST:REM", "VOLT:PROT 4"]',
        'measure = { "INIT;*WAI;FETCH? CH{channel}" = ["current"] }',
        'prepare = ["smu.measure.func = smu.FUNC_DC_CURRENT", "smu.measure.range = 1e-3"]',
        'set_current_limit = "SOUR:VOLT:ILIM {value}"',
        'measure = { "print(smu.measure.read())" = ["current"] }',
        'set_voltage = "VSET{channel}:{value}"\nswitch_on = "OUT1"\nswitch_off = "OUT0"',
        'set_voltage = "INST:NSEL 1;VOLT {value}, (@{channel})"\nswitch_on = "OUTP CH1,ON"',
    ],
)
def test_ordinary_words_of_ones_own_need_only_trust(bench, more):
    with pytest.raises(DeniedError, match="not trusted"):
        admit(bench.configure(supply(more), trusted=False).project.config.meters["main"])
    admit(bench.configure(supply(more)).project.config.meters["main"])


@posix_only
@pytest.mark.parametrize("name", ["audit.jsonl", ".gitignore", "jobs"])
def test_no_data_is_written_through_a_link(bench, home, name):
    (victim := home / "victim").mkdir()
    target = victim if name == "jobs" else home / "victim.txt"
    (bench.folder / ".ampdiff").mkdir()
    (bench.folder / ".ampdiff" / name).symlink_to(target)
    bench.configure(STEADY)
    assert bench.json("call", "list_meters")["status"] == "ok"
    assert refusal(bench.call("measure_power_change")) == ("denied", "outside_project")
    assert not (home / "victim.txt").exists()
    assert not list(victim.glob("*"))
    assert "list_meters" in (home / ".ampdiff" / "audit.jsonl").read_text()


@posix_only
def test_a_data_folder_on_another_disk_needs_trust(bench, tmp_path):
    (elsewhere := tmp_path / "disk").mkdir()
    (bench.folder / ".ampdiff").symlink_to(elsewhere)
    assert refusal(bench.configure(STEADY, trusted=False).call("list_power_sessions")) == UNTRUSTED
    assert list(elsewhere.iterdir()) == []
    store_board(bench.configure(STEADY).project, "one", duration_s=1)
    assert bench.ok("list_power_sessions")["total"] == 1


@posix_only
def test_a_linked_configuration_does_not_make_another_folder_the_project(bench, home):
    (home / "empty").touch()
    bench.config.symlink_to(home / "empty")
    with pytest.raises(DeniedError, match="not trusted"):
        bench.project.readable_path("notes.txt", confined=True)


def test_pytest_is_refused_likewise(bench, server):
    bench.configure(plug(server.url), trusted=False)
    (bench.folder / "test_it.py").write_text("def test(power):\n    with power.measure(): pass\n")
    command = [AMPDIFF[0], "-m", "pytest", "-pno:hypothesispytest", "-pno:anyio", "--tb=line"]
    done = subprocess.run(command, cwd=bench.folder, capture_output=True, text=True)
    assert (done.returncode, "ampdiff trust" in done.stdout, server.requests) == (1, True, [])
