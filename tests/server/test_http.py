import gc
import re
import signal
import socket
import sys
import weakref

import psutil
import pytest
from mcp import Client
from mcp.client.oauth import BearerAuth
from mcp.types import ElicitResult
from support.bench import STEADY, answered, until
from support.web import served

from ampdiff.core.errors import InputError
from ampdiff.drivers.sim import update_state
from ampdiff.server import web
from ampdiff.server.web import WebServer

TOKEN = "a-token-from-the-environment"


def figures(server):
    text = server.request("GET", "/metrics").text
    return {name: float(value) for name, value in re.findall(r"^ampdiff_(.*) (\S+)$", text, re.MULTILINE)}


def test_a_server_frees_garbage_that_a_short_command_would_leave(bench, monkeypatch):
    class Cycle:
        def __init__(self):
            self.itself = self

    def serve_requests(server, sockets):
        first = weakref.ref(Cycle())
        for _ in range(5000):
            Cycle()
        assert first() is None

    monkeypatch.setattr(web.uvicorn.Server, "run", serve_requests)
    monkeypatch.setattr(gc, "freeze", lambda: None)
    monkeypatch.setattr(bench.project, "keep_recorders", lambda: None)
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        gc.collect(0)
        WebServer("127.0.0.1", 0).serve(None, bench.project)
    finally:
        gc.set_threshold(*usual)


@pytest.mark.anyio
async def test_both_generations_read_and_approve_behind_the_token(bench):
    asked = []

    async def agree(context, params):
        asked.append(params.message)
        return ElicitResult(action="accept", content={"ok": True})

    bench.configure(STEADY + "voltage_v = 3.3\nmax_voltage_v = 3.6\n").ok("read_power_now")
    with served(bench.folder, "mcp", "--http", "--allow-host", "https://Bench.example/") as server:
        assert len(server.token) >= 32
        listening = [link.laddr for link in psutil.Process(server.process.pid).net_connections()]
        assert listening == [("127.0.0.1", server.port)]
        for mode in ("auto", "legacy"):
            options = {"auth": BearerAuth(server.token), "mode": mode, "elicitation_callback": agree}
            async with Client(server.url, **options) as client:
                switched = await answered(client, "set_power_supply", meter="main", on=True)
                (reading,) = (await answered(client, "read_power_now"))["data"]["readings"]
            assert (switched["status"], bool(asked.pop())) == ("ok", True)
            assert reading["current_a"] == pytest.approx(0.245, rel=0.05)

        def status(path, **options):
            return server.request("POST", path, **options).status_code

        for path in ("/mcp", "/metrics"):
            assert status(path, headers={"Authorization": None}) == 401
            assert status(path, headers={"Host": "other.example"}) == 421
            assert status(path, headers={"Origin": "http://other.example"}) == 403
        assert status("/metrics", headers={"Host": "bench.example"}) == 405
        assert status("/mcp", json={"padding": "x" * 5_000_000}) == 413
        assert (
            status("/mcp", content=iter([b" " * 5_000_000]), headers={"Content-Type": "application/json"})
            == 413
        )


def test_metrics_give_true_figures_and_none_for_a_lost_meter(bench):
    state = bench.folder / "state.json"
    described = STEADY.replace('"MCU rail"', """'a "b" \\ c'""")
    bench.configure(f"{described}state_file = '{state}'\n")
    up, current = 'meter_up{meter="main"}', 'current_amperes{meter="main"}'
    with served(bench.folder, "mcp", "--http", token=TOKEN) as server:
        first = until(lambda: (seen := figures(server))[up] and seen)
        assert first[current] == pytest.approx(0.245, rel=0.05)
        assert first['power_watts{meter="main"}'] == pytest.approx(0.245 * 3.3, rel=0.05)
        (info,) = (name for name in first if name.startswith("meter_info"))
        assert r'description="a \"b\" \\ c"' in info
        assert 'simulated="true"' in info
        energy = 'energy_joules_total{meter="main"}'
        until(lambda: figures(server).get(energy, 0) > first[energy])

        update_state(state, fault="unplugged")
        assert current not in until(lambda: not (seen := figures(server))[up] and seen)

        bench.configure("[meters.main")
        broken = server.request("GET", "/metrics")
        assert (broken.status_code, "ampdiff.toml" in broken.text) == (503, True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.anyio
async def test_sigterm_ends_the_server_quietly_and_the_session_goes_on(bench):
    with served(bench.configure(STEADY).folder, "mcp", "--http", "--debug", token=TOKEN) as server:
        # A client of the first generation holds a stream open.
        async with Client(server.url, auth=BearerAuth(TOKEN), mode="legacy") as client:
            session = (await answered(client, "start_power_logging"))["data"]["session"]
            server.process.terminate()
            printed, complaints = server.process.communicate(timeout=60)
    assert (server.process.returncode, complaints) == (-signal.SIGTERM, "")
    assert bench.session(session).is_recording()
    logs = [path.read_text(encoding="utf-8") for path in (bench.folder / ".ampdiff").glob("*.*l*")]
    assert len(logs) == 2
    assert TOKEN not in str([server.announcement, printed, logs])


def test_bad_settings_are_refused_before_listening(monkeypatch):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(InputError, match=r"Port \d+ is in use"),
    ):
        WebServer(*taken.getsockname())
    with pytest.raises(InputError, match="no wildcards"):
        WebServer("127.0.0.1", 0, ["*"])
    with pytest.raises(InputError, match="not an address"):
        WebServer("", 0)
    monkeypatch.setenv("AMPDIFF_TOKEN", "密码")
    with pytest.raises(InputError, match="AMPDIFF_TOKEN"):
        WebServer("127.0.0.1", 0)
