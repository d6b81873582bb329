"""A text file as a table."""

import re
from collections.abc import Collection, Iterator
from statistics import mode

import numpy as np
import pyarrow.compute as pc

from ampdiff.core.units import counted
from ampdiff.formats.ahead import ahead
from ampdiff.formats.capture import Capture, Source, quoted
from ampdiff.formats.questions import ambiguous
from ampdiff.formats.table import reader, records
from ampdiff.formats.table.arrays import filtered, flags, has_words
from ampdiff.formats.table.cells import (
    ERROR_VALUE,
    HEAD_ROWS,
    REMARK,
    SAMPLE_ROWS,
    Batch,
    Row,
    Table,
    is_comment,
    is_value,
    sample_rows,
    trimmed,
)
from ampdiff.formats.table.commas import Commas, are_spaced_unevenly, split_number
from ampdiff.formats.table.numbers import as_text
from ampdiff.formats.table.parser import parse, split
from ampdiff.formats.table.prefixes import find_prefix
from ampdiff.formats.table.scopes import head_of
from ampdiff.formats.table.separators import (
    SEPARATORS,
    fewest_spaced,
    find_separator,
    is_wrapped,
    spaced_header,
    tabbed,
    unwrapped,
)
from ampdiff.formats.table.text import CUT_SHORT, Text, check_lines, without_lines

#: Those that may lie above the data, and a few under them to judge a header by.
_TOP_ROWS = HEAD_ROWS + 25
#: What a last line is compared with.
_LAST_ROWS = 200


def read(source: Source) -> Capture:
    text = Text(source)
    if records.is_json(text.head):
        return records.read(source, text)
    return reader.read(source, _Delimited(source, text).table)


