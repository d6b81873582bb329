import json

import pytest
from mcp.shared.exceptions import MCPError
from mcp.types import ElicitResult
from support.bench import SIM, STEADY, answered, finished

pytestmark = pytest.mark.anyio
both_generations = pytest.mark.parametrize("mode", ["auto", "legacy"])
SUPPLY = STEADY + "voltage_v = 3.3\nmax_voltage_v = 3.6\n"


@both_generations
async def test_a_client_reads_logs_and_gets_right_figures(bench, mode):
    bench.configure(STEADY + SIM.replace("main", "radio").replace("MCU", "无线"))
    async with bench.mcp("--debug", mode=mode) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        meter = tools["read_power_now"].input_schema["properties"]["meter"]
        assert meter["enum"] == ["main", "radio"] and "无线 rail" in meter["description"]
        assert "unavailable" in client.instructions
        reading = await answered(client, "read_power_main")
        assert reading["data"]["readings"][0]["current_a"] == pytest.approx(0.245, rel=0.02)
        session = (await answered(client, "start_power_logging", meter="main", duration="1s"))["data"][
            "session"
        ]
        bench.wait_ended(session)
        result = await finished(client, "analyze_power_session", session="last")
        data = result.structured_content["data"]
        assert (data["samples"], data["charge_c"]) == (1000, pytest.approx(0.245, rel=0.02))
        assert result.structured_content["summary"] in result.content[0].text

        failed = await client.call_tool("read_power_now", {"metre": "main"})
        assert failed.is_error and failed.structured_content["error"]["code"] == "bad_arguments"

        uris = [str(resource.uri) for resource in (await client.list_resources()).resources]
        read = {
            uri: json.loads((await client.read_resource(uri)).contents[0].text)
            for uri in uris
            if "radio" not in uri
        }
        assert read["ampdiff://sessions"]["data"]["sessions"][0]["session"] == session
        assert read[f"ampdiff://sessions/{session}"]["data"]["samples"] == 1000
        assert read["ampdiff://meters/main/last-hour"]["data"]["bins"][0]["mean"] == pytest.approx(
            0.245, rel=0.02
        )
        with pytest.raises(MCPError, match="not found"):
            await client.read_resource("ampdiff://sessions/none")
        prompts = [prompt.name for prompt in (await client.list_prompts()).prompts]
        assert prompts == ["check_sleep_current", "before_and_after", "overnight_soak"]
        assert "8h" in (await client.get_prompt("overnight_soak")).messages[0].content.text
    log = (bench.folder / ".ampdiff/debug.log").read_text(encoding="utf-8")
    assert '"metre"' in log and "bad_arguments" in log


@both_generations
async def test_a_supply_changes_only_on_a_persons_yes(bench, mode):
    bench.configure(SUPPLY).ok("read_power_now")
    replies = [("decline", None), ("accept", {"ok": False}), ("accept", {"ok": True})]
    questions = []

    async def person(context, params):
        questions.append(params.message)
        action, content = replies.pop(0)
        return ElicitResult(action=action, content=content)

    async with bench.mcp(mode=mode, elicitation_callback=person) as client:
        assert (await answered(client, "set_power_supply", meter="main", on=True, voltage_v=5))[
            "status"
        ] == "denied"
        for status, output in [("denied", "on"), ("denied", "on"), ("ok", "off")]:
            assert (await answered(client, "set_power_supply", meter="main", on=False))["status"] == status
            assert bench.ok("list_meters")["meters"][0]["output"] == output
    assert questions == ["Set main: output off?"] * 3


@both_generations
async def test_a_host_that_cannot_ask_is_told_the_allow_command(bench, mode):
    async with bench.configure(SUPPLY).mcp(mode=mode) as client:
        denied = await answered(client, "set_power_supply", meter="main", on=False)
        assert denied["status"] == "denied" and "`ampdiff allow set_power_supply`" in denied["summary"]
        assert bench.json("allow", "set_power_supply")["status"] == "ok"
        assert (await answered(client, "set_power_supply", meter="main", on=False))["status"] == "ok"


async def test_read_only_lists_nothing_that_changes_anything(bench):
    async with bench.configure(SUPPLY).mcp("--read-only") as client:
        tools = (await client.list_tools()).tools
        assert len(tools) > 4 and all(tool.annotations.read_only_hint for tool in tools)
        assert (await answered(client, "stop_power_logging"))["status"] == "denied"


async def test_a_real_capture_logged_through_mcp_gives_its_known_figures(bench, traces):
    name = "otii-csv/lora-multihop-node.csv"
    expected = json.loads((traces / "expected.json").read_text(encoding="utf-8"))["files"][name]
    bench.configure(f"[meters.main]\ndriver = 'replay'\npath = '{traces / name}'\n")
    async with bench.mcp() as client:
        await answered(client, "read_power_now")
        bench.wait_ended((await answered(client, "start_power_logging"))["data"]["session"])
        data = (await answered(client, "analyze_power_session", session="last"))["data"]
    assert data["current_a"]["mean"] == pytest.approx(expected["mean_current_a"], rel=1e-3)
    assert data["charge_c"] == pytest.approx(expected["charge_c"], rel=1e-3)
    assert data["samples"] == expected["samples"]
