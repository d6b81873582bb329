"""A bisect on the real bench: builds and flashes what the search asks for, and words what it finds."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from ampdiff.analysis.compare import Comparison
from ampdiff.analysis.judgement import Rule
from ampdiff.analysis.wording import percent
from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.core.result import Result
from ampdiff.core.units import counted, some_of
from ampdiff.findings.comparing import comparison_of
from ampdiff.findings.totals import whole
from ampdiff.lab.device import Device
from ampdiff.lab.graph import GitGraph
from ampdiff.lab.runs import Runs
from ampdiff.lab.search import Finding, Search
from ampdiff.lab.worktree import Worktree, separate_checkout
from ampdiff.project.checkout import git
from ampdiff.project.checkout.commands import CommandError
from ampdiff.store.sessions import Session

#: So many failures in a row to flash or switch are the bench's fault, and not the commits'.
_MOST_FAILURES = 3
_LISTED = 8
_MOST_SUSPECTS = 1000
_SEPARATE = (
    "Commands run in a separate checkout of that commit: give the full path of any script that it lacks."
)


class _Skip(Exception):
    """This commit cannot be measured."""


class BenchRig:
    def __init__(self, device: Device, worktree: Worktree, runs: Runs) -> None:
        self._device, self._worktree, self._runs = device, worktree, runs
        self._failures = 0
        #: Why each commit that was skipped could not be measured.
        self.skipped: dict[str, str] = {}
        self.measured: list[dict[str, Any]] = []

    def measure(self, commit: str) -> Session | None:
        try:
            session = self._runs.measure(commit, commit[:7], partial(self._install, commit))
            if unfit := (found := whole(session)).unfit:
                raise _Skip(unfit)
        except _Skip as skip:
            self.skipped[commit] = str(skip)
            return None
        self.measured.append(
            {"commit": commit, "session": session.id, f"mean_{found.quantity}": found.mean.value}
        )
        return session

    def compare(self, before: Sequence[Session], after: Sequence[Session], confidence: float) -> Comparison:
        return comparison_of(before, after, rule=Rule(confidence=confidence))

    def _install(self, commit: str) -> None:
        device = self._device
        try:
            device.folder = self._worktree.switch(commit)
            firmware = device.build(commit[:7])
        except (CommandError, InputError) as error:
            raise _Skip(str(error)) from error
        try:
            device.flash(commit[:7], firmware)
            for mode in device.job.plan.modes:
                device.switch(mode)
        except AmpdiffError as error:
            self._failures += 1
            if self._failures >= _MOST_FAILURES or error.code not in ("command_failed", "mode_unconfirmed"):
                raise
            raise _Skip(str(error)) from error
        self._failures = 0


def run_bisect(device: Device) -> Result:
    root, (given, bad) = device.project.root, device.job.plan.commits
    graph = GitGraph(root)
    if (good := graph.fork_point(given, bad)) is None:
        raise InputError(
            "These commits have no history in common.", hint="Give an ancestor of the bad commit."
        )
    if good != given:
        device.job.warnings.append(
            f"{given[:7]} is on another branch, so {good[:7]}, where they fork, stands in."
        )
    device.prepare()
    # The two ends, the halvings, and the confirmation.
    runs = Runs(device, 4 + math.ceil(math.log2(len(graph.path(good, bad)) - 1)))
    with separate_checkout(device.project) as worktree:
        rig = BenchRig(device, worktree, runs)
        search = Search(rig, graph)
        finding = search.run(good, bad)
    for commit in search.skipped:
        rig.skipped.setdefault(commit, "It draws so little that its firmware may not be running.")
    if finding.overall is None:
        was_run = any(run["key"] == finding.after for run in device.job.runs)
        raise AmpdiffError(
            f"The {'good' if finding.after == good else 'bad'} commit, {finding.after[:7]}, cannot be measured.",
            hint=rig.skipped[finding.after] + ("" if was_run else f" {_SEPARATE}"),
            code="unusable_commit",
        )
    suspects = []
    if finding.outcome in ("commit", "range"):
        limit = 1 if finding.outcome == "commit" else _MOST_SUSPECTS
        suspects = git.commits(root, f"{finding.before}..{finding.after}", limit=limit)
    return _as_result(finding, finding.overall, suspects, rig)


def _as_result(finding: Finding, overall: Comparison, suspects: list[git.Commit], rig: BenchRig) -> Result:
    step = finding.step if suspects else None
    files = list(dict.fromkeys(name for commit in suspects for name in commit.files))
    lines = _conclusion(finding, overall, suspects)
    if step:
        against = "its parent" if finding.outcome == "commit" else finding.before[:7]
        lines += [
            f"Against {against}: {step.summary}",
            f"Changed files: {some_of(files, _LISTED) or 'none'}.",
        ]
        if finding.share < 0.7:
            lines.append(
                f"That is {percent(finding.share)} of the whole rise: bisect either side for the rest."
            )
    data = {
        "first_bad_commit": finding.after if finding.outcome == "commit" else None,
        "outcome": finding.outcome,
        "range": [commit.hash for commit in reversed(suspects)] if finding.outcome == "range" else None,
        "steps": len(rig.measured),
        "cause": step and step.cause,
        "files": files[:100],
        "comparison": (step or overall).data(),
        "skipped": list(rig.skipped),
        "measured": rig.measured,
    }
    warnings = list((step or overall).warnings)
    if rig.skipped:
        names, why = (
            some_of([commit[:7] for commit in rig.skipped], _LISTED),
            next(iter(rig.skipped.values())),
        )
        warnings.insert(0, f"Skipped {counted(len(rig.skipped), 'commit')} ({names}). The first: {why}")
    return Result("\n".join(lines), data, warnings)


def _conclusion(finding: Finding, overall: Comparison, suspects: list[git.Commit]) -> list[str]:
    ends = f"From {finding.before[:7]} to {finding.after[:7]}: {overall.summary}"
    if finding.outcome == "commit":
        return [f"The first bad commit is {suspects[0].title}"]
    if finding.outcome == "range":
        heading = f"The first bad commit is one of these {len(suspects)}, which could not be measured apart:"
        return [heading, *(f"  {commit.title}" for commit in suspects[::-1][:_LISTED])]
    if finding.outcome == "gradual":
        return ["No one commit could be confirmed: the rise is gradual, or lost in the noise of a run.", ends]
    return ["No commit is blamed, since the bad commit was not shown to draw more than the good one.", ends]
