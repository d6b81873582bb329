"""The stages of a wake before and after, as a table for a terminal or a report."""

from collections.abc import Iterator

from ampdiff.answers.comparison import Difference, StageChangeRow
from ampdiff.answers.wakes import StageRow
from ampdiff.core.units import format_change, format_duration
from ampdiff.text.notes import amount

COLUMNS = ("From", "Before", "After", "Change (95%)", "How", "Label")


def stage_tables(answer: Difference) -> Iterator[tuple[str, list[list[str]]]]:
    """Give a title and rows, in time order, for each wake of several stages in which one changed."""
    for activity in dict.fromkeys(row.activity for row in answer.stages if row.how):
        rows = sorted((row for row in answer.stages if row.activity == activity), key=lambda row: row.place)
        if len(rows) > 1:
            yield f"Stages of {activity or 'the wake'}", [stage_cells(row) for row in rows]


def _size(stage: StageRow | None) -> str:
    return f"{format_duration(stage.duration_s)} at {amount(stage.level)}" if stage else "none"


def stage_cells(row: StageChangeRow) -> list[str]:
    stage = row.candidate or row.baseline
    assert stage is not None
    change = format_change(row.change.value or 0.0, row.margin, row.change.unit) if row.how else ""
    sizes = [_size(row.baseline), _size(row.candidate)]
    return [format_duration(stage.offset_s), *sizes, change, row.how or "", stage.label or ""]


def stage_lines(answer: Difference) -> Iterator[str]:
    """Lay the tables out in characters. A column that is empty throughout is left out."""
    for title, rows in stage_tables(answer):
        columns = [column for column in zip(COLUMNS, *rows, strict=True) if any(column[1:])]
        widths = [max(map(len, column)) for column in columns]
        yield f"\n{title}:"
        for cells in zip(*columns, strict=True):
            yield "  ".join(map(str.ljust, cells, widths)).rstrip()
