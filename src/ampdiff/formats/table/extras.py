"""Columns beside the samples: digital lines and labels."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from ampdiff.core.blocks import Marker, MarkerKind
from ampdiff.core.errors import InputError
from ampdiff.formats.capture import MOST_LABEL_CHARACTERS, MOST_MARKERS, damaged, quoted
from ampdiff.formats.table.cells import Batch
from ampdiff.formats.table.column import Column
from ampdiff.formats.table.layout import Layout
from ampdiff.formats.table.numbers import distinct

#: Of the `details` column that exports carry.
DETAILS_VERSION = 1


class Digital:
    """Nordic's `D0-D7` text, its single lines, or a whole number with a bit for each line."""

    def __init__(self, layout: Layout) -> None:
        self._text = layout.find(r"d0-d7")
        self._packed = self._text or layout.find(r"digital|logic|logic bits")
        self._lines = {column: line for line in range(8) if (column := layout.find(f"d{line}"))}
        self.columns = [self._packed] if self._packed else list(self._lines)

    def parse(self, batch: Batch) -> NDArray[np.uint8]:
        """A line that was both low and high within a sample counts as high, so that no pulse is lost."""
        bits = np.zeros(len(batch[self.columns[0].at]), np.uint8)
        for column in self.columns:
            texts, which = distinct(batch[column.at])
            bits |= np.array([self._bits(column, text) for text in texts], np.uint8)[which]
        return bits

    def _bits(self, column: Column, text: str) -> int:
        if column is self._text:  # A spreadsheet drops its leading zeros.
            return sum(1 << line for line, state in enumerate(text.zfill(8)[:8]) if state in "1X")
        if column is self._packed:
            return int(found[1]) & 0xFF if (found := re.fullmatch(r"(-?[0-9]{1,9})([.,]0*)?", text)) else 0
        return (text in ("1", "X")) << self._lines[column]


class Notes:
    """Markers, from a column of labels or from the details that an export carries."""

    def __init__(self, layout: Layout) -> None:
        self._detailed = layout.given("details") is not None
        self.column = layout.given("details") or layout.find(
            r"labels?|markers?|events?|notes?|标记|事件|备注"
        )
        #: The markers of each row that has some, timed from that row.
        self.by_row: list[list[Marker]] = []
        #: What an export says of the whole trace.
        self.about: dict[str, Any] = {}
        self.overflowed = False
        self._last = ""

    def parse(self, cells: Any) -> NDArray[np.int32]:
        """For each row, its place in `by_row`, or -1. A label that is repeated marks only its first row."""
        texts, which = distinct(cells)
        places = np.full(len(which), -1, np.int32)
        changed = np.append(texts[which[0]] != self._last, np.diff(which) != 0) | self._detailed
        self._last = texts[which[-1]]
        filled = np.array([text not in ("", "0") for text in texts])[which]
        for row in np.flatnonzero(changed & filled).tolist():
            if len(self.by_row) >= MOST_MARKERS:
                self.overflowed = True
                break
            text = texts[which[row]]
            places[row] = len(self.by_row)
            markers = self._details(text) if self._detailed else [Marker(0, text[:MOST_LABEL_CHARACTERS])]
            self.by_row.append(markers)
        return places

    def _details(self, text: str) -> list[Marker]:
        with suppress(ValueError, TypeError, AttributeError, KeyError, OverflowError, RecursionError):
            details = json.loads(text)
            if details.get("format", 0) > DETAILS_VERSION:
                raise InputError("A newer ampdiff exported it.", hint="Upgrade ampdiff.", code="newer_format")
            if "format" in details:
                self.about = details
            return [_marker(entry) for entry in details.get("markers", ())]
        raise damaged(f"the details {quoted(text)} cannot be read")


def _marker(entry: dict[str, Any]) -> Marker:
    marker = Marker(float(entry["time_s"]), str(entry["label"]), entry["kind"])
    if entry.get("end_s") is not None:
        marker = replace(marker, end_s=float(entry["end_s"]))
    if entry.get("operations") is not None:
        marker = replace(marker, operations=min(max(int(entry["operations"]), 1), 2**53))
    if marker.kind not in get_args(MarkerKind) or not np.isfinite([marker.time_s, marker.end_s or 0]).all():
        raise ValueError(entry)
    return marker
