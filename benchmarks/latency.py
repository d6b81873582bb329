"""How soon the MCP server and the command line answer, and how much the tool list weighs."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters

AMPDIFF = [sys.executable, "-m", "ampdiff"]
EMPTY_SERVER = "from mcp.server.mcpserver import MCPServer; MCPServer('empty', log_level=None).run()"
EVERYTHING = """
[meters.main]
driver = "sim"
description = "MCU rail"
rate_hz = 100000
voltage_v = 3.3
max_voltage_v = 3.6
[meters.sensor]
driver = "sim"
description = "sensor rail"
fed_by = "main"
[device]
build = ["make"]
flash = ["make", "flash"]
modes.sleep.command = ["make", "sleep"]
modes.active.command = ["make", "active"]
[fleet]
url = "http://127.0.0.1:8123"
"""
ROUNDS = 21


def server(*arguments):
    return Client(
        StdioServerParameters(command=sys.executable, args=list(arguments), env={"HOME": os.environ["HOME"]})
    )


async def until_listed_s(*arguments):
    began = time.perf_counter()
    async with server(*arguments) as client:
        await client.list_tools()
        return time.perf_counter() - began


def command_s(*command):
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


async def measure(config):
    ours = ["-m", "ampdiff", "mcp", "--config", str(config)]
    pairs = [(await until_listed_s(*ours), await until_listed_s("-c", EMPTY_SERVER)) for _ in range(ROUNDS)]
    mine, empty = map(statistics.median, zip(*pairs, strict=True))
    print(f"Spawn to tools/list: {mine:.2f} s, {mine / empty:.2f} times an empty SDK server's (target: 1.3)")
    async with server(*ours) as client:
        tools = (await client.list_tools()).tools
        spent = {}
        for name in ("read_power_now", "no_such_tool"):
            await client.call_tool(name, {})
            spent[name] = []
            for _ in range(200):
                began = time.perf_counter()
                result = await client.call_tool(name, {})
                spent[name].append((time.perf_counter() - began) * 1000)
                assert result.is_error == (name == "no_such_tool")
    read, refusal = map(statistics.median, spent.values())
    p95 = statistics.quantiles(spent["read_power_now"], n=20)[-1]
    print(f"Warm read_power_now, two meters: median {read:.1f} ms, p95 {p95:.1f} ms (target: 20)")
    print(f"  {read / refusal:.1f} times a call that does nothing")
    described = [[tool.name, tool.description, tool.input_schema] for tool in tools]
    size = len(json.dumps(described, ensure_ascii=False, separators=(",", ":")).encode())
    print(f"{len(tools)} tools: {size} bytes (target: 13,000), {size / len(tools):.0f} each (target: 550)")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOME"] = scratch
        config = Path(scratch) / "ampdiff.toml"
        config.write_text(EVERYTHING, encoding="utf-8")
        subprocess.run(["git", "init", "-q", scratch], check=True)
        pairs = [
            (command_s(*AMPDIFF, "--help"), command_s(sys.executable, "-c", "import click"))
            for _ in range(ROUNDS)
        ]
        mine, bare = map(statistics.median, zip(*pairs, strict=True))
        print(f"ampdiff --help: {mine:.2f} s (target: 0.3), {mine / bare:.1f} times importing click")
        try:
            anyio.run(measure, config)
        finally:
            command_s(*AMPDIFF, "release", "--config", str(config))


if __name__ == "__main__":
    main()
