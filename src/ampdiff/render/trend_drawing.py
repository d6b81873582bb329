"""Draws a trend: the floor, start-up and mean of each run, with the bench's usual band and the steps."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator

from ampdiff.answers.trend import RunRow, StepRow, Trend
from ampdiff.render.drawing import rendered
from ampdiff.render.labels import short
from ampdiff.render.palette import ALARM, COLOURS, FAINT, GRID
from ampdiff.text.topics.comparison import BASES, CAUSES

_FIGURES = {
    "sleep_current_a": "A",
    "sleep_power_w": "W",
    "startup_charge_c": "C",
    "startup_energy_j": "J",
    "mean_current_a": "A",
    "mean_power_w": "W",
}
#: Runs that span this factor get a log axis.
_LOG_SPAN = 4
#: An axis spans at least this share of its level, or a change of 0.03% would fill it.
_LEAST_SPAN = 0.1
_PANEL_IN = 1.9
_DPI = 150


def draw_trend(trend: Trend, image_format: str) -> bytes:
    return rendered(lambda: _figure(trend), image_format, _DPI)


def _values(runs: Sequence[RunRow], key: str) -> np.ndarray:
    return np.array([value if isinstance(value := getattr(run, key), float) else np.nan for run in runs])


def _figure(trend: Trend) -> Figure:
    keys = [key for key in _FIGURES if np.isfinite(_values(trend.runs, key)).any()] or ["mean_current_a"]
    figure = Figure(figsize=(10, 1.4 + _PANEL_IN * len(keys)), layout="constrained")
    every = figure.subplots(len(keys), 1, sharex=True, squeeze=False)[:, 0]
    for axes, key in zip(every, keys, strict=True):
        _draw_figure(axes, trend, key)
    for number, step in enumerate(trend.steps):
        _label_step(every[_panel_of(step, keys)], step, number)
    names = [run.name.partition(".")[0] for run in trend.runs]
    ticks = [
        int(at) for at in MaxNLocator(8, integer=True).tick_values(0, len(names) - 1) if 0 <= at < len(names)
    ]
    every[-1].set_xticks(ticks, [short(names[at], 20) for at in ticks], size=7.5)
    every[-1].set_xlabel(
        "Band: where a run passes. Cross: it failed, on any figure. Ring: cannot tell. Dashed line: a lasting step.",
        color=FAINT,
    )
    simulated = " (simulated)" if trend.is_simulated else ""
    figure.suptitle(f"The trend over {len(names)} runs{simulated}", x=0.01, ha="left", size=11, weight="bold")
    return figure


def _panel_of(step: StepRow, keys: Sequence[str]) -> int:
    """Find the panel that shows a step. The last one has the mean."""
    prefix = {"sleep_floor": "sleep", "startup": "startup"}.get(step.cause, "mean")
    return next((at for at, key in enumerate(keys) if key.startswith(prefix)), len(keys) - 1)


def _draw_figure(axes: Axes, trend: Trend, key: str) -> None:
    values = _values(trend.runs, key)
    for series in sorted({run.series for run in trend.runs}):
        places = np.array([at for at, run in enumerate(trend.runs) if run.series == series])
        runs = [trend.runs[at] for at in places]
        colour = COLOURS[series % len(COLOURS)]
        bands = [run.bands.get(key) for run in runs]
        low, high = ([getattr(band, edge, np.nan) for band in bands] for edge in ("low", "high"))
        axes.fill_between(places, low, high, step="mid", color=colour, alpha=0.14, linewidth=0)
        axes.plot(
            places,
            values[places],
            color=colour,
            linewidth=0.6,
            alpha=0.6,
            label=short(runs[0].mode or "", 30),
        )
        for passed, style in ((True, {"marker": "."}), (None, {"marker": "o", "mfc": "white", "ms": 4})):
            chosen = places[[run.passed is passed for run in runs]]
            axes.plot(chosen, values[chosen], linestyle="", color=colour, **style)
    failed = [at for at, run in enumerate(trend.runs) if run.passed is False]
    axes.plot(failed, values[failed], "x", color=ALARM, markersize=5)
    for step in trend.steps:
        axes.axvline(step.index - 0.5, color=FAINT, linewidth=0.8, linestyle=(0, (4, 3)))
    known = values[values > 0]
    if len(known) and known.max() > _LOG_SPAN * known.min():
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1,) if known.max() > 100 * known.min() else (1, 2, 5)))
        axes.yaxis.set_minor_locator(NullLocator())
    elif len(known) and np.ptp(axes.get_ylim()) < _LEAST_SPAN * known.max():
        axes.set_ylim(np.mean(axes.get_ylim()) + known.max() * _LEAST_SPAN * np.array([-0.5, 0.5]))
    axes.yaxis.set_major_formatter(EngFormatter(_FIGURES[key], useMathText=False, usetex=False))
    scope = " of the routine, in the long run" if key.startswith("mean") else ""
    axes.set_title(BASES[key].capitalize() + scope, loc="left", size=9.5)
    axes.grid(axis="y", color=GRID, linewidth=0.7)
    if any(run.mode for run in trend.runs):
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=6, frameon=False, borderaxespad=0)


def _label_step(axes: Axes, step: StepRow, number: int) -> None:
    axes.text(
        step.index,
        0.6 - 0.14 * (number % 3),
        f"{step.verdict}: {CAUSES[step.cause]}",
        transform=axes.get_xaxis_transform(),
        size=8,
        color=ALARM if step.verdict == "worse" else FAINT,
        bbox={"facecolor": "white", "alpha": 0.8, "pad": 1, "linewidth": 0},
    )
