"""Whether a run was long enough to show the device's wakes."""

from ampdiff.analysis import tuning
from ampdiff.analysis.activity import Activity
from ampdiff.analysis.explanation import Explanation
from ampdiff.core.notes import Note, note

#: A run holds this many cycles at least, so that wherever it begins it repeats each wake.
LEAST_CYCLES = tuning.REPEATED + 0.2


def real_wakes(run: Explanation) -> list[Activity]:
    if run.quantity != "current_a":
        return list(run.activities)
    faint = tuning.FAINT_WAKES * abs(run.rest.value)
    return [each for each in run.activities if each.peak >= tuning.ASLEEP_A or each.load.value >= faint]


def shows_only_sleep(run: Explanation) -> bool:
    """Say whether, after any start-up, it does nothing but sleep."""
    asleep = tuning.ASLEEP_A * (1.0 if run.quantity == "current_a" else run.voltage_v or 1.0)
    return run.rest.value < asleep and not (real_wakes(run) or run.others or run.windows)


def slowest_cycle_s(run: Explanation) -> float | None:
    """Give the period of the slowest regular wake that matters to the average."""
    least = tuning.LARGE_PART * abs(run.mean.value)
    weighty = [each for each in real_wakes(run) if each.regular and each.load.value >= least]
    # A few beats in a corner of the run, such as a modem's last pagings, are no cycle.
    periods_s = (
        each.period_s for each in weighty if each.period_s and each.count * each.period_s > run.routine_s / 2
    )
    return max(periods_s, default=None)


def missed_wakes(
    *, only_sleeps: bool, routine_s: float, cycle_s: float | None, has_startup: bool = False
) -> Note | None:
    """Say why a run's average may lack the device's wakes. `cycle_s` is 0 if it has none, and None if unknown."""
    if cycle_s and routine_s < cycle_s:
        return note(
            "shorter_than_cycle", routine_s=routine_s, cycle_s=cycle_s, needed_s=LEAST_CYCLES * cycle_s
        )
    if cycle_s and only_sleeps:
        return note("cycle_did_not_come", routine_s=routine_s, cycle_s=cycle_s)
    if cycle_s is None and only_sleeps and not has_startup:
        return note("only_sleep", routine_s=routine_s)
    return None
