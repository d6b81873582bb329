"""Turns cells into numbers, whatever their decimal mark, grouping and unit."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ampdiff.core.errors import InputError
from ampdiff.core.units import counted
from ampdiff.formats.capture import quoted
from ampdiff.formats.questions import DECIMAL_MARK, ambiguous
from ampdiff.formats.table.arrays import flags, may_hold, strings, to_numpy
from ampdiff.formats.table.cells import LOOK_ROWS, MEASUREMENT, PADDING, is_moment, measurement
from ampdiff.formats.table.headings import Unit, parse_unit

Doubles = NDArray[np.float64]

_GROUPED = r"^[-+]?(\d*|[1-9]\d{{0,2}}([{group} ]\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?$"
#: What is a number under each decimal mark. `1,234` is one under both.
_FORMS = {".": _GROUPED.format(group=",", mark="."), ",": _GROUPED.format(group=".", mark=",")}
_PROBE_CELLS = 64
_MISSING = re.compile(r"(?i)|-+|[-+]?(nan|inf|infinity)|n/?a|#n/a|null|none|unavailable|unknown")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that some cell settles."""
    for cell in cells:
        if ("." in cell or "," in cell) and (found := measurement(cell)):
            number = re.sub("['’\xa0]", " ", found["number"].replace("−", "-"))
            marks = [mark for mark, form in _FORMS.items() if re.match(form, number)]
            if len(marks) == 1:
                return marks[0]
    return None


def _unclear_mark(name: str, number: str) -> InputError:
    return ambiguous(
        f"In {name}, {quoted(number)} could have decimals or a mark for thousands.",
        "Say what marks decimals, with --unit decimal=comma or --unit decimal=point.",
        DECIMAL_MARK,
    )


class Decimals:
    """Settles what marks the decimals of each column of a table."""

    def __init__(
        self, typed: str | None, expected: str | None, warnings: list[str], *, is_plain_csv: bool
    ) -> None:
        """`expected` is what goes with the table's format, separator or writer."""
        self._typed = {"comma": ",", "point": "."}.get(typed or "")
        self._expected, self._warnings = expected, warnings
        self._is_plain_csv = is_plain_csv
        #: The mark that the user gave, or that some cell of the table shows.
        self.usual = self._typed

    def learn(self, cells: Iterable[str]) -> None:
        self.usual = self._typed or decimal_mark(cell for cell in cells if not is_moment(cell))

    def is_open(self, cells: list[str]) -> bool:
        """Tell whether nothing so far shows what marks the decimals of a column that begins so."""
        return not (self.usual or self._expected == "." or decimal_mark(cells))

    def mark(self, name: str, cells: list[str]) -> str | None:
        if settled := self._typed or decimal_mark(cells):
            return settled
        numbers = [found["number"] for found in map(measurement, cells) if found]
        dotted = [number for number in numbers if "." in number and re.match(_FORMS["."], number)]
        if not dotted:
            return self.usual or (self._expected if any("," in number for number in numbers) else None)
        if self.usual == ".":
            return "."
        # All that there is to go by looks like 1.250. Beside 950, in a German file, that is over a thousand.
        has_whole = any(number.isdecimal() and number.strip("0") for number in numbers)
        if self.usual == "," and has_whole:
            return ","
        if self.usual == ",":
            raise _unclear_mark(name, dotted[0])
        # A program that writes 950 with no decimals writes 2.605 as it is, but 1.250 as 1.25.
        doubtful = [number for number in dotted if number.endswith("0") or not self._is_plain_csv]
        if doubtful and has_whole and self._expected != ".":
            raise _unclear_mark(name, doubtful[0])
        if self._expected == ",":
            self._warnings.append(
                f"In {name}, the point in {quoted(dotted[0])} was taken to mark decimals. "
                "If it marks thousands, pass --unit decimal=comma."
            )
        return "."


class OpenMark:
    """Watches a column whose first cells show no decimal mark: 950 and 1.250 may first meet far below them."""

    def __init__(self, decimals: Decimals, name: str, sample: list[str]) -> None:
        self._decimals, self._name, self._sample = decimals, name, sample
        self._dotted = next((cell for cell in sample if "." in cell and measurement(cell)), None)
        self._is_open = True

    def check(self, cells: Any) -> None:
        """Raise the question that these cells would have raised among the first."""
        if not (self._is_open and (self._dotted or may_hold(cells, b"."))):
            return
        has_point = pc.match_substring(cells, ".")
        seen = list(self._sample)
        for kind in (has_point, pc.invert(has_point)):
            seen += as_text(pc.unique(cells.filter(kind))[:LOOK_ROWS]).to_pylist()
        mark = self._decimals.mark(self._name, seen)
        if mark == "," and self._dotted:
            raise _unclear_mark(self._name, self._dotted)
        self._is_open = self._decimals.is_open(seen)


def _filled(array: Any) -> Any:
    text = array.cast(pa.string())
    return text.fill_null(strings([""])[0]) if text.null_count else text


def as_text(array: Any) -> Any:
    return pc.utf8_trim(_filled(array), PADDING)


def distinct(array: Any) -> tuple[list[str], NDArray[np.int32]]:
    """The different texts in a column, and which of them each cell is."""
    encoded = _filled(array).dictionary_encode()
    trimmed = as_text(encoded.dictionary).dictionary_encode()
    is_same = len(trimmed.dictionary) == len(encoded.dictionary)
    which = encoded.indices if is_same else trimmed.indices.take(encoded.indices)
    return trimmed.dictionary.to_pylist(), np.from_dlpack(which).view(np.int32)