class _Delimited:
    def __init__(self, source: Source, text: Text) -> None:
        """Find how the lines are spelt, then the header and first rows, then what their commas mean."""
        check_lines(text.head)
        self._text, self._warnings = text, source.warnings
        self._wrapped = is_wrapped(text.head)
        head = unwrapped(text.head) if self._wrapped else text.head
        self._prefix = prefix = find_prefix(source, head)
        messages = prefix.messages(head) if prefix else head
        separator = find_separator(messages)
        self._spaced = separator == " "
        self._separator = "\t" if self._spaced else separator

        rows = split(tabbed(messages) if self._spaced else messages, self._separator, _TOP_ROWS)
        top = head_of(rows)
        above = rows[: top.start]
        self._lines_above = len(above) + sum(cell.count("\n") for row in above for cell in row)
        stamped = prefix is not None and prefix.tag is not None
        header = ["time", *top.header] if stamped else top.header
        below = self._regular(without_lines(text.head, self._lines_above))
        body = sample_rows(split(below, self._separator, SAMPLE_ROWS + HEAD_ROWS))
        #: How many fields most rows have.
        self._fields = mode(map(len, body)) if body else len(header)
        #: How many cells a row needs, for them to be placed.
        self._fewest = 0
        if self._spaced and body:
            usual = next(row for row in body if len(row) == self._fields)
            self._fewest = fewest_spaced(body, usual)
            header = spaced_header(header, usual) if any(top.header) else header
        self._width = len(header)

        whole_rows = body[:-1] if len(body) > 1 and not head.endswith("\n") else body
        decimal = "point" if top.is_scope else source.options.units.get("decimal")
        in_numbers = separator == "," and decimal != "point" and bool(re.search(r"\d,\d", messages))
        self._paired = self._are_paired(whole_rows, possible=in_numbers)
        self._commas = Commas(header, whole_rows) if in_numbers and not self._paired else None
        if self._commas:
            suspected = decimal == "comma" or are_spaced_unevenly(messages)
            self._commas.check(self._fields, stamped + len(above[-1] if above else ()), suspected=suspected)

        sample = list(filter(self._fits, body))
        self.table = Table(
            kind="TSV" if separator == "\t" else "CSV",
            header=header,
            sample=list(map(_joined, sample)) if self._paired else sample,
            batches=self._batches,
            preamble=top.preamble,
            decimal="," if separator == ";" else None,
            is_plain_csv=separator == "," and '"' not in head,
            stamped=stamped,
            how={"separator": SEPARATORS[separator], "encoding": text.encoding.lower()}
            | ({"series": prefix.tag} if prefix and prefix.tag else {}),
        )

    def _regular(self, text: str) -> str:
        """As plain rows of cells, with one separator between them."""
        text = unwrapped(text) if self._wrapped else text
        text = self._prefix.rows(text, self._separator) if self._prefix else text
        return tabbed(text) if self._spaced else text

    def _are_paired(self, body: list[Row], *, possible: bool) -> bool:
        """Commas as both separator and decimal mark can be told apart only if every number has decimals."""
        wide = [row for row in map(trimmed, body) if len(row) > self._width]
        if len(wide) <= len(body) // 50 + (len(body) > 3):
            return False
        pairs = [row for row in wide if len(row) == 2 * self._width and all(map(is_value, _joined(row)))]
        if possible and len(pairs) >= len(body) - len(body) // 1000:
            self._warnings.append("Rows have two fields a column: each pair was read as one decimal number.")
            return True
        raise ambiguous(
            f"The header names {counted(self._width, 'column')}, but the row "
            f"{quoted(self._separator.join(wide[0]))} has {len(wide[0])} fields.",
            "Name every column. If the numbers have decimal commas, save the file with semicolons.",
        )

    def _fits(self, row: Row) -> bool:
        """Tell whether each of its cells has a column."""
        length = len(trimmed(row))
        if self._paired:
            return length == 2 * self._width
        return self._fewest <= length <= self._width and not (self._commas and self._commas.is_split(row))

    def _batches(self, columns: Collection[int]) -> Iterator[Batch]:
        self._left_out = self._split_rows = 0
        self._example = ""
        cells: Batch = {}
        with ahead(map(self._regular, self._text.pieces(self._lines_above))) as pieces:
            for piece in filter(None, pieces):
                if not piece.endswith("\n") and self._is_cut(piece, above=cells):
                    self._warnings.append(
                        f"The last line, {quoted(piece)}, looks cut short and was left out."
                    )
                elif self._paired:
                    cells = self._parse(piece, 2 * self._width, range(2 * self._width))
                    yield {
                        at: pc.binary_join_element_wise(cells[2 * at], cells[2 * at + 1], ".")
                        for at in columns
                    }
                else:
                    cells = self._parse(piece, min(self._fields, self._width), {0, *columns})
                    yield cells
        if self._left_out:
            self._warnings.append(
                f"Left out {counted(self._left_out, 'row')} with the wrong number of fields, "
                f"such as {quoted(self._example)}."
            )

    def _parse(self, piece: str, fields: int, columns: Collection[int]) -> Batch:
        """Rows with so many fields stay in Arrow. The others are judged one by one."""
        # Without the usual empty fields at their ends, only rows that have filled those are too long.
        spare = [""] * (self._fields - fields)
        if spare:
            piece = piece.replace(self._separator * len(spare) + "\n", "\n")
        cells, _ = parse(piece, self._separator, fields, columns, lambda row: self._is_kept(row + spare))
        return filtered(cells, _are_samples(cells))

    def _is_kept(self, row: Row) -> bool:
        if not trimmed(row) or is_comment(row):
            return False
        if self._fits(row):
            return True
        self._left_out += 1
        self._example = self._example or self._separator.join(trimmed(row))
        self._split_rows += bool(self._commas and self._commas.joints(row))
        # A serial line garbles a row or two. More may be the very peaks, which must not be lost.
        if self._split_rows > min(len(self.table.sample) // 50, 2):
            raise split_number(row)
        return False

    def _is_cut(self, line: str, above: Batch) -> bool:
        """Whether a last line with no line end stops in mid-row. Many whole files end that way too."""
        row = next(iter(split(line, self._separator, 1)), [])
        if not trimmed(row) or is_comment(row):
            return False
        if line.count('"') % 2 or len(row) < self._fields or CUT_SHORT in self._warnings:
            return True
        # A cut in a column that is not read does no harm.
        if line.endswith('"') or (column := above.get(len(row) - 1)) is None:
            return False
        return _is_stump(row[-1].strip(), as_text(column[-_LAST_ROWS:]).to_pylist())


def _are_samples(cells: Batch) -> np.ndarray:
    """Tell rows from empty lines, comments and totals."""
    keep = np.ones(len(cells[0]), bool)
    if all(column.null_count for column in cells.values()):
        keep = np.logical_or.reduce([flags(column.is_valid()) for column in cells.values()])
    if has_words(cells[0]):
        keep &= ~flags(pc.match_substring_regex(as_text(cells[0]), REMARK))
        keep |= flags(pc.match_substring_regex(cells[0], ERROR_VALUE))
    return keep


def _is_stump(cell: str, above: list[str]) -> bool:
    """Whether a cell is only the start of one like those above it."""
    if cell in above:
        return False
    above = list(filter(is_value, above))
    if len(above) < 2:
        return False
    if not is_value(cell):
        return not cell[:1].isalpha()
    if len(cell) < min(map(len, above)):
        # 9 may well follow 11.
        return not (cell.isdecimal() and above[-1].isdecimal() and int(cell) * 4 > int(above[-1]))
    # "4.967" for "4.967e-06" is long enough, and far too large.
    tiny = re.compile(r"(?i).*e-0*[1-9]|[-+]?0?[.,]|[-+]?0$")
    return (
        not tiny.match(cell) and all(map(tiny.match, above)) and any("e-" in other.lower() for other in above)
    )


def _joined(row: Row) -> Row:
    return [f"{whole}.{part}" for whole, part in zip(row[::2], row[1::2], strict=False)]
