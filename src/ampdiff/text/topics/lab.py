"""Words experiments, bisects and the history."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from ampdiff.answers.base import ABSENT, Line
from ampdiff.answers.lab import Bisection, CommitRow, CommitRun, Commits, Experiment
from ampdiff.answers.trend import StepRow
from ampdiff.core.units import counted, format_percent, some_of
from ampdiff.text.notes import ByCount, Reader, Sentence, amount, labelled, say, with_facts
from ampdiff.text.reply import Detail, Reply, summary_of, words
from ampdiff.text.shorten import drafts, with_rows
from ampdiff.text.topics.check import COMPARISON_SPARE_KEYS
from ampdiff.text.topics.comparison import CAUSES, signed_percent

_NAMED = 8
_NAMED_FILES = 3
#: A bisect that explains less of the rise than this says so.
_MOST_OF_THE_RISE = 0.7
#: A model's rows keep these keys. It reads the rest in the summary.
_COMMIT_KEYS = ("commit", "mean_current_a", "mean_power_w", "verdict", "flag")
#: No more commits than this fit in a model's reply.
_MOST_COMMITS = 40
#: Subjects go before a model gets fewer commits than this, which is its default.
_FEWEST_COMMITS = 10
#: Characters of a commit's title, which starts with its short hash.
_WHOLE_TITLE, _SHORT_TITLE, _HASH_ONLY = 80, 40, 7

SENTENCES: dict[str, Sentence] = {
    "stands_in": "{given} is on another branch, so {fork}, where they fork, stands in.",
    "skipped_commits": ByCount(
        one="Skipped 1 commit ({commits}). {why}",
        other="Skipped {count} commits ({commits:8}). The first: {why}",
    ),
    "manifest_not_measured": "{manifest} changes between these commits, and west did not follow it, so that change"
    ' was not measured. Start `build` with the step ["west", "update"].',
    "images_not_compared": "ampdiff could not check that the two commits gave different firmware, since no"
    " `image` is set. Check that the commands take their files from the folder in which they run.",
    "code_not_read": "No command read {files:3}, so what changed there was not measured.",
    "runs_incomparable": "the runs cannot be compared: {why}",
    "may_not_be_running": "It draws so little that its firmware may not be running.",
    "creep": "CREEP: {change:signed} since {commit}",
}


EXPERIMENT_DETAILS = {"ranking": Detail("places", spare_keys=("sessions",))}


@words(Experiment, details=EXPERIMENT_DETAILS)
def _experiment(answer: Experiment, reader: Reader) -> Iterator[Line | str]:
    rounds = labelled(counted(answer.rounds, "round"), answer.is_simulated)
    yield Line(f"{_winner(answer)}, after {rounds}.", "headline")
    for row in answer.ranking:
        place = f"{row.rank}. {row.label}: {amount(row.mean, 4)} ± {amount(row.margin, 2)}"
        yield Line(f"{place}, tied with {_and(row.tied_with)}" if row.tied_with else place, "ranking")
    yield from (f"Not ranked: {label}. {say(why)}" for label, why in answer.why_unranked.items())
    if not answer.clear:
        yield "Time ran out, so a tie may hide a real difference. Use longer runs, or more repeats."


def _winner(answer: Experiment) -> str:
    if not answer.ranking:
        return "Nothing could be ranked"
    lowest = answer.ranking[0]
    if lowest.tied_with:
        return f"{_and([lowest.label, *lowest.tied_with])} tie for the least"
    return f"{lowest.label} draws least"


def _and(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


BISECT_DETAILS = {
    "comparison": Detail("comparison", 0, COMPARISON_SPARE_KEYS),
    "range": Detail("suspects", 4),
    "files": Detail("files", 2),
    "skipped": Detail("skipped commits"),
    "measured": Detail("runs", 0.5),
}


@words(Bisection, details=BISECT_DETAILS)
def _bisection(answer: Bisection, reader: Reader) -> Iterator[Line | str]:
    before, after = (commit[:7] for commit in answer.ends)
    comparison = summary_of(answer.comparison)
    titles = answer.suspect_titles
    if not titles:
        if answer.outcome == "gradual":
            conclusion = (
                "No one commit could be confirmed: the rise is gradual, or lost in the noise of a run."
            )
        else:
            conclusion = (
                "No commit is blamed, since the bad commit was not shown to draw more than the good one."
            )
        yield Line(conclusion, "headline")
        yield f"From {before} to {after}: {comparison}"
        return
    if answer.outcome == "commit":
        yield Line(f"The first bad commit is {titles[0]}", "headline")
        yield Line(f"Against its parent: {comparison}", "step")
    else:
        yield Line(
            f"The first bad commit is one of these {len(titles)}, which could not be measured apart:",
            "headline",
        )
        yield from (Line(f"  {title}", "range") for title in titles)
        yield Line(f"Against {before}: {comparison}", "step")
    yield Line(f"Changed files: {some_of(answer.files, _NAMED) or 'none'}.", "changed_files")
    if answer.share < _MOST_OF_THE_RISE:
        yield f"That is {format_percent(answer.share)} of the whole rise: bisect either side for the rest."


@words(Commits)
def _commits(answer: Commits, reader: Reader) -> Iterator[Line]:
    return (Line(_commit(row), "commits") for row in answer.commits)


def _commit(row: CommitRow) -> str:
    runs = ["; ".join(_commit_facts(row)), *("; ".join(_run_facts(run)) for run in row.other_runs or ())]
    return "\n  ".join([f"{row.title} [{some_of(row.files, _NAMED_FILES)}]", *runs])


@drafts(Commits)
def _fewer_commits(answer: Commits, whole: Reply) -> Iterator[Reply]:
    """Spend the room on steps and creep, then on other measured commits, and then on the newest."""
    commits = answer.commits
    ranked = sorted(range(len(commits)), key=lambda at: (not commits[at].flag, commits[at].mean is None))

    def data(count: int) -> dict[str, Any]:
        rows = [_known_keys(whole.data["commits"][at]) for at in sorted(ranked[:count])]
        # The rows' flags say the same.
        return with_rows(
            with_rows(whole.data, "commits", rows, _COMMIT_KEYS), "steps", [], StepRow.key_types()
        )

    def draft(count: int, title_width: int, *, terse_flags: bool = False) -> Reply:
        chosen = {commits[at].commit for at in ranked[:count]}
        lines = []
        for has_line, run in groupby(commits, lambda row: bool(row.flag) or row.commit in chosen):
            if has_line:
                lines += [_lean_commit(row, title_width, terse_flags) for row in run]
            else:
                lines.append(_run_of_commits(list(run)))
        return replace(whole, lines=[Line(text, "commits") for text in lines], data=data(count))

    most = min(len(commits), _MOST_COMMITS)
    fewest = min(len(commits), _FEWEST_COMMITS)
    yield replace(whole, data=data(len(commits)))
    yield draft(most, _WHOLE_TITLE)
    for count in range(most, fewest - 1, -1):
        yield draft(count, _SHORT_TITLE)
    yield draft(fewest, _HASH_ONLY)
    for count in range(fewest, -1, -1):
        yield draft(count, _HASH_ONLY, terse_flags=True)


def _known_keys(row: dict[str, Any]) -> dict[str, Any]:
    known = {key: value for key, value in row.items() if value is not None}
    return known | {"commit": row["commit"][:12]}


def _lean_commit(row: CommitRow, title_width: int, terse_flags: bool) -> str:
    if row.flag and not terse_flags:
        return _commit(row)
    width = _SHORT_TITLE if row.flag else title_width
    title = row.title[:width].rstrip()
    if _HASH_ONLY < width < len(row.title):
        title += "…"
    if row.verdict == "same" and not row.flag:
        return f"{title}: {'; '.join(_commit_facts(replace(row, against=ABSENT)))}; same"
    return f"{title}: {'; '.join(_commit_facts(row))}"


def _run_of_commits(run: Sequence[CommitRow]) -> str:
    """Word neighbours, none of which is flagged, as one line."""
    states = Counter(
        "measured with no flag" if row.mean is not None else "not measured" if row.is_known else "not known"
        for row in run
    )
    newest, oldest = run[0].commit[:7], run[-1].commit[:7]
    span = f"{newest} to {oldest}" if len(run) > 1 else newest
    return f"{span}: {', '.join(f'{count} {state}' for state, count in states.items())}"


def _commit_facts(row: CommitRow) -> Iterator[str]:
    if row.mean is None:
        yield "not measured" if row.is_known else "not known: see the warnings"
    else:
        yield from _run_facts(row)


def _run_facts(row: CommitRun) -> Iterator[str]:
    assert row.mean is not None
    facts = [f"mode {row.mode}"] if row.mode else []
    if row.dirty:
        facts.append("with uncommitted changes")
    if not row.verified:
        facts.append("firmware unverified")
    if row.simulated:
        facts.append("simulated")
    yield with_facts(amount(row.mean), facts)
    if row.unfit:
        yield say(row.unfit)
    if row.against:
        against = f"the usual level up to {row.against[:7]}" if row.usual else row.against[:7]
        judged = f"{row.verdict} against {against} ({signed_percent(row.change_percent or 0)})"
        yield f"STEP: {judged}, {CAUSES[row.cause]}" if row.cause else judged
    if row.creep:
        yield say(row.creep)
