"""Takes a column of dates or times apart by their grammar, without matching every cell."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ampdiff.formats.table.numbers import Doubles

_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")
#: A double holds no more.
_MOST_DIGITS = 15


class Fields:
    """Cells that differ only in their digits have one shape. Matching that tells where the digits of each part lie."""

    def __init__(self, text: Any, pattern: str) -> None:
        """`text` is an Arrow array of strings, with no nulls."""
        self._text = text
        self._pattern = re.compile(pattern, re.ASCII)
        _, offsets, data = text.buffers()
        written = data.to_pybytes()
        self._bytes = np.frombuffer(written, np.uint8)
        self._starts = np.frombuffer(offsets, np.int32, len(text), 4 * text.offset).astype(np.intp)
        zeroed = pa.py_buffer(written.translate(_DIGITS_AS_ZERO))
        cells = pa.StringArray.from_buffers(len(text), offsets, zeroed, offset=text.offset)
        shapes = cells.dictionary_encode()
        self._matches = [self._pattern.match(shape) for shape in shapes.dictionary.to_pylist()]
        # Most columns have one shape, which then stands for every row.
        self._shape = np.from_dlpack(shapes.indices).view(np.int32)[: 1 if len(self._matches) == 1 else None]

    def has(self, name: str, pattern: str = ".") -> NDArray[np.bool_]:
        parts = (found[name] or "" if found else "" for found in self._matches)
        return np.array([bool(re.search(pattern, part)) for part in parts], bool)[self._shape]

    def number(self, name: str, *, is_fraction: bool = False) -> Doubles:
        """Give the number that a part's digits make, or 0 where there are none."""
        places = [_digit_places(found, name) if found else [] for found in self._matches]
        numbers = np.zeros(len(self._starts))
        for at in range(max(map(len, places), default=0)):
            offsets = np.array([own[at] if at < len(own) else 0 for own in places])
            weights = np.array([10.0 ** (len(own) - 1 - at) if at < len(own) else 0.0 for own in places])
            digits = self._bytes.take(self._starts + offsets[self._shape], mode="clip") - ord("0")
            numbers += digits * weights[self._shape]
        if is_fraction:
            numbers /= 10.0 ** np.array([len(own) for own in places])[self._shape]
        return numbers

    def hours(self, name: str, *halves: str) -> Doubles:
        """`halves` name the parts that may say AM or PM."""
        hours = self.number(name)
        for half in halves:
            if (is_said := self.has(half)).any():
                hours = np.where(is_said, hours % 12 + 12 * self.has(half, "[Pp下]"), hours)
        return hours

    def dates(self) -> tuple[list[str], NDArray[np.intp]]:
        """Give the dates as they are written, and which of them each cell has."""
        keys = (self.number("date") + 100 * self.number("year")) * len(self._matches) + self._shape
        _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        matches = (self._pattern.match(self._text[at].as_py()) for at in firsts.tolist())
        return [f"{found['date']} {found['year'] or ''}".strip() if found else "" for found in matches], which


def _digit_places(found: re.Match[str], name: str) -> list[int]:
    """Count them in bytes from the start of the cell."""
    shape = found.string
    return [len(shape[:at].encode()) for at in range(*found.span(name)) if shape[at] == "0"][:_MOST_DIGITS]
