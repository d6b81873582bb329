"""Words experiments, bisects and the history."""

from collections.abc import Iterator, Sequence

from ampdiff.answers.base import Line
from ampdiff.answers.lab import Bisection, CommitRow, Commits, Experiment
from ampdiff.core.units import counted, format_percent, some_of
from ampdiff.text.notes import ByCount, Reader, Sentence, amount, labelled, say, with_facts
from ampdiff.text.reply import Detail, summary_of, words
from ampdiff.text.topics.check import COMPARISON_SPARE_KEYS
from ampdiff.text.topics.comparison import CAUSES, signed_percent

_NAMED = 8
_NAMED_FILES = 3
#: A bisect that explains less of the rise than this says so.
_MOST_OF_THE_RISE = 0.7

SENTENCES: dict[str, Sentence] = {
    "stands_in": "{given} is on another branch, so {fork}, where they fork, stands in.",
    "skipped_commits": ByCount(
        one="Skipped 1 commit ({commits}). {why}",
        other="Skipped {count} commits ({commits:8}). The first: {why}",
    ),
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


# A model reads all these in the summary.
_SPARE_COMMIT_KEYS = (
    *("subject", "time", "files", "session", "mode", "dirty", "verified", "simulated"),
    *("unfit", "against", "change_percent", "cause"),
)


@words(Commits, details={"commits": Detail("commits", spare_keys=_SPARE_COMMIT_KEYS)})
def _commits(answer: Commits, reader: Reader) -> Iterator[Line]:
    for row in answer.commits:
        heading = f"{row.title} [{some_of(row.files, _NAMED_FILES)}]"
        yield Line(f"{heading}\n  {'; '.join(_commit_facts(row))}", "commits")


def _commit_facts(row: CommitRow) -> Iterator[str]:
    if row.mean is None:
        yield "not measured" if row.is_known else "not known: see the warnings"
        return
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
        judged = f"{row.verdict} against {row.against[:7]} ({signed_percent(row.change_percent or 0)})"
        yield f"STEP: {judged}, {CAUSES[row.cause]}" if row.cause else judged
    if row.creep:
        yield say(row.creep)
