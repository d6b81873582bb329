"""Words a check, its budgets, and the alerts of a running session."""

from collections.abc import Iterator

from ampdiff.answers.base import Line
from ampdiff.answers.check import Against, Alert, Check
from ampdiff.core.notes import Amount, Note
from ampdiff.core.units import format_duration, format_percent
from ampdiff.text.notes import Reader, Sentence, amount, labelled, say
from ampdiff.text.reply import Detail, summary_of, words
from ampdiff.text.topics.comparison import BASES

_HEADLINES = {True: "Passed.", False: "Failed.", None: "Cannot tell."}
_SET_READY = (
    'Set `ready` under [device] to what shows that it has started, such as "log: joined" or'
    ' "current < 50uA for 3s".'
)
#: What a model can do without, of a comparison inside a job's result.
COMPARISON_SPARE_KEYS = ("summary", "advice", "parts", "stages", "commits", "sessions")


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


def _part(basis: str, rail: str | None) -> str:
    return f"the rail {rail}" if rail else BASES[basis]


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
    "budget_off_or_asleep": "It falls to a level that may be no power, or a very deep sleep: record the voltage too.",
    "needs_finer_meter": "It is {value} ± {margin:2}. Use a finer meter.",
    "needs_longer_run": "It is {value} ± {margin:2}. Measure for longer.",
    "episode_over_budget": "Its routine is, but another episode draws {mean}.",
    "floor_ended_higher": "After {time_s:duration} it was {floor}.",
    "no_startup_recorded": "The session holds no start-up that ends: use `check --from-power-on`, for over"
    " twice as long as start-up lasts.",
    "no_wake_recorded": "The session holds no wake: record for longer.",
    # Why it cannot pass.
    "only_sleep": "The run shows nothing but sleep for {routine_s:duration}, so only its floor is judged. Set cycle_s"
    " under [device] to the time between the device's slowest wakes, or to 0 if it never wakes.",
    "shorter_than_cycle": "The run covers {routine_s:duration}, and the device's cycle is {cycle_s:duration}, so"
    " wakes may be missing from it. Measure for {needed_s:duration}, or set cycle_s under [device].",
    "cycle_did_not_come": "No wake came in {routine_s:duration}, though the device's cycle is {cycle_s:duration}."
    " Check that the firmware runs. If it no longer wakes, set cycle_s under [device] to 0.",
    "never_settled": f"The device never settled: it may have been starting up for much of the run. {_SET_READY}",
    "settled_afterwards": f"The device never settled during the run: it came to rest only afterwards. {_SET_READY}",
    "baseline_never_rests": "The baseline never rests, and this run does. If that was start-up, pin this run with"
    " `ampdiff baseline last`, and wait for start-up with `ready` under [device].",
    "baseline_lost": "The baseline, {session}, has been deleted or is damaged, so nothing can pass against it. Pin"
    " another, with `ampdiff baseline SESSION`.",
    "baseline_incomparable": "It cannot be compared with the baseline, {label}: {why} Measure as then, or accept this"
    " set-up with `ampdiff baseline last`.",
    "other_mode": "the mode was {before}, and is {after}.",
    "rail_is_missing": "{meters:4} has no samples now.",
    "rail_is_new": "{meters:4} was not measured then.",
    "other_meter": "{meter} was measured with another meter.",
    "other_voltage": "the voltage was {before}, and is {after}.",
    "rail_has_no_samples": "The rail {meter} has no samples, so the total is not whole. Check its meter.",
    "rail_cannot_be_judged": "On the rail {meter}, {why}",
    "rail_failed": "The rail {meter} fails by itself. {verdict} {reasons}",
    "still_worse": "Against the last run that passed ({label}): {verdict} {reasons} To accept that, run"
    " `ampdiff baseline last`.",
    # Against a bench's history.
    "bench_sees": lambda parts: f"In one run, this bench can see {', and '.join(map(say, parts))}.",
    "band": lambda basis, size: f"a change of {format_percent(size)} in {BASES[basis]}",
    "figures_of_rail": "That is the rail {rail}.",
    "lasting_shift": "Together, the last {runs} runs lie {size:percent} above the usual level.",
    "watch_the_trend": "`ampdiff trend` shows where that began, and `ampdiff baseline last` accepts it.",
    "noisy_run": "This run is noisier than the usual ones, and that may explain it. Measure for longer.",
    "may_matter": "That much would matter by min_effect, but one run on this bench cannot show it. Check again.",
    "stopped_waking": "The usual runs keep waking and this one does not, so the target may be dead.",
    "part_is_new": lambda basis, rail: f"too few earlier runs show {_part(basis, rail)}.",
    "part_is_missing": lambda basis, rail: (
        f"the usual runs show {_part(basis, rail)}, and this one does not."
    ),
    "record_as_usual": "Record it as the usual runs were, or accept it with `ampdiff baseline last`.",
    # Where there is no comparison.
    "not_kept": "A file or a window is not kept, so `last` is another session. To pin this one,"
    " `ampdiff import` it first.",
    "becomes_baseline": "It is the baseline for later measurements of its kind.",
    "no_baseline": "There is no baseline to compare it with.",
    # Caveats.
    "mode_budgets_unchecked": "The session's mode is unknown, so the budgets that name a mode were not checked.",
    "baseline_in_other_mode": "The pinned baseline is not compared: its mode was {mode}.",
    "mixes_two_levels": "After {time_s:duration}, {shift} These figures mix both levels.",
    "may_be_starting": "It never rests. If it was still starting up, wait for that with `ready` under [device]. If"
    " it never sleeps, set cycle_s there to 0.",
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
    for other in answer.other_checks:
        yield Line(say(other.summary, reader), "other_checks")
    is_one = (
        previous and baseline and (previous.sessions, previous.usual) == (baseline.sessions, baseline.usual)
    )
    if previous and previous.usual:
        yield f"Against the usual level of {_names(previous)}: {summary_of(previous)}"
    elif previous and is_one:
        both = "the baseline, which is also the previous measurement"
        yield f"Against {both} ({_names(previous)}): {summary_of(previous)}"
    elif previous:
        yield f"Against the previous measurement ({_names(previous)}): {summary_of(previous)}"
    if baseline and not is_one:
        yield f"Against the baseline ({_names(baseline)}): {summary_of(baseline)}"
    if answer.alone:
        yield say(answer.alone)
    for budget in answer.budgets:
        # One that does not hold is part of the conclusion, and is never left out.
        yield Line(say(budget.summary), "budgets" if budget.passed else "unmet_budgets")


