"""Words a check, its budgets, and the alerts of a running session."""

from collections.abc import Iterator

from ampdiff.answers.base import Line
from ampdiff.answers.check import Alert, Check
from ampdiff.core.notes import Amount, Note
from ampdiff.core.units import format_duration
from ampdiff.text.notes import Reader, Sentence, amount, labelled, say
from ampdiff.text.reply import Detail, summary_of, words
from ampdiff.text.topics.comparison import BASES

_HEADLINES = {True: "Passed.", False: "Failed.", None: "Cannot tell."}
#: What a model can do without, of a comparison inside a job's result.
COMPARISON_SPARE_KEYS = ("summary", "advice", "parts", "stages", "commits")


def _budget(
    *,
    basis: str,
    meter: str | None,
    mode: str | None,
    limit: Amount,
    value: Amount,
    passed: bool | None,
    doubt: Note | None,
) -> str:
    name = f"{BASES[basis]} of {meter}" if meter else BASES[basis]
    if mode:
        name = f"{name} in mode {mode}"
    if doubt:
        return f"Cannot tell whether the {name} is within {amount(limit)}. {say(doubt)}"
    if passed:
        return f"The {name} is {amount(value)}, within its budget of {amount(limit)}."
    return f"The {name} is {amount(value)}, over its budget of {amount(limit)}."


def _reading_budget(*, basis: str, meter: str | None, limit: Amount, passed: bool, **unused: object) -> str:
    side = "within" if passed else "over"
    return (
        f"As it reads now, {meter or 'the total'} is {side} its budget of {amount(limit)} for {BASES[basis]}."
    )


SENTENCES: dict[str, Sentence] = {
    "budget": _budget,
    "reading_budget": _reading_budget,
    # Why a budget cannot be judged.
    "rail_not_in_session": "The session does not include {meter}.",
    "figure_not_measured": "These meters do not give that figure: name a meter, or its voltage.",
    "too_short_for_budget": "The session is too short for a long-run average: record ten cycles.",
    "needs_finer_meter": "It is {value} ± {margin:2}. Use a finer meter.",
    "needs_longer_run": "It is {value} ± {margin:2}. Measure for longer.",
    "episode_over_budget": "Its routine is, but another episode draws {mean}.",
    "floor_ended_higher": "After {time_s:duration} it was {floor}.",
    # Where there is no comparison.
    "becomes_baseline": "It is the baseline for later measurements of its kind.",
    "no_baseline": "There is no baseline to compare it with.",
    # Caveats.
    "mode_budgets_unchecked": "The session's mode is unknown, so the budgets that name a mode were not checked.",
    "baseline_in_other_mode": "The pinned baseline is not compared: its mode was {mode}.",
    "mixes_two_levels": "After {time_s:duration}, {shift} These figures mix both levels.",
    "alert_failed": "on_alert failed: {error}",
    # Alerts.
    "meter_lost": "The meter {meter} was lost: {reason}",
    "budget_broken": "{budget} That is over the last {window_s:duration}.",
    "level_gone": "The level fell to nothing. {why}",
    "level_shifted": "The level shifted.",
    "floor_shifted": "The sleep floor shifted, from {before} to {after}.",
}

DETAILS = {
    "against_previous": Detail("comparison", 0, COMPARISON_SPARE_KEYS),
    "against_baseline": Detail("comparison", 0, COMPARISON_SPARE_KEYS),
    "budgets": Detail("budgets that hold", spare_keys=("summary",), decides=lambda row: not row["passed"]),
}


@words(Check, details=DETAILS, gist=lambda answer: _headline(answer))
def _check(answer: Check, reader: Reader) -> Iterator[Line | str]:
    yield Line(_headline(answer), "headline")
    previous = answer.against_previous
    baseline = answer.against_baseline
    if previous and baseline and previous.session == baseline.session:
        yield f"Against the baseline, which is also the previous measurement: {summary_of(baseline)}"
    else:
        if previous:
            yield f"Against the previous measurement: {summary_of(previous)}"
        if baseline:
            yield f"Against the baseline: {summary_of(baseline)}"
    if answer.alone:
        yield say(answer.alone)
    for budget in answer.budgets:
        # One that does not hold is part of the conclusion, and is never left out.
        yield Line(say(budget.summary), "budgets" if budget.passed else "unmet_budgets")


def _headline(answer: Check) -> str:
    measured = f"{answer.measured} in mode {answer.mode}" if answer.mode else answer.measured
    draw = f"draws {amount(answer.mean, 4)} over {format_duration(answer.duration_s)}"
    opening = f"{_HEADLINES[answer.passed]} {labelled(measured, answer.is_simulated)} {draw}"
    return f"{opening}, and {amount(answer.floor)} asleep." if answer.floor else f"{opening}."


@words(Alert, separator=" ")
def _alert(answer: Alert, reader: Reader) -> Iterator[str]:
    yield f"Session {labelled(answer.label, answer.is_simulated)}: {say(answer.news)}"
    if answer.comparison and answer.comparison.verdict in ("better", "worse"):
        yield summary_of(answer.comparison)
