"""Stages, and changes in them, as rows of an answer."""

from ampdiff.analysis.anatomy import Stage
from ampdiff.analysis.stage_diff import StageChange, WakeDiff
from ampdiff.answers.base import ABSENT, if_in
from ampdiff.answers.comparison import StageChangeRow, WakeLines
from ampdiff.answers.wakes import StageRow
from ampdiff.core.meter import CHARGE_UNITS, UNITS, Quantity
from ampdiff.core.notes import Amount

_SHARE_DECIMALS = 4


def stage_row(stage: Stage, quantity: Quantity) -> StageRow:
    level = Amount(stage.level, UNITS[quantity])
    cost = Amount(stage.charge, CHARGE_UNITS[quantity])
    return StageRow(
        offset_s=stage.offset_s,
        duration_s=stage.duration_s,
        mean_a=if_in("A", level),
        charge_c=if_in("C", cost),
        mean_w=if_in("W", level),
        energy_j=if_in("J", cost),
        share=round(stage.share, _SHARE_DECIMALS),
        label=stage.label,
        level=level,
        cost=cost,
    )


def change_rows(wakes: list[WakeDiff]) -> tuple[StageChangeRow, ...]:
    rows = [_change_row(wake, stage, place) for wake in wakes for place, stage in enumerate(wake.stages)]
    return tuple(sorted(rows, key=lambda row: -abs(row.change.value or 0)))


def wake_lines(wake: WakeDiff) -> WakeLines:
    before_s, before = wake.before.curve()
    after_s, after = wake.after.curve()
    return WakeLines(
        activity=wake.name,
        unit=UNITS[wake.quantity],
        baseline=(before_s.tolist(), before.tolist()),
        candidate=(after_s.tolist(), after.tolist()),
    )


def _change_row(wake: WakeDiff, stage: StageChange, place: int) -> StageChangeRow:
    change = Amount(stage.change, CHARGE_UNITS[wake.quantity])
    interval = (stage.change - stage.margin, stage.change + stage.margin)
    return StageChangeRow(
        activity=wake.name,
        baseline=stage_row(stage.before, wake.quantity) if stage.before else None,
        candidate=stage_row(stage.after, wake.quantity) if stage.after else None,
        change_c=if_in("C", change),
        interval_c=interval if change.unit == "C" else ABSENT,
        change_j=if_in("J", change),
        interval_j=interval if change.unit == "J" else ABSENT,
        verdict=stage.verdict,
        how=stage.how,
        change=change,
        margin=stage.margin,
        place=place,
    )
