"""What sets a text's cells apart: commas, semicolons, tabs, bars or spaces."""

import re
from itertools import islice

from ampdiff.core.units import counted
from ampdiff.formats.capture import quoted
from ampdiff.formats.questions import ambiguous
from ampdiff.formats.table.cells import Row, is_moment, is_value, measurement, trimmed
from ampdiff.formats.table.headings import BASES, parse_heading

SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}
#: Spaces between cells: not those before a unit, or after a label. Nor those in a date and its time, which it skips.
_SPACES = re.compile(
    r"(?P<moment>\d[-/.年](?:\d\d?|[A-Za-z]{3,9})[-/.月]\d{1,4}日? \d\d?(?:[:时]\d|\.\d\d\.\d))"
    r"|(?<![ \t:=#])(?![ \t]+(?:[(\[]|[AP]M\b|(?:[munµμk]?(?:A|V|W|Wh|J|s))(?!\S)))[ \t]+"
)
#: The space between these is no mark for thousands.
_TWO_NUMBERS = re.compile(r"\d{4} \d|\d \d{4}")
#: A share of the rows. Leaving out more could lose the very peaks.
_MOST_SHORT_ROWS = 0.02
#: A whole row in one cell, which is how a spreadsheet saves a file that it did not split.
_WRAPPED = re.compile(r'(?m)^"((?>(?:[^"\n]|"")*))"[,;\t]*$')


def tabbed(text: str) -> str:
    """With a tab wherever spaces set cells apart."""
    return _SPACES.sub(lambda found: found["moment"] or "\t", re.sub(r"(?m)^[ \t]+", "", text))


def find_separator(head: str) -> str:
    """Take the one that leaves the most text in cells that are numbers or times.

    `csv.Sniffer` only counts characters, and fails on short files with notes, on ragged rows and on `a;b` in a cell.
    """
    top = [line[:4000] for line in _first_lines(head)]
    lines = top[-100:]
    masked = [re.sub(r'"[^"]*"', lambda found: re.sub("[,;\t|]", ".", found[0]), line) for line in lines]

    def score(separator: str) -> tuple[float, int]:
        spaced = separator == " "
        # A quoted cell counts for its length, whatever separators it holds.
        cut = (tabbed(line).split("\t") if spaced else line.split(separator) for line in masked)
        rows = [row for row in cut if len(row) > 1]
        # Notes are full of spaces and hold a number or two. Rows of samples hold little else.
        in_values = sum(sum(map(_value_length, row)) ** 2 / (1 + sum(map(len, row))) for row in rows)
        return (in_values * 0.7, 0) if spaced else (in_values, len(rows))

    scores = {separator: score(separator) for separator in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    # With one value a line, spaces only set a label or a unit apart.
    single = (line for line in lines if " " not in line.strip() or re.search(r"[:=]|[AVW]$", line))
    alone = sum(_value_length(line) for line in single if not _TWO_NUMBERS.search(line))
    if best == " " and any(" " not in line and _is_header(line, ",") for line in top[:20]):
        return ","
    if best != "," and scores[best][0] * (1 if best == " " else 4) >= alone:
        return best
    # Commas may as well be inside numbers. The header tells.
    wordy = [line for line in top if not re.search(r"(?<![\w\[(])\d", line)]
    if any("," in line for line in wordy) or any(_is_header(line, ",") for line in top[:20]):
        return ","
    possible = [each for each in SEPARATORS if each != " " or scores[each][0]]
    return next((each for each in possible if any(_is_header(line, each) for line in wordy[:20])), ",")


def _is_header(line: str, separator: str) -> bool:
    cells = tabbed(line).split("\t") if separator == " " else line.split(separator)
    headings = [parse_heading(cell) for cell in cells]
    roles = {heading.role for heading in headings} - {None}
    fewest_roles = 2 if separator == " " else 1
    named = len(roles) >= fewest_roles and any(heading.unit for heading in headings)
    return len(cells) > 1 and named


def _first_lines(head: str) -> list[str]:
    return list(islice(filter(str.strip, head.split("\n")), 300))


def _value_length(cell: str) -> int:
    found = measurement(cell)
    label = (found["label"] or "") if found else ""
    return len(cell.strip()) - len(label) if is_value(cell) else 0


def spaced_header(header: Row, row: Row) -> Row:
    """A heading with a space in it is split like two, which would put later ones over the wrong columns."""
    header, row = list(header), trimmed(row)
    for at, cell in enumerate(row):
        roles = [parse_heading(name).role for name in header[at : at + 2]]
        if roles == ["date", "time"] and " " in cell and is_moment(cell):
            header[at : at + 2] = [" ".join(header[at : at + 2])]
    headings = [parse_heading(name) for name in header]
    last = max((at for at, heading in enumerate(headings) if heading.role in BASES), default=0)
    in_place = last < len(row) and all(h.unit or h.role == "time" for h in headings[:last])
    if len(header) > len(row) and not in_place:
        raise ambiguous(
            f"Spaces split the header into {counted(len(header), 'heading')}, but the row "
            f"{quoted(' '.join(row))} has {counted(len(row), 'field')}.",
            "Write each heading without spaces, or save the file with tabs or commas.",
        )
    return header


def fewest_spaced(rows: list[Row], usual: Row) -> int:
    """Between spaces an empty cell leaves no trace, so a row must reach as far as the usual last number."""
    fewest = max(at for at, cell in enumerate(usual, 1) if is_value(cell))
    short = [row for row in map(trimmed, rows) if len(row) < fewest and all(map(is_value, row))]
    if len(short) > max(2, len(rows) * _MOST_SHORT_ROWS):
        raise ambiguous(
            f"Rows such as {quoted(' '.join(short[0]))} lack a cell, and spaces do not show which.",
            "Write NaN for a missing number, or save the file with tabs or commas.",
        )
    return fewest


def is_wrapped(head: str) -> bool:
    """Whether quotes hold whole rows, and not the numbers of a single column, such as `"1,25"`."""
    lines = _first_lines(head)
    inner = [found[1] for line in lines if (found := _WRAPPED.fullmatch(line))]
    if len(inner) * 2 <= len(lines):
        return False
    roles = max(
        len({parse_heading(part).role for part in re.split("[,;\t|]", row)} - {None}) for row in inner
    )
    return roles > 1 or sum(map(is_value, inner)) * 2 < len(inner) - 1


def unwrapped(text: str) -> str:
    return _WRAPPED.sub(lambda found: found[1].replace('""', '"'), text)
