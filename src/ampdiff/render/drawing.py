"""Draws traces with matplotlib. Import it on use: that takes half a second."""

import io
import math
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator

from ampdiff.analysis.activity import Activity
from ampdiff.analysis.explanation import Episode, Explanation
from ampdiff.analysis.shapes import merged_spans, scale, steps
from ampdiff.analysis.stage_diff import WakeDiff
from ampdiff.core.blocks import Floats
from ampdiff.core.meter import UNITS, Quantity
from ampdiff.core.trace import Trace
from ampdiff.core.units import format_percent, format_si
from ampdiff.render.labels import lane_label, short
from ampdiff.render.palette import ALARM, COLOURS, FAINT, GRID, INK
from ampdiff.render.wake_drawing import draw_wakes
from ampdiff.text.topics.analysis import episode_label

_POINTS = 900
_WIDTH_IN, _PANEL_IN, _LANE_IN = 10.0, 2.9, 0.34
_STORY_IN = 0.22
_DIGITAL_IN = 0.2
_WAKE_HEAD_IN, _WAKE_IN = 0.95, 2.0
#: How many fit across the picture.
_LEGEND_LETTERS = 116
_LEFT_IN, _RIGHT_IN, _TOP_IN, _BOTTOM_IN = 0.8, 0.25, 0.45, 0.5
_MOST_LANES = 4
_EPISODE_SHADES = {"off": 0.05, "startup": 0.4, "routine": 0.14, "other": 0.27}
_MOST_LABELS = 12
_BACKING = {"facecolor": "white", "alpha": 0.8, "pad": 1, "linewidth": 0}
_CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Hiragino Sans GB", "Microsoft YaHei")
_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "ampdiff",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
    "axes.axisbelow": True,
    **dict.fromkeys(("text.color", "axes.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), FAINT),
}

# Its settings and its font cache are shared by all threads.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Series:
    label: str
    trace: Trace
    #: None while the analysis is still running, and for readings that cannot be true.
    explanation: Explanation | None
    #: Its session's place, so that a session keeps its colour in every panel.
    number: int
    #: The times at which each digital line that changes is high, by its name.
    digital: Mapping[str, Floats] = field(default_factory=dict)

    @property
    def colour(self) -> str:
        return COLOURS[self.number]

    @property
    def activities(self) -> list[Activity]:
        return [activity for _, activity in self.explanation.every_activity] if self.explanation else []

    @property
    def episodes(self) -> Sequence[Episode]:
        """List its episodes, unless it keeps one routine throughout."""
        return self.explanation.episodes if self.explanation and len(self.explanation.episodes) > 1 else ()


@dataclass(frozen=True)
class Panel:
    """Traces that are laid over one another."""

    quantity: Quantity
    series: Sequence[Series]
    #: Whether the axis is logarithmic. None leaves that to the data.
    log: bool | None = None

    @property
    def legend_columns(self) -> int:
        return 2 if all(len(one.label) <= _LEGEND_LETTERS // 2 for one in self.series) else 1

    @property
    def lanes(self) -> list[tuple[Activity, str]]:
        each = max(_MOST_LANES // len(self.series), 1)
        return [(kind, one.colour) for one in self.series for kind in one.activities[:each]]

    @property
    def digital(self) -> list[tuple[str, Floats, str]]:
        return [(name, spans, one.colour) for one in self.series for name, spans in one.digital.items()]

    @property
    def stories(self) -> list[Series]:
        return [one for one in self.series if one.episodes]


def draw(
    title: str, panels: Sequence[Panel], image_format: str, *, dpi: int = 100, wake: WakeDiff | None = None
) -> bytes:
    """`png` or `svg`. A `wake` is drawn below, before and after."""
    return rendered(lambda: _figure(title, panels, wake), image_format, dpi)


def rendered(make: Callable[[], Figure], image_format: str, dpi: int) -> bytes:
    """Make a figure in the common style, and give its file's bytes."""
    installed = {font.name for font in fontManager.ttflist}
    fonts = ["DejaVu Sans", *[name for name in _CJK_FONTS if name in installed][:1], "sans-serif"]
    with _one_at_a_time, matplotlib.rc_context(_STYLE | {"font.family": fonts}), warnings.catch_warnings():
        # Without a font for it, a character is drawn as a box. An SVG keeps it for the viewer's fonts.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        image = io.BytesIO()
        metadata = {"Date": None, "Creator": None} if image_format == "svg" else {}
        make().savefig(image, format=image_format, dpi=dpi, metadata=metadata)
    return image.getvalue()


def _figure(title: str, panels: Sequence[Panel], wake: WakeDiff | None) -> Figure:
    """Laid out by hand, in inches: matplotlib's own layout would double the time."""
    traces = [one.trace for panel in panels for one in panel.series]
    start_s, end_s = min(trace.start_s for trace in traces), max(trace.end_s for trace in traces)
    heads_in = [0.12 + 0.2 * math.ceil(len(panel.series) / panel.legend_columns) for panel in panels]
    panel_in = _PANEL_IN if len(panels) == 1 else _PANEL_IN * 0.65
    lanes_in = [_LANE_IN * len(panel.lanes) for panel in panels]
    stories_in = sum(len(panel.stories) for panel in panels) * (_STORY_IN + 0.05)
    stories_in += sum(len(panel.digital) * _DIGITAL_IN + 0.05 for panel in panels if panel.digital)
    plots_in = len(panels) * (panel_in + 0.1) + (_WAKE_HEAD_IN + _WAKE_IN if wake else 0)
    height_in = _TOP_IN + sum(heads_in) + plots_in + stories_in + sum(lanes_in) + _BOTTOM_IN
    figure, top_in = Figure(figsize=(_WIDTH_IN, height_in)), height_in - _TOP_IN
    figure.text(_LEFT_IN / _WIDTH_IN, 1 - 0.3 / height_in, short(title, 95), size=11, weight="bold")

    def place(skip_in: float, size_in: float) -> Axes:
        nonlocal top_in
        top_in -= skip_in + size_in
        width = 1 - (_LEFT_IN + _RIGHT_IN) / _WIDTH_IN
        axes = figure.add_axes((_LEFT_IN / _WIDTH_IN, top_in / height_in, width, size_in / height_in))
        axes.set_xlim(start_s, end_s)
        axes.set_xticks([])
        return axes

    for panel, head_in, lane_in in zip(panels, heads_in, lanes_in, strict=True):
        _draw_panel(place(head_in, panel_in), panel)
        if panel.digital:
            _draw_digital(place(0.05, len(panel.digital) * _DIGITAL_IN), panel)
        for one in panel.stories:
            _draw_episodes(place(0.05, _STORY_IN), one)
        if panel.lanes:
            _draw_lanes(place(0.05, lane_in), panel)
    _label_time(figure.axes)
    if wake:
        draw_wakes(place(_WAKE_HEAD_IN, _WAKE_IN), wake, log=panels[0].log)
    return figure


def _label_time(every: Sequence[Axes]) -> None:
    start_s, end_s = every[0].get_xlim()
    units = (("days", 86400, 4), ("h", 3600, 3), ("min", 60, 5), ("s", 1, 0.5), ("ms", 1e-3, 0))
    unit, size_s = next((name, size_s) for name, size_s, least in units if end_s - start_s >= size_s * least)
    unit, size_s = ("s", 1) if unit == "ms" and start_s >= 1 else (unit, size_s)
    ticks = MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(start_s / size_s, end_s / size_s)
    ticks = [tick for tick in ticks if start_s - 1e-9 <= tick * size_s <= end_s + 1e-9]
    for axes in every:
        labels = [f"{tick:.12g}" if axes is every[-1] else "" for tick in ticks]
        axes.set_xticks([tick * size_s for tick in ticks], labels)
        axes.tick_params(bottom=axes is every[-1])
    every[-1].set_xlabel(f"Time from the start ({unit}). Line: mean. Band: minimum to maximum.", color=FAINT)


def _draw_panel(axes: Axes, panel: Panel) -> None:
    start_s, end_s = axes.get_xlim()
    width_s, unit = (end_s - start_s) / _POINTS, UNITS[panel.quantity]
    points = [max(round(one.trace.duration_s / width_s), 1) for one in panel.series]
    envelopes = [one.trace.envelope(panel.quantity, n) for one, n in zip(panel.series, points, strict=True)]
    axis = scale(envelopes, log=panel.log)
    for one, bins in zip(panel.series, envelopes, strict=True):
        line, colour = steps(bins, width_s), one.colour
        # Corners, so that the last sample before a gap keeps its length.
        time_s = np.repeat(line.time_s, 2)[1:]
        mean, low, high = (np.repeat(np.maximum(levels, axis.bottom), 2)[:-1] for levels in line[1:])
        # The band has an edge, so that a spike is drawn however thin it is.
        axes.fill_between(time_s, low, high, color=colour, alpha=0.3, linewidth=0.7)
        axes.plot(time_s, mean, color=colour, linewidth=1, alpha=0.9, label=short(one.label, _LEGEND_LETTERS))
        _draw_gaps(axes, one.trace, width_s)
        _draw_markers(axes, one.trace, colour if len(panel.series) > 1 else INK)
    if axis.log:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(
            LogLocator(subs=(1,) if axis.top > 1000 * axis.bottom else (1, 2, 5), numticks=12)
        )
        axes.yaxis.set_minor_locator(NullLocator())
        if (lowest := min(float(bins["min"].min()) for bins in envelopes if len(bins))) < axis.bottom:
            note = f"lowest {format_si(lowest, unit, digits=2)}, below the log axis"
            axes.text(0.995, 0.015, note, transform=axes.transAxes, ha="right", size=7.5, bbox=_BACKING)
    axes.set_ylim(axis.bottom, axis.top)
    axes.yaxis.set_major_formatter(EngFormatter(unit, useMathText=False, usetex=False))
    axes.grid(color=GRID, linewidth=0.7)
    lines = axes.get_lines()
    legend: Any = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.1, "frameon": False}
    axes.legend(
        lines, [str(line.get_label()) for line in lines], ncols=panel.legend_columns, fontsize=8.5, **legend
    )


def _bars(spans: Floats, width_s: float) -> list[tuple[float, float]]:
    return [
        (start_s, max(end_s - start_s, width_s)) for start_s, end_s in merged_spans(spans, width_s).tolist()
    ]


def _draw_gaps(axes: Axes, trace: Trace, width_s: float) -> None:
    if not (gaps := trace.gaps()):
        return
    across = axes.get_xaxis_transform()
    bars = _bars(np.array([(gap.start_s, gap.end_s) for gap in gaps]), width_s)
    axes.broken_barh(bars, (0, 1), transform=across, color=ALARM, alpha=0.13, linewidth=0)
    longest = max(gaps, key=lambda gap: gap.end_s - gap.start_s)
    text, middle_s = short(f"no data: {longest.reason}", 40), (longest.start_s + longest.end_s) / 2
    axes.text(
        middle_s, 0.5, text, transform=across, rotation=90, ha="center", va="center", size=7.5, color=ALARM
    )


def _draw_markers(axes: Axes, trace: Trace, colour: str) -> None:
    across, (start_s, end_s) = axes.get_xaxis_transform(), axes.get_xlim()
    width_s, markers = (end_s - start_s) / _POINTS, trace.markers()
    marks = [marker for marker in markers if marker.kind != "log"]
    logged = np.array([(marker.time_s,) * 2 for marker in markers if marker.kind == "log"])
    windows = np.array([(marker.time_s, marker.end_s) for marker in marks if marker.end_s is not None])
    for spans, band, alpha in ((logged, (0, 0.025), 0.6), (windows, (0.975, 0.025), 0.35)):
        if len(spans):
            axes.broken_barh(
                _bars(spans, width_s), band, transform=across, color=colour, alpha=alpha, linewidth=0
            )
    times_s = np.unique([round(marker.time_s / width_s) * width_s for marker in marks])
    foot = 0 if len(times_s) <= 50 else 0.96
    axes.vlines(
        times_s, foot, 1, transform=across, color=colour, linewidth=0.7, linestyle=(0, (4, 3)), alpha=0.6
    )
    free_s = start_s
    for marker in marks:
        if marker.time_s >= free_s:
            side = "right" if marker.time_s > start_s + 14 * width_s else "left"
            style: Any = {"rotation": 90, "ha": side, "va": "top", "size": 8, "color": colour}
            axes.text(marker.time_s, 0.96, short(marker.label, 24), transform=across, bbox=_BACKING, **style)
            free_s = marker.time_s + (end_s - start_s) / (_MOST_LABELS if len(marks) > 30 else 60)


def _draw_episodes(axes: Axes, series: Series) -> None:
    start_s, end_s = axes.get_xlim()
    is_in_doubt = bool(series.explanation and series.explanation.off_may_be_sleep)
    for episode in series.episodes:
        left_s = max(episode.start_s, start_s)
        right_s = min(episode.end_s, end_s)
        if right_s <= left_s:
            continue
        shade = (series.colour, _EPISODE_SHADES[episode.role])
        axes.axvspan(left_s, right_s, facecolor=shade, edgecolor="white", linewidth=1.5)
        label = episode_label(episode.role, episode.kind, off_may_be_sleep=is_in_doubt)
        if len(label) <= _LEGEND_LETTERS * (right_s - left_s) / (end_s - start_s):
            axes.text((left_s + right_s) / 2, 0.45, label, size=7.5, ha="center", va="center")
    axes.set_yticks([])
    axes.spines[:].set_visible(False)


def _draw_digital(axes: Axes, panel: Panel) -> None:
    start_s, end_s = axes.get_xlim()
    for row, (_, spans, colour) in enumerate(panel.digital):
        axes.hlines(row + 0.85, start_s, end_s, color=colour, linewidth=0.6, alpha=0.6)
        axes.broken_barh(
            _bars(spans, (end_s - start_s) / _POINTS), (row + 0.2, 0.65), color=colour, linewidth=0
        )
    axes.set_ylim(len(panel.digital), 0)
    axes.set_yticks(
        np.arange(len(panel.digital)) + 0.55, [short(name, 9) for name, _, _ in panel.digital], size=8
    )
    axes.tick_params(left=False)
    axes.spines[:].set_visible(False)


def _draw_lanes(axes: Axes, panel: Panel) -> None:
    start_s, end_s = axes.get_xlim()
    for row, (activity, colour) in enumerate(panel.lanes):
        bars = _bars(activity.spans(start_s, end_s), 1.5 * (end_s - start_s) / _POINTS)
        axes.broken_barh(bars, (row + 0.6, 0.3), color=colour, alpha=0.75, linewidth=0)
        axes.text(start_s, row + 0.48, lane_label(activity, panel.quantity), size=7.5, color=FAINT)
        share: Any = {
            "transform": axes.get_yaxis_transform(),
            "ha": "right",
            "color": colour,
            "weight": "bold",
        }
        axes.text(-0.01, row + 0.85, format_percent(activity.share), size=8.5, **share)
    axes.set_ylim(len(panel.lanes) + 0.1, 0)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
