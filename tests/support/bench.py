"""A real project in a temporary folder, driven through the real command line or MCP server."""

import json
import os
import subprocess
import sys
import time
from contextlib import asynccontextmanager, suppress

import psutil
from support.answers import TESTER

from ampdiff.operations.dispatcher import Dispatcher
from ampdiff.project.consent import trust_written
from ampdiff.project.project import Project
from ampdiff.recorder.client import RecorderLink
from ampdiff.recorder.control import Control

AMPDIFF = [sys.executable, "-m", "ampdiff"]
SIM = '[meters.main]\ndriver = "sim"\ndescription = "MCU rail"\n'
STEADY = SIM + "wakes = []\nsleep_current_a = 0.245\nnoise_a = 0.001\nrate_hz = 1000\n"


def until(condition, timeout_s=40):
    """Wait for `condition` to return something true, and return that."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def end_recorders():
    """End the recorders under this test's own home folder."""
    for control in Control.every():
        if status := RecorderLink(control.device, "").status():
            with suppress(psutil.NoSuchProcess):
                psutil.Process(status.pid).kill()


class Workbench:
    def __init__(self, folder):
        self.folder = folder
        self.config = folder / "ampdiff.toml"

    def configure(self, text, *, trusted=True):
        """Write the file as its own user would, or else as a clone brings it."""
        self.config.write_text(text, encoding="utf-8")
        if trusted:
            trust_written(self.config)
        return self

    @property
    def project(self):
        return Project(self.config)

    def call(self, tool, /, *, approve=None, **arguments):
        """Run a tool in this process, and return its envelope as JSON."""
        return Dispatcher(self.project, TESTER).call(tool, arguments, approve=approve).as_json()

    def ok(self, tool, /, **arguments):
        """The data of an approved call, once the meter answers."""
        answer = {}

        def answered():
            answer.update(self.call(tool, approve=lambda *_: True, **arguments))
            return answer["status"] != "unavailable"

        with suppress(AssertionError):
            until(answered, 20)
        assert answer["status"] == "ok", answer
        return answer["data"]

    def run(self, *arguments, **options):
        """Run the command line."""
        options = {"stdin": subprocess.DEVNULL, "timeout": 150} | options
        command = [*AMPDIFF, *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, capture_output=True, encoding="utf-8", **options)

    def json(self, *arguments):
        """Run the command line with --json, and return its envelope."""
        done = self.run("--json", *arguments)
        assert "Traceback" not in done.stderr, done.stderr
        return json.loads(done.stdout)

    def session(self, session):
        return self.project.store.get(session)

    def wait_logged(self, session, seconds):
        until(lambda: self.session(session).duration_s >= seconds)

    def wait_ended(self, session):
        until(lambda: not self.session(session).is_recording())
        return self.session(session)

    def pid(self, meter="main"):
        return next(row["pid"] for row in self.ok("list_meters")["meters"] if row["name"] == meter)

    @asynccontextmanager
    async def mcp(self, *flags, **options):
        """The SDK's client on a real server process."""
        from mcp import Client, StdioServerParameters

        arguments = [*AMPDIFF[1:], "mcp", "--config", str(self.config), *flags]
        server = StdioServerParameters(command=AMPDIFF[0], args=arguments, env={"HOME": os.environ["HOME"]})
        async with Client(server, **options) as client:
            yield client


async def finished(client, tool, **arguments):
    """Call through MCP, again while a slow machine is still starting the recorder, or analysing."""
    for _ in range(20):
        result = await client.call_tool(tool, arguments)
        envelope = result.structured_content or {}  # a picture has none
        if envelope.get("status") != "unavailable" and "pending" not in envelope.get("data", {}):
            break
    return result


async def answered(client, tool, **arguments):
    return (await finished(client, tool, **arguments)).structured_content
