"""The agent in a terminal: its steps as they happen, its questions, and the chat's prompt."""

import sys
from contextlib import suppress
from pathlib import Path

import click

from ampdiff.agent.api import Agent
from ampdiff.agent.outcome import as_conclusion
from ampdiff.agent.transcript import Event, find_transcript
from ampdiff.cli.app import options
from ampdiff.cli.output import presented, printable, project, project_asked_ahead, show, tell
from ampdiff.core.units import counted, parse_duration
from ampdiff.operations.declare import Approval
from ampdiff.system.console import is_terminal

_MARKS = {"call": "→", "result": "  ←", "waiting": "  …", "guard": "!"}
_LONGEST_LINE = 300


def _read_line(prompt: str) -> str | None:
    """None at the end of the input. The prompt stays off standard output, which is for answers."""
    if is_terminal(sys.stdin) and is_terminal(sys.stdout):
        with suppress(ImportError):
            import readline  # noqa: F401 - gives `input` editing and history
        with suppress(EOFError):
            return input(prompt)
        return None
    if is_terminal(sys.stdin):
        print(prompt, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline() or None


class Conversation:
    def __init__(
        self,
        model: str | None,
        base_url: str | None,
        max_steps: int | None,
        max_tokens: int | None,
        max_cost_usd: float | None,
        timeout: str | None,
    ) -> None:
        self._agent = Agent(
            model,
            config=project_asked_ahead().config_path,
            base_url=base_url,
            approve=self._approve if options.yes or is_terminal(sys.stdin) else None,
            on_event=self._show_event,
            max_steps=max_steps,
            max_tokens=max_tokens,
            max_cost_usd=max_cost_usd,
            timeout_s=None if timeout is None else parse_duration(timeout),
        )
        self._agent._project.keep_recorders()
        self._transcript: Path | None = None
        self._always: set[str] = set()
        self._last_call = ""
        #: The kind of event whose text has left a line open.
        self._streaming: str | None = None

    def ask(self, question: str) -> int:
        """Returns the exit code."""
        run = self._agent.ask(question, resume=self._transcript)
        self._transcript = run.transcript
        self._end_line()
        exit_code = 0
        if options.json or run.stop_reason != "answered":
            exit_code = show(presented(as_conclusion(run)))
        else:
            for warning in run.warnings:
                tell(f"Warning: {warning}")
            if run.running:
                tell(f"Still running: {', '.join(run.running)}.")
        if not options.json:
            tell(f"({counted(run.steps, 'step')}, {run.usage}; transcript {run.transcript.stem})")
        return exit_code

    def chat(self, resume: str | None) -> int:
        """Returns the exit code of the last question."""
        if resume is not None:
            earlier = find_transcript(project(), resume)
            self._transcript = earlier.path
            for turn in earlier.turns[-3:]:
                tell(f"> {turn.question}\n{turn.answer or '(unfinished)'}")
        if is_terminal(sys.stdin):
            tell("Ask about your device's power. Ctrl-C stops a run; /exit ends the chat.")
        exit_code = 0
        while (line := _read_line("> ")) is not None and line.strip() not in (
            "/exit",
            "/quit",
            "exit",
            "quit",
        ):
            exit_code = self.ask(line.strip()) if line.strip() else exit_code
        return exit_code

    def _show_event(self, event: Event) -> None:
        if event.kind in _MARKS:
            self._end_line()
            self._last_call = event.text if event.kind == "call" else self._last_call
            clipped = f"{event.text[:_LONGEST_LINE]}…" if len(event.text) > _LONGEST_LINE else event.text
            tell(f"{_MARKS[event.kind]} {' '.join(clipped.split())}")
        elif not options.json and (event.kind == "text" or is_terminal(sys.stderr)):
            if self._streaming != event.kind:
                self._end_line()
            self._streaming = event.kind
            if event.kind == "text":
                print(printable(event.text), end="", flush=True)
            else:
                click.secho(printable(event.text), nl=False, err=True, dim=True)

    def _end_line(self) -> None:
        if self._streaming:
            print(file=sys.stdout if self._streaming == "text" else sys.stderr, flush=True)
        self._streaming = None

    def _approve(self, tool: str, approval: Approval) -> bool:
        tools = {tool, *approval.also}
        if not approval.always and (options.yes or tools <= self._always):
            return True
        if not is_terminal(sys.stdin):
            return False
        # A diff says all that its call does; any other call is shown whole.
        if len(self._last_call) > _LONGEST_LINE and "\n" not in approval.question:
            tell(self._last_call)
        tell(approval.question)
        answers = {"y": "[y]es", "n": "[n]o"} | ({} if approval.always else {"a": "[a]lways for this run"})
        while True:
            typed = (_read_line(f"{', '.join(answers.values())}: ") or "").strip().lower() or "n"
            if typed[0] in answers and typed in ("y", "yes", "n", "no", "a", "always"):
                self._always |= tools if typed[0] == "a" else set()
                return typed[0] != "n"
