"""A text file as a table."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from ampdiff.core.units import counted
from ampdiff.formats.capture import Capture, ReadOptions, Source, ambiguous, damaged, quoted
from ampdiff.formats.table import reader, records
from ampdiff.formats.table.cells import (
    HEAD_ROWS,
    SAMPLE_ROWS,
    TOTAL,
    Batch,
    Row,
    Table,
    find_head,
    is_comment,
    is_value,
    padded,
    sample_rows,
    text_batch,
    trimmed,
)
from ampdiff.formats.table.commas import Commas, are_spaced_unevenly, split_number
from ampdiff.formats.table.prefixes import Prefix
from ampdiff.formats.table.separators import (
    SEPARATORS,
    find_separator,
    is_wrapped,
    spaced_header,
    split,
    tabbed,
    unwrapped,
)
from ampdiff.formats.table.text import MOST_LINES_IN_CELL, Text, check_lines, without_lines

_PAIRED = "Rows have two fields a column: each pair was read as one decimal number."


def read(source: Source) -> Capture:
    text = Text(source)
    if records.is_json(text.head):
        return records.read(source, text)
    return reader.read(source, _Delimited(text, source.options).table)


class _Delimited:
    def __init__(self, text: Text, options: ReadOptions) -> None:
        """Finds how the lines are spelt, then the header and first rows, then what their commas mean."""
        check_lines(text.head)
        self._text, self._wrapped = text, is_wrapped(text.head)
        head = unwrapped(text.head) if self._wrapped else text.head
        self._prefix = prefix = Prefix.of(head, options.columns.get("series"))
        messages = prefix.messages(head) if prefix else head
        separator = find_separator(messages)
        self._spaced = separator == " "
        self._separator = "\t" if self._spaced else separator

        numbered = self._first_rows(tabbed(messages) if self._spaced else messages)
        top = find_head([row for row, _ in numbered])
        last_above, self._lines_above = numbered[top.start - 1] if top.start else ([], 0)
        stamped = prefix is not None and prefix.tag is not None
        header = ["time"] * stamped + top.header
        below = self._regular(without_lines(text.head, self._lines_above))
        body = sample_rows(row for row, _ in self._first_rows(below))
        self._fields = Counter(map(len, body)).most_common(1)[0][0] if body else len(header)
        if self._spaced and body and any(top.header):
            header = spaced_header(header, next(row for row in body if len(row) == self._fields))
        self._width = len(header)

        whole_rows = body[:-1] if len(body) > 1 and not head.endswith("\n") else body
        decimal = options.units.get("decimal")
        in_numbers = separator == "," and decimal != "point" and bool(re.search(r"\d,\d", messages))
        self._paired = self._are_paired(whole_rows, possible=in_numbers)
        self._commas: Commas | None = None
        self._doubts = [_PAIRED] if self._paired else []
        if in_numbers and not self._paired:
            self._commas = Commas(header, stamped + len(last_above), whole_rows)
            self._doubts = self._commas.check(suspected=decimal == "comma" or are_spaced_unevenly(messages))

        self._left_out = self._split_rows = 0
        self._example = ""
        self.table = Table(
            kind="TSV" if separator == "\t" else "CSV",
            header=header,
            sample=padded(filter(None, map(self._fitted, body)), self._width),
            batches=self._batches,
            preamble=top.preamble,
            decimal={",": "." if '"' not in head else None, ";": ","}.get(separator),
            stamped=stamped,
            how={"separator": SEPARATORS[separator], "encoding": text.encoding.lower()}
            | ({"series": prefix.tag} if prefix and prefix.tag else {}),
        )

    def _first_rows(self, text: str) -> list[tuple[Row, int]]:
        return list(islice(split(text, self._separator), SAMPLE_ROWS + HEAD_ROWS))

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
            return True
        raise ambiguous(
            f"The header names {counted(self._width, 'column')}, but the row "
            f"{quoted(self._separator.join(wide[0]))} has {len(wide[0])} fields.",
            "Name every column. If the numbers have decimal commas, save the file with semicolons.",
        )

    def _fitted(self, row: Row) -> Row | None:
        """The row's cells by column, or None where they cannot be placed."""
        cells = trimmed(row)
        if self._paired:
            return _joined(cells) if len(cells) in (0, 2 * self._width) else None
        return None if len(cells) > self._width or (self._commas and self._commas.is_split(row)) else cells

    def _batches(self, columns: Collection[int], numeric: Collection[int], decimal: str) -> Iterator[Batch]:
        self._left_out = self._split_rows = 0
        warnings = list(self._doubts)
        before = ""
        for piece in map(self._regular, self._text.pieces(self._lines_above)):
            if not piece.endswith("\n") and self._is_cut(piece, before):
                warnings.append(f"The last line, {quoted(piece)}, looks cut short and was left out.")
                continue
            before = piece[-20_000:]
            batch = None if self._paired else self._parse_fast(piece, columns, numeric, decimal)
            yield batch or text_batch(list(self._parse_slowly(piece)), columns)
        warnings += self._text.warnings() + (self._prefix.warnings() if self._prefix else [])
        if self._left_out:
            warnings.append(
                f"Left out {counted(self._left_out, 'row')} with the wrong number of fields, "
                f"such as {quoted(self._example)}."
            )
        self.table.warnings[:] = warnings

    def _parse_fast(
        self, piece: str, columns: Collection[int], numeric: Collection[int], decimal: str
    ) -> Batch | None:
        """None unless every row is regular."""
        if "#" in piece or TOTAL.search(piece[-4096:]) or self._fields < self._width:
            return None
        if self._commas and self._commas.plain_fields < self._fields:
            return None
        try:
            parsed = pyarrow.csv.read_csv(
                pa.py_buffer(piece.encode()),
                pyarrow.csv.ReadOptions(column_names=[str(at) for at in range(self._fields)]),
                pyarrow.csv.ParseOptions(delimiter=self._separator),
                pyarrow.csv.ConvertOptions(
                    column_types={str(at): pa.float64() if at in numeric else pa.string() for at in columns},
                    include_columns=[str(at) for at in columns],
                    decimal_point=decimal,
                    check_utf8=False,
                ),
            )
        except pa.ArrowException:
            return None
        swallowed = '"' in piece and parsed.num_rows < piece.count("\n")
        maybe_blank = all(column.null_count for column in parsed.columns)
        return None if swallowed or maybe_blank else {at: parsed[str(at)].combine_chunks() for at in columns}

    def _parse_slowly(self, piece: str) -> Iterator[Row]:
        line = 0
        for row, end in split(piece, self._separator):
            if end - line > MOST_LINES_IN_CELL or (end - line > 1 and piece.count('"') % 2):
                raise damaged(f"a quotation mark is never closed, in the row {quoted(','.join(row))}")
            line = end
            if is_comment(row) or (cells := self._fitted(row)) == []:
                continue
            if cells is None:
                self._leave_out(row)
            else:
                yield cells

    def _leave_out(self, row: Row) -> None:
        self._left_out += 1
        self._example = self._example or self._separator.join(row)
        if self._commas and self._commas.is_split(row):
            self._split_rows += 1
            # A serial line garbles a row or two. More may be the very peaks, which must not be lost.
            if self._split_rows > min(len(self.table.sample) // 50, 2):
                raise split_number(row)

    def _is_cut(self, line: str, before: str) -> bool:
        """Whether a last line with no line end stops in mid-row. Many whole files end that way too."""
        row, _ = next(split(line, self._separator), ([], 0))
        if not trimmed(row) or is_comment(row):
            return False
        earlier = [r for r, _ in split(before, self._separator) if len(r) == self._fields][-200:]
        if line.count('"') % 2 or len(row) < self._fields or self._text.cut_short:
            return True
        return not line.endswith('"') and _is_stump(row[-1].strip(), [above[-1].strip() for above in earlier])


def _is_stump(cell: str, above: list[str]) -> bool:
    """Whether a cell is only the start of one like those above it."""
    if len(above) < 2 or not all(map(is_value, above)):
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
    return [f"{whole}.{part}" for whole, part in zip(row[::2], row[1::2], strict=True)]
