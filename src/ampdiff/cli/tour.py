"""The demo's story, told through the same tools that a model calls. Import it inside a command."""

import re
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from ampdiff.answers.base import Worded
from ampdiff.answers.comparison import Difference
from ampdiff.answers.setup import Demo
from ampdiff.cli.app import options
from ampdiff.cli.output import finish, presented, progress, succeeded
from ampdiff.core.notes import note
from ampdiff.core.units import format_si
from ampdiff.findings.comparing import comparison_of, in_project
from ampdiff.lab.control import require_job, wait_for_job
from ampdiff.lab.demo.lifetime import demo_bench
from ampdiff.lab.demo.repository import BRANCH, GOOD_TAG, check_out, longer_packet
from ampdiff.lab.jobs import Job
from ampdiff.lab.status import outcome
from ampdiff.live.recording import wait_for_session
from ampdiff.operations.catalog import operations_of
from ampdiff.operations.dispatcher import Dispatcher
from ampdiff.operations.envelope import Envelope
from ampdiff.project.approvals import set_allowed_tools
from ampdiff.project.checkout import git
from ampdiff.project.context import SCRIPT, Context
from ampdiff.project.project import Project
from ampdiff.project.sessions import find_session
from ampdiff.render.text_chart import session_chart
from ampdiff.store.sessions import Session
from ampdiff.text.reply import lines_of
from ampdiff.text.stage_table import stage_lines

_WIDEST = 100
_INDENT = 3
_LOGGED_S = 3
_STYLES = {
    r"\b(Failed|Worse)\b|^-.*": "red",
    r"\bPassed\b|^\+.*": "green",
    r"\b[0-9a-f]{7}\b": "yellow",
    r"(?<=The first bad commit is ).*|[\d.]+ days lost": "bold",
    r"^Warning: .*|\(Simulated meter\.\)": "dim",
}


@contextmanager
def served_demo() -> Iterator[Project]:
    """For an MCP host, with the bad commit in place. Nothing real is at stake, so nobody is asked."""
    with demo_bench(BRANCH, is_server=True) as project:
        set_allowed_tools(
            project,
            [tool.name for tool in operations_of("lab") + operations_of("jobs") if tool.needs_approval],
        )
        yield project


def run_tour(keep: Path | None) -> None:
    began = time.monotonic()
    with demo_bench(GOOD_TAG, keep_in=keep) as project:
        tour = _Tour(project)
        tour.introduce()
        data = tour.read_and_log() | tour.measure_change() | tour.bisect()
        data |= tour.look_inside(data["after"])
        data["report"] = tour.keep_report(data) if keep else None
    seconds = time.monotonic() - began
    tour.conclude(seconds, keep)
    if options.json:
        finish(presented(Demo(**data, caveats=(note("demo_is_simulated"),))))


