"""What every picture of a trace shares: its line, its scale, and where its activities lie."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ampdiff.core.blocks import Floats
from ampdiff.core.outline import Outline

#: A peak this many times the quiet level would flatten that level on a linear axis.
_LOG_RATIO = 30


class Steps(NamedTuple):
    """Each value holds from its time to the next. NaN ends a stretch of samples."""

    time_s: Floats
    mean: Floats
    low: Floats
    high: Floats


class Scale(NamedTuple):
    log: bool
    bottom: float
    top: float


def steps(bins: Outline, width_s: float) -> Steps:
    """An envelope as a line that never bridges a gap wider than a bin."""
    ends = bins["start_s"] + bins["covered_s"]
    breaks = np.flatnonzero(np.append(bins["start_s"][1:], np.inf)[: len(bins)] - ends > width_s)
    levels = (np.insert(bins[name].astype(float), breaks + 1, np.nan) for name in ("mean", "min", "max"))
    return Steps(np.insert(bins["start_s"], breaks + 1, ends[breaks]), *levels)


def scale(envelopes: Sequence[Outline], *, log: bool | None = None) -> Scale:
    """One axis that holds them all. Unless `log` decides, it is logarithmic where sleep would not show."""
    filled = [bins for bins in envelopes if len(bins)]
    if not filled:
        return Scale(False, 0.0, 1.0)
    lowest, highest = min(float(b["min"].min()) for b in filled), max(float(b["max"].max()) for b in filled)
    quiet = min(map(_quiet_level, filled))
    if log is None:
        # A log axis has no place for a real negative spike.
        log = highest > _LOG_RATIO * quiet and lowest > -0.02 * highest
    if log and math.isfinite(quiet):
        return Scale(True, max(lowest / 1.3, quiet / 10), highest * 1.5)
    margin = (highest - lowest) * 0.08 or abs(highest) * 0.08 or 1e-9
    return Scale(False, 0.0 if 0 <= lowest < highest / 2 else lowest - margin, highest + margin)


def _quiet_level(bins: Outline) -> float:
    """Wide bins show sleep only in their minimum, and noise may take that below zero."""
    means = bins["mean"][bins["mean"] > 0]
    if not len(means):
        return math.inf
    usual_low, low_mean = float(np.percentile(bins["min"], 25)), float(np.percentile(means, 5))
    return min(abs(usual_low) or low_mean, low_mean)


def merged_spans(spans: Floats, width_s: float) -> Floats:
    """Rows of start and end, joined where they would be drawn as one. Their number is then bounded."""
    if len(spans) < 2:
        return spans
    ends = np.maximum.accumulate(spans[:, 1])
    firsts = np.flatnonzero(np.append(True, spans[1:, 0] - ends[:-1] > width_s))
    return np.column_stack((spans[firsts, 0], ends[np.append(firsts[1:], len(spans)) - 1]))
