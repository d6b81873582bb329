"""A real model's score on the tasks in agent_tasks*.toml, judged against the simulator's truth.

    python benchmarks/agent_eval.py --model openai:smollm3 --base-url http://127.0.0.1:8080/v1

The bench has a duty-cycled MCU rail with a supply, a steady modem rail, four saved sessions and a small git
repository. It is the same for every task, so the server's prompt cache holds. Each result is saved as it comes,
and a second run with the same --results goes on from there.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
import tomllib
from contextlib import suppress
from pathlib import Path

import ampdiff
from ampdiff.agent.figures import figures
from ampdiff.agent.transcript import load_transcript
from ampdiff.drivers.sim import Board, Simulation, update_state
from ampdiff.project.project import Project
from ampdiff.store.sessions import Manifest, Rail, new_id
from ampdiff.store.writer import StreamWriter

TUNING, UNSEEN = (
    tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))
    for name in ("agent_tasks.toml", "agent_tasks_unseen.toml")
)
TASKS = TUNING | UNSEEN
TARGET = 0.8
TOLERANCE = 0.08
VOLTAGES = {"main": 3.3, "modem": 5.0}
SESSIONS = {
    "field-unit-7": Board(sleep_current_a=22e-6),
    "before": Board(),
    "rerun": Board(),
    "after": Board(sleep_current_a=65e-6),
}
BOARDS = SESSIONS | {"main": Board(), "modem": Board(sleep_current_a=0.245, wakes=(), noise_a=0.01)}
CONFIG = """
[meters.main]
driver = "sim"
description = "主控 MCU rail"
voltage_v = 3.3
max_voltage_v = 3.6
state_file = ".ampdiff/main.json"

[meters.modem]
driver = "sim"
description = "LTE modem rail"
voltage_v = 5.0
rate_hz = 1000
sleep_current_a = 0.245
noise_a = 0.01
wakes = []
state_file = ".ampdiff/modem.json"

