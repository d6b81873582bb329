"""The markers of a `.jls`: its own, and those that Joulescope's program keeps in a file beside it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyjls

from ampdiff.core.blocks import Marker
from ampdiff.formats.capture import MOST_LABEL_CHARACTERS, MOST_MARKERS

#: JLS time counts 2**-30 s from the start of 2018.
EPOCH_S, TICKS_PER_S = 1514764800, 2**30
#: Before any sample.
_EARLIEST = -(2**40)
#: What follows this in a marker's name is JSON for the display.
_SETTINGS_MARK = "\x1c"


@dataclass(frozen=True)
class Annotation:
    #: A sample's number or, where the signal has no rate, a time in ticks.
    place: float
    text: str
    is_line: bool


def annotations(reader: Any, signal: Any) -> list[Annotation]:
    """Read the texts and the vertical lines. A horizontal line marks a level, and no time."""
    found: list[Annotation] = []

    def add(place: int, _y: float, kind: int, _group: int, text: object) -> bool:
        if isinstance(text, str) and kind != pyjls.AnnotationType.HMARKER:
            label = text.partition(_SETTINGS_MARK)[0][:MOST_LABEL_CHARACTERS]
            found.append(Annotation(place, label, kind == pyjls.AnnotationType.VMARKER))
        return len(found) >= MOST_MARKERS

    with suppress(RuntimeError, ValueError):
        reader.annotations(signal.signal_id, _EARLIEST, add)
    return found


def utc_pairs(reader: Any, signal: Any) -> list[tuple[int, int]]:
    """Read what ties a signal to UTC: samples, each with its time in ticks."""
    pairs: list[tuple[int, int]] = []
    with suppress(RuntimeError):
        reader.utc(signal.signal_id, _EARLIEST, lambda found: pairs.extend(map(tuple, found.tolist())))
    return pairs


def _mapped(value: float, pairs: Iterable[tuple[int, int]], slope: float) -> float:
    """Interpolate between the pairs, and go on at the nominal slope past their ends."""
    known, wanted = np.array(list(pairs), np.float64).T
    inside = np.clip(value, known[0], known[-1])
    return float(np.interp(inside, known, wanted) + (value - inside) * slope)


def annotations_beside(notes: Any, own_pairs: list[tuple[int, int]], rate_hz: float) -> list[Annotation]:
    """Place another file's annotations among a recording's samples, by way of UTC."""
    samples_by_tick = [(ticks, sample) for sample, ticks in own_pairs]
    found = []
    for signal in notes.signals.values():
        pairs = utc_pairs(notes, signal)
        for each in annotations(notes, signal):
            ticks = each.place
            if pairs and signal.sample_rate:
                ticks = _mapped(each.place, pairs, TICKS_PER_S / signal.sample_rate)
            found.append(replace(each, place=_mapped(ticks, samples_by_tick, rate_hz / TICKS_PER_S)))
    return found[:MOST_MARKERS]


def as_markers(found: Iterable[Annotation], samples: int, rate_hz: float) -> list[Marker]:
    """Keep those inside the recording. The lines `1a` and `1b` are the two ends of the window `1`."""
    markers: list[Marker] = []
    open_windows: dict[str, int] = {}
    for each in sorted(dict.fromkeys(found), key=lambda each: each.place):
        if not -1 < each.place < samples + 1:
            continue
        time_s = min(max(each.place, 0), samples) / rate_hz
        is_end = each.is_line and each.text.endswith(("a", "b"))
        name = each.text[:-1]
        if is_end and name in open_windows:
            at = open_windows.pop(name)
            markers[at] = Marker(markers[at].time_s, name, end_s=time_s)
            continue
        if is_end:
            open_windows[name] = len(markers)
        markers.append(Marker(time_s, each.text))
    return markers