class _Tour:
    def __init__(self, project: Project) -> None:
        self._project = project
        # Nothing real is at stake, so nobody is asked.
        self._tools = Dispatcher(project, replace(SCRIPT, name="demo"))
        self._console = Console(quiet=options.json, highlight=False, markup=False)
        self._console.width = min(self._console.width, _WIDEST)

    def introduce(self) -> None:
        self._console.print(Text.assemble(("ampdiff demo", "bold"), "  ", (" SIMULATED ", "reverse yellow")))
        self._console.print(
            "A coin-cell beacon, two meters and a git history with one bad commit. No hardware."
        )

    def read_and_log(self) -> dict[str, Any]:
        self._heading("1. Read and log both rails")
        self._command("ampdiff read")
        with progress("Starting the meters"):
            reading = self._call("read_power_now")
        self._say("\n".join(line.text for line in reading.reply.lines))
        self._command(f"ampdiff record --for {_LOGGED_S}s")
        name = self._call("start_power_logging", name="first-look", duration=f"{_LOGGED_S}s").data["session"]
        with progress("Logging") as update:
            wait_for_session(self._session(name), lambda now: update(now.duration_s / _LOGGED_S))
        logged = self._call("analyze_power_session", session=name)
        self._say(logged.summary)
        return {"readings": reading.data["readings"], "logged": logged.data}

    def measure_change(self) -> dict[str, Any]:
        self._heading("2. Measure before and after a change")
        self._command(f"git checkout {GOOD_TAG} && ampdiff check")
        before = self._job("measure_power_change")
        self._say("\n".join(line.text for line in before.lines))
        self._command(f"git checkout {BRANCH} && ampdiff check")
        check_out(self._project.root, BRANCH)
        after = self._job("measure_power_change")
        compared = after.data["against_baseline"]
        sides = {"before": before.data["session"], "after": after.data["session"]}
        runs = [(side, self._session(name)) for side, name in sides.items()]
        baseline, candidate = ([session] for _, session in runs)
        difference = in_project(self._project, comparison_of(baseline, candidate), baseline, candidate)
        verdict = [line.text for line in lines_of(difference) if line.topic != "history"]
        self._say("\n".join([after.lines[0].text, *verdict]))
        self._say("\n" + session_chart(runs, meter="main", width=self._console.width - _INDENT - 1))
        return sides | {"verdict": compared["verdict"], "cause": compared["cause"], "comparison": compared}

    def bisect(self) -> dict[str, Any]:
        self._heading("3. Find the commit that did it")
        self._command(f"ampdiff bisect {GOOD_TAG} {BRANCH}")
        found = self._job("bisect_power_regression", good=GOOD_TAG, bad=BRANCH, duration="1s")
        culprit = found.data["first_bad_commit"]
        self._show_history(found.data["measured"], culprit)
        self._say("\n" + "\n".join(line.text for line in found.lines if line.topic != "step"))
        if culprit:
            patch = git.git(self._project.root, "diff-tree", "-U0", f"{culprit}^", culprit)
            self._say("\n" + "\n".join(re.findall(r"^[-+] .*", patch, re.MULTILINE)))
        return {key: found.data[key] for key in ("first_bad_commit", "steps", "files")}

    def look_inside(self, before: str) -> dict[str, Any]:
        self._heading("4. See which stage of a wake changed")
        self._command("ampdiff check    # after an edit that makes the packet longer")
        with longer_packet(self._project.root):
            after = self._job("measure_power_change").data["session"]
        compared = self._call("compare_power_sessions", baseline=[before], candidate=[after])
        assert isinstance(compared.answer, Difference)
        self._say("\n".join(compared.reply.texts("headline", "cause", "advice")))
        for line in stage_lines(compared.answer):
            row = Text(textwrap.indent(line, " " * _INDENT))
            row.highlight_regex(".*longer$", "bold")
            self._console.print(row, soft_wrap=True)
        return {"stages": compared.data["stages"]}

    def _show_history(self, measured: list[dict[str, Any]], culprit: str | None) -> None:
        currents = {run["commit"]: run["mean_current_a"] for run in measured}
        for commit in reversed(git.commits(self._project.root, "HEAD", limit=20, files=False)):
            row = Text.assemble(" " * _INDENT, (commit.hash[:7], "yellow"), f" {commit.subject:<36}")
            if current_a := currents.get(commit.hash):
                colour = "red" if current_a > 1.2 * min(currents.values()) else "green"
                row.append(f"{format_si(current_a, 'A', digits=3):>8} ")
                row.append("█" * round(14 * current_a / max(currents.values())), colour)
                row.append(" ◀ here" if commit.hash == culprit else "", "bold")
            else:
                row.stylize("dim")
            self._console.print(row, no_wrap=True)

    def keep_report(self, data: dict[str, Any]) -> str:
        from ampdiff.render.report_contents import comparison_report

        before, after = ([self._session(data[side])] for side in ("before", "after"))
        path = self._project.root / "report.html"
        report = comparison_report(self._project, before, after, self._project.config.settings.battery)
        path.write_text(report.html(), encoding="utf-8")
        return str(path)

    def conclude(self, seconds: float, keep: Path | None) -> None:
        left = (
            f"Its project and report.html are in {keep.absolute()}." if keep else "Nothing was left behind."
        )
        self._heading(f"That took {seconds:.0f} s, all of it simulated. {left}")
        for command, purpose in (
            ("ampdiff init", "set up your own meter"),
            ("ampdiff analyze FILE", "explain a capture that you already have"),
            ("ampdiff install HOST --demo", "give this bench to an AI, in an MCP host"),
            ("ampdiff demo --keep FOLDER", "keep this project and an HTML report"),
        ):
            self._console.print(Text.assemble(" " * _INDENT, (f"{command:<29}", "cyan"), purpose))

    def _call(self, tool: str, **arguments: Any) -> Envelope:
        return succeeded(self._tools.call(tool, arguments))

    def _session(self, name: str) -> Session:
        return find_session(Context(self._project), name)

    def _job(self, tool: str, **arguments: Any) -> Worded:
        job = require_job(self._project, self._call(tool, **arguments).data["job"])
        with progress("Starting") as update:

            def show(now: Job) -> None:
                update(now.progress, f"{' ' * _INDENT}{now.step:<26}")

            return outcome(wait_for_job(job, on_progress=show))

    def _heading(self, text: str) -> None:
        self._console.print(Text(f"\n{text}", "bold"))

    def _command(self, text: str) -> None:
        self._console.print(Text(f"\n{' ' * _INDENT}$ {text}", "cyan"))

    def _say(self, text: str) -> None:
        styled = Text(text)
        for pattern, style in _STYLES.items():
            styled.highlight_regex(f"(?m){pattern}", style)
        self._console.print(Padding(styled, (0, 0, 0, _INDENT), expand=False))