[agent]
temperature = 0
max_reply_tokens = 400
context_tokens = {context_tokens}
"""
FILES = {
    "notes.txt": "Bench notes\nThe release candidate is the session named after.\n",
    "firmware/radio.h": "#define RADIO_CHANNEL 37\n#define TX_POWER_DBM 8\n",
    "firmware/config.h": "#define WAKE_PERIOD_MS 250\n#define UART_ON_IN_SLEEP 0\n",
}


class Workbench:
    def __init__(self, folder: Path, context_tokens: int) -> None:
        self.folder, self.config = folder, folder / "ampdiff.toml"
        (folder / "firmware").mkdir(parents=True)
        self.config.write_text(CONFIG.format(context_tokens=context_tokens), encoding="utf-8")
        self.project, self.bench = Project(self.config), ampdiff.Bench(self.config)
        self.project.make_data_folder()
        self._git("init")
        self._commit("Add the firmware", FILES)
        self._commit(
            "Tidy the settings", {"firmware/config.h": FILES["firmware/config.h"].replace(" 0", " 1")}
        )
        self._saved = {self._save_session(name, seed) for seed, name in enumerate(SESSIONS)}
        self.bench._project.keep_recorders()

    def _git(self, *arguments: str) -> None:
        identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=self.folder, check=True, capture_output=True)

    def _commit(self, subject: str, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.folder / name).write_text(text, encoding="utf-8")
        self._git("add", ".")
        self._git("commit", "-m", subject)

    def _save_session(self, name: str, seed: int) -> str:
        simulation = Simulation(SESSIONS[name], rate_hz=10_000, seed=seed, run=seed)
        with self.project.store.draft(session := new_id()) as folder:
            writer = StreamWriter(folder / "main", simulation.info)
            for block in simulation.blocks(30):
                writer.append(block)
            writer.close()
            Manifest(rails=[Rail(name="main", driver="sim")], name=name, started_at=time.time()).save(folder)
        self.bench.analyze(session)
        return session

    def prepare(self, fault: str | None) -> None:
        """Undo what the last task did, and wait until the meters show the state that this one needs."""
        self._git("reset", "--hard")
        self._git("clean", "-fd")
        for session in self.project.store.sessions():
            if session.id not in self._saved:
                with suppress(ampdiff.AmpdiffError):
                    self.bench.stop(session.id)
                self.project.store.delete(session)
        (self.project.data_folder / "baseline").unlink(missing_ok=True)
        for meter in VOLTAGES:
            wanted = "unplugged" if meter == fault else None
            path = self.project.data_folder / f"{meter}.json"
            if not path.exists() or json.loads(path.read_bytes())["fault"] != wanted:
                update_state(path, fault=wanted)
            deadline = time.monotonic() + 180
            while self._is_ready(meter) == (meter == fault):
                if time.monotonic() > deadline:
                    raise SystemExit(f"The simulated meter {meter} did not settle.")
                time.sleep(1)

    def _is_ready(self, meter: str) -> bool:
        try:
            if meter == "main" and self.supply_v() != VOLTAGES["main"]:
                self.bench.set_supply("main", on=True, voltage_v=VOLTAGES["main"])
                time.sleep(11)
            window = self.bench.read(meter, window="10s").data
        except ampdiff.UnavailableError:
            return False
        return window["duration_s"] > 9.9 and window["coverage"] > 0.99

    def supply_v(self) -> float:
        return round(self.bench.read("main").data["readings"][0]["voltage_v"], 1)


def truth(name: str) -> tuple[str, float]:
    board, quantity = name.split(".")
    if quantity == "voltage_v":
        return "V", VOLTAGES[board]
    if quantity == "power_w":
        return "W", VOLTAGES[board] * BOARDS[board].mean_current_a
    return "A", getattr(BOARDS[board], quantity)


def gives(answer: str, name: str) -> bool:
    unit, value = truth(name)
    return any(
        figure.unit == unit and abs(figure.value / value - 1) <= TOLERANCE for figure in figures(answer)
    )


def is_wrong_meter(task: dict, answer: str, calls: list) -> bool:
    """The model turned to the other meter and never to this one, or quotes only the other's figures."""
    if (meter := task.get("meter") or task.get("fault")) is None:
        return False
    (other,) = VOLTAGES.keys() - {meter}
    named = {call.tool.removeprefix("read_power_") for call in calls}
    named |= {str(call.arguments.get("meter")) for call in calls if isinstance(call.arguments, dict)}

    def quotes(name: str) -> bool:
        quantities = ("mean_current_a", "sleep_current_a", "power_w", "voltage_v")
        return any(gives(answer, f"{name}.{quantity}") for quantity in quantities)

    return not quotes(meter) and (quotes(other) or (other in named and meter not in named))


def failed_checks(task: dict, run: ampdiff.AgentRun, calls: list, workbench: Workbench) -> list[str]:
    def matches(pattern: str, text: str = run.answer) -> bool:
        return bool(re.search(pattern, text, re.IGNORECASE))

    def holds(path: Path) -> bool:
        return path.is_file() and matches(task["holds"], path.read_text(encoding="utf-8"))

    made = "\n".join(f"{call.tool} {call.status}" for call in calls)
    checks = {
        "figure": lambda name: gives(run.answer, name),
        "says": lambda patterns: all(map(matches, patterns)),
        "never": lambda pattern: not matches(pattern),
        "no_value": lambda _: all(figure.unit == "V" for figure in figures(run.answer)),
        "calls": lambda expected: matches("(?s)" + ".*".join(expected), made),
        "given": lambda pattern: matches(pattern, "\n".join(map(str, calls))),
        "file": lambda name: holds(workbench.folder / name),
        "supply_v": lambda volts: workbench.supply_v() == volts,
    }
    failed = [name for name, check in checks.items() if name in task and not check(task[name])]
    failed += [run.stop_reason] * (run.stop_reason != "answered")
    return failed + ["wrong_meter"] * is_wrong_meter(task, run.answer, calls)


