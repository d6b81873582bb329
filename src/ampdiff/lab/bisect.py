"""A bisect on the real bench: builds and flashes what the search asks for."""

import math
from collections.abc import Sequence
from functools import partial

from ampdiff.analysis.comparison import Comparison, refuse
from ampdiff.answers.base import if_in
from ampdiff.answers.lab import Bisection, MeasuredRow
from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.core.meter import UNITS
from ampdiff.core.notes import Amount, note
from ampdiff.findings.comparing import as_difference, comparison_of
from ampdiff.findings.rules import rule_of
from ampdiff.findings.totals import explain_total
from ampdiff.lab.builds import Builds
from ampdiff.lab.device import Device
from ampdiff.lab.graph import GitGraph
from ampdiff.lab.runs import RunRecorder
from ampdiff.lab.search import Search, SearchResult
from ampdiff.lab.worktree import separate_checkout
from ampdiff.project.checkout import git
from ampdiff.project.checkout.commands import CommandError
from ampdiff.project.comparable import why_incomparable
from ampdiff.store.sessions import Session
from ampdiff.text.notes import say

#: So many failures in a row to flash or switch are the bench's fault, and not the commits'.
_MOST_FAILURES = 3
_COMMITS_FAULTS = ("command_failed", "mode_unconfirmed", "not_ready")
_MOST_SUSPECTS = 1000
_SEPARATE = (
    "Commands run in a clean checkout of that commit: list the ignored files that they need in `copy`, under"
    " [device], and give the full path of any script that it lacks."
)


class _Skip(Exception):
    """This commit cannot be measured."""


class BenchRig:
    def __init__(self, device: Device, builds: Builds, runs: RunRecorder) -> None:
        self._device, self._builds, self._runs = device, builds, runs
        self._failures = 0
        #: Why each commit that was skipped could not be measured.
        self.skipped: dict[str, str] = {}
        self.measured: list[MeasuredRow] = []

    def measure(self, commit: str) -> Session | None:
        try:
            session = self._runs.measure(commit, commit[:7], partial(self._install, commit))
            if unfit := (found := explain_total(session)).unfit:
                raise _Skip(say(unfit))
        except _Skip as skip:
            self.skipped[commit] = str(skip)
            return None
        mean = Amount(found.mean.value, UNITS[found.quantity])
        self.measured.append(
            MeasuredRow(
                commit=commit,
                session=session.id,
                mean_current_a=if_in("A", mean),
                mean_power_w=if_in("W", mean),
            )
        )
        return session

    def compare(self, before: Sequence[Session], after: Sequence[Session], confidence: float) -> Comparison:
        rule = rule_of(self._device.project, confidence=confidence)
        found = comparison_of(before, after, rule=rule)
        if why := why_incomparable(before[0], after[-1]):
            return refuse(found, note("runs_incomparable", why=why), None)
        return found

    def _install(self, commit: str) -> None:
        device = self._device
        try:
            firmware = self._builds.build(commit)
        except (CommandError, InputError) as error:
            raise _Skip(str(error)) from error
        try:
            self._builds.flash(commit, firmware)
            for mode in device.job.plan.modes:
                device.switch(mode)
        except AmpdiffError as error:
            self._failures += 1
            if self._failures >= _MOST_FAILURES or error.code not in _COMMITS_FAULTS:
                raise
            raise _Skip(str(error)) from error
        self._failures = 0


def run_bisect(device: Device) -> Bisection:
    root = device.project.root
    given, bad = device.job.plan.commits
    graph = GitGraph(root)
    if (good := graph.fork_point(given, bad)) is None:
        raise InputError(
            "These commits have no history in common.", hint="Give an ancestor of the bad commit."
        )
    if good != given:
        device.job.warn(note("stands_in", given=given[:7], fork=good[:7]))
    device.prepare()
    # The two ends, the halvings, and the confirmation.
    runs = RunRecorder(device, 4 + math.ceil(math.log2(len(graph.path(good, bad)) - 1)))
    with separate_checkout(device.project, device.settings, good) as worktree:
        device.worktree = worktree
        builds = Builds(device, worktree, good, bad)
        rig = BenchRig(device, builds, runs)
        search = Search(rig, graph)
        finding = search.run(good, bad)
        if finding.outcome == "no_regression":
            builds.require_all_measured()
        builds.warn_of_manifests()
    for commit in search.skipped:
        rig.skipped.setdefault(commit, say(note("may_not_be_running")))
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
    return _as_bisection(finding, finding.overall, suspects[::-1], rig)


def _as_bisection(
    finding: SearchResult, overall: Comparison, suspects: list[git.Commit], rig: BenchRig
) -> Bisection:
    """`suspects` are in order, oldest first."""
    step = finding.step if suspects else None
    comparison = as_difference(step or overall)
    caveats = list(comparison.caveats)
    if rig.skipped:
        commits = tuple(commit[:7] for commit in rig.skipped)
        why = next(iter(rig.skipped.values()))
        caveats.insert(0, note("skipped_commits", count=len(commits), commits=commits, why=why))
    return Bisection(
        first_bad_commit=finding.after if finding.outcome == "commit" else None,
        outcome=finding.outcome,
        range=tuple(commit.hash for commit in suspects) if finding.outcome == "range" else None,
        steps=len(rig.measured),
        cause=step.cause if step else None,
        files=tuple(dict.fromkeys(name for commit in reversed(suspects) for name in commit.files)),
        comparison=comparison,
        skipped=tuple(rig.skipped),
        measured=tuple(rig.measured),
        suspect_titles=tuple(commit.title for commit in suspects),
        ends=(finding.before, finding.after),
        share=finding.share,
        caveats=tuple(caveats),
        labels=comparison.labels,
    )