def _names(against: Against) -> str:
    names = against.names
    return names[0] if len(names) == 1 else f"{len(names)} runs, from {names[0]} to {names[-1]}"


def _headline(answer: Check) -> str:
    measured = f"{answer.measured} in mode {answer.mode}" if answer.mode else answer.measured
    draw = f"draws {amount(answer.mean, 4)} over {format_duration(answer.duration_s)}"
    if answer.overall:
        whole = f"{amount(answer.overall)} over all {format_duration(answer.duration_s)}"
        draw = f"draws {amount(answer.mean, 4)} in its routine ({whole})"
    if answer.mean.value is None:
        draw = "gave no readings that can be true"
    elif len(answer.sessions) > 1:
        draw = f"{draw} in the middle one of {len(answer.sessions)} runs"
    opening = f"{_HEADLINES[answer.passed]} {labelled(measured, answer.is_simulated)} {draw}"
    return f"{opening}, and {amount(answer.floor)} asleep." if answer.floor else f"{opening}."


@words(Alert, separator=" ")
def _alert(answer: Alert, reader: Reader) -> Iterator[str]:
    yield f"Session {labelled(answer.label, answer.is_simulated)}: {say(answer.news)}"
    if answer.comparison and answer.comparison.verdict in ("better", "worse"):
        yield summary_of(answer.comparison)
