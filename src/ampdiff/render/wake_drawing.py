"""Draws the typical wake before and after, from a common start, with the stages that changed marked."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator, NullLocator

from ampdiff.analysis.stage_diff import StageChange, WakeDiff
from ampdiff.core.meter import CHARGE_UNITS, UNITS
from ampdiff.core.units import format_si
from ampdiff.render.labels import short
from ampdiff.render.palette import ALARM, COLOURS, FAINT, GRID

_MARKED_STAGES = 3
#: Room above the highest level, for the marks' words.
_HEADROOM = 1.35


def draw_wakes(axes: Axes, wake: WakeDiff, *, log: bool | None) -> None:
    curves = [wake.before.curve(), wake.after.curve()]
    end_s = max(float(edges_s[-1]) for edges_s, _ in curves)
    for (edges_s, levels), colour, role in zip(curves, COLOURS, ("before", "after"), strict=False):
        axes.stairs(
            levels, edges_s, color=colour, linewidth=1.3, alpha=0.9, label=role, baseline=None if log else 0
        )
    for row, stage in enumerate(wake.changed[:_MARKED_STAGES]):
        _mark(axes, stage, wake, row, end_s)
    every = np.concatenate([levels for _, levels in curves])
    if log and every.max() > 0:
        axes.set_yscale("log")
        axes.yaxis.set_minor_locator(NullLocator())
        axes.set_ylim(every[every > 0].min() / 2, every.max() * 4)
    else:
        axes.set_ylim(min(float(every.min()), 0), float(every.max()) * _HEADROOM)
    axes.set_xlim(-0.02 * end_s, 1.02 * end_s)
    axes.xaxis.set_major_locator(MaxNLocator(10, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter("s", useMathText=False, usetex=False))
    axes.yaxis.set_major_formatter(EngFormatter(UNITS[wake.quantity], useMathText=False, usetex=False))
    axes.grid(color=GRID, linewidth=0.7)
    axes.set_title(
        f"The typical wake of {wake.name or 'both sides'}, aligned at its start", loc="left", size=9.5
    )
    axes.set_xlabel("Time into the wake", color=FAINT)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0.1)


def _mark(axes: Axes, stage: StageChange, wake: WakeDiff, row: int, end_s: float) -> None:
    shown = stage.after or stage.before
    assert shown is not None
    last_s = shown.offset_s + shown.duration_s
    axes.axvspan(shown.offset_s, last_s, color=ALARM, alpha=0.12, linewidth=0)
    change = format_si(stage.change, CHARGE_UNITS[wake.quantity], digits=3)
    name = f"{short(shown.label, 30)}: " if shown.label else ""
    is_late = shown.offset_s > 0.7 * end_s
    axes.text(
        last_s if is_late else shown.offset_s,
        0.97 - 0.09 * row,
        f" {name}{stage.how}, {'+' if stage.change > 0 else ''}{change} ",
        transform=axes.get_xaxis_transform(),
        ha="right" if is_late else "left",
        va="top",
        color=ALARM,
        weight="bold",
    )
