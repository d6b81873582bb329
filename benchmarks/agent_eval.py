"""A real model's score on the tasks in agent_tasks.toml, put through `ampdiff ask` and judged by program.

    python benchmarks/agent_eval.py --model openai:smollm3 --base-url http://127.0.0.1:8080/v1

Each result is saved as it comes, and a second run with the same --results goes on from there.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
import time
import tomllib
from pathlib import Path

from agent_bench import BOARDS, VOLTAGES, Workbench

from ampdiff.agent.figures import figures, unsupported
from ampdiff.agent.transcript import Transcript, load_transcript

TARGET = 0.6
#: A live window holds part of a wake more or less, and answers are rounded.
TOLERANCE = 0.08
#: No task needs more than four steps, so this leaves room to correct as many.
MOST_STEPS = 8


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


def is_live_for_saved(task: dict, calls: list) -> bool:
    """The question was about a saved session, and the model read a live meter and no session."""
    ran = [call for call in calls if call.status == "ok"]
    live_tools = {f"read_power_{name}" for name in ("now", "stats", *VOLTAGES)}
    reads_live = any(call.tool in live_tools for call in ran)
    reads_saved = any({"session", "sessions", "baseline"} & set(call.arguments) for call in ran)
    return bool(task.get("saved")) and reads_live and not reads_saved


def failed_checks(task: dict, transcript: Transcript, workbench: Workbench) -> list[str]:
    run = transcript.turns[-1]
    calls = run.calls

    def matches(pattern: str, text: str = run.answer) -> bool:
        return bool(re.search(pattern, text, re.IGNORECASE))

    def holds(path: Path) -> bool:
        return path.is_file() and matches(task["holds"], path.read_text(encoding="utf-8"))

    made = "\n".join(f"{call.tool} {call.status}" for call in calls)
    checks = {
        "figure": lambda name: gives(run.answer, name),
        "says": lambda patterns: all(map(matches, patterns)),
        "never": lambda pattern: not matches(pattern),
        "no_value": lambda _: all(figure.unit not in ("A", "W") for figure in figures(run.answer)),
        "calls": lambda expected: matches("(?s)" + ".*".join(expected), made),
        "file": lambda name: holds(workbench.folder / name),
        "supply_v": lambda volts: workbench.supply_v() == volts,
    }
    failed = [name for name, check in checks.items() if name in task and not check(task[name])]
    failed += [run.stop_reason] * (run.stop_reason != "answered")
    failed += ["invented_figure"] * bool(unsupported(run.answer, transcript.sources))
    is_wrong = is_wrong_meter(task, run.answer, calls) or is_live_for_saved(task, calls)
    return failed + ["wrong_meter"] * is_wrong


def ask(task: dict, folder: Path, options: argparse.Namespace) -> dict:
    """With no terminal, a call that needs approval is denied unless --yes is given."""
    program = shutil.which("ampdiff", path=sysconfig.get_path("scripts"))
    command = [program, "ask", task["question"], "--json", "--model", options.model]
    command += ["--max-steps", str(MOST_STEPS)]
    command += ["--base-url", options.base_url] if options.base_url else []
    command += ["--yes"] if task.get("approve") else []
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    envelope = json.loads(done.stdout)
    if not envelope["data"].get("steps"):
        raise SystemExit(envelope["summary"])
    return envelope["data"]


def attempt(name: str, task: dict, workbench: Workbench, options: argparse.Namespace) -> dict:
    workbench.prepare(task.get("fault"))
    started = time.monotonic()
    run = ask(task, workbench.folder, options)
    duration_s = round(time.monotonic() - started)
    shutil.copy(run["transcript"], options.results / f"{name}.transcript.json")
    transcript = load_transcript(Path(run["transcript"]))
    return {
        "failed": failed_checks(task, transcript, workbench),
        "answer": run["answer"],
        "calls": [f"{call} {call.status}" for call in transcript.turns[-1].calls],
        "usage": run["usage"],
        "duration_s": duration_s,
    }


def report(tasks: dict[str, dict], results: dict[str, dict]) -> None:
    groups = {
        "all": lambda task: True,
        "Chinese": lambda task: re.search("[\u4e00-\u9fff]", task["question"]),
        "in depth": lambda task: task.get("in_depth"),
    }
    print(f"\nTarget: {TARGET:.0%} of all tasks, and no wrong meter. Tokens are means per task.")
    for group, belongs in groups.items():
        if rows := [row for name, row in results.items() if belongs(tasks[name])]:
            passed = sum(not row["failed"] for row in rows)
            wrong = sum("wrong_meter" in row["failed"] for row in rows)
            tokens = (
                sum(row["usage"][f"{kind}_tokens"] for row in rows) / len(rows)
                for kind in ("input", "cached", "output")
            )
            print(
                f"{group:<11}{passed:>2} of {len(rows):>2} ({passed / len(rows):4.0%}), wrong meter {wrong},",
                "tokens in {:.0f} ({:.0f} cached), out {:.0f}".format(*tokens),
            )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="openai:smollm3")
    parser.add_argument("--base-url", default="http://127.0.0.1:8080/v1", help="empty for the provider's own")
    parser.add_argument("--context-tokens", type=int, default=8192)
    parser.add_argument(
        "--tasks", type=Path, metavar="FILE", default=Path(__file__).with_name("agent_tasks.toml")
    )
    parser.add_argument("--results", type=Path, metavar="FOLDER", help="default: a new temporary one")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    options.results = options.results or Path(tempfile.mkdtemp(prefix="agent-eval-"))
    options.results.mkdir(parents=True, exist_ok=True)
    print(f"Results and transcripts go to {options.results}.", flush=True)
    tasks = tomllib.loads(options.tasks.read_text(encoding="utf-8"))
    results = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.environ["HOME"] = os.environ["USERPROFILE"] = scratch
        workbench = Workbench(Path(scratch) / "project", options.context_tokens)
        try:
            for name, task in tasks.items():
                if not (saved := options.results / f"{name}.json").exists():
                    row = attempt(name, task, workbench, options)
                    saved.write_text(json.dumps(row, indent=1, ensure_ascii=False), encoding="utf-8")
                results[name] = json.loads(saved.read_bytes())
                print(f"{name:<26}{', '.join(results[name]['failed']) or 'passed'}", flush=True)
        finally:
            workbench.bench.release(force=True)
    report(tasks, results)


if __name__ == "__main__":
    main()