class Numbers:
    """Parses one column into SI, and remembers what it could not read."""

    def __init__(
        self,
        name: str,
        base: str | None,
        unit: Unit | None,
        decimal: str | None,
        open_mark: OpenMark | None = None,
    ) -> None:
        """`unit` is for cells that have none of their own. Without a `base`, cells are bare numbers."""
        self._name, self._base, self._decimal = name, base, decimal
        self._open_mark = open_mark
        self.scale = unit.scale if unit else np.nan if base else 1.0
        self._cells = self._unread = self._garbled = 0
        self._example = ""
        #: Of the last batch: which cells hold another quantity.
        self.foreign: NDArray[np.bool_] | None = None
        #: Of the last batch: the scale of each cell's unit, or the column's.
        self.scales: Doubles | float = self.scale

    def parse(self, cells: Any, units: Any = None) -> Doubles:
        self._cells += len(cells)
        self.foreign, self.scales = None, self.scale
        if units is None and not pa.types.is_string(cells.type):
            return to_numpy(cells) * self.scale
        if self._open_mark and pa.types.is_string(cells.type):
            self._open_mark.check(cells)
        if units is None and not np.isnan(self.scale) and (bare := self._bare(cells)) is not None:
            return bare if self.scale == 1 else bare * self.scale
        text = as_text(cells)
        if not pc.all(pc.string_is_ascii(text)).as_py():
            text = pc.replace_substring(text, "∞", "9.9E37")  # PicoScope's mark for an overload
            text = pc.utf8_normalize(text, "NFKC")  # narrow spaces, and the wide digits of Chinese input
        parts = pc.extract_regex(text, f"^{MEASUREMENT}$")
        spellings, which = distinct(pc.struct_field(parts, "unit") if units is None else units)
        found = [self._unit_of(spelling) for spelling in spellings]
        numbers = self._numbers(pc.struct_field(parts, "number"))
        scales = np.array([u.scale if u and u.base == self._base else np.nan for u in found])
        scales[[not spelling for spelling in spellings]] = self.scale
        self.scales = scales[which]
        with np.errstate(all="ignore"):
            values: Doubles = np.where(numbers == 0, 0.0, numbers * self.scales)
        self.foreign = np.array([u is not None and u.base != self._base for u in found], bool)[which]
        if self.foreign.any():  # A log with a line for each quantity has blank lines and rules between them.
            self.foreign |= ~flags(pc.match_substring_regex(text, r"[\pL\d]"))
        self._note_unread(text.filter(np.isnan(values) & ~self.foreign))
        return values

    def _bare(self, cells: Any) -> Doubles | None:
        """Convert cells that hold nothing but a number, which is many times faster than taking them apart."""
        if " " in (cells[0].as_py() or "" if len(cells) else ""):
            cells = pc.ascii_trim_whitespace(cells)
        if self._decimal == ",":
            if pc.any(pc.match_substring(cells, ".")).as_py():
                return None
            cells = pc.replace_substring(cells, ",", ".")
        try:
            to_numpy(cells[:_PROBE_CELLS])  # Arrow is slow to fail on many.
            return to_numpy(cells)
        except pa.ArrowInvalid:
            return None

    def _unit_of(self, spelling: str) -> Unit | None:
        prefixed = len(spelling) == 1 and spelling in "pnuµμmk" and self.scale == 1
        return parse_unit(spelling + (self._base or "") if prefixed else spelling)

    def _numbers(self, text: Any) -> Doubles:
        text = pc.replace_substring_regex(pc.replace_substring(text, "−", "-"), "['’\xa0]", " ")
        point, comma = (flags(pc.match_substring_regex(text, form)) for form in _FORMS.values())
        either = point & comma & flags(pc.match_substring_regex(text, "[.,]"))
        if self._decimal is None and (point != comma).any():
            self._decimal = "." if point[np.argmax(point != comma)] else ","
        if self._decimal is None and (unsure := either & flags(pc.match_substring(text, ","))).any():
            raise _unclear_mark(self._name, text[int(np.argmax(unsure))].as_py())
        comma &= ~point | (self._decimal == ",")
        plain = pc.replace_substring_regex(text, r"[, ]|^\+", "")
        if comma.any():
            swapped = pc.replace_substring(pc.replace_substring_regex(text, r"[. ]|^\+", ""), ",", ".")
            plain = pc.if_else(comma, swapped, plain)
        return to_numpy(pc.if_else(point | comma, plain, None))

    def _note_unread(self, text: Any) -> None:
        for entry in pc.value_counts(text).to_pylist():
            cell, count = entry["values"], entry["counts"]
            if not _MISSING.fullmatch(cell):
                has_digits = bool(re.search(r"\d", cell))
                if not self._example or (has_digits and not self._garbled):
                    self._example = cell
                self._unread += count
                self._garbled += count * has_digits

    def warnings(self) -> list[str]:
        """Raises where so many numbers were unreadable that the rest would mislead."""
        if not self._unread:
            return []
        found = f"{counted(self._unread, 'cell')} of {self._name}, such as {quoted(self._example)},"
        if self._garbled > max(2, self._cells // 20):
            raise ambiguous(
                f"{found} cannot be read as numbers with a known unit.",
                "Correct them, or choose another column with --column.",
            )
        return [f"{found} could not be read: a gap, and not a zero."]
