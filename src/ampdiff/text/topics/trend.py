"""Words a trend: its steps, its odd runs, and what the bench can see."""

import itertools
from collections import Counter
from collections.abc import Iterator

from ampdiff.answers.base import Line
from ampdiff.answers.trend import RunRow, StepRow, Trend
from ampdiff.core.units import counted, format_percent, format_si
from ampdiff.text.notes import Reader, Sentence, labelled, say
from ampdiff.text.reply import Detail, words
from ampdiff.text.topics.comparison import BASES, CAUSES, signed_percent

_NAMED_ODD_RUNS = 10
#: From this factor on, a change reads better as a factor than as a percentage.
_MANY_TIMES = 3.0

SENTENCES: dict[str, Sentence] = {
    "little_history": "It takes {needed} comparable runs, most with no change of firmware, to learn the bench's"
    " own scatter. Until then, each run is compared with the one before and the first.",
    "early_runs": "The first {count} runs came before the bench's scatter was known, so each is compared with the one"
    " before and the first.",
    "budgets_left_out": "A trend leaves the budgets out: `ampdiff check` applies them.",
    "oddity": lambda basis, rail, size: (
        f"{BASES[basis]}{f' of {rail}' if rail else ''} {signed_percent(100 * size)}"
    ),
    "judged_apart": "{count} of the runs, from {label} on, are judged apart: {why}",
}


@words(Trend, details={"steps": Detail("steps", 4), "runs": Detail("runs")})
def _trend(answer: Trend, reader: Reader) -> Iterator[Line | str]:
    outcomes = Counter(run.passed for run in answer.runs)
    tally = f"{outcomes[True]} pass, {outcomes[False]} fail and {outcomes[None]} cannot be told"
    steps = counted(len(answer.steps), "lasting step") if answer.steps else "No lasting step"
    yield Line(
        f"{steps} in {labelled(counted(len(answer.runs), 'run'), answer.is_simulated)}: {tally}.", "headline"
    )
    yield from (Line(step_sentence(step), "steps") for step in answer.steps)
    odd = [(run.name, run.oddity) for run in answer.runs if run.oddity]
    yield from (
        f"An odd run, which did not last: {name}, {say(how)}." for name, how in odd[-_NAMED_ODD_RUNS:]
    )
    if len(odd) > _NAMED_ODD_RUNS:
        yield f"There were {len(odd) - _NAMED_ODD_RUNS} more before those."
    if (latest := answer.runs[-1]).passed is False:
        yield f"The latest run fails: {_run(latest)}."
        failing = list(itertools.takewhile(lambda run: run.passed is False, reversed(answer.runs)))
        if len(failing) > 1 and not answer.steps:
            yield f"So does every run from {failing[-1].name} on. A step needs three runs on each side."
    yield from map(say, answer.sensitivities)
    if answer.path:
        yield f"Wrote {answer.path}."


def step_sentence(step: StepRow) -> str:
    where = f"{step.name} (commit {step.commit[:7]})" if step.commit else step.name
    if step.mode:
        where = f"{where} in mode {step.mode}"
    factor = step.after / step.before
    size = f"×{factor:.3g}" if factor >= _MANY_TIMES else format_percent(factor - 1, signed=True)
    figure = f"{BASES[step.basis]} of {step.rail}" if step.rail else BASES[step.basis]
    levels = " to ".join(format_si(level, step.unit, digits=3) for level in (step.before, step.after))
    cause = "" if step.cause == "startup" else f", {CAUSES[step.cause]}"
    return f"{step.verdict.capitalize()} from {where}: {figure} {levels} ({size}){cause}."


def _run(run: RunRow) -> str:
    facts = [signed_percent(run.change_percent)] if run.change_percent else []
    facts += [CAUSES[run.cause]] if run.cause else []
    return f"{run.name} ({', '.join(facts)})" if facts else run.name