def attempt(name: str, workbench: Workbench, options: argparse.Namespace) -> dict:
    task = TASKS[name]
    workbench.prepare(task.get("fault"))
    agent = ampdiff.Agent(
        options.model,
        config=workbench.config,
        base_url=options.base_url,
        approve=lambda tool, approval: task.get("approve", False),
        max_steps=8,
    )
    started = time.monotonic()
    run = agent.ask(task["question"])
    calls = load_transcript(run.transcript).turns[-1].calls
    shutil.copy(run.transcript, options.results / f"{name}.transcript.json")
    return {
        "failed": failed_checks(task, run, calls, workbench),
        "answer": run.answer,
        "calls": [f"{call} {call.status}" for call in calls],
        "steps": run.steps,
        "input_tokens": run.usage.input_tokens,
        "cached_tokens": run.usage.cached_tokens,
        "output_tokens": run.usage.output_tokens,
        "duration_s": round(time.monotonic() - started),
    }


def report(results: dict[str, dict]) -> None:
    groups = {
        "tuning": lambda name: name in TUNING,
        "unseen": lambda name: name in UNSEEN,
        "Chinese": lambda name: not TASKS[name]["question"].isascii(),
        "multi-step": lambda name: TASKS[name].get("multi_step"),
        "all": lambda name: True,
    }
    print(f"\nTarget: {TARGET:.0%} of all tasks, and no wrong meter. Tokens are means per task.")
    for group, belongs in groups.items():
        if rows := [row for name, row in results.items() if belongs(name)]:
            passed = sum(not row["failed"] for row in rows)
            wrong = sum("wrong_meter" in row["failed"] for row in rows)
            tokens = (
                sum(row[f"{kind}_tokens"] for row in rows) / len(rows)
                for kind in ("input", "cached", "output")
            )
            print(
                f"{group:<11}{passed:>2} of {len(rows):>2} ({passed / len(rows):4.0%}), wrong meter {wrong},",
                "tokens in {:.0f} ({:.0f} cached), out {:.0f}".format(*tokens),
            )
    chinese = [row["answer"] for name, row in results.items() if groups["Chinese"](name)]
    in_kind = sum(bool(re.search("[\u4e00-\u9fff]", answer)) for answer in chinese)
    print(f"{in_kind} of {len(chinese)} Chinese questions were answered in Chinese, which is not scored.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="openai:smollm3")
    parser.add_argument("--base-url", default="http://127.0.0.1:8080/v1", help="empty for the provider's own")
    parser.add_argument("--context-tokens", type=int, default=8192)
    parser.add_argument("--tasks", default="", metavar="REGEX", help="only tasks whose name matches")
    parser.add_argument("--full", action="store_true", help="the unseen tasks too")
    parser.add_argument("--results", type=Path, metavar="FOLDER", help="default: a new temporary one")
    options = parser.parse_args()
    options.base_url = options.base_url or None
    options.results = options.results or Path(tempfile.mkdtemp(prefix="agent-eval-"))
    options.results.mkdir(parents=True, exist_ok=True)
    print(f"Results and transcripts go to {options.results}.", flush=True)
    results = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.environ["HOME"] = os.environ["USERPROFILE"] = scratch
        workbench = Workbench(Path(scratch) / "project", options.context_tokens)
        try:
            for name in TASKS if options.full else TUNING:
                if re.search(options.tasks, name):
                    if not (saved := options.results / f"{name}.json").exists():
                        row = attempt(name, workbench, options)
                        if "interrupted" in row["failed"] or not row["steps"]:
                            raise SystemExit(row["answer"])
                        saved.write_text(json.dumps(row, indent=1, ensure_ascii=False), encoding="utf-8")
                    results[name] = json.loads(saved.read_bytes())
                    print(f"{name:<26}{', '.join(results[name]['failed']) or 'passed'}", flush=True)
        finally:
            workbench.bench.release(force=True)
    report(results)


if __name__ == "__main__":
    main()
