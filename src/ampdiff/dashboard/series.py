"""The commits' runs, and a trend, split into series of comparable runs. The page shows one at a time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ampdiff.answers.lab import CommitRun, Commits
from ampdiff.answers.trend import Trend
from ampdiff.findings.caveats import simulated_label
from ampdiff.text.reply import reply_to
from ampdiff.text.topics.trend import step_sentence


def _names(modes: Sequence[str | None]) -> list[str]:
    """Series of one mode differ in their meters or their voltage."""
    names = []
    seen: Counter[str | None] = Counter()
    for mode in modes:
        seen[mode] += 1
        name = f"Mode {mode}" if mode else "No mode"
        names.append(f"{name}, set-up {seen[mode]}" if modes.count(mode) > 1 else name)
    return names


def commit_series(answer: Commits) -> list[dict[str, Any]]:
    """The first is that in which the newest measured commit is worst."""
    groups: dict[int | None, list[CommitRun]] = {}
    for commit in answer.commits:
        for run in (commit, *(commit.other_runs or ())):
            if run.session:
                groups.setdefault(run.series, []).append(run)
    names = _names([runs[0].mode or None for runs in groups.values()])
    return [
        {"name": name, "mode": runs[0].mode or None, "sessions": [run.session for run in runs]}
        for name, runs in zip(names, groups.values(), strict=True)
    ]


def trend_series(answer: Trend) -> list[dict[str, Any]]:
    """The first is that of the newest run."""
    modes = {run.series: run.mode for run in reversed(answer.runs)}
    every_mode = list(modes.values())
    return [
        {"name": name, "mode": mode} | _worded(_only(answer, series, is_sole=every_mode.count(mode) == 1))
        for name, (series, mode) in zip(_names(every_mode), modes.items(), strict=True)
    ]


def _only(answer: Trend, series: int, *, is_sole: bool) -> Trend:
    """A sensitivity names only its mode, so it is known to be this series' only if that `is_sole` in its mode."""
    runs = tuple(run for run in answer.runs if run.series == series)
    mode = runs[0].mode or ""
    of_another = "little_history" if any(run.bands for run in runs) else "early_runs"
    return replace(
        answer,
        runs=runs,
        labels=simulated_label(any(run.simulated for run in runs)),
        steps=tuple(step for step in answer.steps if answer.runs[step.index].series == series),
        sensitivities=tuple(each for each in answer.sensitivities if is_sole and each.subject == mode),
        caveats=tuple(each for each in answer.caveats if each.code != of_another),
    )


def _worded(trend: Trend) -> dict[str, Any]:
    reply = reply_to(trend)
    return {
        "sessions": [run.session for run in trend.runs],
        "headline": next(line.text for line in reply.lines if line.topic == "headline"),
        "remarks": [line.text for line in reply.lines if line.topic not in ("headline", "steps")],
        "warnings": reply.warnings,
        "steps": [
            {"index": step.index, "verdict": step.verdict, "sentence": step_sentence(step)}
            for step in trend.steps
        ],
    }
